r"""
The distance in the L1 norm
===========================

The L1 distance is the smallest total change of the columns that moves a query into the hull. For
the convex hull it is a linear program:

.. math::

    \text{minimize } \|X^\top \alpha - q\|_1 \quad \text{subject to} \quad
    \alpha \text{ in the simplex}.

The dual bounds the normal in the dual norm:

.. math::

    \max_{\|w\|_\infty \le 1} \; \min_i \, w \cdot x_i - w \cdot q.

The model
---------

.. literalinclude:: /../hullopt/models/point_to_hull.py
    :pyobject: projection
    :start-at: source = read_hull
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(6).normal(size=(15, 2)) @ [[1.3, 0.5], [0, 0.6]]
query = np.array([-0.8, 2.4])

model = ho.models.projection(query, X, norm=1)
distance = model.problem.solve("CLARABEL")
print(f"distance = {distance:.4f}")

# %%
# The theorem
# -----------
# **The optimal normal has** :math:`\|w\|_\infty = 1`, **and only the columns with**
# :math:`|w_j| = 1` **change.** So the residual is sparse, whereas the Euclidean one changes every
# column.

w, result = model.link.dual_value, ho.project(query, X, norm=1)
residual = result.nearest - query

assert_allclose([result.distance, (X @ w).min() - w @ query], distance, atol=1e-6)
assert_allclose(np.abs(w).max(), 1, atol=1e-6)
assert_allclose(residual * (1 - np.abs(w)), 0, atol=1e-6)
assert np.count_nonzero(np.abs(residual) > 1e-12) == 1

# %%
# The figure
# ----------

ax = ho.plot.projection(query, ho.PreparedHull(X, norm=1), legend="lower right")
ball = query + distance * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 0]])
ax.plot(*ball.T, color="gray", linestyle=":")
ax.autoscale()
ax.set_title("The smallest L1 ball that reaches the hull")
plt.show()
