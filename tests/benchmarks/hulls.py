"""Hulls written as a user would, against a loop over their compiled CVXPY model, on one thread."""

import time

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import nnls
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import hullopt as ho
from tests.benchmarks.datasets import load_dataset, make_two_gaussians
from tests.benchmarks.measure import print_table, time_interleaved

QUERY_COUNT = 200
BOUNDARY_OFFSET = 1e-3
SHAPES = [(2000, 20), (10_000, 50), (1000, 384)]


class UserHull(ho.Hull):
    def __init__(self, create_constraints):
        self.create_constraints = create_constraints

    def constraints(self, weights, points):
        return self.create_constraints(weights, len(points))


class QuarticBall(ho.Hull):
    """An L4 ball, which is not recognized, with its own oracle."""

    sums_to_one = False

    def constraints(self, weights, points):
        return [cp.norm(weights, 4) <= 4 / len(points)]

    def maximize_linear(self, scores, points):
        weights = np.cbrt(scores)
        return weights * (4 / len(points) / np.vecdot(weights, scores)[:, None] ** 0.25)


def create_side_conditions(weights, n):
    matrix = np.random.default_rng(1).standard_normal((3, n))
    return [weights >= 0, matrix @ weights <= matrix.mean(axis=1)]


ORACLE_HULLS = {
    "L1": UserHull(lambda w, n: [cp.norm1(w - 1 / n) <= 0.5]),
    "nonnegative L1": UserHull(lambda w, n: [w >= 0, cp.norm1(w - 1 / n) <= 0.5]),
    "L2": UserHull(lambda w, n: [cp.norm(w) <= 3 / np.sqrt(n)]),
    "nonnegative L2": UserHull(lambda w, n: [w >= 0, cp.norm(w) <= 3 / np.sqrt(n)]),
    "KL": UserHull(lambda w, n: [cp.sum(cp.entr(w)) >= np.log(n) - 0.5]),
    "own oracle": QuarticBall(),
}
BOXES = {
    "w >= 0": (UserHull(lambda w, n: [w >= 0]), ho.Convex()),
    "0 <= w <= 0.05": (UserHull(lambda w, n: [w >= 0, cp.max(w) <= 0.05]), ho.Reduced(0.05)),
}
LINEAR_HULLS = {"three linear constraints": UserHull(create_side_conditions)}
CONIC_HULLS = {
    "Hyperdisk": ho.Hyperdisk(),
    "sum_largest": UserHull(lambda w, n: [w >= 0, cp.sum_largest(w, 5) <= 0.5]),
    "two balls": ho.NormBall(0.5, p=1) & ho.NormBall(0.1),
}


