r"""
Takahashi et al., Figure 6: choosing K
======================================

Section 4 of Takahashi, Kudo and Nakamura, "Construction of convex hull classifiers in high
dimensions", selects the number of facets by an estimate of the leave-one-out error,
:math:`(|V_e| + |Z|)/n`: effective vertices plus uncovered rows.

Of the paper's four data sets, balance-scale is defined by a rule and is generated here. Ecoli,
ionosphere and sonar do not ship with scikit-learn, so iris, wine and breast cancer replace them.
For speed, this script uses one split, nine values of :math:`K` and five trials, where the paper
uses ten folds, fifty values and ten trials. It also standardizes the columns.
"""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import hullopt as ho


def make_balance_scale():
    """Each arm has a weight and a distance from 1 to 5; the class is the sign of the torque."""
    X = np.array(list(product(range(1, 6), repeat=4)))
    return X, np.sign(X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3])


data_sets = {
    "(a) balance-scale": make_balance_scale(),
    "(b) iris": load_iris(return_X_y=True),
    "(c) wine": load_wine(return_X_y=True),
    "(d) breast cancer": load_breast_cancer(return_X_y=True),
}

# %%
# As in the paper, the directions pair :math:`n_p` positive with :math:`n_p (c - 1)` negative
# samples, so that :math:`K = n_p^2 (c - 1)`. The search records the seed of each best trial, so
# that model can be refitted and tested. The test error can exceed the estimate.

_, axes = plt.subplots(2, 2, figsize=(10, 7.5), layout="constrained")
for ax, (name, (X, y)) in zip(axes.flat, data_sets.items(), strict=True):
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    scaler = StandardScaler().fit(X_train)
    X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
    grid = [n_p**2 * (len(set(y)) - 1) for n_p in (1, 2, 3, 4, 6, 8, 11, 16, 22)]
    search = ho.KArchSearch(grid, 5, directions="grid", random_state=0).fit(X_train, y_train)

    test_error = []
    for n_facets, seed in zip(grid, search.results_["random_state"], strict=True):
        model = clone(search.best_estimator_).set_params(n_facets=n_facets, random_state=seed)
        test_error.append(1 - model.fit(X_train, y_train).score(X_test, y_test))

    print(f"{name:18} K* = {search.n_facets_:3}, accuracy {search.score(X_test, y_test):.1%}")
    ho.plot.model_selection(search, test_error=test_error, ax=ax, legend="upper center")
    ax.set_title(name)
plt.show()
