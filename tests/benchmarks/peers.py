"""Each job against its fastest peer, on one thread, construction included.

The `kernels` suite compares `MaxMarginClassifier` with `LinearSVC`.
"""

import os
import re
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from distributed import Client, LocalCluster
from scipy.spatial import ConvexHull
from threadpoolctl import threadpool_limits

import hullopt as ho
from tests.benchmarks import peer_solvers as peers
from tests.benchmarks.datasets import load_dataset
from tests.benchmarks.margin import make_separable_data
from tests.benchmarks.measure import print_table, time_interleaved
from tests.benchmarks.projection import solve_with_spams

QUERY_COUNT = 100_000
SAMPLED_QUERY_COUNT = 2000
SAMPLED_ROW_COUNT = 100
MAX_PEER_ERROR = 1e-4
README_PATH = Path(__file__).parents[2] / "README.md"


def compare(call, peer_calls, call_count=1, rounds=3):
    """Return a table row against the fastest peer whose error is acceptable, or else the fastest.

    Each callable makes `call_count` calls. The error is the fraction of differing booleans, or the
    largest difference relative to the largest value.
    """
    seconds, results = time_interleaved({"ours": call} | peer_calls, rounds)
    expected = np.asarray(results["ours"])

    def compute_error(name):
        if expected.dtype == bool:
            return np.mean(results[name] != expected)
        return np.abs(results[name] - expected).max() / expected.max()

    peer = min(peer_calls, key=lambda name: (compute_error(name) > MAX_PEER_ERROR, seconds[name]))
    return create_row(
        seconds["ours"] / call_count, peer, seconds[peer] / call_count, compute_error(peer)
    )


def create_row(seconds, peer, peer_seconds, error):
    times = {"ms": 1e3 * seconds, "peer": peer, "peer ms": 1e3 * peer_seconds}
    return times | {"x peer": peer_seconds / seconds, "peer error": error}


def compare_in_loop(function, peer_functions, arguments, rounds=3):
    """Compare functions that are called once for each tuple of `arguments`."""

    def run_loop(function):
        return [function(*each) for each in arguments]

    peer_calls = {name: partial(run_loop, each) for name, each in peer_functions.items()}
    return compare(partial(run_loop, function), peer_calls, len(arguments), rounds)


def make_points_and_queries(n, d):
    """Return Gaussian points, and Gaussian queries with 1.5 times their standard deviation."""
    rng = np.random.default_rng(0)
    return rng.standard_normal((n, d)), 1.5 * rng.standard_normal((QUERY_COUNT, d))


def compare_many_queries():
    rows = {}
    for n, d in [(10_000, 2), (100_000, 3), (10_000, 4)]:
        X, Q = make_points_and_queries(n, d)
        peer_calls = {"Delaunay": partial(peers.contains_by_delaunay, Q, X)}
        rows[f"{n} x {d}"] = compare(partial(ho.contains, Q, X), peer_calls)
    print_table("contains, 100,000 queries", rows, ["x peer"])

    X, Q = make_points_and_queries(10_000, 6)
    equations, sample = ConvexHull(X).equations, Q[:SAMPLED_QUERY_COUNT]
    calls = {
        "ours": partial(ho.contains, Q, X),
        "construction": partial(ConvexHull, X),
        "sample": partial(peers.contains_by_equations, sample, equations),
    }
    seconds, results = time_interleaved(calls, rounds=2)
    peer_seconds = seconds["construction"] + seconds["sample"] * len(Q) / len(sample)
    error = np.mean(results["sample"] != results["ours"][: len(sample)])
    row = create_row(seconds["ours"], "facet equations", peer_seconds, error)
    print_table("contains, 100,000 queries; the peer's are extrapolated", {"10000 x 6": row})

    rows = {}
    for n, d, name, function in [
        (10_000, 2, "shapely", peers.compute_distances_by_shapely),
        (100_000, 3, "libigl", peers.compute_distances_by_libigl),
    ]:
        X, Q = make_points_and_queries(n, d)
        rows[f"{n} x {d}"] = compare(partial(ho.distance, Q, X), {name: partial(function, Q, X)})
    print_table("distance, 100,000 queries", rows, ["x peer"])


def compare_single_queries():
    rows = {}
    for n, d, count in [(200, 10, 200), (2000, 20, 100), (20_000, 128, 10), (5000, 384, 5)]:
        rng = np.random.default_rng(0)
        X, Q = rng.standard_normal((n, d)), 1.5 * rng.standard_normal((count, d))
        peer_functions = {
            "DAQP": lambda q, X=X: peers.compute_origin_distance(X - q),
            "DAQP, generation": partial(peers.compute_distance_by_generation, X=X),
            "SPAMS": lambda q, X=X: solve_with_spams(q[None], X, use_gram=False)[0],
        }
        arguments = [(q,) for q in Q]
        rows[f"{n} x {d}"] = compare_in_loop(ho.PreparedHull(X).distance, peer_functions, arguments)
    print_table("One query on a PreparedHull", rows, ["x peer"])


