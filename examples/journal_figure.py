r"""
A figure for a two-column journal
=================================

Three panels across a 7-inch page, saved as a PDF with embedded fonts. All the styling is in
``rcParams`` and in the arguments of :mod:`hullopt.plot`.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullopt as ho

JOURNAL_STYLE = {
    "figure.figsize": (7, 2.3),
    "figure.constrained_layout.use": True,
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "patch.linewidth": 0.7,
    "lines.linewidth": 1,
    "lines.markersize": 4.5,
    "legend.fontsize": 7,
    "legend.fancybox": False,
    "pdf.fonttype": 42,
}

X, y = load_wine(return_X_y=True)
standardized = StandardScaler().fit_transform(X)
columns, column_names = [0, 12], {"xlabel": "alcohol", "ylabel": "proline"}
classifier = make_pipeline(StandardScaler(), ho.NearestHullClassifier(ho.Reduced(fraction=0.3)))
classifier.fit(X[:, columns], y)

# %%
# The figure
# ----------
# (a) projects 13-dimensional hulls on two columns of very different scale. (b) is drawn in a plane
# that contains the normal of the separating hyperplane, so its margin is the true one.

with plt.rc_context(JOURNAL_STYLE):
    figure, (left, middle, right) = plt.subplots(1, 3)

    for factor in (1, 0.5, 1.5):
        label = rf"$\lambda = {factor}$"
        ho.plot.hull(X[y == 0], ho.Flexible(factor), ax=left, columns=columns, label=label)
    left.set(title="(a) Flexible hulls of cultivar 0", **column_names)

    ho.plot.closest_pair(
        standardized[y == 0],
        standardized[y == 1],
        ax=middle,
        legend=False,
        plane_kw={"linewidth": 0.6},
    )
    middle.set_title("(b) Margin of cultivars 0 and 1")

    ho.plot.decision_regions(
        classifier, X[:, columns], y, ax=right, legend={"title": "cultivar"}, alpha=0.12
    )
    right.set(title="(c) Nearest reduced hull", **column_names)

    figure.savefig("journal_figure.pdf")
print("Saved journal_figure.pdf in the current directory.")
plt.show()
