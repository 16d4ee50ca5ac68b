r"""
The closest pair of reduced hulls
=================================

When classes overlap, their convex hulls intersect. If each weight is at most :math:`\mu`, every
point of a hull combines at least :math:`1/\mu` rows, so outliers have a limited effect:

.. math::

    \begin{array}{ll}
    \text{minimize} & \|U^\top \alpha - V^\top \beta\| \\
    \text{subject to} & 0 \le \alpha_i \le \mu, \quad 0 \le \beta_j \le \mu,
    \quad \sum_i \alpha_i = \sum_j \beta_j = 1.
    \end{array}

The dual is a soft margin: a slab from :math:`c_2` to :math:`c_1` in which rows have a hinge loss of
weight :math:`\mu`.

.. math::

    \max_{\|w\| \le 1,\ c_1,\ c_2} \; c_1 - c_2
    - \mu \sum_i \max(0, c_1 - w \cdot u_i) - \mu \sum_j \max(0, w \cdot v_j - c_2).

The model
---------

.. literalinclude:: /../hullopt/models/pair.py
    :pyobject: closest_pair
    :start-at: first, second = read_hull_pair
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose
from sklearn.svm import NuSVC

import hullopt as ho

rng = np.random.default_rng(4)
U, V = rng.normal([2.2, 1], 1.3, (30, 2)), rng.normal([0, 0], 0.7, (30, 2))
mu = 0.08
assert ho.closest_pair(U, V).intersect

model = ho.models.closest_pair(U, V, ho.Reduced(mu))
distance = model.problem.solve("CLARABEL")
print(f"distance = {distance:.4f}")

# %%
# At the optimal :math:`c_1` and :math:`c_2`, :math:`\lfloor 1/\mu \rfloor` rows of each set violate
# the margin. The dual then has the same value.

w, violation_count = model.link.dual_value, int(1 / mu)
c1, c2 = np.sort(U @ w)[violation_count], np.sort(V @ w)[-1 - violation_count]
hinge_loss = np.maximum(0, c1 - U @ w).sum() + np.maximum(0, V @ w - c2).sum()
assert_allclose(c1 - c2 - mu * hinge_loss, distance, atol=1e-6)

# %%
# The theorem
# -----------
# **On** :math:`\ell` **rows in total, the reduced hulls give the direction of the** ν-SVM **with**
# :math:`\nu = 2/(\mu \ell)`. The thresholds differ: the ν-SVM uses the midpoint of the slab, and
# :func:`~hullopt.max_margin` the midpoint of the closest pair.

X, y = np.vstack([U, V]), np.repeat([1, 0], [len(U), len(V)])
svm = NuSVC(nu=2 / (mu * len(X)), kernel="linear", tol=1e-9).fit(X, y)
norm = np.linalg.norm(svm.coef_)
threshold = -svm.intercept_[0] / norm
hyperplane = ho.max_margin(U, V, ho.Reduced(mu))

assert_allclose(svm.coef_[0] / norm, hyperplane.w, atol=1e-4)
assert_allclose(threshold, (c1 + c2) / 2, atol=1e-3)
print(f"threshold of the bisector {hyperplane.b:.4f}, of the nu-SVM {threshold:.4f}")

# %%
# The figure
# ----------

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
ho.plot.closest_pair(U, V, ax=left).set_title("Convex hulls intersect")
ho.plot.closest_pair(U, V, ho.Reduced(mu), ax=right).set_title(rf"Reduced hulls, $\mu = {mu}$")
plt.show()
