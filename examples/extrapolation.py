"""
Check test data for extrapolation
=================================

A model interpolates inside the convex hull of its training rows, and extrapolates outside. This
script trains a model of diabetes progression on the two thirds of patients with the lowest BMI, and
finds the test patients for which it extrapolates.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import hullopt as ho

data = load_diabetes(scaled=False)
bmi = data.data[:, data.feature_names.index("bmi")]
is_low_bmi = bmi < np.quantile(bmi, 2 / 3)
train, held_out = train_test_split(np.flatnonzero(is_low_bmi), random_state=0)
groups = {"low BMI, held out": held_out, "high BMI": np.flatnonzero(~is_low_bmi)}

X = StandardScaler().fit(data.data[train]).transform(data.data)  # distances need common units
model = KNeighborsRegressor(10).fit(X[train], data.target[train])
errors = np.abs(model.predict(X) - data.target)

# %%
# Membership alone is uninformative. In ten dimensions, test rows are outside the hull even if they
# come from the training distribution.

for name, rows in groups.items():
    print(f"{name}: {1 - ho.contains(X[rows], X[train]).mean():.0%} outside the hull")

# %%
# Use the distance instead. :class:`~hullopt.HullNoveltyDetector` calibrates a threshold on held-out
# training rows, and flags the rows whose distance exceeds it.

detector = ho.HullNoveltyDetector(ho.Convex(), contamination=0.05).fit(X[train])
distances, flagged = -detector.score_samples(X), detector.predict(X) == -1
for name, rows in groups.items():
    print(f"{name}: {flagged[rows].mean():.0%} flagged")

test = np.concatenate(list(groups.values()))
print(f"mean error where flagged {errors[test][flagged[test]].mean():.0f}", end=", ")
print(f"elsewhere {errors[test][~flagged[test]].mean():.0f}")

# %%
# The residual of the projection shows which features make a row novel. For the flagged patients,
# its largest component is the feature on which the data was split.

flagged_rows = X[test[flagged[test]]]
mean_residual = np.mean(flagged_rows - ho.project(flagged_rows, X[train]).nearest, axis=0)
assert data.feature_names[mean_residual.argmax()] == "bmi"

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for (name, rows), marker, color in zip(groups.items(), "os", ["#0072B2", "#D55E00"], strict=True):
    left.scatter(distances[rows], errors[rows], 14, color, marker=marker, alpha=0.7, label=name)
left.axvline(-detector.offset_, color="k", linestyle="dashed", label="threshold")
left.set(xlabel="distance to the training hull", ylabel="absolute error")
left.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
right.bar(data.feature_names, mean_residual, color="#D55E00")
right.set(ylabel="mean residual (standard deviations)", title="Residuals of the flagged rows")
plt.show()
