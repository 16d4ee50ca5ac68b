"""Separating planes, on one thread."""

from functools import partial

import numpy as np
from sklearn.svm import SVC, NuSVC
from threadpoolctl import threadpool_limits

import hullopt as ho
from tests.benchmarks.datasets import make_two_gaussians
from tests.benchmarks.measure import measure_peak_megabytes, print_table, time_interleaved


def make_separable_data(n, d):
    """Return Gaussian rows, shifted away from a random plane to give a margin of 0.05."""
    rng = np.random.default_rng(0)
    X, normal = rng.standard_normal((n, d)), rng.standard_normal(d)
    normal /= np.linalg.norm(normal)
    y = X @ normal > 0
    return X + 0.05 * np.outer(2 * y - 1, normal), y


def compute_shortfall(w, U, V, hull, optimal_margin):
    """Return the fraction of the optimal margin that the direction `w` loses."""
    w = w / np.linalg.norm(w)
    return abs(1 + (ho.support(-w, U, hull) + ho.support(w, V, hull)) / (2 * optimal_margin))


def compare_with_libsvm(X, y, hull, peer):
    U, V = X[y == 1], X[y == 0]
    calls = {"ours": partial(ho.max_margin, U, V, hull), "libsvm": partial(peer.fit, X, y)}
    seconds, results = time_interleaved(calls, rounds=3)
    plane = results["ours"]
    return {
        "ms": 1e3 * seconds["ours"],
        "x libsvm": seconds["libsvm"] / seconds["ours"],
        "our shortfall": compute_shortfall(plane.w, U, V, hull, plane.margin),
        "libsvm's": compute_shortfall(peer.coef_[0], U, V, hull, plane.margin),
    }


def measure_million_rows():
    X, y = make_separable_data(1_000_000, 20)
    U, V, w = X[y], X[~y], np.ones(20)
    calls = {str(s): partial(ho.max_margin, U, V, solver=s) for s in (None, "CLARABEL")}
    seconds, _ = time_interleaved(calls | {"product": lambda: X @ w})
    rows = {
        f"solver={name}": {
            "ms": 1e3 * seconds[name],
            "products X @ w": seconds[name] / seconds["product"],
            "memory / data": measure_peak_megabytes(call) * 1e6 / X.nbytes,
        }
        for name, call in calls.items()
    }
    print_table("max_margin on 1,000,000 x 20", rows)


def run_suite(options):
    with threadpool_limits(1):
        hard_margin_svc = SVC(kernel="linear", C=1e10)
        rows = {
            f"{n} x {d}": compare_with_libsvm(
                *make_separable_data(n, d), ho.Convex(), hard_margin_svc
            )
            for n, d in [(2000, 20), (50_000, 20), (20_000, 100), (300, 5000)]
        }
        print_table("max_margin against SVC(kernel='linear', C=1e10)", rows, ["x libsvm"])

        X, y = make_two_gaussians(20_000, 20, shift=2)
        rows = {
            f"nu = {nu}": compare_with_libsvm(
                X, y, ho.Reduced(2 / (nu * len(X))), NuSVC(kernel="linear", nu=nu)
            )
            for nu in (0.4, 0.5, 0.8)
        }
        print_table(
            "Reduced hulls on 20,000 x 20 against NuSVC(kernel='linear')", rows, ["x libsvm"]
        )
        measure_million_rows()
