"""Point sets that are hard for hull algorithms, by name. Each takes a generator and a dimension."""

from itertools import product

import numpy as np
import pandas as pd

from hullopt.arrays import normalize_rows

ROW_COUNT = 700


def make_gaussian(rng, d, n=ROW_COUNT):
    return rng.standard_normal((n, d))


def make_lattice(rng, d):
    side = max(3, round(ROW_COUNT ** (1 / d)))
    return rng.permutation(np.array(list(product(range(side), repeat=d)), float))


def make_rotation(rng, d):
    return np.linalg.qr(rng.standard_normal((d, d)))[0]


def make_mixed_types(rng, d):
    frame = pd.DataFrame(make_gaussian(rng, d))
    return frame.astype({0: np.float32}) * np.logspace(0, 6, d).astype(np.float32)


def make_cylinder(rng, d):
    points = rng.integers(2, size=(ROW_COUNT, d)).astype(float)
    points[:, :2] = normalize_rows(make_gaussian(rng, min(d, 2)))
    return points


CLOUDS = {
    "gaussian": make_gaussian,
    "skewed": lambda rng, d: rng.lognormal(size=(ROW_COUNT, d)),
    "sphere": lambda rng, d: normalize_rows(make_gaussian(rng, d)),
    "cylinder": make_cylinder,
    "lattice": make_lattice,
    "rotated lattice": lambda rng, d: make_lattice(rng, d) @ make_rotation(rng, d),
    "duplicates": lambda rng, d: make_gaussian(rng, d, 100)[rng.integers(100, size=ROW_COUNT)],
    "column scales": lambda rng, d: make_gaussian(rng, d) * np.logspace(-9, 9, d),
    "mixed types": make_mixed_types,
    "float32": lambda rng, d: make_gaussian(rng, d).astype(np.float32),
    "shifted": lambda rng, d: make_gaussian(rng, d) + 1e9,
    "tiny": lambda rng, d: make_gaussian(rng, d) * 1e-200,
    "thin": lambda rng, d: make_gaussian(rng, d) * np.logspace(0, -5, d) @ make_rotation(rng, d),
    "distant row": lambda rng, d: np.vstack([make_gaussian(rng, d), 1e8 * rng.random(d)]),
    "constant column": lambda rng, d: np.insert(make_gaussian(rng, d), 1, 0.1, axis=1),
    "flat": lambda rng, d: make_gaussian(rng, d) @ make_rotation(rng, d + 2)[:d],
}
