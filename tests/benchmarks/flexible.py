"""Flexible against convex and affine hulls, by nested cross-validation with three seeds."""

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullopt as ho
from tests.benchmarks.accuracy import SEEDS
from tests.benchmarks.datasets import WIDE, load_dataset
from tests.benchmarks.measure import print_table

FACTORS = [0.5, 1, 1.5, 2, 4]


def run_outer_cross_validation(model, X, y):
    pipeline = make_pipeline(StandardScaler(), model)
    splits = [
        s for seed in SEEDS for s in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
    ]
    return cross_validate(pipeline, X, y, cv=splits, n_jobs=-1, return_estimator=True)


def run_suite(options):
    search = GridSearchCV(ho.MaxMarginClassifier(ho.Flexible()), {"hull__factor": FACTORS}, cv=3)
    models = {
        "convex": ho.MaxMarginClassifier(ho.Convex()),
        "affine": ho.MaxMarginClassifier(ho.Affine()),
        "flexible": search,
    }
    rows = {}
    for name in WIDE:
        results = {
            k: run_outer_cross_validation(model, *load_dataset(name, options.data))
            for k, model in models.items()
        }
        rows[name] = {k: 100 * each["test_score"].mean() for k, each in results.items()}
        differences = results["flexible"]["test_score"] - results["convex"]["test_score"]
        selected_factors = [
            fitted[-1].best_params_["hull__factor"] for fitted in results["flexible"]["estimator"]
        ]
        rows[name] |= {
            "sd of flexible - convex": 100 * differences.std(ddof=1),
            "median λ": np.median(selected_factors),
        }
    print_table("Accuracy, linear kernel", rows)
