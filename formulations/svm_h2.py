r"""
Hard margin: the quadratic program (SVM_h2)
===========================================

Divide :math:`w` and :math:`b` of :doc:`SVM_h1 <svm_h1>` by :math:`\delta`. The margin becomes
:math:`1/\|w\|`, and every constraint is linear:

.. math::

    \begin{array}{ll}
    \text{minimize} & \tfrac12 \|w\|^2 \\
    \text{subject to} & w \cdot u_i - b \ge 1, \quad -w \cdot v_j + b \ge 1.
    \end{array}

Its dual is the problem that most SVM libraries solve:

.. math::

    \begin{array}{ll}
    \text{maximize} & \sum_i \lambda_i + \sum_j \mu_j
    - \tfrac12 \|U^\top \lambda - V^\top \mu\|^2 \\
    \text{subject to} & \lambda \ge 0, \quad \mu \ge 0, \quad \sum_i \lambda_i = \sum_j \mu_j.
    \end{array}

The model
---------

.. literalinclude:: /../hullopt/models/svm.py
    :pyobject: svm_h2
    :start-at: U, V = (each
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

rng = np.random.default_rng(1)
U, V = rng.uniform([2, 0], [4, 3], (15, 2)), rng.uniform([-1, -1], [1.5, 2], (15, 2))

model = ho.models.svm_h2(U, V)
value = model.problem.solve("CLARABEL")
w, b = model.w.value, model.b.value
print(f"w = {w.round(4)}, b = {b:.4f}, margin = {1 / np.linalg.norm(w):.4f}")

# %%
# The theorem
# -----------
# **For separable sets, SVM_h2 finds the hyperplane of SVM_h1, and** :math:`\delta = 1/\|w\|`.

model_h1 = ho.models.svm_h1(U, V)
delta = model_h1.problem.solve("CLARABEL")
assert_allclose(1 / np.linalg.norm(w), delta, atol=1e-6)
assert_allclose([*(delta * w), delta * b], [*model_h1.w.value, model_h1.b.value], atol=1e-4)

# %%
# The multipliers give :math:`w = U^\top \lambda - V^\top \mu`, and the same optimal value. They
# are nonzero only for the support vectors, which lie on the margin.

lam, mu = (constraint.dual_value for constraint in model.problem.constraints)
assert_allclose(lam @ U - mu @ V, w, atol=1e-6)
assert_allclose(lam.sum() + mu.sum() - np.sum((lam @ U - mu @ V) ** 2) / 2, value, atol=1e-6)
assert_allclose(np.r_[lam * (U @ w - b - 1), mu * (b - V @ w - 1)], 0, atol=1e-6)

# %%
# The two formulations differ if the hulls intersect: SVM_h1 gives :math:`\delta = 0`, and SVM_h2
# is infeasible.

overlapping = np.vstack([V, U.mean(axis=0)])
assert_allclose(ho.models.svm_h1(U, overlapping).problem.solve("CLARABEL"), 0, atol=1e-6)
assert ho.models.svm_h2(U, overlapping).problem.solve("CLARABEL") == np.inf

# %%
# The figure
# ----------

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
ho.plot.closest_pair(U, V, ax=left)
right.vlines([-1, 1], 0, 1, "0.6", "dashed", transform=right.get_xaxis_transform())
right.plot(U @ w - b, lam, "o", color="#0072B2", label=r"$\lambda_i$")
right.plot(V @ w - b, mu, "s", color="#D55E00", label=r"$\mu_j$")
right.set(xlabel=r"$w \cdot x - b$", ylabel="multiplier")
right.legend()
plt.show()
