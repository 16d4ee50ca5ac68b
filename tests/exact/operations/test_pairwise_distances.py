"""`compute_pairwise_distances` against `closest_pair` and exact arithmetic."""

import math
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hullopt as ho
from hullopt.exact.operations import pairwise_distances
from tests.exact.rational import compute_squared_distance, to_fractions


class Spread(ho.Hull):
    def constraints(self, weights, points):
        return [weights >= 0, cp.norm(weights) <= 0.8]


def make_sets(rng, sizes, d):
    return [rng.standard_normal((n, d)) + 1.5 * rng.standard_normal(d) for n in sizes]


def compute_by_loop(sets, other_sets, hull=None):
    return np.array([[ho.closest_pair(U, V, hull).distance for V in other_sets] for U in sets])


@pytest.mark.parametrize("d", [1, 3, 100])
@pytest.mark.parametrize(
    "hull", [None, ho.Flexible(1.5), ho.Reduced(0.5), ho.Reduced(fraction=0.7), ho.Affine()]
)
def test_sets_of_unequal_size_match_closest_pair(rng, hull, d):
    sets = make_sets(rng, [2, 9, 3, 12, 9, 4, 2, 16], d)
    distances = ho.compute_pairwise_distances(sets, hull=hull)
    assert_allclose(distances, compute_by_loop(sets, sets, hull), rtol=1e-11)
    assert_array_equal(distances, distances.T)


def test_pair_of_hulls_applies_to_rows_and_columns(rng):
    sets, others = make_sets(rng, [3, 5, 600], 4), make_sets(rng, [4, 2], 4)
    hulls = ho.Flexible(0.5), ho.Reduced(0.6)
    for other_sets in (others, None):
        expected = compute_by_loop(sets, other_sets or sets, hulls)
        assert_allclose(
            ho.compute_pairwise_distances(sets, other_sets, hulls), expected, rtol=1e-11
        )


@pytest.mark.parametrize(
    "hull", [Spread(), ho.Cone(), ho.Dilated(ho.Convex(), 0.1), ho.Bounded(upper=[0.2, 0.5, 1])]
)
def test_other_hulls_match_closest_pair(rng, hull):
    sets = make_sets(rng, [3] * 3, 5)
    expected = compute_by_loop(sets, sets, hull)
    assert_allclose(ho.compute_pairwise_distances(sets, hull=hull), expected, atol=1e-6)


@pytest.mark.parametrize("d", [2, 30])
@pytest.mark.parametrize("kind", ["column scales", "distant row", "distant set", "tiny", "close"])
def test_badly_scaled_sets_match_exact_arithmetic(rng, kind, d):
    sets, unit = np.array(make_sets(rng, [3] * 4, d)), 2.0**-600 if kind == "tiny" else 1
    match kind:
        case "column scales":
            sets[..., 0] *= 1e9
        case "distant row":
            sets[0, 0] *= 1e12
        case "distant set":
            sets[0] += 1e12
        case "close":
            sets[1] = sets[0] + 1e-5 * rng.standard_normal(d)
    rational = to_fractions(sets)
    expected = [[math.sqrt(compute_squared_distance(U, V)) for V in rational] for U in rational]
    assert_allclose(ho.compute_pairwise_distances(sets * unit) / unit, expected, rtol=1e-7)


def test_gap_in_a_narrow_column_is_no_intersection():
    square = np.array([[0, 0], [1e12, 0], [0, 1e-6], [1e12, 1e-6]])
    distances = ho.compute_pairwise_distances(
        [square], [np.add(square, [5e11, y]) for y in (5e-7, 3e-6)]
    )
    assert_allclose(distances, [[0, 2e-6]], rtol=1e-9)


@pytest.mark.parametrize(("d", "last_scale"), [(3, 1), (3, 1e6), (200, 1)])
def test_ordinary_sets_need_no_single_solves(rng, monkeypatch, d, last_scale):
    sets = np.array(make_sets(rng, [8] * 150, d)) * np.append(np.ones(d - 1), last_scale)
    solve_pair, calls = pairwise_distances.solve_pair, []

    def count_and_solve(*arguments, **options):
        calls.append(solve_pair(*arguments, **options))
        return calls[-1]

    monkeypatch.setattr(pairwise_distances, "solve_pair", count_and_solve)
    if last_scale > 1:
        sets = sets[:25]
    distances = ho.compute_pairwise_distances(sets)
    assert sum(last_scale == 1 or pair.intersect for pair in calls) <= 0.001 * distances.size
    assert_allclose(distances[-2:, ::7], compute_by_loop(sets[-2:], sets[::7]), rtol=1e-11)


def test_tables_prepared_hulls_and_generators_are_accepted(rng):
    U, V, W = make_sets(rng, [4, 5, 6], 3)
    prepared = ho.PreparedHull(V, ho.Reduced(0.3), sample_weight=[1, 2, 0, 1, 1])
    sets = [pd.DataFrame(U), prepared, W.tolist(), ho.PreparedHull(U + 5, solver="CLARABEL")]
    sets.append(ho.PreparedHull(W - 5, norm=1))
    assert_allclose(ho.compute_pairwise_distances(iter(sets)), compute_by_loop(sets, sets))


def test_n_jobs_and_verbose_do_not_change_the_result(rng, capsys):
    sets = make_sets(rng, rng.integers(1, 20, 60), 3)
    distances = ho.compute_pairwise_distances(sets, n_jobs=2, verbose=True)
    assert_array_equal(distances, ho.compute_pairwise_distances(sets))
    assert "measuring" in capsys.readouterr().err


def test_memory_does_not_grow_with_pairs_times_columns(rng):
    sets = np.array(make_sets(rng, [6] * 100, 500))
    ho.compute_pairwise_distances(sets[:3])
    tracemalloc.start()
    ho.compute_pairwise_distances(sets)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * sets.nbytes  # the rows of all pairs are 100 times as large


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[[0]], [[np.nan]]],), r"sets\[1\] holds nan"),
        (([[[0]]], [[[0]], [[0, 1]]]), r"other_sets\[1\] has 2 columns"),
        (([[[0], [1]], [[0]]], None, ho.Reduced(0.5)), r"sets\[1\]: Reduced.* is empty"),
        (([[[0], [1]], [[0]]], None, Spread()), r"sets\[1\]"),
        (([[[0]], pd.DataFrame({"a": [0]}), pd.DataFrame({"b": [0]})],), r"sets\[2\] has the col"),
        ((np.eye(3),), r"sets\[0\] must be 2-D"),
        (([],), "sets is empty"),
        (([[[0]]], ho.Convex()), "other_sets is a Convex"),
        (({"a": [[0]]},), "sets is a dict"),
    ],
)
def test_errors_name_the_offending_set(arguments, message):
    with pytest.raises(ho.InputError, match=message):
        ho.compute_pairwise_distances(*arguments)
