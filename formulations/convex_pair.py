r"""
The closest pair of convex hulls
================================

A point of a hull is a weighted sum of rows. For convex hulls, the closest pair solves

.. math::

    \begin{array}{ll}
    \text{minimize} & \|U^\top \alpha - V^\top \beta\| \\
    \text{subject to} & \alpha \ge 0, \quad \beta \ge 0,
    \quad \sum_i \alpha_i = \sum_j \beta_j = 1.
    \end{array}

The dual maximizes the separation of the hulls along a direction. With the support function
:math:`H_X(w)`, the largest :math:`w \cdot x` over the hull of :math:`X`, it is

.. math:: \text{maximize } -H_U(-w) - H_V(w) \quad \text{subject to} \quad \|w\| \le 1.

Any feasible weights bound the distance from above, and any direction bounds it from below. These
two numbers are a :class:`~hullopt.Certificate`.

The model
---------

The model is the same for every hull:

.. literalinclude:: /../hullopt/models/pair.py
    :pyobject: closest_pair
    :start-at: first, second = read_hull_pair
    :dedent: 4

The hull supplies only the constraints on the weights:

.. literalinclude:: /../hullopt/models/parts.py
    :pyobject: create_hull_weights
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

rng = np.random.default_rng(2)
U, V = rng.normal([3.5, 1.5], 0.8, (12, 2)), rng.normal([0, 0], 0.8, (12, 2))

model = ho.models.closest_pair(U, V)
distance = model.problem.solve("CLARABEL")
u, v = (point.value for point in model.points)
print(f"u = {u.round(4)}, v = {v.round(4)}, distance = {distance:.4f}")

# %%
# The multiplier of the residual constraint is the optimal direction, so the two bounds are equal.

w = model.link.dual_value
assert_allclose(-ho.support(-w, U) - ho.support(w, V), distance, atol=1e-6)

# %%
# The theorem
# -----------
# **The margin** :math:`\delta` **of** :doc:`SVM_h1 <svm_h1>` **is half the distance between the
# convex hulls, and its hyperplane bisects their closest pair.**

svm = ho.models.svm_h1(U, V)
assert_allclose(svm.problem.solve("CLARABEL"), distance / 2, atol=1e-6)
assert_allclose(svm.w.value, (u - v) / distance, atol=1e-3)
assert_allclose(svm.b.value, svm.w.value @ (u + v) / 2, atol=1e-6)

pair = ho.closest_pair(U, V)
assert_allclose(pair.distance, distance, atol=1e-6)
print(f"{pair.certificate.lower:.15f} <= distance <= {pair.certificate.upper:.15f}")

# %%
# The figure
# ----------

ho.plot.closest_pair(U, V)
plt.show()
