"""Initial weights for the active-set method, from the CVXPY model solved by a named solver."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hullopt.exact.box.reduction import BoxReduction
from hullopt.exact.conic.approximate import ApproximateModel
from hullopt.exact.numerics.tolerances import WORKING_SET_TOLERANCE
from hullopt.exact.preprocessing.point_set import SIGNS
from hullopt.hulls import Affine, Bounded, Convex, Hull

_ROWS_PER_ITERATION = 200
_MIN_ROWS_FOR_WORKING_SET = 4 * _ROWS_PER_ITERATION
_MAX_ITER = 30


def compute_warm_start(
    reduction: BoxReduction, targets: np.ndarray, solver: str
) -> np.ndarray | None:
    """Return the solver's (m, n) weights on the reduced rows, or None if it failed every time."""
    sets, hulls = zip(*(_get_set(reduction, g) for g in range(len(reduction.blocks))), strict=True)
    solve: Callable[[np.ndarray], list[np.ndarray] | None]
    if any(map(_needs_working_set, sets, hulls, strict=True)):
        solve = partial(_solve_on_working_sets, sets, hulls, solver)
    else:
        solve = ApproximateModel(sets, hulls, solver).solve
    initial_weights = np.zeros((len(targets), len(reduction.rows)))
    has_solution = False
    for row, target in zip(initial_weights, targets, strict=True):
        for g, weights in enumerate(solve(target) or ()):
            row[reduction.blocks[g].columns] = 1 if reduction.point_sets[g].span else weights
            has_solution = True
    return initial_weights if has_solution else None


def _get_set(reduction: BoxReduction, g: int) -> tuple[np.ndarray, Hull]:
    """Return the normalized rows and the hull of group `g`, with an affine set restored."""
    point_set, cap = reduction.point_sets[g], reduction.blocks[g].box.cap
    if point_set.span:
        return point_set.normalize(SIGNS[g] * reduction.scale), Affine()
    return reduction.rows[reduction.blocks[g].columns], Bounded(0, cap) if np.any(
        cap < 1
    ) else Convex()


def _needs_working_set(rows: np.ndarray, hull: Hull) -> bool:
    return hull == Convex() and len(rows) > _MIN_ROWS_FOR_WORKING_SET


def _solve_on_working_sets(
    sets: tuple[np.ndarray, ...], hulls: tuple[Hull, ...], solver: str, target: np.ndarray
) -> list[np.ndarray] | None:
    """Solve on a subset of each large set, add the rows of lowest reduced cost, and repeat."""
    large_groups = [g for g in range(len(sets)) if _needs_working_set(sets[g], hulls[g])]
    working = [np.arange(0 if g in large_groups else len(rows)) for g, rows in enumerate(sets)]
    weights, residual = None, -target
    for _ in range(_MAX_ITER):
        entering = {g: _find_entering_rows(sets[g], working[g], residual) for g in large_groups}
        if not any(map(len, entering.values())):
            break
        for g, rows in entering.items():
            working[g] = np.append(working[g], rows)
        subsets = [rows[index] for rows, index in zip(sets, working, strict=True)]
        solution = ApproximateModel(subsets, hulls, solver).solve(target)
        if solution is None:
            break
        weights = [np.zeros(len(rows)) for rows in sets]
        for set_weights, index, values in zip(weights, working, solution, strict=True):
            set_weights[index] = values
        residual = sum(w @ rows for w, rows in zip(solution, subsets, strict=True)) - target
        if np.linalg.norm(residual) < WORKING_SET_TOLERANCE:
            break
    return weights


def _find_entering_rows(rows: np.ndarray, working: np.ndarray, residual: np.ndarray) -> np.ndarray:
    scores = rows @ residual
    threshold = scores[working].min(initial=np.inf)
    entering = np.flatnonzero(scores < threshold - WORKING_SET_TOLERANCE * np.linalg.norm(residual))
    if len(entering) > _ROWS_PER_ITERATION:
        entering = entering[np.argpartition(scores[entering], _ROWS_PER_ITERATION)]
    return entering[:_ROWS_PER_ITERATION]
