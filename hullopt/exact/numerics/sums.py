"""Weighted sums of rows that skip zero weights, with errors that do not grow with the row count."""

import numpy as np

from hullopt.compiled import compile_strict, interpret_tiny_inputs

CHUNK_SIZE = 64
"""Rows are first tested in chunks of this size, by a vectorized pass that skips most of them."""


@compile_strict
def sum_weighted_rows(
    weights: np.ndarray, rows: np.ndarray, total: np.ndarray, compensation: np.ndarray
) -> float:
    """Set `total` to ``weights @ rows`` by Kahan summation, and return the sum of the weights.

    `weights` is (n,), `rows` is (n, d), and `total` and the work array `compensation` are (d,).
    """
    for j in range(len(total)):
        total[j] = compensation[j] = 0
    mass = mass_compensation = 0.0
    for start in range(0, len(weights), CHUNK_SIZE):
        chunk, nonzero_count = weights[start : start + CHUNK_SIZE], 0
        for i in range(len(chunk)):
            nonzero_count += chunk[i] != 0
        for i in range(len(chunk) if nonzero_count else 0):
            if chunk[i] != 0:
                mass, mass_compensation = add_compensated(mass, mass_compensation, chunk[i])
                weight, row = chunk[i], rows[start + i]
                for j in range(len(total)):
                    total[j], compensation[j] = add_compensated(
                        total[j], compensation[j], weight * row[j]
                    )
    return mass


@interpret_tiny_inputs
@compile_strict
def compute_weighted_sums(weights: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """Return the (m, d) sums of (m, n) `weights` on a `stack` of shape (1, n, d) or (m, n, d)."""
    sums, compensation = np.empty((len(weights), stack.shape[2])), np.empty(stack.shape[2])
    for p in range(len(weights)):
        sum_weighted_rows(weights[p], stack[p % len(stack)], sums[p], compensation)
    return sums


@interpret_tiny_inputs
@compile_strict
def compute_relative_sums(
    weights: np.ndarray, points: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """Return ``Σ w (x - r)``, ``Σ |w| |x - r|`` and ``Σ |w| |x|``, with shape (3, m, d).

    `weights` w is (m, n), `points` x is (n, d) and `references` r is (m, d).
    """
    sums = np.zeros((3, len(weights), points.shape[1]))
    for p in range(len(weights)):
        offset, spread, magnitude = sums[0, p], sums[1, p], sums[2, p]
        row_weights, reference = weights[p], references[p]
        for i in range(len(row_weights)):
            weight = row_weights[i]
            if weight != 0:
                for j in range(len(reference)):
                    term = weight * (points[i, j] - reference[j])
                    offset[j] += term
                    spread[j] += abs(term)
                    magnitude[j] += abs(weight * points[i, j])
    return sums


@interpret_tiny_inputs
@compile_strict
def combine_rows(weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (m, d) combinations of the (n, d) `points` by (m, n) `weights` that sum to one.

    Summing about the heaviest row leaves only the rounding errors of the rows that carry weight.
    """
    combinations = np.zeros((len(weights), points.shape[1]))
    for p in range(len(weights)):
        heaviest, max_weight, total, row_weights = 0, 0.0, combinations[p], weights[p]
        for i in range(len(row_weights)):
            if row_weights[i] > max_weight:
                heaviest, max_weight = i, row_weights[i]
        for i in range(len(row_weights)):
            if row_weights[i] != 0:
                for j in range(len(total)):
                    total[j] += row_weights[i] * (points[i, j] - points[heaviest, j])
        for j in range(len(total)):
            total[j] += points[heaviest, j]
    return combinations


@compile_strict
def add_compensated(total: float, compensation: float, term: float) -> tuple[float, float]:
    """Return the new `total` and `compensation` after one step of Kahan summation."""
    corrected = term - compensation
    new_total = total + corrected
    return new_total, (new_total - total) - corrected
