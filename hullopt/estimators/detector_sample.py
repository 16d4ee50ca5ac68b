"""The distinct training rows of a detector, with their frequencies."""

from typing import NamedTuple

import numpy as np

from hullopt.estimators.training_rows import (
    MergedRows,
    TrainingRows,
    merge_equal_rows,
    sample_weighted_rows,
)
from hullopt.tables import Table

_MAX_REPETITION_RATIO = 10
"""Dependent columns make equal rows more frequent than independent ones, by up to about this."""
_MIN_RECURRING_FRACTION = 0.05
"""A row with this fraction of all observations is a point mass of the distribution in any case."""
_COLUMN_SAMPLE_SIZE = 512


class DetectorSample(NamedTuple):
    """The input of a detector's fit.

    Attributes
    ----------
    table : Table
        All rows of X.
    merged : MergedRows
        The caller's rows and weights, and the distinct rows that represent them.
    rows : TrainingRows
        The k distinct rows. Their weights sum to the number of observations.
    is_recurring : ndarray of bool of shape (k,)
        Whether new rows are expected to repeat the row. They then get the row's own distance, so
        only the other rows need a held-out one: they represent the values that have not occurred.
    """

    table: Table
    merged: MergedRows
    rows: TrainingRows
    is_recurring: np.ndarray


def build_detector_sample(
    table: Table, sample_weight: np.ndarray | None, *, is_gram: bool
) -> DetectorSample:
    """Merge equal rows. Integer weights count observations, and other weights are relative."""
    original = TrainingRows.from_sample_weight(sample_weight, len(table.values))
    merged = merge_equal_rows(table.values, original, is_gram=is_gram)
    indices, weights = merged.distinct
    if weights is None or merged.groups is None:
        return DetectorSample(table, merged, merged.distinct, np.zeros(len(indices), bool))
    counts = weights
    if original.weights is not None and (original.weights % 1).any():
        counts, weights = np.bincount(merged.groups), weights / original.weights.mean()
    is_recurring = counts > 1
    if is_recurring.any() and (is_gram or not _repeats_by_chance(table.values, indices, counts)):
        is_recurring &= counts >= _MIN_RECURRING_FRACTION * counts.sum()
    return DetectorSample(table, merged, TrainingRows(indices, weights), is_recurring)


def _repeats_by_chance(X: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the columns are discrete enough to explain the `counts` of ``X[indices]``.

    Otherwise the copies come from oversampling or weighting, and new rows will not repeat them.
    It compares the probability that two rows are equal with that for independent columns.
    """
    sample = np.sort(X[sample_weighted_rows(indices, counts, _COLUMN_SAMPLE_SIZE)], axis=0)
    ranks = np.arange(len(sample))[:, None]
    is_first = np.diff(sample, axis=0, prepend=-np.inf) > 0
    earlier_counts = ranks - np.maximum.accumulate(np.where(is_first, ranks, 0))
    column_probabilities = (2 * earlier_counts + 1).sum(axis=0) / len(sample) ** 2
    fractions = counts / counts.sum()
    observed = fractions @ (fractions - 1 / counts.sum())
    return bool(observed <= _MAX_REPETITION_RATIO * column_probabilities.prod())
