r"""
Weights in a Kullback–Leibler ball
==================================

Read the weights as a distribution on the rows. The means of all distributions within a divergence
:math:`r` of the empirical one form a smooth hull inside the convex hull:

.. math::

    \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad
    \textstyle\sum_i \alpha_i \log(n \alpha_i) \le r, \quad \sum_i \alpha_i = 1.

In the dual, the support function is the entropic value at risk of the scores:

.. math::

    \max_{\|w\| \le 1} \; w \cdot q - H(w), \qquad
    H(w) = \inf_{t > 0} \frac{1}{t} \Bigl(r + \log \frac{1}{n} \sum_i e^{t \, w \cdot x_i}\Bigr).

The model
---------

.. literalinclude:: /../hullopt/hulls/balls.py
    :pyobject: KLBall.constraints
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import hullopt as ho

X = np.random.default_rng(3).gamma(2, size=(40, 2))
query, radius = np.array([5.5, 5]), 0.6

model = ho.models.projection(query, X, ho.KLBall(radius))
print(f"distance = {model.problem.solve('CLARABEL'):.4f}")

# %%
# The theorem
# -----------
# **The weights of the nearest point are an exponential tilt toward the query,**
# :math:`\alpha_i \propto e^{t \, w \cdot x_i}`, **and the same** :math:`t` **attains**
# :math:`H(w)`. This holds whenever the divergence constraint is active.

result = ho.project(query, X, ho.KLBall(radius))
assert_allclose(result.distance, model.problem.value, atol=1e-6)

w, weights = (query - result.nearest) / result.distance, result.weights.toarray()
t = np.polyfit(X @ w, np.log(weights), 1)[0]
assert_allclose(weights, softmax(t * X @ w), atol=1e-5)
value_at_risk = (radius + logsumexp(t * X @ w, b=1 / len(X))) / t
assert_allclose(w @ query - value_at_risk, result.distance, atol=1e-8)

# %%
# The figure
# ----------
# The hull grows from the mean, at :math:`r = 0`, to the convex hull, at :math:`r = \log n`.

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
for each in (np.log(len(X)), 2, 0.6, 0.1):
    ho.plot.hull(X, ho.KLBall(each), ax=left, label=f"$r = {each:.2g}$")
ho.plot.projection(query, X, ho.KLBall(radius), ax=right)
right.set(title=f"$r = {radius}$")
plt.show()
