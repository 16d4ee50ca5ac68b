r"""
Prototype a new hull
====================

A hull is a set of CVXPY constraints on the weights of points; the library adds that they sum to
one. This one keeps the weights near uniform:

.. math:: \|\alpha - \mathbf{1}/n\| \le r / \sqrt{n}.

The result is an ellipsoid that extends :math:`r` standard deviations from the mean in every
direction.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler

import hullopt as ho


class Spread(ho.Hull):
    def __init__(self, radius=1.0):
        self.radius = radius

    def constraints(self, weights, points):
        n = len(points)
        return [cp.norm(weights - 1 / n) <= self.radius / np.sqrt(n)]

    def support(self, directions, points):
        """Optional: a closed form makes the certificates independent of the solver."""
        scores = directions @ points.T
        return scores.mean(axis=1) + self.radius * scores.std(axis=1)


# %%
# Check the hull
# --------------
# :func:`~hullopt.check_hull` detects common errors, such as a support function that does not match
# the constraints.

print(ho.check_hull(Spread()))

# %%
# A faulty hull raises an error, unless ``raise_on_failure=False``.


class WrongSupport(Spread):
    def support(self, directions, points):
        scores = directions @ points.T
        return scores.mean(axis=1) + self.radius * scores.std(axis=1, ddof=1)


report = ho.check_hull(WrongSupport(), raise_on_failure=False)
print(*report.problems)
assert not report.ok

# %%
# Plot the hull
# -------------
# Every function and figure accepts it.

rng = np.random.default_rng(0)
U = rng.multivariate_normal([3.5, 1], [[0.5, -0.5], [-0.5, 1.5]], 25)
V = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 0.5]], 25)
print(ho.closest_pair(U, V, Spread(1.3)).certificate)
ho.plot.closest_pair(U, V, Spread(1.3))

# %%
# Tune and compare
# ----------------
# A hull's parameters are scikit-learn parameters. Each grid stops before the hulls of the two
# classes intersect, since no hyperplane would then separate them.

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=0.5, random_state=0)
scaler = StandardScaler().fit(X_train)
X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)

candidates = [
    (Spread(), "radius", [0.25, 0.75, 1.25, 1.5]),
    (ho.Flexible(), "factor", [0.1, 0.25, 0.5, 0.75]),
    (ho.Reduced(), "fraction", [0.05, 0.1, 0.3, 0.8]),
]
_, axes = plt.subplots(1, 3, figsize=(10, 3.4), sharey=True, layout="constrained")
for ax, (hull, parameter, grid) in zip(axes, candidates, strict=True):
    search = GridSearchCV(
        ho.MaxMarginClassifier(hull), {f"hull__{parameter}": grid}, cv=3, error_score="raise"
    ).fit(X_train, y_train)
    print(f"{search.best_estimator_.hull!r:25} test accuracy {search.score(X_test, y_test):.1%}")

    mean, std = (search.cv_results_[f"{name}_test_score"] for name in ("mean", "std"))
    ax.errorbar(grid, mean, std, fmt="o-", color="#0072B2", capsize=3)
    ax.set(title=type(hull).__name__, xlabel=parameter)
axes[0].set_ylabel("accuracy over folds (mean ± s.d.)")
plt.show()
