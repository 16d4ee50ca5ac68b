"""Training sets that the K-ARCH tests share, and a reference implementation of Eq. 1."""

import numpy as np


def make_blobs(row_count=120, column_count=4, class_count=3, separation=2.0, seed=0):
    """Return overlapping Gaussian classes, whose centers do not depend on the seed."""
    y = np.arange(row_count) % class_count
    noise = np.random.default_rng(seed).standard_normal((row_count, column_count))
    return noise + separation * np.eye(class_count, column_count)[y], y


def make_1d_classes(**classes):
    """Return the given coordinates of each class as one column, and their labels."""
    X = np.concatenate([list(coordinates) for coordinates in classes.values()]).astype(float)
    return X[:, None], np.repeat(list(classes), [len(each) for each in classes.values()])


def compute_signed_distances(polyhedron, points):
    return (points @ polyhedron.directions.T - polyhedron.offsets).max(axis=1)


def select_polyhedra(classifier, label):
    return [each for each in classifier.polyhedra_ if each.label == label]
