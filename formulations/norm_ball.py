r"""
Weights in a norm ball
======================

A hull can be defined by how far its weights may move from the uniform ones:

.. math::

    \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad
    \|\alpha - 1/n\|_p \le r, \quad \textstyle\sum_i \alpha_i = 1.

With the dual norm, :math:`1/p + 1/p^* = 1`, and a multiplier :math:`\eta` for the sum, the dual is

.. math::

    \max_{\|w\| \le 1} \; w \cdot q - H(w), \qquad
    H(w) = w \cdot \bar x + r \min_\eta \|X w - \eta\|_{p^*}.

The model
---------

.. literalinclude:: /../hullopt/hulls/balls.py
    :pyobject: NormBall.constraints
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(1).normal(size=(12, 2)) @ [[1.2, 0.5], [0, 0.8]]
query = np.array([-2.5, 2])
hulls = {"1": ho.NormBall(1.0, p=1), "2": ho.NormBall(0.4), r"\infty": ho.NormBall(0.13, p=np.inf)}

for hull in hulls.values():
    distance = ho.models.projection(query, X, hull).problem.solve("CLARABEL")
    assert_allclose(ho.distance(query, X, hull), distance, atol=1e-6)
    print(f"p = {hull.p}: distance = {distance:.4f}")

# %%
# The theorem
# -----------
# **For** :math:`p = 2` **the hull is the ellipsoid of Mahalanobis radius** :math:`r \sqrt n`,
# **under the covariance of the rows.** The best :math:`\eta` is the mean of the scores
# :math:`X w`, which leaves :math:`\sqrt n` times their standard deviation. For :math:`p = 1` it is
# their midrange, and for :math:`p = \infty` their median.

directions = np.random.default_rng(2).normal(size=(50, 2))
scores = directions @ X.T
spreads = [
    np.ptp(scores, axis=1) / 2,
    np.sqrt(len(X)) * scores.std(axis=1),
    np.abs(scores - np.median(scores, axis=1, keepdims=True)).sum(axis=1),
]
for hull, spread in zip(hulls.values(), spreads, strict=True):
    assert_allclose(ho.support(directions, X, hull), scores.mean(axis=1) + hull.radius * spread)

offset = ho.project(query, X, hulls["2"]).nearest - X.mean(axis=0)
squared_radius = offset @ np.linalg.solve(np.cov(X.T, bias=True), offset)
assert_allclose(squared_radius, len(X) * hulls["2"].radius ** 2)

# %%
# The figure
# ----------

_, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
for ax, (name, hull) in zip(axes, hulls.items(), strict=True):
    ho.plot.projection(query, X, hull, ax=ax)
    ax.set(title=f"$p = {name}$, $r = {hull.radius}$")
plt.show()
