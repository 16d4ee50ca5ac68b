r"""
Takahashi et al., Figures 1 to 3: support planes
================================================

These figures show the geometry in section 2 of Takahashi, Kudo and Nakamura, "Construction of
convex hull classifiers in high dimensions". The points and the layouts are our own, and every line
is computed from the support function :math:`H(S, w) = \max_{x \in S} w \cdot x`.
"""

import matplotlib.pyplot as plt
import numpy as np

import hullopt as ho

S = np.array([[1.6, 1.5], [-0.8, 1.3], [-1.2, -0.9], [1.9, -0.6], [-0.5, -0.4], [0.9, -0.2]])


def make_directions(degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=-1)


def draw_plane(ax, w, **style):
    point = ho.support(w, S) * w
    ax.axline(point, point + np.array([-w[1], w[0]]), lw=1, **style)


def shade_polyhedron(ax, W, label):
    """Fill the intersection of the supporting half-spaces with normals W."""
    polyhedron = ho.Halfspaces(W, ho.support(W, S))
    ho.plot.hull(polyhedron, ax=ax, label=label, facecolor="0.9", linewidth=0, zorder=0)


def annotate_point(ax, text, point, offset=(5, 5)):
    ax.annotate(text, point, offset, textcoords="offset points")


# %%
# Figure 1: the hull and its support function
# -------------------------------------------
# As the normal rotates, the support plane touches each vertex in turn. Each vertex gives one smooth
# piece of :math:`H`, and each edge a non-differentiable point between two pieces.

theta = 70
w = make_directions(theta)
support_value = ho.support(w, S)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
ho.plot.hull(S, ax=left)
draw_plane(left, w, color="#D55E00")
left.annotate(
    "", support_value * w, (0, 0), arrowprops={"arrowstyle": "->", "shrinkA": 0, "shrinkB": 0}
)
left.plot(0, 0, "k+")
annotate_point(left, "$H(S, w)$", support_value * w / 2)
annotate_point(left, "$h(S, w)$", support_value * w)
left.set(title=rf"(a) The support plane at $\theta = {theta}°$", xlim=(-2, 2.8), ylim=(-1.5, 2.8))

ho.plot.support_function(S, ax=right, show_points=False)
right.plot(theta, support_value, "o", color="#D55E00")
right.set_title("(b) The support function")
right.margins(y=0.15)
for i, vertex in enumerate(S[:4], start=1):
    annotate_point(left, f"$v_{i}$", vertex, 12 * np.sign(vertex) - 4)
    peak = np.degrees(np.arctan2(vertex[1], vertex[0])) % 360, np.linalg.norm(vertex)
    annotate_point(right, f"$v_{i}$", peak, (-4, 5))

# %%
# Figure 2: the reflective hull
# -----------------------------
# A support plane is reflective if it separates a negative sample from :math:`S`:
# :math:`H(T, w) > H(S, w)`. The intersection of those half-spaces is unbounded in the directions
# that have no negative samples.

T = np.array([[4.2, 2], [5.5, 1.2], [4.6, 0.2], [5.8, -0.4], [4.4, -1.1]])
circle = make_directions(np.arange(-180, 180, 0.25))
reflective = circle[ho.support(circle, T) > ho.support(circle, S)]

_, ax = plt.subplots(figsize=(7, 5), layout="constrained")
ho.plot.hull(S, label="$S$", ax=ax)
ax.plot(*T.T, "s", color="#D55E00", label="$T$")
shade_polyhedron(ax, reflective, "reflective hull")
for w in reflective[np.linspace(0, len(reflective) - 1, 5, dtype=int)]:
    draw_plane(ax, w, color="0.5", linestyle="dashed")
ax.set(xlim=(-4, 6.5), ylim=(-3.5, 4))
ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)

# %%
# Figure 3: approximate and exact distances
# -----------------------------------------
# With a few directions, Eq. 1 is the distance to one support plane (solid), and underestimates
# the distance to the convex hull (dashed). At :math:`x_1` it also underestimates that to the
# polyhedron, whose nearest point is :math:`p`. Inside, at :math:`x_3`, it is negative.

W = make_directions([10, 65, 140, 215, 285])
h = ho.support(W, S)
queries = np.array([[-1.2, 3.9], [3.8, -1.2], [-0.3, 0.4]])
margins = queries @ W.T - h
plane_points = queries - margins.max(axis=1, keepdims=True) * W[margins.argmax(axis=1)]

# The exact depth of an interior point is NP-hard in general, but in 2-D a grid search finds it.
grid_margins = queries @ circle.T - ho.support(circle, S)
nearest = queries - grid_margins.max(axis=1, keepdims=True) * circle[grid_margins.argmax(axis=1)]
nearest[:2] = ho.project(queries[:2], S).nearest
polyhedron_point = ho.project(queries[0], ho.Halfspaces(W, h)).nearest

_, ax = plt.subplots(figsize=(6.5, 6), layout="constrained")
ho.plot.hull(S, label="conv$(S)$", ax=ax)
shade_polyhedron(ax, W, "conv$(S, W)$")
for w in W:
    draw_plane(ax, w, color="0.6")
solid = ax.plot(*np.transpose([queries, plane_points], (2, 0, 1)), color="#D55E00")
dashed = ax.plot(*np.transpose([queries, nearest], (2, 0, 1)), "k--", lw=1.2)
solid[0].set_label("Eq. 1")
dashed[0].set_label("exact")
for text, point in zip(
    ["$x_1$", "$x_2$", "$x_3$", "$p$"], [*queries, polyhedron_point], strict=True
):
    ax.plot(*point, "k.")
    annotate_point(ax, text, point)
ax.set(xlim=(-3.5, 4.5), ylim=(-2.8, 4.5))
ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
plt.show()
