import numpy as np
import pytest

from hullopt.karch.growth import build_watch_heaps, grow_subsets


def grow_reference_subset(positives, negatives, order):
    """Section 3 of the paper: keep a row unless the polyhedron would then contain a negative."""
    subset = []
    for row in order:
        offsets = positives[[*subset, row]].max(axis=0)
        if not (negatives <= offsets).all(axis=1).any():
            subset.append(row)
    return np.isin(np.arange(len(positives)), subset)


def grow_reference_subsets(positives, negatives, orders, *, uncovered_first=False):
    subsets = np.zeros(orders.shape, bool)
    for subset, order in zip(subsets, orders, strict=True):
        if uncovered_first:
            order = sorted(order, key=subsets.any(axis=0).__getitem__)
        subset[:] = grow_reference_subset(positives, negatives, order)
    return subsets


def grow_engine_subsets(positives, negatives, orders, *, uncovered_first=False):
    heaps, covered = build_watch_heaps(positives, negatives), np.zeros(len(positives), bool)
    orders = np.array(orders, np.int32)
    return grow_subsets(positives, negatives, heaps, orders, covered, uncovered_first)


def make_projections(rng, facet_count, dtype):
    """Small integers give ties and duplicates, within a class and across; some cases have none."""
    positive_count, negative_count, column_count = rng.integers(1, [70, 90, 6])
    points = rng.standard_normal((positive_count + negative_count, column_count))
    points[positive_count:] += rng.choice([0, 1, 2])
    directions = rng.standard_normal((facet_count, column_count))
    if rng.random() < 0.6:
        points, directions = np.round(2 * points), np.round(directions)
    projections = (points @ directions.T * rng.choice([2.0**-60, 1, 2.0**20])).astype(dtype)
    return projections[:positive_count], projections[positive_count:]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("uncovered_first", [False, True])
@pytest.mark.parametrize("facet_count", [1, 3, 17, 255, 256, 257, 600])
def test_grow_subsets_matches_reference(facet_count, uncovered_first, dtype):
    rng = np.random.default_rng([facet_count, uncovered_first])
    nontrivial_count = 0
    for _ in range(20):
        positives, negatives = make_projections(rng, facet_count, dtype)
        orders = np.array([rng.permutation(len(positives)) for _ in range(3)])
        expected = grow_reference_subsets(
            positives, negatives, orders, uncovered_first=uncovered_first
        )
        np.testing.assert_array_equal(
            grow_engine_subsets(positives, negatives, orders, uncovered_first=uncovered_first),
            expected,
        )
        nontrivial_count += 0 < expected.mean() < 1
    assert nontrivial_count >= 5


def test_prefix_check_for_large_class_matches_reference(rng):
    projections = (rng.standard_normal((900, 4)) @ rng.standard_normal((4, 16))).astype(np.float32)
    orders = np.array([rng.permutation(300)])
    expected = grow_reference_subsets(projections[:300], projections[300:], orders)
    padded = np.zeros((900, 2**14), np.float32)  # constant projections separate no row
    padded[:, :: 2**10] = projections
    np.testing.assert_array_equal(grow_engine_subsets(padded[:300], padded[300:], orders), expected)
    assert 0 < expected.mean() < 1


def test_many_blockers_match_reference(rng):
    projections = (rng.standard_normal((2600, 6)) @ rng.standard_normal((6, 48))).astype(np.float32)
    positives, negatives, orders = (
        projections[:300],
        projections[300:],
        np.array([rng.permutation(300)] * 2),
    )
    expected = grow_reference_subsets(positives, negatives, orders, uncovered_first=True)
    np.testing.assert_array_equal(
        grow_engine_subsets(positives, negatives, orders, uncovered_first=True), expected
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("facet", [0, 255, 256, 299])
def test_negative_on_boundary_blocks_and_next_float_does_not(dtype, value, facet):
    positives = np.full((1, 300), value, dtype)
    negatives = positives.copy()
    assert not grow_engine_subsets(positives, negatives, [[0]]).any()
    negatives[0, facet] = np.nextafter(dtype(value), dtype(2))
    assert grow_engine_subsets(positives, negatives, [[0]]).all()


def test_order_selects_among_incompatible_rows():
    positives, negatives = np.float32([[2, 0], [0, 2], [0, 0]]), np.float32([[1, 1]])
    subsets = grow_engine_subsets(positives, negatives, [[0, 1, 2], [1, 0, 2]])
    assert subsets.tolist() == [[True, False, True], [False, True, True]]
