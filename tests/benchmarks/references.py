"""Exact references against a loop over their compiled CVXPY models, on one thread."""

from functools import partial

import cvxpy as cp
import numpy as np
from threadpoolctl import threadpool_limits

import hullopt as ho
from tests.benchmarks.datasets import load_dataset
from tests.benchmarks.measure import print_table, time_interleaved

QUERY_COUNT = 1000
POLYHEDRON_SHAPES = [(10, 2), (50, 4), (256, 13), (2000, 10), (500, 30), (1000, 60)]


def solve_each(model, parameter, queries):
    values = []
    for query in queries:
        parameter.value = query
        values.append(model.problem.solve("CLARABEL"))
    return np.array(values)


def compare(function, build_model, queries, model_query_count):
    """Return the times per query, their ratio, and the largest difference between the results."""
    parameter = cp.Parameter(queries.shape[1])
    solve_model = partial(
        solve_each, build_model(parameter), parameter, queries[:model_query_count]
    )
    times, results = time_interleaved(
        {"hullopt": partial(function, queries), "CVXPY": solve_model}, 2
    )
    seconds, model_seconds = times["hullopt"] / len(queries), times["CVXPY"] / model_query_count
    return {
        "hullopt ms": 1e3 * seconds,
        "CVXPY ms": 1e3 * model_seconds,
        "speedup": model_seconds / seconds,
        "difference": np.abs(results["hullopt"][:model_query_count] - results["CVXPY"]).max(),
    }


def compare_polyhedron(facet_count, d):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((facet_count, d))
    b = ho.support(A, rng.standard_normal((50, d)))
    return compare(
        partial(ho.distance, points=ho.Halfspaces(A, b)),
        partial(ho.models.polyhedron_distance, directions=A, offsets=b),
        3 * rng.standard_normal((QUERY_COUNT, d)),
        max(3, 5000 // A.size),
    )


def compare_reflective(X, y):
    """The queries are every third row. The others are the points and the rivals."""
    is_query = np.arange(len(X)) % 3 == 0
    points, rivals = X[~is_query & (y == 0)], X[~is_query & (y != 0)]
    sets = {"points": points, "rivals": rivals[~ho.contains(rivals, points)]}
    function = partial(ho.compute_reflective_distance, **sets)
    return compare(function, partial(ho.models.reflective_distance, **sets), X[is_query], 1)


def run_suite(options):
    with threadpool_limits(1):
        rows = {f"{K} x {d}": compare_polyhedron(K, d) for K, d in POLYHEDRON_SHAPES}
        print_table("Distance to a polyhedron, per query", rows, ["speedup"])
        rows = {}
        for name in ("wine", "sonar"):
            X, y = load_dataset(name, options.data)
            rows[name] = compare_reflective(X, y)
            rows[f"{name}, standardized"] = compare_reflective((X - X.mean(0)) / X.std(0), y)
        print_table("Reflective distance, per query", rows, ["speedup"])
