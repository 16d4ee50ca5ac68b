"""Milliseconds and peak memory on 50, 2,000 and 20,000 rows of 20 columns, with 200 queries."""

from functools import partial

from sklearn.base import clone

import hullopt as ho
from tests.benchmarks.datasets import make_two_gaussians
from tests.benchmarks.measure import measure_peak_megabytes, print_table, time_interleaved
from tests.user_hulls import NormBall

SIZES = (50, 2000, 20_000)
HULLS = {
    "convex": ho.Convex(),
    "affine": ho.Affine(),
    "flexible": ho.Flexible(1.2),
    "reduced": ho.Reduced(fraction=0.1),
    "bounded": ho.Bounded(-1e-5, 0.5),
    "user's": NormBall(0.25),
}
ESTIMATORS = [
    ho.KArchClassifier(),
    ho.KArchSearch((16, 64), 3),
    ho.KArchEnsemble(),
    ho.MaxMarginClassifier(),
    ho.MaxMarginClassifier(kernel="rbf"),
    ho.NearestHullClassifier(kernel="rbf"),
    ho.NearestHullClassifier(kernel="rbf", n_neighbors=10),
    ho.HullNoveltyDetector(),
    ho.SVDD(),
    ho.SVDD(kernel="rbf"),
    ho.EllipsoidDetector(),
    ho.PerClassClassifier(),
]


def fit_and_predict(estimator, X, y, Q):
    return clone(estimator).fit(X, y).predict(Q)


def generate_calls(n):
    X, y = make_two_gaussians(n, 20, shift=2)
    queries = make_two_gaussians(200, 20, shift=2, seed=1)[0]
    U, V = X[y == 0], X[y == 1] + 50
    for name, hull in HULLS.items():
        Q = queries[:2] if name == "user's" else queries
        label = f"{name}, 2 queries" if len(Q) == 2 else name
        for function in (ho.project, ho.distance, ho.contains, ho.support):
            yield f"{function.__name__}, {label}", partial(function, Q, X, hull)
        yield f"closest_pair, {label}", partial(ho.closest_pair, U, V, hull)
        yield (
            f"NearestHull, {label}",
            partial(fit_and_predict, ho.NearestHullClassifier(hull), X, y, Q),
        )
        if name != "affine":
            yield f"max_margin, {label}", partial(ho.max_margin, U, V, hull)
    yield "enclosing_ball", partial(ho.enclosing_ball, X, 0.1)
    yield "enclosing_ellipsoid", partial(ho.enclosing_ellipsoid, X)
    for estimator in ESTIMATORS:
        yield repr(estimator), partial(fit_and_predict, estimator, X, y, queries)
    classifier = ho.KArchClassifier(random_state=0).fit(X, y)
    yield "verify_karch, 20 queries", partial(ho.verify_karch, classifier, X, y, queries[:20])


def run_suite(options):
    rows = {}
    for n in SIZES:
        for name, call in generate_calls(n):
            row = rows.setdefault(name, {})
            row[f"ms, {n}"] = 1e3 * time_interleaved({name: call}, rounds=1)[0][name]
            if n != SIZES[0]:
                row[f"MB, {n}"] = measure_peak_megabytes(call)
    print_table("One thread", rows)
