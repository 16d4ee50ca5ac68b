"""The norms in which a distance can be measured, and their duals."""

import math
from numbers import Real
from typing import Any

import numpy as np

from hullopt.arrays import compute_safe_row_norms
from hullopt.errors import InputError

DUAL_NORMS = {1: math.inf, 2: 2, math.inf: 1}


class _DefaultNorm(int):
    """An integer that can be told from an explicit argument by identity."""


DEFAULT_NORM = _DefaultNorm(2)
"""The Euclidean norm, unless the points are a `PreparedHull` with another."""


def check_norm(norm: Any) -> float:
    """Return the parameter `norm` as 1, 2 or infinity."""
    if isinstance(norm, bool) or not isinstance(norm, Real) or norm not in DUAL_NORMS:
        raise InputError(f"norm must be 1, 2 or np.inf, not {norm!r}.")
    return math.inf if norm == math.inf else round(float(norm))


def compute_norms(rows: np.ndarray, norm: float) -> np.ndarray:
    """Return the `norm` along the last axis."""
    return compute_safe_row_norms(rows) if norm == 2 else np.linalg.norm(rows, norm, axis=-1)
