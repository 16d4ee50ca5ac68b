"""Scale factors that round nothing, and scale estimates that distant rows do not affect."""

import numpy as np
from numpy.typing import ArrayLike

from hullopt.compiled import compile_strict, interpret_tiny_inputs

MIN_SCALE = 1e-300
"""The reciprocal of a smaller scale could overflow."""
_MAX_SAMPLE_SIZE = 32


def round_up_to_power_of_two(values: ArrayLike) -> np.ndarray:
    """Return the next power of two above each value, and at least `MIN_SCALE`."""
    return np.ldexp(1.0, np.frexp(np.maximum(values, MIN_SCALE))[1])


def sample_rows(values: np.ndarray) -> np.ndarray:
    """Return a copy of up to 32 evenly spaced rows."""
    return values[:: 1 + (len(values) - 1) // _MAX_SAMPLE_SIZE].copy()


@interpret_tiny_inputs
@compile_strict
def compute_nonzero_quantile(values: np.ndarray, level: float) -> np.ndarray:
    """Return the (d,) lower quantiles of the nonzero magnitudes of the (n, d) `values`, or zeros.

    It sorts by insertion, for the few rows of `sample_rows`.
    """
    quantiles, ranked = np.zeros(values.shape[1]), np.zeros(len(values))
    for j in range(len(quantiles)):
        count = 0
        for i in range(len(values)):
            magnitude, rank = abs(values[i, j]), count
            if magnitude > 0:
                while rank > 0 and ranked[rank - 1] > magnitude:
                    ranked[rank] = ranked[rank - 1]
                    rank -= 1
                ranked[rank] = magnitude
                count += 1
        quantiles[j] = ranked[int(level * (count - 1))] if count else 0.0
    return quantiles


@interpret_tiny_inputs
@compile_strict
def shift_and_scale(points: np.ndarray, center: np.ndarray, factor: float, out: np.ndarray) -> None:
    """Set the (n, d) `out` to ``(points - center) * factor``."""
    for i in range(len(points)):
        for j in range(len(center)):
            out[i, j] = (points[i, j] - center[j]) * factor