def compare_single_calls():
    rng = np.random.default_rng(0)
    pair_peers = {
        "DAQP": peers.compute_pair_distance,
        "DAQP, generation": partial(peers.compute_pair_distance, use_generation=True),
    }
    ball_peers = {
        "DAQP": peers.compute_ball_radius,
        "DAQP, generation": partial(peers.compute_ball_radius, use_generation=True),
    }
    pairs = [(rng.standard_normal((8, 3)), 3 + rng.standard_normal((8, 3))) for _ in range(100)]
    rows = {
        "closest_pair, 8 + 8 x 3": compare_in_loop(
            lambda U, V: ho.closest_pair(U, V).distance,
            pair_peers | {"DAQP, differences": peers.compute_difference_distance},
            pairs,
        )
    }
    for n, d in [(200, 5), (2000, 20)]:
        X, y = make_separable_data(n, d)
        rows[f"max_margin, {n} x {d}"] = compare_in_loop(
            lambda U, V: 2 * ho.max_margin(U, V).margin, pair_peers, [(X[y], X[~y])] * 20
        )
    for n, d, count in [(1000, 3, 20), (10_000, 20, 5), (10_000, 100, 2)]:
        arguments = [(rng.standard_normal((n, d)),) for _ in range(count)]
        rows[f"enclosing_ball, {n} x {d}"] = compare_in_loop(
            lambda X: ho.enclosing_ball(X).radius, ball_peers, arguments
        )
    print_table("One unprepared call", rows)


def compare_extreme_points():
    """Qhull takes minutes from 9 dimensions on, so it runs only below that."""
    rows = {}
    for d in (6, 9, 15):
        X = np.random.default_rng(0).standard_normal((5000, d))
        calls = {
            "ours": partial(ho.find_extreme_points, X),
            "DAQP": lambda X=X: [peers.is_vertex(X, i) for i in range(SAMPLED_ROW_COUNT)],
        }
        if d < 9:
            calls["Qhull"] = lambda X=X: ConvexHull(X).vertices
        seconds, results = time_interleaved(calls, rounds=3)
        is_vertex = np.isin(np.arange(len(X)), results["ours"])
        seconds["DAQP"] *= len(X) / SAMPLED_ROW_COUNT
        peer, error = "DAQP", np.mean(results["DAQP"] != is_vertex[:SAMPLED_ROW_COUNT])
        if seconds.get("Qhull", np.inf) < seconds["DAQP"]:
            peer, error = "Qhull", len(np.setxor1d(results["Qhull"], results["ours"])) / len(X)
        rows[f"5000 x {d}"] = create_row(seconds["ours"], peer, seconds[peer], error)
    print_table("find_extreme_points; DAQP's rows are extrapolated", rows, ["x peer"])


def compare_pairwise_distances(data_directory):
    X, y = load_dataset("orl-faces", data_directory)
    faces, rng = [X[y == label] / X.max() for label in np.unique(y)], np.random.default_rng(0)
    small_sets = list(rng.standard_normal((300, 8, 3)) + 5 * rng.standard_normal((300, 1, 3)))
    cases = {
        "orl-faces, 40 sets": (faces, {"DAQP, in the span": peers.compute_span_distance}),
        "300 sets of 8 x 3": (
            small_sets,
            {
                "DAQP": peers.compute_pair_distance,
                "DAQP, differences": peers.compute_difference_distance,
            },
        ),
    }
    rows = {
        name: compare(
            partial(ho.compute_pairwise_distances, sets),
            {
                peer: partial(peers.compute_distance_matrix, f, sets)
                for peer, f in functions.items()
            },
        )
        for name, (sets, functions) in cases.items()
    }
    print_table("compute_pairwise_distances", rows, ["x peer"])


def compare_compile_caches():
    example = re.search(r"```python\n(.*?)```", README_PATH.read_text("utf-8"), re.DOTALL)[1]
    with tempfile.TemporaryDirectory() as cache_directory:
        env = os.environ | {"NUMBA_CACHE_DIR": cache_directory, "MPLBACKEND": "agg"}
        command = [sys.executable, "-c", example]
        launch = partial(subprocess.run, command, env=env, check=True, stdout=subprocess.DEVNULL)
        first, *later = timeit.repeat(launch, number=1, repeat=3)
    row = {"s, empty cache": first, "s, full cache": min(later), "ratio": first / min(later)}
    print_table("First use", {"the README's example": row})


def compare_dask_with_threads():
    rng = np.random.default_rng(0)
    X, Q = rng.standard_normal((100_000, 50)), 1.5 * rng.standard_normal((2000, 50))

    def run_on_backend(backend):
        with joblib.parallel_config(backend=backend):
            return ho.distance(Q, X, n_jobs=2)

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        calls = {backend: partial(run_on_backend, backend) for backend in ("threading", "dask")}
        seconds, results = time_interleaved(calls, rounds=2)
    row = {
        "s, threads": seconds["threading"],
        "s, Dask": seconds["dask"],
        "ratio": seconds["dask"] / seconds["threading"],
        "difference": np.abs(results["dask"] - results["threading"]).max(),
    }
    print_table("2,000 queries on two workers", {"100000 x 50": row})


def run_suite(options):
    with threadpool_limits(1):
        compare_many_queries()
        compare_single_queries()
        compare_single_calls()
        compare_extreme_points()
        compare_pairwise_distances(options.data)
    compare_compile_caches()
    compare_dask_with_threads()