def make_points(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def make_queries(X, hull, count=QUERY_COUNT):
    """Return queries outside the hull, inside it, and next to its boundary on either side."""
    rng = np.random.default_rng(2)
    radius = np.linalg.norm(X - X.mean(axis=0), axis=1).max()
    directions = rng.standard_normal((count, X.shape[1]))
    outside = X.mean(axis=0) + 2 * radius * directions / np.linalg.norm(directions, axis=1)[:, None]
    result = ho.project(outside, X, hull)
    normals = (outside - result.nearest) / np.maximum(result.distance, 1e-12)[:, None]
    offsets = result.nearest - result.nearest.mean(axis=0)
    return {
        "outside": outside,
        "just outside": result.nearest
        + BOUNDARY_OFFSET * np.linalg.norm(offsets, axis=1)[:, None] * normals,
        "just inside": result.nearest - BOUNDARY_OFFSET * offsets,
        "inside": result.nearest - offsets / 2,
    }


def time_model(X, hull, query_sets, count):
    """Return the seconds per query of the compiled model, for `count` queries of each set."""
    parameter = cp.Parameter(X.shape[1], value=np.zeros(X.shape[1]))
    problem = ho.models.projection(parameter, X, hull).problem
    problem.get_problem_data("CLARABEL")
    seconds = {}
    for name, queries in query_sets.items():
        start = time.perf_counter()
        for parameter.value in queries[:count]:
            try:
                problem.solve("CLARABEL")
            except cp.SolverError:
                print(f"CLARABEL failed on a query {name}; its time is counted.")
        seconds[name] = (time.perf_counter() - start) / count
    return seconds


def compare_with_model(title, hulls, point_sets, query_count=QUERY_COUNT, model_query_count=1):
    rows = {}
    for data_name, X in point_sets.items():
        radius = np.linalg.norm(X - X.mean(axis=0), axis=1).max()
        for hull_name, hull in hulls.items():
            query_sets = make_queries(X, hull, query_count)
            model_seconds = time_model(X, hull, query_sets, model_query_count)
            for name, queries in query_sets.items():
                start = time.perf_counter()
                certificate = ho.project(queries, X, hull).certificate
                seconds = (time.perf_counter() - start) / len(queries)
                rows[f"{data_name}, {hull_name}, {name}"] = {
                    "ms": 1e3 * seconds,
                    "CVXPY ms": 1e3 * model_seconds[name],
                    "speedup": model_seconds[name] / seconds,
                    "gap / radius": certificate.gap.max() / radius,
                    "independent": certificate.independent,
                }
    print_table(title, rows, ["speedup"])


def compare_boxes(point_sets):
    rows = {}
    for data_name, X in point_sets.items():
        for name, hulls in BOXES.items():
            queries = np.vstack(list(make_queries(X, hulls[1], QUERY_COUNT // 4).values()))
            calls = {
                key: lambda hull=hull, X=X, queries=queries: ho.distance(queries, X, hull)
                for key, hull in zip(("user", "built-in"), hulls, strict=True)
            }
            seconds = time_interleaved(calls, rounds=3)[0]
            rows[f"{data_name}, {name}"] = seconds | {
                "ratio": seconds["user"] / seconds["built-in"]
            }
    print_table("A user's bounds against the built-in hull, in seconds", rows, ["ratio"])


def compare_cones():
    rows, rng = {}, np.random.default_rng(3)
    for n, d in [(10, 100), (50, 200), (2000, 20), (1000, 384)]:
        X = rng.uniform(size=(n, d))
        queries = rng.dirichlet(np.full(n, 3 / n), QUERY_COUNT) @ X
        queries += 0.05 * rng.standard_normal(queries.shape)
        calls = {
            "hullopt": lambda X=X, queries=queries: ho.distance(queries, X, ho.Cone()),
            "nnls": lambda X=X, queries=queries: [nnls(X.T, query)[1] for query in queries],
        }
        seconds = time_interleaved(calls, rounds=3)[0]
        rows[f"{n} x {d}"] = seconds | {"speedup": seconds["nnls"] / seconds["hullopt"]}
    print_table("A cone against a loop of scipy.optimize.nnls, in seconds", rows, ["speedup"])


def time_decision_regions():
    rows, (X, y) = {}, make_two_gaussians(200, 2, 3)
    for name, hull in ORACLE_HULLS.items():
        start = time.perf_counter()
        ho.plot.decision_regions(ho.NearestHullClassifier(hull).fit(X, y), X, y)
        rows[name] = {"seconds": time.perf_counter() - start}
        plt.close("all")
    print_table("Decision regions on 200 rows", rows)


def run_suite(options):
    point_sets = {f"{n} x {d}": make_points(n, d) for n, d in SHAPES}
    point_sets["satimage"] = scale(load_dataset("satimage", options.data)[0])
    small_sets = {f"{n} x {d}": make_points(n, d) for n, d in [(50, 5), (500, 20)]}
    with threadpool_limits(1):
        for hull in (ORACLE_HULLS | LINEAR_HULLS).values():  # loads the compiled code
            make_queries(small_sets["50 x 5"], hull, 4)
        compare_boxes(point_sets)
        compare_with_model("Bounds with one ball, or an oracle", ORACLE_HULLS, point_sets)
        compare_with_model("Bounds with linear constraints", LINEAR_HULLS, point_sets)
        compare_cones()
        compare_with_model("Other hulls", CONIC_HULLS, small_sets, 50, 50)
        time_decision_regions()
        X = scale(load_dataset("shuttle", options.data)[0])
        seconds = time_interleaved({"seconds": lambda: ho.HullNoveltyDetector().fit(X)}, rounds=1)[
            0
        ]
        print_table("HullNoveltyDetector.fit", {"shuttle": seconds})
