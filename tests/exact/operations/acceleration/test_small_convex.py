"""Single queries and small pairs give the results of the general route, or defer to it."""

import numpy as np
import pytest

import hullopt as ho
from tests.exact.oracles import assert_close

GENERAL = ho.Flexible(1)


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-20, 0), (1e20, 0), (1, 1e6)])
@pytest.mark.parametrize(("n", "d"), [(1, 2), (8, 3), (400, 6)])
def test_results_equal_those_of_the_general_route(rng, n, d, scale, shift, dtype):
    X, queries = rng.standard_normal((n, d)), rng.standard_normal((12, d))
    queries[:3] = ho.project(3 * queries[:3], X).nearest
    X, queries = ((scale * values + shift).astype(dtype) for values in (X, queries))
    prepared, tolerance = ho.PreparedHull(X), 1e-12 * scale + 1e-15 * shift
    expected, is_inside = ho.project(queries, X, GENERAL), ho.contains(queries, X, GENERAL)
    for i, query in enumerate(queries):
        result = prepared.project(query)
        assert_close(result.nearest, expected.nearest[i], tolerance)
        assert_close([result.distance, prepared.distance(query)], expected.distance[i], tolerance)
        assert_close(result.weights.toarray().ravel() @ X, result.nearest, 10 * tolerance)
        assert prepared.contains(query) == is_inside[i]
    for others in (queries[:3], queries[-2:] + dtype(9 * scale)):
        pair, general = ho.closest_pair(X, others), ho.closest_pair(X, others, GENERAL)
        assert pair.intersect == general.intersect
        assert_close(pair.distance, general.distance, tolerance)
        assert_close(pair.direction, general.direction, 1e-9)
