"""Scaling a cone program so that a solver's absolute tolerances mean the same in every row.

Equilibration by matrix norms alone cannot tell a small coefficient from a small variable. Here the
magnitudes of some variables, such as the weights, are known. They determine the magnitudes of the
rows that contain them, those determine the other variables in these rows, and so on.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from hullopt.exact.conic.cone_program import ConeProgram
from hullopt.exact.conic.cones import Cones

_MAX_SCALED_CONSTANT = 1e3
"""Solvers' tolerances are relative to the largest constant, so this costs at most three digits."""
_MIN_CONSTANT_RATIO = 1 / 16
"""A constant of an exponential cone that is at least this fraction of a typical weight is kept."""


class Equilibration(NamedTuple):
    """The scaled constraints ``b - A @ (x / column_scales)``, which lie in the same cones.

    Linear rows are the original ones divided by `row_scales`.
    """

    A: csr_array
    b: np.ndarray
    row_scales: np.ndarray
    column_scales: np.ndarray


def equilibrate_program(program: ConeProgram, known_scales: np.ndarray) -> Equilibration:
    """Scale `program`, given the magnitude of each variable, or zero where that is unknown."""
    # CVXPY writes ‖z‖² <= u v as ‖(u - v, 2z)‖ <= u + v, which rounds away the smaller of u and v.
    # So convert those rows to u and v, scale them separately, and convert them back.
    starts = _find_rotated_cones(program)
    A, b = _balance_exponential_cones(program, known_scales)
    if len(starts):
        rotation = _mix_row_pairs(len(b), starts, (1, -1, 1, 1))
        A, b = rotation @ A, rotation @ b
        A.eliminate_zeros()
    row_scales, column_scales = _propagate_scales(program, A, b, starts, known_scales)
    entry_scales = column_scales[A.indices] / np.repeat(row_scales, np.diff(A.indptr))
    A, b = A.copy(), b / row_scales
    A.data *= entry_scales
    if len(starts):
        rotation = _mix_row_pairs(len(b), starts, (0.5, 0.5, -0.5, 0.5))
        A, b = rotation @ A, rotation @ b
    A.sort_indices()
    return Equilibration(A, b, row_scales, column_scales)


def compute_resolution(program: ConeProgram, scaled: Equilibration, is_known: np.ndarray) -> float:
    """Return the size of the smallest term or bound that decides an inequality, at most one.

    In ``norm(c * weights) <= r``, the largest entry of c sets the scale of the cone. If r and the
    other entries are far smaller, a violation that is small on that scale ignores them all.
    """
    cones, entries = program.cones, abs(scaled.A)
    rows = np.repeat(np.arange(len(scaled.b)), np.diff(entries.indptr))
    sizes, has_known = np.zeros(len(scaled.b)), np.zeros(len(scaled.b), bool)
    np.maximum.at(sizes, rows, entries.data)
    has_known[rows[is_known[entries.indices]]] = True

    blocks, starts = cones.row_blocks, cones.second_order_starts
    is_second_order = np.isin(blocks, blocks[starts])
    max_sizes = cones.compute_block_maxima(np.where(has_known, sizes, 0))[blocks]
    ratios = np.divide(sizes, max_sizes, out=np.ones(len(sizes)), where=has_known & (sizes > 0))
    ratios[np.isin(blocks, blocks[_find_rotated_cones(program)])] **= 2
    is_bound = (blocks >= cones.zero_count) & (blocks < cones.linear_count) & ~has_known
    min_term = min(
        ratios.min(where=is_second_order, initial=1),
        entries.data.min(where=is_bound[rows] & (entries.data > 0), initial=1),
    )
    is_bound[starts] = sizes[starts] == 0
    return float(max(min_term, np.abs(scaled.b).min(where=is_bound, initial=1)))


def _balance_exponential_cones(
    program: ConeProgram, known_scales: np.ndarray
) -> tuple[csr_array, np.ndarray]:
    """Return A and b with the small constants of exponential cones raised to a typical weight.

    A cone's rows share one scale, which loses the small entries of c in ``rel_entr(weights, c)``
    or ``rel_entr(c, weights)``. The cone is invariant under the maps from ``(x, y, z)`` to
    ``(x + y log k, y, k z)`` and to ``(k (x - y log k), k y, z)``.
    """
    A, b, cones = program.A, program.b, program.cones
    if cones.exponential_count == 0:
        return A, b
    x = cones.boundaries[cones.symmetric_count :][: cones.exponential_count]
    typical = abs(A) @ known_scales / max(1, np.count_nonzero(known_scales))
    is_constant = (np.diff(A.indptr) == 0) & (b > np.finfo(float).tiny)
    diagonal, above = np.ones(len(b)), np.zeros(len(b) - 1)
    for constant, variable in ((x + 2, x + 1), (x + 1, x + 2)):
        is_small = is_constant[constant] & (b[constant] < _MIN_CONSTANT_RATIO * typical[variable])
        diagonal[constant[is_small]] = typical[variable[is_small]] / b[constant[is_small]]
    if (diagonal == 1).all():
        return A, b
    diagonal[x] = diagonal[x + 1]
    above[x] = diagonal[x] * (np.log(diagonal[x + 2]) - np.log(diagonal[x + 1]))
    transform = diags_array([diagonal, above], offsets=[0, 1], format="csr")
    return transform @ A, transform @ b


