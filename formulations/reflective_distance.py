r"""
The reflective distance
=======================

To classify a set :math:`S` against negative samples :math:`T`, only the supporting hyperplanes that
separate :math:`S` from a negative sample matter. Takahashi, Kudo and Nakamura, "Construction of
convex hull classifiers in high dimensions", call these hyperplanes *reflective*, and the
intersection of their half-spaces the reflective hull.

For one negative sample :math:`y` outside the convex hull, the *extended hull* is
:math:`\operatorname{conv} S + \operatorname{cone}(S - y)`, and the distance to that set is

.. math::

    \begin{array}{ll}
    \text{minimize} & \|\sum_i \alpha_i x_i + \sum_i r_i (x_i - y) - q\| \\
    \text{subject to} & \alpha \ge 0, \quad \sum_i \alpha_i = 1, \quad r \ge 0.
    \end{array}

With :math:`H(w) = \max_i w \cdot x_i`, its dual ranges over the hyperplanes that separate
:math:`y` from :math:`S`:

.. math::

    \text{maximize } w \cdot q - H(w) \quad \text{subject to} \quad
    H(w) \le w \cdot y, \quad \|w\| \le 1.

The model
---------

It takes the largest of these distances over the negative samples, ``rivals``.

.. literalinclude:: /../hullopt/models/reflective.py
    :pyobject: reflective_distance
    :start-at: table = read_hull
    :dedent: 4
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

import hullopt as ho

S = np.array([[-1, -0.8], [0.5, -1], [1.2, 0], [0.6, 1], [-0.8, 0.9], [0, 0.1]])
T = np.array([[4, 1.2], [4.5, -1]])
queries = np.array([[2.5, 0.3], [0.5, 2.5], [-3, -0.3], [-1.5, -2.6]])
assert not ho.contains(T, S).any()

q = cp.Parameter(2)
model = ho.models.reflective_distance(q, S, T)
distances = []
for query in queries:
    q.value = query
    distances.append(model.problem.solve("CLARABEL"))
print(np.round(distances, 4))

# %%
# :func:`hullopt.compute_reflective_distance` certifies the same values for a batch of queries.

assert_allclose(ho.compute_reflective_distance(queries, S, T), distances, atol=1e-6)

# %%
# The theorem
# -----------
# **Where it is positive, the largest margin of a query over the reflective directions is its
# distance to the farthest extended hull.** So the reflective hull is the intersection of the
# extended hulls, and contains the convex hull. In 2-D, a fine grid approximates all directions.

angles = np.linspace(0, 2 * np.pi, 100_000)
circle = np.column_stack([np.cos(angles), np.sin(angles)])
W = circle[ho.support(circle, T) > ho.support(circle, S)]
margins = np.max(queries @ W.T - ho.support(W, S), axis=1)

assert_allclose(margins.clip(min=0), distances, atol=1e-3)
assert np.all(distances <= ho.distance(queries, S) + 1e-6)

# %%
# K-ARCH samples its directions from pairs of a row and a negative sample. Many are not
# reflective, so this distance does not bound its Eq. 1.
#
# The figure
# ----------
# Each gray region is one extended hull, and their intersection is the reflective hull. The
# query on the left is far from :math:`S`, but at distance zero.

_, ax = plt.subplots(figsize=(7, 5), layout="constrained")
for y in T:
    extended_points = np.vstack([S, S + 10 * (S - y)])
    ax.fill(*extended_points[ConvexHull(extended_points).vertices].T, color="0.3", alpha=0.18, lw=0)
ho.plot.hull(S, label="$S$", ax=ax)
ax.plot(*T.T, "s", color="#D55E00", label="$T$")
ax.plot(*queries.T, "k*", label="query, with its distance")
for query, distance in zip(queries, distances, strict=True):
    ax.annotate(f"{abs(distance):.2f}", query, (5, 5), textcoords="offset points")
ax.set(xlim=(-4.5, 5.5), ylim=(-3.5, 3.5))
ax.legend(loc="lower right")
plt.show()
