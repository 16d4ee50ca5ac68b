"""Functions that read back what a figure shows."""

import numpy as np
from scipy.spatial.distance import cdist


def find_artists(ax, role):
    return [each for each in ax.get_children() if (each.get_gid() or "").rpartition("-")[0] == role]


def get_line_data(ax, role, index=0):
    line = find_artists(ax, role)[index]
    return np.transpose(line.get_data_3d()) if ax.name == "3d" else line.get_xydata()


def get_vertices(ax, role="hull", index=0):
    patch = find_artists(ax, role)[index]
    return patch.get_xy()[:-1] if len(patch.get_xy()) > 2 else patch.get_xy()


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def get_limits(ax):
    return np.transpose([ax.get_xlim(), ax.get_ylim()])


def is_within_limits(ax, points):
    minima, maxima = np.sort(get_limits(ax), axis=0)
    return np.all((minima <= points) & (points <= maxima))


def assert_same_points(actual, expected, atol=1e-12):
    assert len(actual) == len(expected)
    distances = cdist(actual, expected)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) <= atol
