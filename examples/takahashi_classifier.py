"""
Takahashi et al., Figures 4, 5, 7 and 8: the classifier
=======================================================

These figures illustrate K-ARCH, after Takahashi, Kudo and Nakamura, "Construction of convex hull
classifiers in high dimensions". Figure 4 uses iris, as the paper does. The others use generated
data, arranged to show the same effects.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.svm import SVC

import hullopt as ho

# %%
# Figure 4: class regions on iris
# -------------------------------
# Two principal components and :math:`K = 50`. The polyhedra are larger than the convex hulls of
# their members, and often unbounded in the directions that have no negative samples.

iris = load_iris()
X, y = PCA(2).fit_transform(iris.data), iris.target_names[iris.target]
classifier = ho.KArchClassifier(n_facets=50, random_state=0).fit(X, y)
print(f"{len(classifier.polyhedra_)} polyhedra")

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
ho.plot.polyhedra(classifier, X, y, ax=left).set_title("Polyhedra")
ho.plot.decision_regions(classifier, X, y, ax=right).set_title("Decision boundary")

# %%
# Figure 5: effective vertices
# ----------------------------
# A vertex is a row that attains the offset of a facet. If another polyhedron of its class covers
# it, the class region contains it when it is left out, so the leave-one-out estimate omits it.

X, y = make_moons(50, noise=0.06, random_state=0)
classifier = ho.KArchClassifier(n_facets=64, random_state=0).fit(X, y)

is_vertex = np.zeros(len(X), dtype=bool)
for polyhedron in classifier.polyhedra_:
    projections = X[polyhedron.members] @ polyhedron.directions.T
    is_vertex[polyhedron.members[projections.argmax(axis=0)]] = True
covered = is_vertex & ~classifier.effective_vertices_
print(f"{is_vertex.sum()} vertices, of which {covered.sum()} are not effective")

_, ax = plt.subplots(figsize=(7, 5), layout="constrained")
ax.plot(*X[covered].T, "kD", fillstyle="none", markersize=10, label="covered vertices")
ax.margins(0.15)
ho.plot.polyhedra(classifier, X, y, ax=ax)

# %%
# Figure 7: facets caused by noise
# --------------------------------
# One mislabeled row on the far side of a class generates facet normals that point toward it. They
# bound the polyhedron where no decision boundary is needed. Noise removal drops that row and fits
# again. The row counts as noise only if a polyhedron contains it, so ``n_hulls`` is large enough
# for one to start from it.

X, y = make_blobs([20, 20], centers=[[0, 0], [5, 0]], cluster_std=0.7, random_state=0)
X, y = np.vstack([X, [-3.5, 0.5]]), np.append(y, 1)

_, axes = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
for ax, alpha in zip(axes, [0, 0.1], strict=True):
    classifier = ho.KArchClassifier(200, n_hulls=200, noise_threshold=alpha, random_state=0)
    classifier.fit(X, y)
    ho.plot.polyhedra(classifier, X, y, ax=ax, legend="outside lower center")
    ax.set_title(rf"Noise threshold $\alpha = {alpha}$")
assert classifier.noisy_[-1]

# %%
# Figure 8: against a kernel SVM
# ------------------------------
# One class lies between two clusters of the other. The SVM's margin is maximal in feature space,
# and its boundary depends on the kernel. K-ARCH measures each margin in input space.

X, cluster = make_blobs(
    [20, 20, 20], centers=[[-4, -1.5], [8, 3], [0, 0]], cluster_std=0.6, random_state=0
)
y = np.where(cluster < 2, 1, 2)
models = {
    "SVM with an RBF kernel": SVC(C=100),
    "K-ARCH": ho.KArchClassifier(random_state=0),
}

_, axes = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    ho.plot.decision_regions(model.fit(X, y), X, y, ax=ax).set_title(name)
plt.show()
