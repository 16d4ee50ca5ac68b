r"""
Classify with flexible hulls
============================

With few rows and many columns, the convex hull of a sample is much smaller than its class. Zeng et
al., "Maximum margin classification based on flexible convex hulls", scale each hull about its
mean by a factor :math:`\lambda`. At 0 the classifier is the nearest mean, at 1 the hard-margin SVM,
and at infinity it separates affine hulls.

In 2-D, the factor rotates the decision boundary.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split

import hullopt as ho

rng = np.random.default_rng(0)
U, V = (rng.uniform(-1, 1, (10, 2)) * [2, 0.5] + center for center in ([1.5, 2.5], [-1, 0]))

_, axes = plt.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
for ax, factor in zip(axes, [0.2, 1, 2], strict=True):
    ho.plot.closest_pair(U, V, ho.Flexible(factor), ax=ax, legend="outside lower center")
    ax.set(title=rf"$\lambda = {factor}$", xlim=(-6, 6), ylim=(-3, 5))

# %%
# The training set has ten images of each of three similar digits, in 64 dimensions. The factor is
# selected by cross-validation on those thirty rows alone.

X, y = load_digits(return_X_y=True)
is_selected = np.isin(y, [3, 8, 9])
X_train, X_test, y_train, y_test = train_test_split(
    X[is_selected], y[is_selected], train_size=30, stratify=y[is_selected], random_state=0
)

factors = [0.1, 0.3, 0.6, 1, 1.5, 3, 10]
search = GridSearchCV(ho.MaxMarginClassifier(ho.Flexible()), {"hull__factor": factors}, cv=5)
best_hull = search.fit(X_train, y_train).best_estimator_.hull


def compute_accuracy(hull):
    return ho.MaxMarginClassifier(hull).fit(X_train, y_train).score(X_test, y_test)


for hull in [ho.Flexible(0), ho.Convex(), ho.Affine(), best_hull]:
    print(f"{hull!r:22} test accuracy {compute_accuracy(hull):.1%}")

# %%
# With so few rows the selection has high variance, and a factor above one need not be best. The
# test curve estimates the true accuracy of each factor.

_, ax = plt.subplots(figsize=(6, 4), layout="constrained")
ax.plot(
    factors, search.cv_results_["mean_test_score"], "o-", color="#0072B2", label="cross-validation"
)
ax.plot(
    factors,
    [compute_accuracy(ho.Flexible(f)) for f in factors],
    "s--",
    color="#D55E00",
    label="test",
)
ax.axvline(best_hull.factor, color="0.6", lw=1, label="selected")
ax.set(xscale="log", xlabel=r"$\lambda$", ylabel="accuracy")
ax.legend()
plt.show()
