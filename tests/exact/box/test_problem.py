"""Each path is taken when it should be, and hands over to the next when it falls short."""

import numpy as np
import pytest

import hullopt as ho
from hullopt.exact.algorithms import active_set
from hullopt.exact.box import gram_reduction
from hullopt.exact.box import problem as box_problem
from hullopt.exact.conic import approximate
from tests.exact.oracles import (
    TRIANGLE,
    U,
    V,
    assert_bounds_contain,
    assert_close,
    every_hull,
)


def record_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def record_call(*args, **kwargs):
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, record_call)
    return calls


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Reduced(0.1)], ids=repr)
@pytest.mark.parametrize("rank", [5, 150])
@pytest.mark.parametrize("noise", [0, 1e-9])
def test_gram_reduction_batch_matches_single_queries(rng, monkeypatch, hull, rank, noise):
    X = rng.standard_normal((70, rank)) @ rng.standard_normal((rank, 150))
    X[:10] = X[:10] if noise == 0 else X[10:20] + noise * rng.standard_normal((10, 150))
    queries = np.vstack([rng.dirichlet(np.ones(70), 4) @ X, X[:4], rng.normal(0, 9, (8, 150))])
    proposals = record_calls(monkeypatch, gram_reduction.GramReduction, "solve")
    pivots = record_calls(monkeypatch, gram_reduction, "solve_by_block_pivoting")
    singly = [ho.project(query, X, hull).nearest for query in queries]
    assert not proposals
    assert_close(ho.project(queries, X, hull).nearest, singly, 1e-7 if noise else 1e-10)
    assert proposals
    assert bool(pivots) == (hull == ho.Convex())


def test_inaccurate_gram_reduction_solution_is_refined(rng, monkeypatch):
    X, queries = rng.standard_normal((2, 20, 50))
    expected = ho.distance(queries, X)
    monkeypatch.setattr(
        gram_reduction, "solve_by_block_pivoting", lambda _, b: np.full(b.shape, 1 / 20)
    )
    assert_close(ho.distance(queries, X), expected)


def test_iteration_limit_falls_back_to_cvxpy(rng, monkeypatch):
    X, queries = rng.standard_normal((400, 12)), 2 * rng.standard_normal((5, 12))
    expected, get_default_max_iter = ho.distance(queries, X), active_set.get_max_iter
    model_runs = record_calls(monkeypatch, box_problem, "compute_warm_start")
    monkeypatch.setattr(
        active_set,
        "get_max_iter",
        lambda problem: get_default_max_iter(problem) if model_runs else 0,
    )
    result = ho.project(queries, X)
    assert "CLARABEL + active set" in result.certificate.method
    assert_close(result.distance, expected)


def test_uncertified_solution_raises_with_bounds(monkeypatch):
    monkeypatch.setattr(active_set, "get_max_iter", lambda problem: 0)
    with pytest.raises(ho.CertificationError, match="could only be bounded") as caught:
        ho.distance([100, 100], 100 * TRIANGLE)
    assert_bounds_contain(caught.value, 100 * np.sqrt(0.5))
    assert caught.value.upper == pytest.approx(100)


@pytest.mark.parametrize("solver", ["CLARABEL", "OSQP"])
def test_working_set_limits_model_size(rng, monkeypatch, solver):
    first, second = rng.standard_normal((2, 20_000, 5))
    first += 4.5
    runs = record_calls(monkeypatch, approximate, "run_solver")
    pair = ho.closest_pair(first, second, solver=solver)
    assert_close(pair.points, ho.closest_pair(first, second).points)
    assert pair.certificate.method == f"{solver} + active set"
    assert_close(ho.distance(first[0], second, solver=solver), ho.distance(first[0], second))
    sizes = [problem.size_metrics for problem, *_ in runs]
    assert max(size.num_scalar_leq_constr for size in sizes) < 2000


@every_hull
def test_result_is_bitwise_independent_of_n_jobs(rng, hull):
    X, queries = rng.standard_normal((30, 4)), 2 * rng.standard_normal((700, 4))
    one, two = (ho.project(queries, X, hull, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert np.array_equal(one.nearest, two.nearest)
    assert np.array_equal(one.weights.toarray(), two.weights.toarray())
    assert_close(two.weights @ X, two.nearest)


@pytest.mark.parametrize("call", [lambda: ho.distance(V, U), lambda: ho.closest_pair(U, V)])
@pytest.mark.parametrize(
    ("cause", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, SystemError)]
)
def test_keyboard_interrupt_is_unwrapped_from_system_error(monkeypatch, call, cause, raised):
    def raise_interrupt(*args):
        raise SystemError from cause()

    monkeypatch.setattr(active_set, "_run_iterations", raise_interrupt)
    with pytest.raises(raised):
        call()


def test_verbose_shows_progress(capsys):
    ho.distance(V, U)
    assert capsys.readouterr().err == ""
    ho.distance(V, U, verbose=True)
    assert "projecting" in capsys.readouterr().err
