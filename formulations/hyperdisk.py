r"""
The distance from a point to a hyperdisk
========================================

With few rows in many dimensions, the convex hull is too small for its class and the affine hull is
unbounded. Cevikalp, Triggs and Polikar, "Nearest hyperdisk methods for high-dimensional
classification", keep the part of the affine hull within the smallest enclosing ball, of center
:math:`c` and radius :math:`R`:

.. math::

    \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad
    \|X^\top \alpha - c\| \le R, \quad \textstyle\sum_i \alpha_i = 1.

With :math:`P` the projector onto the directions of the affine hull, the dual is

.. math:: \max_{\|w\| \le 1} \; w \cdot (q - c) - R \, \|P w\|.

The model
---------

.. literalinclude:: /../hullopt/hulls/hyperdisk.py
    :pyobject: Hyperdisk.constraints
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

rng = np.random.default_rng(4)
X, queries = rng.normal(size=(5, 10)), rng.normal(size=(6, 10)) * np.geomspace(0.3, 4, 6)[:, None]

distances = [ho.models.projection(q, X, ho.Hyperdisk()).problem.solve("CLARABEL") for q in queries]
print(np.round(distances, 4))

# %%
# The theorem
# -----------
# **The nearest point is found by projecting onto the affine hull, and then onto the ball.** If
# the first step has length :math:`h` and ends at :math:`p`, the distance is
#
# .. math:: \sqrt{h^2 + \max(0, \|p - c\| - R)^2}.
#
# It lies between the distances to the affine and the convex hull.

ball, affine = ho.enclosing_ball(X), ho.project(queries, X, ho.Affine())
excess = np.maximum(np.linalg.norm(affine.nearest - ball.center, axis=1) - ball.radius, 0)
expected = np.hypot(affine.distance, excess)
assert 0 < np.count_nonzero(excess) < len(queries)
assert_allclose(distances, expected, atol=1e-6)
assert_allclose(ho.distance(queries, X, ho.Hyperdisk()), expected, atol=1e-6)
assert np.all(expected <= ho.distance(queries, X) + 1e-12)

# %%
# The figure
# ----------
# Three rows in space: their hyperdisk is a disk in their plane.

triangle = np.array([[1, 0, 0.2], [-0.6, 0.9, 0.5], [-0.5, -0.8, -0.4]])
ax = ho.plot.hull(triangle, ho.Hyperdisk(), label="hyperdisk")
ho.plot.hull(triangle, ax=ax, label="convex hull")
plt.show()
