"""
Quickstart: train K-ARCH and check it
=====================================

K-ARCH covers each class with a few polyhedra, and assigns a query to the class of the nearest. Its
distances are fast approximations. This script trains it on the wine data that ships with
scikit-learn, and compares those distances with exact ones.
"""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import hullopt as ho

wine = load_wine()
X, y = wine.data, wine.target_names[wine.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
scaler = StandardScaler().fit(X_train)
X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)

print(
    f"Training K-ARCH on {len(X_train)} samples. The first run also compiles, which takes longer."
)
classifier = ho.KArchClassifier(random_state=0).fit(X_train, y_train)
print(f"Accuracy on {len(X_test)} test samples: {classifier.score(X_test, y_test):.1%}")

# %%
# Outside a polyhedron, K-ARCH's distance is at most the exact distance to the polyhedron, which
# is at most the exact distance to the convex hull of its members.

report = ho.verify_karch(classifier, X_train, y_train, X_test)
print(report)
assert report.ok

# %%
# The data has 13 columns, so a second model, on two principal components, shows the polyhedra.

X_2d = PCA(2).fit_transform(X_train)
classifier_2d = ho.KArchClassifier(random_state=0).fit(X_2d, y_train)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
left.set(title="A model of two principal components", xlabel="component 1", ylabel="component 2")
ho.plot.polyhedra(classifier_2d, X_2d, y_train, ax=left)
ho.plot.verification(report, ax=right, kind="distances")
right.set_title("The full model against exact distances")

path = Path("quickstart.png")
figure.savefig(path, dpi=150)
print(f"Saved the figure as {path} in the current directory.")
