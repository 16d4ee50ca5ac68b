r"""
The minimum-volume enclosing ellipsoid
======================================

The volume of the ellipsoid :math:`\{x : \|A x + b\| \le 1\}` is proportional to
:math:`1/\det A`. So the smallest one that encloses a set, its Löwner–John ellipsoid, solves

.. math::

    \text{maximize } \log\det A \quad \text{subject to} \quad \|A x_i + b\| \le 1,
    \quad A \succ 0.

The dual weights the points so that their covariance has the largest determinant. In :math:`d`
dimensions, with :math:`c = X^\top \alpha`:

.. math::

    \begin{array}{ll}
    \text{minimize} & -\tfrac12 \log\det \bigl(d \sum_i \alpha_i (x_i - c)(x_i - c)^\top\bigr) \\
    \text{subject to} & \alpha \ge 0, \quad \sum_i \alpha_i = 1.
    \end{array}

The model
---------

.. literalinclude:: /../hullopt/models/ellipsoid.py
    :pyobject: enclosing_ellipsoid
    :start-at: X = read_hull
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(8).normal(size=(25, 2)) @ [[1.5, 0.6], [0, 0.6]]
d = X.shape[1]

model = ho.models.enclosing_ellipsoid(X)
log_det = model.problem.solve("CLARABEL")
A, b = model.A.value, model.b.value
print(f"area = {np.pi / np.linalg.det(A):.4f}")

# %%
# :func:`hullopt.enclosing_ellipsoid` solves the dual. The weighted mean is the center, and
# :math:`d` times the weighted covariance is :math:`A^{-2}`.

ellipsoid = ho.enclosing_ellipsoid(X)
alpha = ellipsoid.weights
scatter = d * np.cov(X.T, aweights=alpha, bias=True)
assert_allclose(-np.log(np.linalg.det(scatter)) / 2, log_det, atol=1e-6)
assert_allclose(alpha @ X, -np.linalg.solve(A, b), atol=1e-3)
assert_allclose(np.linalg.inv(scatter), A @ A, atol=1e-3)

# %%
# The theorem
# -----------
# John's theorem: **scaled by** :math:`1/d` **about its center, the ellipsoid lies inside
# the convex hull.**

angles = np.linspace(0, 2 * np.pi, 361)
offsets = np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.inv(ellipsoid.transform)
outer, inner = ellipsoid.center + offsets, ellipsoid.center + offsets / d

assert np.linalg.norm((X - ellipsoid.center) @ ellipsoid.transform, axis=1).max() <= 1 + 1e-12
assert ho.contains(inner, X).all()

# %%
# The figure
# ----------

_, ax = plt.subplots(figsize=(7, 4.6), layout="constrained")
ax.plot(*outer.T, color="#D55E00", label="minimum-volume ellipsoid")
ax.plot(*inner.T, "--", color="#D55E00", label="scaled by 1/d")
ax.plot(*X[alpha > 1e-6].T, "ko", fillstyle="none", markersize=10, label="nonzero weight")
ho.plot.hull(X, label="convex hull", ax=ax)
plt.show()
