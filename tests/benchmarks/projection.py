"""Point-to-hull distance and membership for 1,000 queries, on one thread unless stated."""

from functools import partial

import cvxpy as cp
import numpy as np
import spams
from scipy.optimize import linprog, nnls
from threadpoolctl import threadpool_limits

import hullopt as ho
from tests.benchmarks.datasets import load_dataset
from tests.benchmarks.measure import (
    measure_peak_megabytes,
    print_table,
    run_in_new_process,
    time_interleaved,
)

QUERY_COUNT = 1000
SHAPES = [(200, 10), (2000, 20), (20_000, 50), (300, 1000)]
TIMEOUT_SECONDS = 60
MAX_RELATIVE_ERROR = 1e-4


def generate_cases(data_directory):
    """Outside queries are held-out rows; inside queries are convex combinations of 2d rows."""
    rng = np.random.default_rng(0)
    sets = {f"{n} x {d}": rng.standard_normal((n + QUERY_COUNT, d)) for n, d in SHAPES}
    for name in ("satimage", "letter", "orl-faces"):
        X = rng.permutation(load_dataset(name, data_directory)[0])
        sets[name] = (X - X.mean(axis=0)) / X.std(axis=0)
    for name, rows in sets.items():
        holdout_count = min(QUERY_COUNT, len(rows) // 4) if name == "orl-faces" else QUERY_COUNT
        X, holdout = (
            rows[holdout_count:],
            np.resize(rows[:holdout_count], (QUERY_COUNT, rows.shape[1])),
        )
        k = min(len(X), 2 * X.shape[1])
        combinations = [
            rng.dirichlet(np.ones(k)) @ X[rng.choice(len(X), k, False)] for _ in holdout
        ]
        yield f"{name}, outside", X, holdout * (1.5 if " x " in name else 1)
        yield f"{name}, inside", X, np.array(combinations)


def solve_with_spams(Q, X, use_gram):
    weights = spams.decompSimplex(Q.T, X.T, computeXtX=use_gram, numThreads=1)
    return np.linalg.norm(weights.T @ X - Q, axis=1)


def solve_with_nnls(Q, X):
    """Non-negative weights on the rows (x - q, 1) are the projection's, after normalization."""
    target, distances = np.append(np.zeros(X.shape[1]), 1), []
    for q in Q:
        weights = nnls(np.vstack([(X - q).T, np.ones(len(X))]), target, maxiter=50 * len(X))[0]
        distances.append(np.linalg.norm(weights @ X / weights.sum() - q))
    return np.array(distances)


def solve_with_linprog(Q, X):
    rows = np.vstack([X.T, np.ones(len(X))])
    return np.array([linprog(np.zeros(len(X)), A_eq=rows, b_eq=[*q, 1]).success for q in Q])


def compile_cvxpy_solver(X):
    query = cp.Parameter(X.shape[1], value=X[0])
    problem = ho.models.projection(query, X).problem
    problem.get_problem_data("CLARABEL")

    def solve(Q):
        distances = []
        for query.value in Q:
            distances.append(problem.solve("CLARABEL", max_threads=1))
        return np.array(distances)

    return solve


def compare_with_peers(X, Q):
    """Peers that loop over queries run on a sample, and their time is extrapolated."""
    sample = Q[: int(np.clip(4e5 // X.size, 2, 100))]
    peers = {
        "nnls": partial(solve_with_nnls, sample, X),
        "CVXPY": partial(compile_cvxpy_solver(X), sample),
        "linprog": partial(solve_with_linprog, sample, X),
    }
    modes = [use_gram for use_gram in (False, True) if not use_gram or len(X) <= 6000]
    for use_gram in modes:
        if (
            run_in_new_process(solve_with_spams, Q, X, use_gram, timeout=TIMEOUT_SECONDS)
            is not None
        ):
            peers[f"SPAMS {use_gram}"] = partial(solve_with_spams, Q, X, use_gram)
    hullopt_calls = {"distance": partial(ho.distance, Q, X), "contains": partial(ho.contains, Q, X)}
    seconds, results = time_interleaved(hullopt_calls | peers, rounds=3)

    certificate = ho.project(Q, X).certificate
    radius = np.linalg.norm(X - X.mean(axis=0), axis=1).max()

    def compute_error(name):
        return np.abs(results[name] - certificate.upper[: len(results[name])]).max() / radius

    row = {"ms": 1e3 * seconds["distance"], "our gap": certificate.gap.max() / radius}
    if finished := [name for name in peers if name.startswith("SPAMS")]:
        best = min(
            finished, key=lambda name: (compute_error(name) > MAX_RELATIVE_ERROR, seconds[name])
        )
        speedup = (
            seconds[best] / seconds["distance"]
            if compute_error(best) <= MAX_RELATIVE_ERROR
            else np.nan
        )
        row |= {"x SPAMS": speedup, "SPAMS error": compute_error(best)}
    for name in ("nnls", "CVXPY"):
        row[f"x {name}"] = seconds[name] * len(Q) / len(sample) / seconds["distance"]
        row[f"{name} error"] = compute_error(name)
    row["contains ms"] = 1e3 * seconds["contains"]
    row["x linprog"] = seconds["linprog"] * len(Q) / len(sample) / seconds["contains"]
    row["disagree"] = np.sum(results["linprog"] != results["contains"][: len(sample)])
    return row


def measure_small_call():
    rng = np.random.default_rng(0)
    X, Q = rng.standard_normal((50, 10)), 1.5 * rng.standard_normal((100, 10))
    calls = {
        "ours": lambda: [ho.distance(q, X) for q in Q],
        "CVXPY": partial(compile_cvxpy_solver(X), Q),
    }
    seconds, _ = time_interleaved(calls, rounds=9)
    row = {"µs": 1e4 * seconds["ours"], "fraction of CVXPY": seconds["ours"] / seconds["CVXPY"]}
    print_table("One call", {"50 x 10": row})


def measure_other_hulls():
    rng, rows = np.random.default_rng(0), {}
    hulls = {"convex": ho.Convex(), "flexible": ho.Flexible(1.2), "affine": ho.Affine()}
    for n, d in SHAPES:
        X, Q = rng.standard_normal((n, d)), 1.5 * rng.standard_normal((QUERY_COUNT, d))
        calls = {name: partial(ho.distance, Q, X, hull) for name, hull in hulls.items()}
        # The same geometry as the convex case: only the hull's overhead differs.
        calls["flexible"] = partial(
            ho.distance, 1.2 * Q - 0.2 * X.mean(axis=0), X, hulls["flexible"]
        )
        seconds, _ = time_interleaved(calls, rounds=3)
        rows[f"{n} x {d}"] = {name: seconds[name] / seconds["convex"] for name in hulls}
    print_table("Time as a fraction of the convex hull's", rows)


def measure_large_batch():
    rng = np.random.default_rng(0)
    X, Q = rng.standard_normal((20_000, 20)), rng.standard_normal((100_000, 20))
    seconds, _ = time_interleaved(
        {n: partial(ho.distance, Q, X, n_jobs=n) for n in (1, 2)}, rounds=1
    )
    memory = measure_peak_megabytes(partial(ho.distance, Q, X, n_jobs=2))
    row = {"s, one thread": seconds[1], "x on two": seconds[1] / seconds[2], "peak MB": memory}
    print_table("100,000 queries", {"20000 x 20": row})


def run_suite(options):
    with threadpool_limits(1):
        rows = {name: compare_with_peers(X, Q) for name, X, Q in generate_cases(options.data)}
        speedups = ["x SPAMS", "x nnls", "x CVXPY", "x linprog"]
        print_table(
            "Errors are fractions of the radius; - is a timeout or an incorrect result",
            rows,
            speedups,
        )
        measure_small_call()
        measure_other_hulls()
    measure_large_batch()
