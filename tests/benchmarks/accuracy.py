"""Accuracy on standardized features: ten folds of a small set, or the test part of a tall one."""

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.benchmarks.datasets import SMALL, load_dataset, load_standardized_split

SEEDS = (0, 1, 2)


def make_folds(seed):
    return StratifiedKFold(10, shuffle=True, random_state=seed)


def clone_with_seed(model, seed):
    names = [name for name in model.get_params() if name.endswith("random_state")]
    return clone(model).set_params(**dict.fromkeys(names, seed))


def compute_accuracy(model, name, data_directory, seed=0, fold_seed=0):
    """Return the accuracy in percent, with `seed` for the model and `fold_seed` for the folds."""
    if name not in SMALL:
        X, y, X_test, y_test = load_standardized_split(name, data_directory)
        return 100 * clone_with_seed(model, seed).fit(X, y).score(X_test, y_test)
    X, y = load_dataset(name, data_directory)
    pipeline = make_pipeline(StandardScaler(), clone_with_seed(model, seed))
    return 100 * np.mean(cross_val_predict(pipeline, X, y, cv=make_folds(fold_seed)) == y)


def compute_mean_accuracy(model, name, data_directory):
    """Return the accuracy; on a small set, its mean over three seeds of the folds and the model."""
    seeds = SEEDS if name in SMALL else SEEDS[:1]
    return np.mean([compute_accuracy(model, name, data_directory, seed, seed) for seed in seeds])
