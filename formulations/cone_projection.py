r"""
The distance from a point to a cone
===================================

Without the constraint on their sum, nonnegative weights give the conic hull :math:`K` of the rows.
The projection onto it is nonnegative least squares:

.. math:: \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad \alpha \ge 0.

The support function is zero on the polar cone :math:`K^\circ = \{w : X w \le 0\}` and infinite
elsewhere, so the dual is

.. math:: \text{maximize } w \cdot q \quad \text{subject to} \quad X w \le 0, \quad \|w\| \le 1.

The model
---------

.. literalinclude:: /../hullopt/hulls/cone.py
    :pyobject: Cone
    :start-at: sums_to_one = False
    :dedent: 4
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(0).uniform([1, 0.5], [3, 2.5], (8, 2))
queries = np.array([[-0.5, 3], [3, -1], [-1.5, -1], [3.5, 3]])

models = [ho.models.projection(query, X, ho.Cone()) for query in queries]
distances = [model.problem.solve("CLARABEL") for model in models]
print(np.round(distances, 4))

# %%
# The theorem
# -----------
# **Every point is the sum of its projections onto** :math:`K` **and** :math:`K^\circ`, **and the
# two are orthogonal** (Moreau). The distance to the cone is the length of the second.

result = ho.project(queries, X, ho.Cone())
assert_allclose(result.distance, distances, atol=1e-6)
for query, nearest in zip(queries, result.nearest, strict=True):
    polar = cp.Variable(2)
    cp.Problem(cp.Minimize(cp.sum_squares(polar - query)), [X @ polar <= 0]).solve("CLARABEL")
    assert_allclose(nearest + polar.value, query, atol=1e-3)
    assert_allclose(nearest @ (query - nearest), 0, atol=1e-12)

# %%
# The figure
# ----------

ho.plot.projection(queries, X, ho.Cone())
plt.show()
