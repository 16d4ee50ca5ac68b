"""
Gallier and Quaintance, Figures 1 to 3: separation
==================================================

These figures pose the separation problem of Gallier and Quaintance, "Hard Margin Support Vector
Machine: Version I". The points and the layouts are our own, and the planes and common points are
computed.
"""

import matplotlib.pyplot as plt
import numpy as np

import hullopt as ho

rng = np.random.default_rng(0)


def create_2d_and_3d_axes():
    figure = plt.figure(figsize=(10, 4.8), layout="constrained")
    return figure.add_subplot(121), figure.add_subplot(122, projection="3d")


# %%
# Figure 1: separable sets
# ------------------------
# A line separates two sets in 2-D, and a plane two sets in 3-D.

left, right = create_2d_and_3d_axes()
ho.plot.closest_pair(rng.normal([0, 2.5], 0.7, (8, 2)), rng.normal([2.5, 0], 0.7, (8, 2)), ax=left)
U, V = rng.normal([0, 0, 3], 0.6, (10, 3)), rng.normal([0.5, 0.5, 0], 0.6, (10, 3))
ho.plot.separation_3d(U, V, ax=right)

# %%
# Figure 2: inseparable sets
# --------------------------
# A segment intersects another segment, and then a triangle. A common point of the hulls would have
# to lie on both sides of a separating hyperplane, so :func:`~hullopt.max_margin` raises an error
# that contains such a point.

sets_2d = np.array([[0, 0], [3, 2]]), np.array([[0.5, 2], [2.5, -0.3]])
sets_3d = np.array([[0, 0, 0], [3, 0, 0], [1, 3, 0]]), np.array([[1, 1, -1.2], [1.6, 1, 1.5]])

left, right = create_2d_and_3d_axes()
right.plot_trisurf(*sets_3d[0].T, color="#0072B2", alpha=0.2, shade=False)
for ax, (U, V) in [(left, sets_2d), (right, sets_3d)]:
    for points, name, style, color in [(U, "u", "o-", "#0072B2"), (V, "v", "s-", "#D55E00")]:
        ax.plot(*np.vstack([points, points[0]]).T, style, color=color)
        for i, point in enumerate(points, start=1):
            ax.text(*point, f"  ${name}_{i}$", va="top")
    try:
        ho.max_margin(U, V)
    except ho.NotSeparableError as error:
        print(f"both hulls contain {error.witness.round(4)}")
        ax.plot(*error.witness, "k*", markersize=12, label="common point")
    ax.margins(0.12)
    ax.set_aspect("equal")
    ax.locator_params(nbins=4)
    ax.legend(loc="upper center")

# %%
# Figure 3: the distance to a plane
# ---------------------------------
# For a unit normal :math:`w` and any point :math:`x_0` of the plane :math:`w \cdot x = b`, the
# distance from :math:`x` is the norm of the component of :math:`x - x_0` along :math:`w`, which is
# :math:`|w \cdot x - b|`. A plane is an affine hull, so :func:`~hullopt.project` must agree.

w, b = np.array([-0.2, 0.1, 1]) / np.linalg.norm([-0.2, 0.1, 1]), 0.5
square = np.array([[-2, -2, 0], [2, -2, 0], [2, 2, 0], [-2, 2, 0]])
patch = square + np.outer(b - square @ w, w)
x, x0 = np.array([0.6, 0.8, 3]), 0.7 * patch[0] + 0.3 * patch[2]

result = ho.project(x, patch, ho.Affine())
np.testing.assert_allclose(result.distance, abs(w @ x - b))

ax = plt.figure(figsize=(6, 5), layout="constrained").add_subplot(projection="3d")
ax.plot_surface(*patch[[[0, 1], [3, 2]]].T, color="#CC79A7", alpha=0.3, shade=False)
ax.plot(*np.transpose([x, x0, result.nearest]), ":", color="0.3")
ax.plot(*np.transpose([x, result.nearest]), "o-", color="#0072B2")
ax.quiver(*x0, *w, color="k", arrow_length_ratio=0.2)
ax.text(*(x + result.nearest) / 2, rf"  $|w \cdot x - b| = {result.distance:.2f}$")
for text, point in [("  $x$", x), ("$x_0$", x0 - 0.35 * w), ("$w$", x0 + 1.1 * w)]:
    ax.text(*point, text)
ax.view_init(elev=18, azim=-65)
ax.set_aspect("equal")
ax.locator_params(nbins=4)
plt.show()
