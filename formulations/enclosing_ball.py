r"""
The smallest enclosing ball
===========================

The smallest ball that may exclude a fraction :math:`\nu` of :math:`n` points, known as support
vector data description, solves

.. math::

    \text{minimize } R^2 + \frac{1}{\nu n} \sum_i \xi_i \quad \text{subject to} \quad
    \|x_i - c\|^2 \le R^2 + \xi_i, \quad \xi \ge 0.

For :math:`\nu = 0`, every :math:`\xi_i` is zero. The dual maximizes the weighted variance of
the points over bounded weights:

.. math::

    \begin{array}{ll}
    \text{maximize} & \sum_i \alpha_i \|x_i\|^2 - \|X^\top \alpha\|^2 \\
    \text{subject to} & 0 \le \alpha_i \le 1/(\nu n), \quad \sum_i \alpha_i = 1.
    \end{array}

The model
---------

.. literalinclude:: /../hullopt/models/ball.py
    :pyobject: enclosing_ball
    :start-at: X = read_hull
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

X = np.random.default_rng(7).standard_t(5, size=(45, 2))
outlier_fractions = [0, 0.1]

models = {nu: ho.models.enclosing_ball(X, nu) for nu in outlier_fractions}
for nu, model in models.items():
    model.problem.solve("CLARABEL")
    print(f"nu = {nu:.1f}: radius = {np.sqrt(model.squared_radius.value):.4f}")

# %%
# The theorem
# -----------
# **The center is** :math:`X^\top \alpha`, **and points strictly inside have zero weight. At most**
# :math:`\nu n` **points lie outside, and at least** :math:`\nu n` **lie outside or on the sphere.**
# :func:`hullopt.enclosing_ball` returns the dual weights with the ball.

balls = {nu: ho.enclosing_ball(X, nu) for nu in outlier_fractions}
for nu, ball in balls.items():
    alpha = ball.weights
    dual = alpha @ np.sum(X**2, axis=1) - np.sum((alpha @ X) ** 2)
    assert_allclose(dual, models[nu].problem.value, atol=1e-6)
    assert_allclose(alpha @ X, models[nu].center.value, atol=1e-3)

    signed_distances = np.linalg.norm(X - ball.center, axis=1) - ball.radius
    assert not alpha[signed_distances < -1e-9].any()
    assert np.sum(signed_distances > 1e-9) <= nu * len(X) <= np.sum(signed_distances > -1e-9)

# %%
# The figure
# ----------

_, axes = plt.subplots(1, 2, figsize=(9, 4.8), sharex=True, sharey=True, layout="compressed")
for ax, (nu, ball) in zip(axes, balls.items(), strict=True):
    ax.add_patch(plt.Circle(ball.center, ball.radius, facecolor="#0072B222", edgecolor="#0072B2"))
    ax.plot(*X.T, ".", color="#0072B2")
    ax.plot(*X[ball.weights > 0].T, "ko", fillstyle="none", markersize=9, label="nonzero weight")
    ax.plot(*ball.center, "k+", markersize=10, label="center")
    ax.set(aspect="equal", title=rf"$\nu = {nu}$")
axes[1].legend()
plt.show()
