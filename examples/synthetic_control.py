r"""
Synthetic control with an extra constraint
==========================================

One region adopts a policy. To estimate what would have happened without it, find the convex
combination of untreated *donor* regions that best matches its pre-treatment outcomes. That is a
projection onto a convex hull, with a row for each donor's time series:

.. math::

    \text{minimize } \|X^\top \alpha - q\| \quad \text{subject to} \quad
    \alpha \ge 0, \quad \textstyle\sum_i \alpha_i = 1.

The data is generated, so the true effect is known. The policy also spills over to two neighbors,
which biases the estimate toward zero if they have a large weight.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import hullopt as ho

rng = np.random.default_rng(0)
years = np.arange(1990, 2025)
is_pretreatment = years < 2015
neighbors = [0, 1]

# Each region has its own loadings on three common trends. The neighbors also share the treated
# region's noise, so they fit its pre-treatment outcomes best.
trends = rng.normal(0.3, 1, size=(3, len(years))).cumsum(axis=1)
treated = 50 + 0.5 * trends.sum(axis=0) + rng.normal(0, 0.3, size=len(years))
donors = 50 + rng.uniform(0, 1, size=(20, 3)) @ trends
donors[neighbors] = treated
donors += rng.normal(0, 0.3, size=donors.shape)

effect = -4.0
treated[~is_pretreatment] += effect
donors[np.ix_(neighbors, ~is_pretreatment)] += 0.75 * effect

# %%
# The extra constraint limits the neighbors' joint weight. Written as a hull, it keeps the
# certificate and the scale invariance of :func:`~hullopt.project`.


class GroupCap(ho.Hull):
    def __init__(self, rows=(), max_weight=0.1):
        self.rows = rows
        self.max_weight = max_weight

    def constraints(self, weights, points):
        return [weights >= 0, cp.sum(weights[self.rows]) <= self.max_weight]


hulls = {"convex": ho.Convex(), "capped": GroupCap(neighbors, 0.05)}
weights = {}
for name, hull in hulls.items():
    result = ho.project(treated[is_pretreatment], donors[:, is_pretreatment], hull)
    weights[name] = result.weights.toarray()
    estimate = np.mean((treated - weights[name] @ donors)[~is_pretreatment])
    print(
        f"{name:8} residual norm {result.distance:.2f}, neighbors' weight "
        f"{weights[name][neighbors].sum():.2f}, effect {estimate:.2f} (true: {effect:.2f})"
    )

# %%
# For a single use, add the constraint to the unsolved model instead. The solution is the same, but
# it is not certified.

model = ho.models.projection(treated[is_pretreatment], donors[:, is_pretreatment])
limit = cp.sum(model.weights[neighbors]) <= 0.05
cp.Problem(model.problem.objective, [*model.problem.constraints, limit]).solve("CLARABEL")
np.testing.assert_allclose(model.weights.value, weights["capped"], atol=1e-3)

# %%
# Both controls fit the pre-treatment outcomes. The capped one is closer to the true effect.

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.plot(years, donors.T, color="0.88", lw=0.8)
left.plot(years, treated, "k", label="treated")
left.axvline(years[is_pretreatment][-1] + 0.5, color="0.5", lw=1)
for name, color, line, shift in [
    ("convex", "#D55E00", ":", -0.2),
    ("capped", "#0072B2", "--", 0.2),
]:
    left.plot(years, weights[name] @ donors, line, color=color, label=f"{name} control")
    right.bar(np.arange(len(donors)) + shift, weights[name], 0.4, color=color, label=name)
left.set(xlabel="year", ylabel="outcome")
right.set(xlabel="donor (0 and 1 are the neighbors)", ylabel="weight", xticks=range(0, 20, 2))
left.legend()
right.legend()
plt.show()
