r"""
The closest pair of affine hulls
================================

If the weights may have any sign, each hull is the affine subspace that its rows span:

.. math::

    \text{minimize } \|U^\top \alpha - V^\top \beta\| \quad \text{subject to} \quad
    \textstyle\sum_i \alpha_i = \sum_j \beta_j = 1.

An affine subspace is bounded only in the directions orthogonal to it. With the means :math:`\bar u`
and :math:`\bar v`, the dual is

.. math::

    \begin{array}{ll}
    \text{maximize} & w \cdot (\bar u - \bar v) \\
    \text{subject to} & w \cdot (u_i - \bar u) = 0, \quad w \cdot (v_j - \bar v) = 0,
    \quad \|w\| \le 1.
    \end{array}

The model
---------

:class:`~hullopt.Affine` adds no constraint to the model of a pair:

.. literalinclude:: /../hullopt/models/pair.py
    :pyobject: closest_pair
    :start-at: first, second = read_hull_pair
    :dedent: 4
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import null_space

import hullopt as ho

U = np.array([[1, 0.2, 1.7], [2, 0.4, 1.9]])
V = np.array([[0.2, 1, -0.1], [0.4, 2, -0.2]])

model = ho.models.closest_pair(U, V, ho.Affine())
distance = model.problem.solve("CLARABEL")
print(f"distance = {distance:.4f}, alpha = {model.weights[0].value.round(4)}")

# %%
# The theorem
# -----------
# **The distance is the norm of the component of** :math:`\bar u - \bar v` **that is orthogonal to
# both hulls**, and that component is the direction of the dual solution.

normals = null_space(np.vstack([U - U.mean(axis=0), V - V.mean(axis=0)]), rcond=1e-12)
normal_component = normals @ normals.T @ (U.mean(axis=0) - V.mean(axis=0))
assert_allclose(np.linalg.norm(normal_component), distance, atol=1e-6)
assert_allclose(normal_component / distance, model.link.dual_value, atol=1e-6)

# %%
# Each additional row removes one orthogonal direction. So **in general position, the hulls
# intersect if the sets have** :math:`d + 2` **rows in total**: affine hulls suit data with few rows
# and many columns.

d = 12
rows = np.random.default_rng(0).normal(size=(d + 5, d))
row_counts = np.arange(2, len(rows) + 1)
pairs = [ho.closest_pair(rows[:n:2], rows[1:n:2], ho.Affine()) for n in row_counts]
assert [pair.intersect for pair in pairs] == list(row_counts >= d + 2)

# %%
# The figure
# ----------

figure = plt.figure(figsize=(10, 4.4), layout="constrained")
left, right = figure.add_subplot(121, projection="3d"), figure.add_subplot(122)
for points, name, marker, color in [(U, "U", "o", "#0072B2"), (V, "V", "s", "#D55E00")]:
    line = points[0] + np.outer([-2.2, 1.4], points[1] - points[0])
    left.plot(*line.T, color=color)
    left.plot(*points.T, marker, color=color, label=name)
left.plot(*np.transpose([point.value for point in model.points]), "k.--", label="closest pair")
left.set(aspect="equal", title="Two lines in 3-D")
left.locator_params(nbins=4)
left.legend(loc="upper left")

right.plot(row_counts, [pair.distance for pair in pairs], "o-", color="#0072B2")
right.axvline(d + 2, color="0.6", linestyle="dashed", label="$d + 2$")
right.set(
    xlabel="rows in both sets", ylabel="distance", title=f"Random affine hulls in {d} dimensions"
)
right.legend()
plt.show()
