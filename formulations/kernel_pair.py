r"""
The closest pair under a kernel
===============================

A kernel :math:`k(x, x') = \phi(x) \cdot \phi(x')` maps the hulls into a feature space. Stack the
two sets, let :math:`G` be their Gram matrix, and define :math:`z = (\alpha, -\beta)`:

.. math::

    \begin{array}{ll}
    \text{minimize} & \sqrt{z^\top G z} \\
    \text{subject to} & \alpha \ge 0, \quad \beta \ge 0,
    \quad \sum_i \alpha_i = \sum_j \beta_j = 1.
    \end{array}

The dual ranges over the functions :math:`f = \sum_r a_r k(x_r, \cdot)` of norm at most one:

.. math::

    \text{maximize } \min_i f(u_i) - \max_j f(v_j) \quad \text{subject to} \quad a^\top G a \le 1.

The model
---------

No new model is needed. If :math:`G = \Phi \Phi^\top`, the rows of :math:`\Phi` are coordinates in
feature space, and the model of a pair accepts them unchanged, with any hull.

.. literalinclude:: /../hullopt/models/pair.py
    :pyobject: closest_pair
    :start-at: first, second = read_hull_pair
    :dedent: 4

Use the eigendecomposition of :math:`G`. It is often numerically singular, and the Cholesky
factorization then fails.
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import hullopt as ho

X, y = make_moons(60, noise=0.12, random_state=0)
gamma = 2.0
assert ho.closest_pair(X[y == 1], X[y == 0]).intersect

G = rbf_kernel(X, gamma=gamma)
eigenvalues, eigenvectors = np.linalg.eigh(G)
Phi = eigenvectors * np.sqrt(eigenvalues.clip(min=0))

model = ho.models.closest_pair(Phi[y == 1], Phi[y == 0])
distance = model.problem.solve("CLARABEL")
print(f"distance in feature space = {distance:.4f}")

# %%
# The distance can be computed from :math:`G` alone, and :math:`a = z / \sqrt{z^\top G z}` solves
# the dual.

z = np.empty(len(X))
z[y == 1], z[y == 0] = model.weights[0].value, -model.weights[1].value
f = G @ z / distance
assert_allclose(np.sqrt(z @ G @ z), distance, atol=1e-6)
assert_allclose(f[y == 1].min() - f[y == 0].max(), distance, atol=1e-4)

# %%
# The theorem
# -----------
# **The bisector of this pair is the hard-margin kernel SVM.** The SVM scales its decision values
# to be 1 at the margin; :class:`~hullopt.MaxMarginClassifier` gives distances in feature space.

bisector = f - (f[y == 1].min() + f[y == 0].max()) / 2
svm = SVC(C=1e10, gamma=gamma, tol=1e-9).fit(X, y)
classifier = ho.MaxMarginClassifier(ho.Convex(), "rbf", gamma, tol=1e-6).fit(X, y)

assert_allclose(svm.decision_function(X) * distance / 2, bisector, atol=1e-4)
assert_allclose(classifier.decision_function(X), bisector, atol=1e-4)
assert_allclose(classifier.margins_, distance / 2, atol=1e-6)

# %%
# The figure
# ----------
# The boundary is curved in input space. In feature space it is a hyperplane: the right panel
# projects on its normal and on the first principal component orthogonal to that.

normal = z @ Phi / distance
residuals = Phi - np.outer(Phi @ normal, normal)
principal_axis = np.linalg.svd(residuals - residuals.mean(axis=0))[2][0]
view = np.column_stack([bisector, Phi @ principal_axis])

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
ho.plot.decision_regions(classifier, X, y, ax=left).set_title("Input space")
right.set(title="Feature space", xlabel="distance from the bisector")
right.axvline(0, color="k", label="bisector")
for label in (0, 1):
    ho.plot.hull(view[y == label], label=label, ax=right)
plt.show()
