r"""
The closest pair of flexible hulls
==================================

A sample's convex hull is smaller than its class, and its affine hull is often too large. Zeng et
al., "Maximum margin classification based on flexible convex hulls", interpolate between the two
with a factor :math:`\lambda`. For sets of :math:`p` and :math:`q` rows:

.. math::

    \begin{array}{ll}
    \text{minimize} & \|U^\top \alpha - V^\top \beta\| \\
    \text{subject to} & \frac{1 - \lambda}{p} \le \alpha_i \le \frac{1 - \lambda}{p} + \lambda,
    \quad \sum_i \alpha_i = 1, \\
    & \frac{1 - \lambda}{q} \le \beta_j \le \frac{1 - \lambda}{q} + \lambda,
    \quad \sum_j \beta_j = 1.
    \end{array}

The dual combines the separation of the means with the separation of the nearest rows:

.. math::

    \max_{\|w\| \le 1} \; (1 - \lambda) \, w \cdot (\bar u - \bar v)
    + \lambda \bigl(\min_i w \cdot u_i - \max_j w \cdot v_j\bigr).

The model
---------

.. literalinclude:: /../hullopt/models/pair.py
    :pyobject: closest_pair
    :start-at: first, second = read_hull_pair
    :dedent: 4

Every built-in hull writes its constraints with this method. For :class:`~hullopt.Flexible`,
``stretch`` is :math:`\lambda` and ``cap`` is 1, so the upper bounds are implied.

.. literalinclude:: /../hullopt/hulls/box.py
    :pyobject: BoxHull.constraints
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho

rng = np.random.default_rng(3)
U, V = rng.uniform([3, 0.5], [5, 3.5], (10, 2)), rng.uniform([-1, -1], [1.5, 1.5], (10, 2))
factors = [0.5, 1, 1.5]

models = {factor: ho.models.closest_pair(U, V, ho.Flexible(factor)) for factor in factors}
for factor, model in models.items():
    print(f"factor {factor:.1f}: distance = {model.problem.solve('CLARABEL'):.4f}")

# %%
# The theorem
# -----------
# **A flexible hull is the convex hull of the rows scaled about their mean,**
# :math:`(1 - \lambda) \bar x + \lambda x_i`. For a proof, substitute
# :math:`\alpha = (1 - \lambda)/p + \lambda \alpha'`: then :math:`\alpha'` is on the simplex.

u_mean, v_mean = U.mean(axis=0), V.mean(axis=0)
for factor, model in models.items():
    scaled_pair = ho.closest_pair(u_mean + factor * (U - u_mean), v_mean + factor * (V - v_mean))
    assert_allclose(model.problem.value, scaled_pair.distance, atol=1e-6)
    assert_allclose([point.value for point in model.points], scaled_pair.points, atol=1e-3)

    w = model.link.dual_value
    dual = (1 - factor) * w @ (u_mean - v_mean) + factor * ((U @ w).min() - (V @ w).max())
    assert_allclose(dual, scaled_pair.distance, atol=1e-6)

# %%
# The figure
# ----------

_, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
for ax, factor in zip(axes, factors, strict=True):
    ho.plot.closest_pair(U, V, ho.Flexible(factor), ax=ax, legend="outside lower center")
    ax.set(title=rf"$\lambda = {factor}$", xlim=(-2.5, 6), ylim=(-2.5, 4.5))
plt.show()
