r"""
The distance to a K-ARCH polyhedron
===================================

K-ARCH (Takahashi, Kudo and Nakamura, "Construction of convex hull classifiers in high dimensions")
approximates the convex hull of a set :math:`S` by a polyhedron. It has :math:`K` unit normals, the
rows :math:`w_k` of :math:`W`, and the offsets :math:`h_k = \max_{x \in S} w_k \cdot x`. The
distance from a query to it is

.. math:: \text{minimize } \|x - q\| \quad \text{subject to} \quad W x \le h,

and the dual combines the facets into one hyperplane:

.. math::

    \text{maximize } \lambda \cdot (W q - h) \quad \text{subject to} \quad
    \lambda \ge 0, \quad \|W^\top \lambda\| \le 1.

The classifier solves neither. Its Eq. 1 takes the most violated facet, at the cost of one product:

.. math:: D(q) = \max_k \, (w_k \cdot q - h_k).

The model
---------

.. literalinclude:: /../hullopt/models/polyhedron.py
    :pyobject: polyhedron_distance
    :start-at: table = read_points
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho


def make_directions(count):
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.cos(angles), np.sin(angles)])


S = np.random.default_rng(0).normal(size=(12, 2)) @ [[1, -0.7], [-0.3, 0.8]]
q = np.array([4.0, 2.1])
W = make_directions(4)
h = ho.support(W, S)

model = ho.models.polyhedron_distance(q, W, h)
distance = model.problem.solve("CLARABEL")
assert_allclose(model.facets.dual_value @ (W @ q - h), distance, atol=1e-6)

# %%
# Given :class:`~hullopt.Halfspaces`, :func:`hullopt.project` solves the same problem with a
# certificate. Its weights are the multipliers times the distance.

result = ho.project(q, ho.Halfspaces(W, h))
assert_allclose(result.distance, distance, atol=1e-6)
assert_allclose(result.weights.toarray(), distance * model.facets.dual_value, atol=1e-4)

# %%
# The theorem
# -----------
# **Outside the polyhedron,**
#
# .. math:: D(q) \le \operatorname{dist}(q, \{x : W x \le h\}) \le
#     \operatorname{dist}(q, \operatorname{conv} S).
#
# The first inequality holds because a single facet is feasible in the dual, and the second because
# the polyhedron contains the hull. The gaps converge to zero if the directions become dense on the
# sphere, which directions sampled between two classes need not. :func:`hullopt.verify_karch` checks
# both inequalities on a fitted classifier.

facet_counts = [4, 8, 16, 32, 64, 128]
to_facet, to_polyhedron, to_hull = [], [], ho.distance(q, S)
for normals in map(make_directions, facet_counts):
    offsets = ho.support(normals, S)
    to_facet.append(np.max(normals @ q - offsets))
    to_polyhedron.append(ho.distance(q, ho.Halfspaces(normals, offsets)))
    assert 0 < to_facet[-1] <= to_polyhedron[-1] + 1e-12 <= to_hull + 2e-12

assert to_facet[-1] > 0.99 * to_hull
print(f"K = 4: {to_facet[0]:.4f} <= {distance:.4f} <= {to_hull:.4f}")

# %%
# The figure
# ----------

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
ho.plot.hull(S, ax=left)
for normal, offset in zip(W, h, strict=True):
    left.axline(offset * normal, offset * normal + [-normal[1], normal[0]], color="0.7", lw=1)

endpoints = [q - to_facet[0] * W[np.argmax(W @ q - h)], result.nearest, ho.project(q, S).nearest]
curves = [to_facet, to_polyhedron, [to_hull] * len(facet_counts)]
styles = [("Eq. 1", "#D55E00", "-"), ("polyhedron", "#009E73", "--"), ("convex hull", "k", ":")]
for end, curve, (name, color, line) in zip(endpoints, curves, styles, strict=True):
    left.plot(*np.transpose([q, end]), line, color=color)
    right.plot(facet_counts, curve, line, color=color, marker=".", label=name)
left.annotate("$q$", q, (4, 4), textcoords="offset points")
left.set(title="$K = 4$", xlim=(-3, 4.5), ylim=(-2, 3.5))
right.set_xscale("log", base=2)
right.set(xlabel="$K$", ylabel="distance from $q$")
right.legend()
plt.show()
