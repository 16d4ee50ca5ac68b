"""The training rows that take part in a fit, with their sample weights."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array


class TrainingRows(NamedTuple):
    """Some rows of X. Without `weights`, `indices` is increasing.

    Attributes
    ----------
    indices : ndarray of shape (k,)
    weights : ndarray of shape (k,) or None
        Positive. None means that all are one.
    """

    indices: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def from_sample_weight(cls, sample_weight: np.ndarray | None, n: int) -> Self:
        """Return those of `n` rows whose validated `sample_weight` is positive."""
        if sample_weight is None:
            return cls(np.arange(n))
        (indices,) = sample_weight.nonzero()
        weights = sample_weight[indices]
        return cls(indices, None if (weights == 1).all() else weights)

    @property
    def total_weight(self) -> float:
        """The sum of the weights."""
        return len(self.indices) if self.weights is None else float(self.weights.sum())

    def select(self, mask: np.ndarray) -> Self:
        """Return the rows where the (k,) `mask` is True."""
        return type(self)(self.indices[mask], None if self.weights is None else self.weights[mask])

    def take(self, values: np.ndarray) -> np.ndarray:
        """Return ``values[indices]``, without a copy if that is all of `values`."""
        is_identity = self.weights is None and len(self.indices) == len(values)
        return values if is_identity else values[self.indices]

    def split_by_class(self, labels: np.ndarray, class_count: int) -> list[Self]:
        """Return the rows of each class, given the class index of every row of X."""
        labels = self.take(labels)
        return [self.select(labels == label) for label in range(class_count)]


class MergedRows(NamedTuple):
    """One weighted row for each group of equal rows.

    Attributes
    ----------
    distinct : TrainingRows
    original : TrainingRows
        The rows before merging.
    groups : ndarray of shape (len(original.indices),) or None
        The index in `distinct` of each original row, or None if `distinct` is `original`.
    """

    distinct: TrainingRows
    original: TrainingRows
    groups: np.ndarray | None

    def build_fraction_matrix(self, n: int) -> csr_array:
        """Return the (n, n) matrix that splits a distinct row's coefficient among its group."""
        assert self.groups is not None
        indices, weights = self.distinct
        original_weights = 1 if self.original.weights is None else self.original.weights
        totals = np.ones(len(indices)) if weights is None else weights
        fractions = original_weights / totals[self.groups]
        return csr_array((fractions, (indices[self.groups], self.original.indices)), (n, n))


def merge_equal_rows(
    X: np.ndarray, rows: TrainingRows, labels: np.ndarray | None = None, *, is_gram: bool = False
) -> MergedRows:
    """Merge the `rows` of `X` that have equal values and `labels`, and sum their weights.

    If any row has a weight or a copy, the order of the result depends on the values alone. Weighted
    and repeated rows thus give the same input to algorithms that sample rows or stop early.
    `is_gram` says that the columns of `X` are repeated along with its rows.
    """
    values = rows.take(X)
    if is_gram:
        direction = np.bincount(rows.indices, rows.weights, len(X)).astype(float)
    else:
        direction = _get_generic_direction(X.shape[1])
    keys = np.einsum("ij,j->i", values, direction)  # BLAS may round equal rows differently
    if rows.weights is None:
        sorted_keys = np.sort(keys)
        if (sorted_keys[1:] != sorted_keys[:-1]).all():
            return MergedRows(rows, rows, None)

    sort_keys = (keys,) if labels is None else (keys, rows.take(labels))
    order, is_first = _sort_into_groups(values, sort_keys)
    if rows.weights is None and is_first.all():
        return MergedRows(rows, rows, None)
    # A fixed shuffle keeps the order, which breaks ties, from favoring one direction.
    ranks = np.random.default_rng(0).permutation(np.count_nonzero(is_first))
    groups, indices = np.empty(len(order), np.intp), np.empty(len(ranks), np.intp)
    groups[order], indices[ranks] = ranks[np.cumsum(is_first) - 1], rows.indices[order[is_first]]
    weights = np.bincount(groups, rows.weights).astype(float)
    return MergedRows(TrainingRows(indices, weights), rows, groups)


def count_copies(weights: np.ndarray) -> np.ndarray:
    """Return the number of whole rows that each weight stands for, which is at least one."""
    return np.maximum(np.floor(weights), 1)


def sample_weighted_rows(
    values: np.ndarray, weights: np.ndarray | None, size: int = 32
) -> np.ndarray:
    """Return up to `size` evenly spaced rows of `values`, with each row repeated by its weight."""
    if weights is None:
        return values[:: 1 + (len(values) - 1) // size]
    ends = np.cumsum(count_copies(weights))
    positions = np.arange(0, ends[-1], 1 + (ends[-1] - 1) // size)
    return values[ends[:-1].searchsorted(positions, "right")]


def _sort_into_groups(
    values: np.ndarray, keys: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return an order that makes equal rows adjacent, and a mask of each group's first entry."""
    order = np.lexsort(keys)
    is_tied = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    (ties,) = is_tied.nonzero()
    if (values[order[ties]] != values[order[ties + 1]]).any():  # different rows share a key
        positions = np.union1d(ties, ties + 1)
        tied = order[positions]
        order[positions] = tied[np.lexsort((*values[tied].T, *(key[tied] for key in keys)))]
        is_tied[ties] = (values[order[ties]] == values[order[ties + 1]]).all(axis=1)
    return order, np.append(True, ~is_tied)


@lru_cache(maxsize=8)
def _get_generic_direction(column_count: int) -> np.ndarray:
    """Return a vector on which different rows rarely have the same projection."""
    return np.random.default_rng(0).uniform(1, 2, column_count)
