"""Public data sets, from a directory or from OpenML."""

import math

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

SMALL = {
    "balance-scale": 11,
    "diabetes": 37,
    "ecoli": 39,
    "glass": 41,
    "heart-statlog": 53,
    "ionosphere": 59,
    "iris": 61,
    "sonar": 40,
    "wine": 187,
}
TALL = {"letter": 6, "pendigits": 32, "satimage": 182, "shuttle": 40685, "spambase": 44}
WIDE = {"orl-faces": 41083, "colon": 45087}
OPENML_IDS = SMALL | TALL | WIDE
FACE_WIDTH = 32


def load_dataset(name, data_directory):
    if data_directory is None:
        X, y = fetch_openml(data_id=OPENML_IDS[name], return_X_y=True)
    else:
        paths = sorted(data_directory.rglob(f"{name}.csv*"))
        if not paths:
            raise SystemExit(f"{data_directory} contains no {name}.csv or {name}.csv.gz.")
        X = pd.read_csv(paths[0])
        y = X.pop("class")
    X = np.ascontiguousarray(X, float)
    if name == "orl-faces":
        X = downsample_faces(X)
    return X, np.unique(y.astype(str), return_inverse=True)[1]


def downsample_faces(X):
    """Return flattened square images at 32 x 32 pixels, by averaging blocks of pixels.

    The benchmarks use that size, but OpenML's images are 64 x 64.
    """
    factor = math.isqrt(X.shape[1]) // FACE_WIDTH
    if (factor * FACE_WIDTH) ** 2 != X.shape[1]:
        raise SystemExit(f"orl-faces has {X.shape[1]} columns; expected 32 x 32 or 64 x 64 images.")
    blocks = X.reshape(len(X), FACE_WIDTH, factor, FACE_WIDTH, factor)
    return blocks.mean(axis=(2, 4)).reshape(len(X), -1)


def load_standardized_split(name, data_directory):
    """Return X, y, test X and test y of a stratified 75:25 split, scaled by the training part."""
    X, y = load_dataset(name, data_directory)
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(X_test), y_test


def make_two_gaussians(n, d, shift, seed=0):
    """Return n rows in two classes whose means lie `shift` apart."""
    X, y = np.random.default_rng(seed).standard_normal((n, d)), np.arange(n) % 2
    X[1::2] += shift / np.sqrt(d)
    return X, y
