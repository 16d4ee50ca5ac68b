"""The vertex at which the active-set method starts. Shapes refer to n rows and G groups."""

import numpy as np

from hullopt.arrays import EPS
from hullopt.compiled import compile_strict, compile_subroutine
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, MinNormProblem
from hullopt.exact.algorithms.pricing import find_bucket_minima
from hullopt.exact.numerics.sums import add_compensated

_MAX_BISECTIONS = 40


@compile_subroutine
def fill_vertex(
    problem: MinNormProblem,
    scores: np.ndarray,
    weights: np.ndarray,
    anchors: np.ndarray,
    minima: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Set the zero (n,) `weights` to a vertex on rows of low `scores`, and fill the (G,) `anchors`.

    `minima` and `rows` are (b,) work arrays.
    """
    for g in range(len(problem.masses)):
        start, stop = problem.starts[g], problem.starts[g + 1]
        if problem.masses[g] == CONE_MASS:
            anchors[g], weights[start] = start, CONE_MASS
        elif problem.is_capped:
            caps = problem.caps[start:stop]
            anchors[g] = start + _fill_to_caps(scores[start:stop], caps, weights[start:stop])
        else:
            find_bucket_minima(scores[start:stop], start, minima, rows)
            best = 0
            for bucket in range(len(minima)):
                best = bucket if minima[bucket] < minima[best] else best
            anchors[g], weights[rows[best]] = rows[best], 1


@compile_subroutine
def _fill_to_caps(scores: np.ndarray, caps: np.ndarray, weights: np.ndarray) -> int:
    """Distribute a mass of one over the rows of lowest `scores`, and return the marginal row.

    All arrays are (n,). Bisection on the score takes vectorized passes and allows any caps.
    """
    low = high = scores[0]
    for i in range(len(scores)):
        low, high = min(low, scores[i]), max(high, scores[i])
    # Invariant: the rows below `low` hold a mass below one, and those up to `high` at least one.
    low_count, high_count = 0, len(scores)
    for _ in range(_MAX_BISECTIONS):
        middle = low / np.float32(2) + high / np.float32(2)
        if high_count - low_count <= 1 or not low < middle < high:
            break
        mass, count = 0.0, 0
        for i in range(len(scores)):
            mass += caps[i] if scores[i] < middle else 0.0
            count += scores[i] < middle
        if mass < 1 - len(scores) * EPS:
            low, low_count = middle, count
        else:
            high, high_count = middle, count
    return _fill_below(scores, caps, weights, low, high)


@compile_strict
def _fill_below(
    scores: np.ndarray, caps: np.ndarray, weights: np.ndarray, low: np.float32, high: np.float32
) -> int:
    """Fill the (n,) `weights` with scores below `low`, then up to `high`; return the last row."""
    mass, compensation, row = 0.0, 0.0, 0
    for limit in (low, high, np.float32(np.inf)):
        for i in range(len(scores)):
            is_eligible = scores[i] < limit if limit == low < high else scores[i] <= limit
            if is_eligible and weights[i] == 0 < caps[i]:
                row, weights[i] = i, min(caps[i], 1 - mass)
                mass, compensation = add_compensated(mass, compensation, weights[i])
                if mass >= 1 - 4 * EPS:  # a cap of 1 / k means k rows, even if it was rounded down
                    return row
    return row
