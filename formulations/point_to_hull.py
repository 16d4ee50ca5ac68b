r"""
The distance from a point to a hull
===================================

The point of the convex hull of the rows of :math:`X` that is nearest to a query :math:`q` solves

.. math::

    \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad
    \alpha \ge 0, \quad \textstyle\sum_i \alpha_i = 1.

The dual maximizes the separation of the query from the hull along a direction:

.. math::

    \text{maximize } w \cdot q - H(w) \quad \text{subject to} \quad \|w\| \le 1,
    \qquad H(w) = \max_i w \cdot x_i.

Another hull changes only the constraints on :math:`\alpha`, and with them :math:`H`.

The model
---------

.. literalinclude:: /../hullopt/models/point_to_hull.py
    :pyobject: projection
    :start-at: source = read_hull
    :dedent: 4

With a parameter for the query, CVXPY compiles the model once for many solves.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(5).normal(size=(15, 2))
queries = np.array([[3, 1.5], [-3, 1.5], [-1, -3], [2.5, -2], [0, 0]])

q = cp.Parameter(2)
model = ho.models.projection(q, X)
distances = []
for query in queries:
    q.value = query
    distances.append(model.problem.solve("CLARABEL"))
    w = -model.link.dual_value
    assert_allclose(w @ query - ho.support(w, X), distances[-1], atol=1e-6)
print(np.round(distances, 4))

# %%
# The theorem
# -----------
# **A point** :math:`p` **of the hull is the nearest if and only if its residual is the normal of a
# supporting hyperplane:**
#
# .. math:: (q - p) \cdot (x_i - p) \le 0 \quad \text{for all } i.
#
# By Carathéodory's theorem, :math:`p` is a combination of at most :math:`d + 1` rows.
# :func:`hullopt.project` satisfies both to machine precision.

result = ho.project(queries, X)
assert_allclose(result.distance, distances, atol=1e-6)
for query, p in zip(queries, result.nearest, strict=True):
    assert np.all((X - p) @ (query - p) <= 1e-12)
assert np.count_nonzero(result.weights.toarray(), axis=1).max() <= X.shape[1] + 1
print(f"largest gap between the bounds: {result.certificate.gap.max():.1e}")

# %%
# The figure
# ----------

ho.plot.projection(queries, X)
plt.show()
