r"""
Two constraints on the same weights
===================================

``first & second`` applies the constraints :math:`A_1` and :math:`A_2` of two hulls together:

.. math::

    \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad
    \alpha \in A_1 \cap A_2, \quad \textstyle\sum_i \alpha_i = 1.

In the dual, the scores :math:`X w` are split between the support functions :math:`\sigma_1` and
:math:`\sigma_2` of the two sets of weights:

.. math:: \max_{\|w\| \le 1, \, z} \; w \cdot q - \sigma_1(X w - z) - \sigma_2(z).

The model
---------

.. literalinclude:: /../hullopt/hulls/intersection.py
    :pyobject: WeightIntersection.constraints
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(6).normal(size=(12, 2))
query = np.array([2.5, 2.5])
first, second = ho.NormBall(0.55), ho.Convex()

model = ho.models.projection(query, X, first & second)
print(f"distance = {model.problem.solve('CLARABEL'):.4f}")
assert_allclose(ho.distance(query, X, first & second), model.problem.value, atol=1e-6)

# %%
# The theorem
# -----------
# **The hull of** :math:`A_1 \cap A_2` **lies within both hulls, and equals their intersection if
# the rows are affinely independent.** Then each point has only one set of weights. Otherwise a
# point can lie in both hulls with different weights for each, as it does here.

grid = np.stack(np.meshgrid(*[np.linspace(-2.5, 2.5, 30)] * 2), axis=-1).reshape(-1, 2)
for rows, is_independent in ((X[:3], True), (X, False)):
    is_in_both = ho.contains(grid, rows, first) & ho.contains(grid, rows, second)
    is_in_joint = ho.contains(grid, rows, first & second)
    assert np.all(is_in_both[is_in_joint])
    assert np.array_equal(is_in_both, is_in_joint) == is_independent

# %%
# The figure
# ----------

ax = ho.plot.hull(X, first, label="NormBall(0.55)")
ho.plot.hull(X, second, ax=ax, label="Convex()")
ho.plot.hull(X, first & second, ax=ax, label="NormBall(0.55) & Convex()")
plt.show()
