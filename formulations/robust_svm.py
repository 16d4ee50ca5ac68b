r"""
The robust SVM
==============

If each row is known only to within a distance :math:`r`, the plane must separate balls instead of
points. Their convex hull is the convex hull of the rows, dilated by :math:`r`:

.. math::

    \begin{array}{ll}
    \text{minimize} & \|(U^\top \alpha + z_U) - (V^\top \beta + z_V)\| \\
    \text{subject to} & \alpha, \beta \text{ in the simplex}, \quad
    \|z_U\| \le r_U, \quad \|z_V\| \le r_V.
    \end{array}

The dual is SVM_h1 for the worst perturbation of every row:

.. math::

    \max_{\|w\| \le 1} \delta \quad \text{subject to} \quad
    w \cdot u_i - b \ge \delta + r_U \|w\|, \quad -w \cdot v_j + b \ge \delta + r_V \|w\|.

The model
---------

.. literalinclude:: /../hullopt/hulls/dilated.py
    :pyobject: Dilated.offset_constraints
    :start-at: hull, radius =
    :dedent: 8
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

rng = np.random.default_rng(3)
U, V = rng.normal([4.5, 2], 0.6, (15, 2)), rng.normal([0, 0], 0.6, (15, 2))
r_U, r_V = 0.2, 0.9
hulls = ho.Dilated(ho.Convex(), r_U), ho.Dilated(ho.Convex(), r_V)

distance = ho.models.closest_pair(U, V, hulls).problem.solve("CLARABEL")
print(f"distance = {distance:.4f}")

w, b, delta = cp.Variable(2), cp.Variable(), cp.Variable()
robust = [U @ w - b >= delta + r_U * cp.norm(w), b - V @ w >= delta + r_V * cp.norm(w)]
cp.Problem(cp.Maximize(delta), [*robust, cp.norm(w) <= 1]).solve("CLARABEL")
assert_allclose(2 * delta.value, distance, atol=1e-6)

# %%
# The theorem
# -----------
# **The robust SVM has the normal of the hard-margin SVM. Its margin is smaller by**
# :math:`(r_U + r_V)/2`, **and its plane moves by** :math:`(r_V - r_U)/2` **toward** :math:`U`. So
# the library solves for the convex hulls, and needs no cone solver.

plain, plane = ho.max_margin(U, V), ho.max_margin(U, V, hulls)
assert_allclose(w.value, plain.w, atol=1e-4)
assert_allclose(delta.value, plain.margin - (r_U + r_V) / 2, atol=1e-6)
assert_allclose(b.value, plain.b + (r_V - r_U) / 2, atol=1e-3)
assert_allclose([*plane.w, plane.b, plane.margin], [*w.value, b.value, delta.value], atol=1e-3)

# %%
# The figure
# ----------

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
ho.plot.closest_pair(U, V, ax=left).set_title("Convex hulls")
ho.plot.closest_pair(U, V, hulls, ax=right).set_title(f"Dilated by {r_U} and {r_V}")
plt.show()