def _find_rotated_cones(program: ConeProgram) -> np.ndarray:
    """Return the first rows of the cones whose first two rows are a sum and a difference."""
    starts = program.cones.second_order_starts[np.greater(program.cones.second_order_sizes, 2)]
    counts = np.diff(program.A.indptr)
    starts = starts[(counts[starts] > 0) & (counts[starts] == counts[starts + 1])]
    if len(starts) == 0:
        return starts
    differences = abs(program.A[starts]) - abs(program.A[starts + 1])
    return starts[np.diff(differences.indptr) == 0]


def _mix_row_pairs(row_count: int, starts: np.ndarray, entries: tuple) -> csr_array:
    """Return the identity, with the row-major 2 x 2 `entries` on the diagonal at `starts`."""
    diagonal, above, below = np.ones(row_count), np.zeros(row_count - 1), np.zeros(row_count - 1)
    diagonal[starts], above[starts], below[starts], diagonal[starts + 1] = entries
    return diags_array([below, diagonal, above], offsets=[-1, 0, 1], format="csr")


def _propagate_scales(
    program: ConeProgram,
    A: csr_array,
    b: np.ndarray,
    rotated_starts: np.ndarray,
    known_scales: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return row and column scales, by breadth-first search from the known columns."""
    cones, column_scales = program.cones, known_scales.copy()
    rows, columns = np.repeat(np.arange(len(b)), np.diff(A.indptr)), A.indices
    entries, u, v = np.abs(A.data), rotated_starts, rotated_starts + 1
    is_upper_bound = np.zeros(len(b), bool)
    is_upper_bound[cones.zero_count : cones.linear_count] = True
    is_upper_bound &= b > 0
    is_constant_factor = np.isin(np.arange(len(b)), [u, v]) & (np.diff(A.indptr) == 0)
    row_scales, uncertainty = np.zeros(len(b)), int(np.count_nonzero(known_scales))
    while len(rows):
        magnitudes, has_unknown = np.zeros(len(b)), np.zeros(len(b), bool)
        np.maximum.at(magnitudes, rows, entries * column_scales[columns])
        has_unknown[rows[column_scales[columns] == 0]] = True
        is_reached = cones.compute_block_maxima(magnitudes)[cones.row_blocks] > 0
        if not is_reached.any():  # the remaining variables are independent of the known ones
            column_scales[columns] = 1
            continue
        is_known = ~has_unknown
        has_unknown = cones.compute_block_maxima(has_unknown)[cones.row_blocks]
        # Each of n weights can be as small as 1 / n of its scale, as in ``square(n * weights)``.
        # Within that range, keep the units in which the model was written.
        typical = np.clip(1, magnitudes / uncertainty, magnitudes)
        magnitudes, uncertainty = np.where(has_unknown, typical, magnitudes), 1
        # A large constant is either a distant bound, or is balanced by an unknown variable.
        constants = np.where(has_unknown | is_constant_factor, np.abs(b), 0)
        constants[is_upper_bound] = b[is_upper_bound] / _MAX_SCALED_CONSTANT
        magnitudes = np.maximum(magnitudes, constants)
        scales = _unify_cone_scales(cones, magnitudes, u, is_known, is_constant_factor)
        row_scales[is_reached] = np.maximum(scales[is_reached], np.finfo(float).tiny)

        is_done = is_reached[rows]
        new_scales = np.full(len(column_scales), np.inf)
        np.minimum.at(new_scales, columns[is_done], row_scales[rows[is_done]] / entries[is_done])
        is_new = (column_scales == 0) & np.isfinite(new_scales)
        column_scales[is_new] = new_scales[is_new]
        rows, columns, entries = rows[~is_done], columns[~is_done], entries[~is_done]

    constants = cones.compute_block_maxima(np.abs(b))[cones.row_blocks]
    row_scales = np.where(row_scales > 0, row_scales, np.where(constants > 0, constants, 1))
    return row_scales, np.where(column_scales > 0, column_scales, 1)


def _unify_cone_scales(
    cones: Cones,
    magnitudes: np.ndarray,
    u: np.ndarray,
    is_known: np.ndarray,
    is_constant_factor: np.ndarray,
) -> np.ndarray:
    """Give a cone's rows one scale. Rows `u` and ``u + 1`` have it as their geometric mean."""
    v = u + 1
    u_sizes, v_sizes = magnitudes[u], magnitudes[v]
    magnitudes[u], magnitudes[v] = 0, np.sqrt(u_sizes) * np.sqrt(v_sizes)
    scales = cones.compute_block_maxima(magnitudes)
    blocks = cones.row_blocks[u]
    scales[blocks] = np.where(scales[blocks] > 0, scales[blocks], np.maximum(u_sizes, v_sizes))
    scales = scales[cones.row_blocks]
    # Keep the scale of a row that is fully known, preferably of one that is constant.
    keeps_v = is_known[v] & (v_sizes > 0) & (is_constant_factor[v] | ~is_known[u] | (u_sizes == 0))
    keeps_u = is_known[u] & (u_sizes > 0) & ~keeps_v
    ratios = np.ones(len(u))
    np.divide(u_sizes, scales[u], out=ratios, where=keeps_u)
    np.divide(scales[v], v_sizes, out=ratios, where=keeps_v)
    scales[u], scales[v] = scales[u] * ratios, scales[v] / ratios
    return scales
