"""The hull classifiers on standardized features, with two threads."""

from functools import partial
from itertools import combinations

import numpy as np
import sklearnex.svm
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC, OneClassSVM

import hullopt as ho
from tests.benchmarks.accuracy import compute_mean_accuracy
from tests.benchmarks.datasets import SMALL, TALL, load_standardized_split, make_two_gaussians
from tests.benchmarks.measure import print_table, time_interleaved

NU = 0.2
CHECKED_PAIR_COUNT = 6
TIMED_DATASETS = ("letter", "pendigits", "satimage", "spambase")


def balance_classes(X, y):
    """Truncate the classes to equal size, so that one mu is equivalent to one nu for all pairs."""
    if y.max() == 1:
        return X, y
    size = np.bincount(y).min()
    indices = np.sort(np.concatenate([np.flatnonzero(y == c)[:size] for c in np.unique(y)]))
    return X[indices], y[indices]


def compute_relative_gap(X, y, gamma, hull, coefficients):
    """Recompute the gap of a pair's distance from its dual coefficients alone."""
    weights = coefficients / coefficients[coefficients > 0].sum()
    scores = rbf_kernel(X, X[weights != 0], gamma=gamma) @ weights[weights != 0]
    is_positive = y == y[weights.argmax()]
    lower = -ho.support([-1], scores[is_positive, None], hull)
    lower -= ho.support([1], scores[~is_positive, None], hull)
    return 1 - lower / (weights @ scores)


def compute_median_gap(model, X, y, gamma, hull):
    gaps = []
    for pair, (a, b) in zip(range(CHECKED_PAIR_COUNT), combinations(np.unique(y), 2), strict=False):
        coefficients = np.zeros(len(X))
        if isinstance(model, ho.MaxMarginClassifier):
            coefficients[model.support_] = model.dual_coef_[[pair]].toarray()[0]
        else:
            labels, dual = y[model.support_], np.asarray(model.dual_coef_)
            coefficients[model.support_] = np.where(labels == a, dual[b - 1], dual[a])
        in_pair = (y == a) | (y == b)
        gaps.append(
            compute_relative_gap(X[in_pair], y[in_pair], gamma, hull, coefficients[in_pair])
        )
    return np.median(gaps)


def compare_with_nu_svc(X, y, X_test, _):
    X, y = balance_classes(X, y)
    gamma, pair_size = 1 / (X.shape[1] * X.var()), np.bincount(y)[:2].sum()
    hull = ho.Reduced(2 / (NU * pair_size))
    peers = {"sklearn": NuSVC(nu=NU), "intelex": sklearnex.svm.NuSVC(nu=NU)}
    gaps = {name: compute_median_gap(m.fit(X, y), X, y, gamma, hull) for name, m in peers.items()}
    models = peers | {"ours": ho.MaxMarginClassifier(hull, "rbf", tol=min(gaps.values()), n_jobs=2)}
    fit, _ = time_interleaved({name: partial(m.fit, X, y) for name, m in models.items()}, rounds=3)
    predict, _ = time_interleaved(
        {name: partial(m.predict, X_test) for name, m in models.items()}, rounds=3
    )
    return {
        "fit ms": 1e3 * fit["ours"],
        "x sklearn": fit["sklearn"] / fit["ours"],
        "x faster": min(fit["sklearn"], fit["intelex"]) / fit["ours"],
        "our gap": compute_median_gap(models["ours"], X, y, gamma, hull),
        **{f"{name}'s": gap for name, gap in gaps.items()},
        **{f"predict x {name}": predict[name] / predict["ours"] for name in peers},
    }


def time_fit_and_predict(models, X, y, X_test):
    return time_interleaved({m: lambda m=m: m.fit(X, y).predict(X_test) for m in models}, rounds=3)


def compare_with_one_class_svm(X, y, X_test, _):
    detector, peer = ho.SVDD(kernel="rbf", n_jobs=2), OneClassSVM(nu=0.1)
    seconds, predictions = time_fit_and_predict([detector, peer], X, None, X_test)
    return {
        "ms": 1e3 * seconds[detector],
        "x OneClassSVM": seconds[peer] / seconds[detector],
        "% agreeing": 100 * np.mean(predictions[detector] == predictions[peer]),
    }


def compare_local_hulls(X, y, X_test, y_test):
    models = {"local hulls": ho.NearestHullClassifier(n_neighbors=10, n_jobs=2), "SVC": SVC()}
    seconds, predictions = time_fit_and_predict(models.values(), X, y, X_test)
    return {
        name: {"s": seconds[m], "accuracy": 100 * np.mean(predictions[m] == y_test)}
        for name, m in models.items()
    }


