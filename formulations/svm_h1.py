r"""
Hard margin: the widest slab (SVM_h1)
=====================================

Two sets of points are the rows :math:`u_i` of :math:`U` and :math:`v_j` of :math:`V`. The widest
slab between them has the central hyperplane :math:`w \cdot x = b` and half-width :math:`\delta`:

.. math::

    \begin{array}{ll}
    \text{maximize} & \delta \\
    \text{subject to} & w \cdot u_i - b \ge \delta, \quad -w \cdot v_j + b \ge \delta,
    \quad \|w\| \le 1.
    \end{array}

The multipliers of each set sum to one half. Doubled, they are convex weights, and the dual is

.. math::

    \begin{array}{ll}
    \text{minimize} & \tfrac12 \|U^\top \alpha - V^\top \beta\| \\
    \text{subject to} & \alpha \ge 0, \quad \beta \ge 0,
    \quad \sum_i \alpha_i = \sum_j \beta_j = 1.
    \end{array}

The name and the theorem are from Gallier and Quaintance, "Hard Margin Support Vector Machine:
Version I".

The model
---------

.. literalinclude:: /../hullopt/models/svm.py
    :pyobject: svm_h1
    :start-at: U, V = (each
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

rng = np.random.default_rng(0)
U, V = rng.normal([3, 2], 0.7, (15, 2)), rng.normal([0, 0], 0.7, (15, 2))

model = ho.models.svm_h1(U, V)
model.problem.solve("CLARABEL")
w, b, delta = model.w.value, model.b.value, model.delta.value
print(f"w = {w.round(4)}, b = {b:.4f}, delta = {delta:.4f}")

# %%
# The theorem
# -----------
# Along a direction :math:`w`, the first set has the minimum :math:`c_1` and the second has the
# maximum :math:`c_2`:
#
# .. math::
#
#     c_1(w) = \min_i w \cdot u_i, \qquad c_2(w) = \max_j w \cdot v_j, \qquad
#     \rho(w) = \frac{c_1(w) - c_2(w)}{2}.
#
# **If** :math:`\delta > 0`, **then** :math:`\|w\| = 1`, :math:`w` **maximizes** :math:`\rho`
# **over the unit ball, and** :math:`b = (c_1 + c_2)/2`. Since :math:`\rho` is proportional to
# the norm of :math:`w`, a grid on the unit circle tests the maximum.

c1, c2 = (U @ w).min(), (V @ w).max()
angles = np.linspace(-180, 180, 721)
circle = np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))])
rho = ((U @ circle.T).min(axis=0) - (V @ circle.T).max(axis=0)) / 2

assert delta > 0
assert_allclose(np.linalg.norm(w), 1, atol=1e-6)
assert_allclose((c1 - c2) / 2, delta, atol=1e-6)
assert rho.max() <= delta + 1e-6
assert_allclose(b, (c1 + c2) / 2, atol=1e-6)

# %%
# The dual has the same value. :func:`hullopt.max_margin` solves the same problem to machine
# precision, with bounds that are independent of the solver.

alpha, beta = (2 * constraint.dual_value for constraint in model.problem.constraints[:2])
assert_allclose([alpha.sum(), beta.sum()], 1, atol=1e-6)
assert_allclose(np.linalg.norm(alpha @ U - beta @ V) / 2, delta, atol=1e-6)

optimal = ho.max_margin(U, V)
assert_allclose([*optimal.w, optimal.b, optimal.margin], [*w, b, delta], atol=1e-4)
print(f"{optimal.certificate.lower:.15f} <= delta <= {optimal.certificate.upper:.15f}")

# %%
# The figure
# ----------

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
ho.plot.closest_pair(U, V, ax=left)
right.axhline(0, color="0.8")
right.plot(angles, rho, color="#0072B2")
right.plot(np.degrees(np.arctan2(w[1], w[0])), delta, "ko", label=r"the solution, $\rho = \delta$")
right.set(xlabel="angle of $w$ (degrees)", ylabel=r"$\rho(w)$", xticks=range(-180, 181, 90))
right.legend()
plt.show()
