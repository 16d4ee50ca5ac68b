"""The minimum-norm problem over a sum of capped simplices and cones, and its solution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hullopt.compiled import compile_reassociated, interpret_tiny_inputs
from hullopt.exact.numerics.tolerances import compute_inner_product_rtol

CONE_MASS = 1e200
"""A cone is a group whose first row is zero and whose weights sum to this, so it never binds."""
_FLOAT32_RANGE = 1e20


class Group(NamedTuple):
    """Consecutive rows with weights in [0, cap] that sum to `mass`, which is 1 or `CONE_MASS`."""

    size: int
    cap: np.ndarray | float = np.inf
    mass: float = 1.0


class MinNormProblem(NamedTuple):
    """Minimize ``‖weights @ rows - target‖`` for G groups of weights.

    Attributes
    ----------
    stack : ndarray of shape (s, n, d)
        The rows, shared by all targets (s = 1) or given for each.
    float32_columns : ndarray of shape (d, n), or empty
        A transposed copy of shared rows, for approximate pricing.
    row_norms : ndarray of shape (s, n)
    radii : ndarray of shape (s,)
        At least the largest norm of each matrix.
    starts : ndarray of shape (G + 1,)
        The first row of each group, and n.
    masses : ndarray of shape (G,)
    row_groups, caps : ndarray of shape (n,)
    is_capped : bool
        Whether any cap is finite.
    rtol : float
        The error of a row's score, relative to the radius or, if `is_graded`, to its own norm.
    is_graded : bool
        Whether the origin is at the target, so that short rows are more accurate than long ones.
    """

    stack: np.ndarray
    float32_columns: np.ndarray
    row_norms: np.ndarray
    radii: np.ndarray
    starts: np.ndarray
    masses: np.ndarray
    row_groups: np.ndarray
    caps: np.ndarray
    is_capped: bool
    rtol: float
    is_graded: bool

    @property
    def slices(self) -> list[slice]:
        """The rows of each group."""
        starts = self.starts.tolist()
        return list(map(slice, starts[:-1], starts[1:], strict=True))

    def with_float32_pricing(self) -> MinNormProblem:
        """Return the problem with `float32_columns`, if its rows are within that type's range."""
        if not 1 / _FLOAT32_RANGE < self.radii[0] < _FLOAT32_RANGE:
            return self
        return self._replace(float32_columns=_transpose_to_float32(self.stack[0]))


class MinNormSolution(NamedTuple):
    """Weights for m targets, and the bounds that they prove.

    Attributes
    ----------
    weights : ndarray of shape (m, n)
    sums : ndarray of shape (m, G, d)
        The weighted sum of each group.
    direction : ndarray of shape (m, d)
        The unit vector that proves the lower bound.
    bounds : ndarray of shape (3, m)
        The distance, which is zero where the lower bound is; the lower bound; the upper bound.
    """

    weights: np.ndarray
    sums: np.ndarray
    direction: np.ndarray
    bounds: np.ndarray


_NO_COLUMNS = np.empty((0, 0), np.float32)


def create_min_norm_problem(
    stack: np.ndarray,
    groups: Sequence[Group],
    *,
    is_graded: bool = False,
    min_radius: float = 0.0,
    extra_rtol: float = 0.0,
) -> MinNormProblem:
    """Return the problem for an (s, n, d) `stack`.

    `min_radius` and `extra_rtol` account for errors that the rows received in preprocessing.
    """
    n, d = stack.shape[1:]
    starts, masses = np.zeros(len(groups) + 1, np.int64), np.empty(len(groups))
    row_groups, caps = np.empty(n, np.int8), np.empty(n)
    start, is_capped = 0, False
    for g, (size, cap, mass) in enumerate(groups):
        # A cap of one never binds, and must not appear active for a row that has all the weight.
        if isinstance(cap, np.ndarray):
            cap, is_capped = np.where(cap < mass, cap, np.inf), True
        elif cap < mass:
            is_capped = True
        else:
            cap = np.inf
        row_groups[start : start + size], caps[start : start + size] = g, cap
        if mass == CONE_MASS:
            caps[start] = np.inf
        starts[g + 1], masses[g] = start + size, mass
        start += size
    row_norms, radii = np.empty(stack.shape[:2]), np.empty(len(stack))
    _measure_rows(stack, float(min_radius), row_norms, radii)
    rtol = compute_inner_product_rtol(d) + extra_rtol
    return MinNormProblem(
        stack,
        _NO_COLUMNS,
        row_norms,
        radii,
        starts,
        masses,
        row_groups,
        caps,
        is_capped,
        rtol,
        is_graded,
    )


@interpret_tiny_inputs
@compile_reassociated
def _measure_rows(
    stack: np.ndarray, min_radius: float, row_norms: np.ndarray, radii: np.ndarray
) -> None:
    """Fill the (s, n) `row_norms` and the (s,) `radii` of the (s, n, d) `stack`."""
    for p in range(len(stack)):
        radius = min_radius
        for i in range(stack.shape[1]):
            total = 0.0
            for j in range(stack.shape[2]):
                total += stack[p, i, j] * stack[p, i, j]
            row_norms[p, i] = norm = np.sqrt(total)
            radius = max(radius, norm)
        radii[p] = radius


@compile_reassociated
def _transpose_to_float32(rows: np.ndarray) -> np.ndarray:
    """Return the (d, n) transpose of the (n, d) `rows`, copied in tiles that fit the cache."""
    n, d = rows.shape
    columns = np.empty((d, n), np.float32)
    for start in range(0, n, 64):
        tile = rows[start : start + 64]
        for j in range(d):
            column = columns[j, start : start + 64]
            for i in range(len(tile)):
                column[i] = tile[i, j]
    return columns
