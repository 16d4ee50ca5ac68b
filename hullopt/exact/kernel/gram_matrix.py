"""A Gram matrix whose rows are computed on demand and kept in a bounded cache."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hullopt.arrays import split_into_blocks
from hullopt.exact.algorithms.pricing import NO_ROW
from hullopt.exact.kernel.definiteness import (
    KernelAccuracy,
    center_gram_matrix,
    measure_spectral_error,
)
from hullopt.exact.kernel.embedding import (
    MAX_FACTORED_ROWS,
    Embedding,
    check_factorable,
    compute_embedding,
)
from hullopt.exact.numerics.vectors import add_rows

_MAX_CACHE_ENTRIES = 2**25
_MIN_CACHED_ROWS = 256
_ENTRIES_PER_FETCH = 2**16
_MAX_PRELOADED_ROWS = 96
"""Computing a matrix this small at once is faster than serving a few cache misses."""


class GramMatrix:
    """The inner products of n points in a kernel's feature space. It is not thread-safe.

    Parameters
    ----------
    compute_rows : callable
        ``compute_rows(indices, out)`` writes the rows `indices` to the (k, n) array `out`.
    diagonal : ndarray of shape (n,)
    accuracy : KernelAccuracy

    Attributes
    ----------
    norms : ndarray of shape (n,)
        The norm of each point.
    rounding_error : float
        A bound on the rounding error of any entry.
    slots : ndarray of shape (n,)
        The index of each row in `cache`, or `NO_ROW`.
    """

    def __init__(
        self,
        compute_rows: Callable[[np.ndarray, np.ndarray], object],
        diagonal: np.ndarray,
        accuracy: KernelAccuracy,
    ) -> None:
        self.compute_rows, self.diagonal, self.accuracy = compute_rows, diagonal, accuracy
        self.n = len(diagonal)
        self.norms = np.sqrt(np.abs(diagonal))
        self.rounding_error = accuracy.eps * float(np.abs(diagonal).max())
        self.slots = np.full(self.n, NO_ROW, np.int32)
        self._cached_count = 0
        self._embeddings: dict[bool, Embedding] = {}

    @cached_property
    def cache(self) -> np.ndarray:
        """The (capacity, n) storage for rows."""
        return np.empty((min(self.n, max(_MIN_CACHED_ROWS, _MAX_CACHE_ENTRIES // self.n)), self.n))

    def fetch_rows(self, rows: np.ndarray) -> None:
        """Load distinct `rows` into the cache, evicting the oldest if they would not fit."""
        if self._cached_count == self.n:
            return
        if self.n <= min(_MAX_PRELOADED_ROWS, len(self.cache)):
            rows = np.arange(self.n)
        missing = rows[self.slots[rows] == NO_ROW]
        while len(self.cache) < self.n:  # an evicted row may be one of `rows`
            if self._cached_count + len(missing) > len(self.cache):
                self._cached_count = 0
            offsets = self.slots - self._cached_count
            is_evicted = (offsets >= 0) & (offsets < len(missing))
            self.slots[is_evicted] = NO_ROW
            if not is_evicted[rows].any():
                break
            missing = rows[self.slots[rows] == NO_ROW]
        start, stop = self._cached_count, self._cached_count + len(missing)
        row_size = min(self.n, _ENTRIES_PER_FETCH // 16)
        for block in split_into_blocks(len(missing), row_size, _ENTRIES_PER_FETCH):
            values = self.cache[start:stop][block]
            self.compute_rows(missing[block], values)
            if not self.accuracy.is_verified:
                self._check_squared_distances(missing[block], values)
        self.slots[missing], self._cached_count = np.arange(start, stop), stop

    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        """Return ``K @ coefficients``, computing only the rows with a nonzero coefficient."""
        product, rows = np.zeros(self.n), coefficients.nonzero()[0]
        if self._cached_count < self.n:  # use the cached rows before evicting them
            rows = rows[np.argsort(self.slots[rows] == NO_ROW, kind="stable")]
        for block in split_into_blocks(len(rows), 2, len(self.cache)):
            index = rows[block]
            self.fetch_rows(index)
            add_rows(
                product, 1.0, coefficients[index], self.cache, self.slots[index], 0, len(index)
            )
        return product

    def get_cached_entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
        """Return the submatrix of `rows` and `columns`, or None unless those rows are cached."""
        slots = self.slots[rows]
        return None if (slots == NO_ROW).any() else self.cache[slots[:, None], columns]

    def compute_submatrix(self, rows: np.ndarray) -> np.ndarray:
        """Return the principal submatrix of `rows`, bypassing the cache."""
        matrix = np.empty((len(rows), len(rows)))
        for block in split_into_blocks(len(rows), self.n, 2**20):
            values = np.empty((len(rows[block]), self.n))
            self.compute_rows(rows[block], values)
            matrix[block] = values if len(rows) == self.n else values[:, rows]
        return matrix

    def factor(self, *, center: bool) -> Embedding:
        """Return coordinates of the points, relative to their mean if `center`; computed once."""
        if center not in self._embeddings:
            check_factorable(self.n)
            matrix = np.empty((self.n, self.n))
            self.compute_rows(np.arange(self.n), matrix)
            self._embeddings[center] = compute_embedding(matrix, self.accuracy, center=center)
        return self._embeddings[center]

    def verify_rows(self, rows: np.ndarray) -> None:
        """Raise unless the submatrix of the sorted `rows` is valid; update `accuracy` by it."""
        matrix = self.compute_submatrix(rows)
        max_entry = float(max(matrix.max(), -matrix.min()))
        center_gram_matrix(matrix)
        error = measure_spectral_error(matrix, max_entry, self.accuracy)
        if error > self.accuracy.spectral_error:
            self.accuracy = self.accuracy._replace(spectral_error=error)

    def verify_support(self, coefficients: np.ndarray) -> None:
        """Verify an unverified kernel on the rows with a nonzero coefficient."""
        if not self.accuracy.is_verified:
            rows = np.flatnonzero(coefficients)
            block_count = -(-len(rows) // MAX_FACTORED_ROWS)
            for start in range(block_count):
                self.verify_rows(rows[start::block_count])

    def _check_squared_distances(self, rows: np.ndarray, values: np.ndarray) -> None:
        """Raise for a negative squared distance, half of which bounds an eigenvalue."""
        eigenvalue = ((self.diagonal / 2 - values).min(axis=1) + self.diagonal[rows] / 2).min()
        max_entry = max(values.max(), -values.min(), self.norms.max() ** 2)
        if eigenvalue < -self.accuracy.compute_eigenvalue_tolerance(self.n, max_entry):
            self.accuracy.raise_indefinite(eigenvalue)
