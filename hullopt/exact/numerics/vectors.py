"""Compiled vector operations on scattered rows, or on vectors too short to amortize a BLAS call.

Rows are processed four at a time, so that one pass over the vector serves four rows.
"""

import numpy as np

from hullopt.compiled import compile_reassociated


@compile_reassociated
def compute_norm(vector: np.ndarray) -> float:
    """Return the Euclidean norm of the (d,) `vector`."""
    total = 0.0
    for j in range(len(vector)):
        total += vector[j] * vector[j]
    return np.sqrt(total)


@compile_reassociated
def multiply_rows(
    matrix: np.ndarray, rows: np.ndarray | None, count: int, vector: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out[:count] = matrix[rows[:count]] @ vector``.

    `matrix` is (n, d) and `vector` is (d,). `rows` and `out` have at least `count` entries, and
    ``rows=None`` selects the leading rows.
    """
    for i in range(0, count, 4):
        i1, i2, i3 = min(i + 1, count - 1), min(i + 2, count - 1), min(i + 3, count - 1)
        if rows is None:
            a, b, c, d = i, i1, i2, i3
        else:
            a, b, c, d = rows[i], rows[i1], rows[i2], rows[i3]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for j in range(len(vector)):
            sum_a += matrix[a, j] * vector[j]
            sum_b += matrix[b, j] * vector[j]
            sum_c += matrix[c, j] * vector[j]
            sum_d += matrix[d, j] * vector[j]
        out[i], out[i1], out[i2], out[i3] = sum_a, sum_b, sum_c, sum_d


@compile_reassociated
def add_rows(
    vector: np.ndarray,
    scale: float,
    factors: np.ndarray,
    matrix: np.ndarray,
    rows: np.ndarray | None,
    start: int,
    stop: int,
) -> None:
    """Add ``scale * factors[start:stop] @ matrix[rows[start:stop]]`` to `vector` in place.

    `matrix` is (n, d) and `vector` is (d,). `factors` and `rows` have at least `stop` entries, and
    ``rows=None`` selects ``matrix[start:stop]``.
    """
    unrolled_stop = stop - (stop - start) % 4
    for i in range(start, unrolled_stop, 4):
        if rows is None:
            a, b, c, d = i, i + 1, i + 2, i + 3
        else:
            a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        f_a, f_b, f_c, f_d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(len(vector)):
            partial_sum = f_a * matrix[a, j] + f_b * matrix[b, j]
            vector[j] += scale * (partial_sum + f_c * matrix[c, j] + f_d * matrix[d, j])
    for i in range(unrolled_stop, stop):
        a, f_a = i if rows is None else rows[i], scale * factors[i]
        for j in range(len(vector)):
            vector[j] += f_a * matrix[a, j]