def generate_held_out_datasets():
    """Yield the name, X and y of data sets that played no part in the design of hull="auto"."""
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits", X[:900], y[:900]
    yield "digits, odd", X[:900], y[:900] % 2
    yield "digits, 8 (imbalanced)", X[:900], y[:900] == 8
    yield "breast cancer", *datasets.load_breast_cancer(return_X_y=True)
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield "progression", X, y > np.median(y)
    yield "progression (imbalanced)", X, y > np.quantile(y, 0.85)
    yield "moons", *datasets.make_moons(500, noise=0.3, random_state=0)
    yield "blobs", *datasets.make_blobs(500, 5, centers=4, cluster_std=5, random_state=0)
    X, y = datasets.make_friedman1(600, noise=1, random_state=0)
    yield "friedman", X, y > np.median(y)
    yield "friedman (imbalanced)", X, y > np.quantile(y, 0.9)
    generate = partial(datasets.make_classification, 600, 20, n_informative=6)
    yield "clusters", *generate(n_classes=3, random_state=100)
    yield "clusters (imbalanced)", *generate(weights=[0.9], random_state=101)


def compare_accuracy_with_svc(kernel, scaler):
    """Return the mean accuracy on all held-out sets, and the balanced one on imbalanced sets."""
    row, folds = {}, StratifiedKFold(5, shuffle=True, random_state=0)
    for label, model in (
        ("ours", ho.MaxMarginClassifier(kernel=kernel)),
        ("SVC", SVC(kernel=kernel)),
    ):
        pipeline, metrics = make_pipeline(scaler, model), ("accuracy", "balanced_accuracy")
        scores = {
            name: cross_validate(pipeline, X, y, cv=folds, scoring=metrics)
            for name, X, y in generate_held_out_datasets()
        }
        row[label] = 100 * np.mean([each["test_accuracy"] for each in scores.values()])
        row[f"{label}, balanced"] = 100 * np.mean(
            [
                each["test_balanced_accuracy"]
                for name, each in scores.items()
                if "imbalanced" in name
            ]
        )
    return row


def compare_with_linear_svc(X, y, X_test, y_test):
    models = {"ours": ho.MaxMarginClassifier(), "LinearSVC": LinearSVC()}
    seconds, _ = time_interleaved({name: partial(m.fit, X, y) for name, m in models.items()})
    return {
        "fit ms": 1e3 * seconds["ours"],
        "x LinearSVC": seconds["LinearSVC"] / seconds["ours"],
        **{f"accuracy, {name}": 100 * m.score(X_test, y_test) for name, m in models.items()},
    }


def run_default_hull_comparisons(data_directory):
    splits = {
        f"20,000 x {d}": (
            *make_two_gaussians(20_000, d, 2),
            *make_two_gaussians(20_000, d, 2, seed=1),
        )
        for d in (20, 384)
    } | {"spambase": load_standardized_split("spambase", data_directory)}
    rows = {name: compare_with_linear_svc(*split) for name, split in splits.items()}
    print_table("MaxMarginClassifier() against LinearSVC()", rows, ["x LinearSVC"])
    rows = {
        f"{kernel}, {label}": compare_accuracy_with_svc(kernel, scaler)
        for kernel in ("linear", "rbf", "poly")
        for label, scaler in (("standardized", StandardScaler()), ("raw", "passthrough"))
    }
    print_table("Accuracy of hull='auto' against SVC on held-out data sets", rows)


def run_suite(options):
    split = partial(load_standardized_split, data_directory=options.data)
    rows = {name: compare_with_nu_svc(*split(name)) for name in TIMED_DATASETS}
    speedups = ["x sklearn", "x faster", "predict x sklearn", "predict x intelex"]
    print_table(f"Reduced hulls against NuSVC(nu={NU}), RBF kernel", rows, speedups)
    print_table(
        "SVDD",
        {name: compare_with_one_class_svm(*split(name)) for name in TIMED_DATASETS},
        ["x OneClassSVM"],
    )
    print_table("Ten neighbors on letter", compare_local_hulls(*split("letter")))

    models = {"ours": ho.MaxMarginClassifier(kernel="rbf", n_jobs=2), "SVC": SVC()}
    rows = {
        name: {k: compute_mean_accuracy(model, name, options.data) for k, model in models.items()}
        for name in SMALL | TALL
    }
    print_table("Accuracy of MaxMarginClassifier(kernel='rbf')", rows, arithmetic_columns=models)
    run_default_hull_comparisons(options.data)
