"""
Shrink a data set to a coreset
==============================

A convex hull depends only on its extreme points, so they replace all rows in any distance, margin
or membership test. If a small error is acceptable, far fewer suffice. This script builds both
kinds of coreset, and certifies their errors.
"""

import matplotlib.pyplot as plt
import numpy as np

import hullopt as ho

rng = np.random.default_rng(0)
X = rng.standard_normal((20_000, 4)) * [3, 2, 1, 0.5]

# %%
# The extreme points are an exact coreset. :func:`~hullopt.verify_coreset` confirms that the two
# hulls are equal.

vertices = X[ho.find_extreme_points(X)]
report = ho.verify_coreset(vertices, X)
print(report)
assert report.ok

# %%
# For an approximate coreset, repeatedly add the vertex that is farthest from the hull of those
# selected. That distance is the Hausdorff distance, which bounds the error of every other distance.

selected, errors = [0], []
while len(selected) <= 80:
    distances = ho.distance(vertices, vertices[selected])
    selected.append(distances.argmax())
    errors.append(distances.max())

coreset = vertices[selected[:40]]
bound = ho.verify_coreset(coreset, X).hausdorff_distance
queries = 5 * rng.standard_normal((5000, 4))
query_errors = ho.distance(queries, coreset) - ho.distance(queries, X)
print(f"40 rows: Hausdorff distance {bound:.3f}, largest error of a query {query_errors.max():.3f}")
assert query_errors.max() <= bound

# %%
# A random sample of the same size has a far larger error, since most rows are interior.

sizes = [5, 10, 20, 40, 80]
sample_errors = [ho.verify_coreset(X[:size], vertices).hausdorff_distance for size in sizes]

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.scatter(*X[:, :2].T, 1, "0.75", label=f"{len(X):,} rows", rasterized=True)
left.scatter(*vertices[:, :2].T, 10, "#0072B2", label=f"{len(vertices)} vertices")
left.scatter(*coreset[:, :2].T, 45, "none", marker="s", edgecolors="#D55E00", label="40 selected")
left.set(xlabel="column 0 of 4", ylabel="column 1 of 4")
right.plot(sizes, sample_errors, "o--", color="0.4", label="random sample")
right.plot(np.arange(1, len(errors) + 1), errors, color="#D55E00", label="farthest vertex first")
right.set(xlabel="rows in the coreset", ylabel="Hausdorff distance", yscale="log")
for axes in (left, right):
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
plt.show()
