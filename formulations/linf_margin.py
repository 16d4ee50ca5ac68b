r"""
The margin in the L∞ norm
=========================

The L∞ distance between two hulls is the largest change per column that makes them intersect:

.. math::

    \text{minimize } \|U^\top \alpha - V^\top \beta\|_\infty \quad \text{subject to} \quad
    \alpha, \beta \text{ in the simplex}.

The dual is SVM_h1 with the normal in the dual norm, and its value is half that distance:

.. math::

    \max_{\|w\|_1 \le 1} \delta \quad \text{subject to} \quad
    w \cdot u_i - b \ge \delta, \quad -w \cdot v_j + b \ge \delta.

The model
---------

.. literalinclude:: /../hullopt/models/pair.py
    :pyobject: closest_pair
    :start-at: first, second = read_hull_pair
    :dedent: 4
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

U, V = np.random.default_rng(7).normal(size=(2, 25, 20))
U[:, :2] += [7, 4]

distance = ho.models.closest_pair(U, V, norm=np.inf).problem.solve("CLARABEL")
print(f"distance = {distance:.4f}")

# %%
# The theorem
# -----------
# **The plane of largest L∞ margin is the 1-norm SVM, and** :math:`\delta = 1/\|w\|_1` **in its
# scaling.** See Mangasarian, "Arbitrary-norm separating plane". Its normal is zero in each column
# where the closest points differ by less than the distance, so it selects features.

w, b = cp.Variable(20), cp.Variable()
length = cp.Problem(cp.Minimize(cp.norm1(w)), [U @ w - b >= 1, b - V @ w >= 1]).solve("CLARABEL")
plane = ho.max_margin(U, V, norm=np.inf)
differences = np.abs(plane.pair.points[0] - plane.pair.points[1])

assert_allclose([2 * plane.margin, 2 / length], distance, atol=1e-6)
assert_allclose(plane.w, w.value / length, atol=1e-5)
assert_allclose(plane.w[differences < distance - 1e-6], 0, atol=1e-12)
print(f"{np.count_nonzero(np.abs(plane.w) > 1e-12)} of 20 features are used")

# %%
# The figure
# ----------

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, normal, name in ((left, ho.max_margin(U, V).w, "L2"), (right, plane.w, "L∞")):
    ax.bar(range(20), normal / np.linalg.norm(normal))
    ax.set(xlabel="feature", xticks=range(0, 20, 2), title=f"Largest {name} margin")
left.set_ylabel("unit normal")
plt.show()
