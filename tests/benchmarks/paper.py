"""The experiments of Takahashi, Kudo and Nakamura, on unscaled features, choosing K in each fold.

Values under "paper" are from their Tables 2 and 4.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.svm import SVC
from tqdm import tqdm

import hullopt as ho
from tests.benchmarks.accuracy import make_folds
from tests.benchmarks.datasets import SMALL, load_dataset
from tests.benchmarks.measure import print_table

PUBLISHED = {  # K-ARCH and SVM accuracy, K*, vertices, K-ARCH and SVM training seconds
    "balance-scale": (90.3, 93.2, 98, 200.1, 30.40, 1.59),
    "diabetes": (75.0, 64.1, 2401, 483.3, 25.03, 1.71),
    "ecoli": (83.0, 79.8, 252, 144.6, 29.36, 0.84),
    "glass": (63.6, 66.3, 180, 138.0, 7.83, 0.95),
    "heart-statlog": (63.7, 59.3, 2401, 201.8, 3.07, 0.44),
    "ionosphere": (90.9, 94.0, 196, 331.2, 6.36, 0.44),
    "iris": (95.3, 98.0, 18, 20.2, 1.38, 0.41),
    "sonar": (80.4, 77.4, 121, 429.3, 2.73, 0.50),
    "wine": (87.0, 72.5, 3200, 67.7, 2.32, 0.56),
}
FIGURE_6_DATASETS = ("balance-scale", "ecoli", "ionosphere", "sonar")
QUICK_POSITIVE_COUNTS = (2, 4, 7, 11, 16, 25)
SIGMA = 10


def time_fit_and_score(model, X, y, X_test, y_test):
    start = time.perf_counter()
    model.fit(X, y)
    fit_end = time.perf_counter()
    return 100 * model.score(X_test, y_test), fit_end - start, time.perf_counter() - fit_end


def evaluate_fold(name, X, y, train, test, seed, *, quick):
    split = X[train], y[train], X[test], y[test]
    grid = [n_p**2 * y.max() for n_p in QUICK_POSITIVE_COUNTS] if quick else "paper"
    search = ho.KArchSearch(grid, 3 if quick else 10, directions="grid", random_state=seed)
    best = search.fit(*split[:2]).best_estimator_
    svm = SVC(C=100, gamma=1 / (2 * SIGMA**2))
    result = {
        "K-ARCH": time_fit_and_score(clone(best), *split),
        "SVM": time_fit_and_score(svm, *split),
        "at their K*": time_fit_and_score(
            clone(search).set_params(n_facets=[PUBLISHED[name][2]]), *split
        )[0],
        "K*": search.n_facets_,
        "vertices": best.effective_vertices_.sum(),
        "SVs": len(svm.support_),
        "curves": search.results_,
    }
    if name in FIGURE_6_DATASETS:
        trials = zip(search.results_["n_facets"], search.results_["random_state"], strict=True)
        models = (clone(best).set_params(n_facets=k, random_state=state) for k, state in trials)
        result["curves"]["test_error"] = np.array(
            [1 - time_fit_and_score(m, *split)[0] / 100 for m in models]
        )
    return name, result


def print_tables(fold_results):
    table_2, table_4 = {}, {}
    for name, folds in fold_results.items():
        karch, svm = (np.array([fold[model] for fold in folds]) for model in ("K-ARCH", "SVM"))
        karch_accuracy, svm_accuracy, k, vertices, karch_time, svm_time = PUBLISHED[name]
        table_2[name] = {
            "K-ARCH": karch[:, 0].mean(),
            "at their K*": np.mean([fold["at their K*"] for fold in folds]),
            "paper": karch_accuracy,
            "SVM": svm[:, 0].mean(),
            "paper's SVM": svm_accuracy,
            "median K*": np.median([fold["K*"] for fold in folds]),
            "paper's K*": k,
            "vertices": np.mean([fold["vertices"] for fold in folds]),
            "paper's vertices": vertices,
            "SVs": np.mean([fold["SVs"] for fold in folds]),
        }
        table_4[name] = {
            "train ms": 1e3 * karch[:, 1].sum(),
            "test ms": 1e3 * karch[:, 2].sum(),
            "SVM train ms": 1e3 * svm[:, 1].sum(),
            "SVM test ms": 1e3 * svm[:, 2].sum(),
            "train / SVM": karch[:, 1].sum() / svm[:, 1].sum(),
            "paper's ratio": karch_time / svm_time,
        }
    print_table(
        "Table 2",
        table_2,
        arithmetic_columns=["K-ARCH", "at their K*", "paper", "SVM", "paper's SVM"],
    )
    print_table("Table 4: ten folds at K*, one thread", table_4, ["train / SVM", "paper's ratio"])


def save_figure_6(fold_results, path):
    figure, axes = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
    curves = {"loo_bound": "o-", "train_error": "s--", "test_error": "^:"}
    for ax, name in zip(axes.flat, FIGURE_6_DATASETS, strict=True):
        results = [fold["curves"] for fold in fold_results[name]]
        for curve, style in curves.items():
            mean = np.mean([result[curve] for result in results], axis=0)
            ax.semilogx(results[0]["n_facets"], mean, style, markersize=3, label=curve)
        ax.set(title=name, xlabel="K", ylabel="fraction of rows", ylim=(0, 1.02))
    figure.legend(
        ax.lines, ["bound", "training error", "test error"], loc="outside upper center", ncols=3
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
    print(f"\nFigure 6 is in {path}")


def run_suite(options):
    start, jobs = time.perf_counter(), []
    for name in SMALL:
        X, y = load_dataset(name, options.data)
        for seed, (train, test) in enumerate(make_folds(0).split(X, y)):
            jobs.append(delayed(evaluate_fold)(name, X, y, train, test, seed, quick=options.quick))
    fold_results = {name: [] for name in SMALL}
    for name, result in tqdm(Parallel(-1, return_as="generator")(jobs), "folds", len(jobs)):
        fold_results[name].append(result)
    print_tables(fold_results)
    save_figure_6(fold_results, options.out / "figure-6.png")
    print(f"Elapsed time: {time.perf_counter() - start:.0f} s.")
