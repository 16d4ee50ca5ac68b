r"""
Free disposal
=============

Let each row list the inputs that a producer uses for one unit of output. Mixing producers is
possible, and so is using more of any input. The attainable inputs are the convex hull plus a
nonnegative offset, as in data envelopment analysis:

.. math::

    \text{minimize } \|X^\top \alpha + z - q\| \quad \text{subject to} \quad
    \alpha \text{ in the simplex}, \quad z \ge 0.

The offset restricts the dual to nonnegative prices :math:`p`:

.. math::

    \max_{\|p\| \le 1,\ p \ge 0} \; \min_i \, p \cdot x_i - p \cdot q.

The model
---------
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import hullopt as ho


class FreeDisposal(ho.Hull):
    """The convex hull, and every point that is at least as large in each column."""

    def constraints(self, weights, points):
        """Return the constraints of the convex hull."""
        return [weights >= 0]

    def offset_constraints(self, offset, points):
        """Allow any surplus."""
        return [offset >= 0]


rng = np.random.default_rng(5)
labor = rng.uniform(1, 5, 20)
X = np.column_stack([labor, 5 / labor + rng.exponential(0.8, 20)])
queries = np.array([[1.2, 1.2], [0.3, 6], [6, 0.2]])

model = ho.models.projection(queries[0], X, FreeDisposal())
distance = model.problem.solve("CLARABEL")
print(f"distance = {distance:.4f}")

# %%
# The theorem
# -----------
# **A point outside is separated by nonnegative prices, at which it is cheaper than every row by
# its distance. An input with a surplus has the price zero.**

result = ho.project(queries, X, FreeDisposal())
prices = (result.nearest - queries) / result.distance[:, None]
surpluses = result.nearest - result.weights @ X

assert_allclose(result.distance[0], distance, atol=1e-6)
assert (prices > -1e-4).all()
assert_allclose((prices @ X.T).min(axis=1) - np.vecdot(prices, queries), result.distance, atol=1e-3)
assert surpluses.max() > 0.5
assert_allclose(prices * surpluses, 0, atol=1e-3)

# %%
# The figure
# ----------

ax = ho.plot.projection(queries, X, FreeDisposal())
ax.set(xlabel="labor", ylabel="capital", title="The attainable inputs")
plt.show()
