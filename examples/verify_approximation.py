"""
Verify your own approximation
=============================

A verifier compares an approximate result with a certified one, and returns a report: a table that
is true only if every error is within its tolerance. This script verifies weights from Frank–Wolfe,
a hyperplane from ``LinearSVC``, and a coreset.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.svm import LinearSVC

import hullopt as ho

rng = np.random.default_rng(0)
points, queries = rng.normal(size=(200, 4)), 3 * rng.normal(size=(60, 4))


def draw_reports(reports, budget, xlabel):
    """Draw the errors of the report at `budget`, and the largest error at every budget."""
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    ho.plot.verification(reports[budget], ax=left).set_title(f"{xlabel} = {budget}")
    ho.plot.convergence(reports, ax=right, xlabel=xlabel)


# %%
# Weights
# -------
# :func:`~hullopt.verify_projection` checks that weights are feasible, and then that they achieve
# the certified distance. ``atol`` is the accepted error, in the units of the data. Frank–Wolfe
# iterates are always feasible, so only the optimality check fails.


def run_frank_wolfe(queries, points, iteration_count):
    """Return convex weights that approximately minimize ``norm(weights @ points - query)``."""
    weights = np.zeros((len(queries), len(points)))
    for iteration in range(iteration_count):
        vertices = np.argmin((weights @ points - queries) @ points.T, axis=1)
        step_size = 2 / (iteration + 2)
        weights *= 1 - step_size
        weights[np.arange(len(queries)), vertices] += step_size
    return weights


reports = {
    count: ho.verify_projection(run_frank_wolfe(queries, points, count), queries, points, atol=0.02)
    for count in (3, 10, 30, 100, 300, 1000)
}
print(reports[10])
assert reports[10].failed == ["optimality"]
reports[1000].assert_ok()  # in a test suite, a failure raises with the table
draw_reports(reports, 10, "iterations")

# %%
# A hyperplane
# ------------
# :func:`~hullopt.verify_margin` takes the hyperplane ``w @ x = b`` at any scale. ``LinearSVC``
# minimizes a soft-margin objective, which approaches the maximum margin as ``C`` grows.

U, V = points[:100] + 2, points[100:] - 2
X, y = np.vstack([U, V]), np.repeat([1, 0], 100)
classifiers = {C: LinearSVC(C=C, tol=1e-10).fit(X, y) for C in (0.01, 0.1, 1, 10, 100)}
reports = {
    C: ho.verify_margin(classifier.coef_, -classifier.intercept_, U, V, rtol=0.02)
    for C, classifier in classifiers.items()
}
print(reports[0.01])
assert not reports[0.01].ok
reports[100].assert_ok()
draw_reports(reports, 0.01, "C")

# %%
# A coreset
# ---------
# :func:`~hullopt.verify_coreset` computes the exact Hausdorff distance between the hull of a subset
# and the hull of all points. This subset keeps the extreme row in each of some random directions.
# ``rtol`` is relative to the radius of the points.

extreme_indices = np.argmax(rng.normal(size=(1024, 4)) @ points.T, axis=1)
subsets = [points[np.unique(extreme_indices[:count])] for count in (8, 16, 64, 256, 1024)]
reports = {len(subset): ho.verify_coreset(subset, points, rtol=0.1) for subset in subsets}
size = len(subsets[1])
print(reports[size])
assert reports[size].failed == ["points in hull of subset"]
reports[len(subsets[-1])].assert_ok()
draw_reports(reports, size, "coreset size")
plt.show()
