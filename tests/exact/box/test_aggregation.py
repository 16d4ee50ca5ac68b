import numpy as np
import pytest

import hullopt as ho
from hullopt.exact.algorithms import aggregation
from hullopt.exact.box import problem
from tests.exact.oracles import assert_close, assert_feasible


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("rounding", [0, 8])
def test_aggregation_agrees_with_plain_active_set(rng, monkeypatch, rounding, is_weighted):
    X, queries = np.split(rng.standard_t(2, (6020, 3)).round(rounding), [6000])
    hull, sample_weight = ho.Reduced(fraction=0.3), rng.uniform(1, 2, 6000) if is_weighted else None
    results = []
    for is_aggregated in (False, True):
        monkeypatch.setattr(problem, "needs_aggregation", lambda _, result=is_aggregated: result)
        results.append(ho.PreparedHull(X, hull, sample_weight=sample_weight).project(queries))
        monkeypatch.setattr(problem.BoxProblem, "_retry", None)
    assert_close(results[1].nearest, results[0].nearest, 1e-10)
    if not is_weighted:
        assert_feasible(results[1].weights.toarray(), hull)


def test_aggregation_is_chosen_if_probes_do_not_converge(rng, monkeypatch):
    points = rng.standard_normal((6000, 2))
    for max_iter, expected in ((1, True), (1000, False)):
        monkeypatch.setattr(aggregation, "_MAX_PROBE_ITER", max_iter)
        path = ho.PreparedHull(points, ho.Reduced(fraction=0.9))._problem.path
        assert (path._aggregation is not None) == expected
