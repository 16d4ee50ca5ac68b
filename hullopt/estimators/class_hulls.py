"""The distance from queries to one class: to its whole hull or a local one, with any kernel."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from hullopt.arrays import compute_safe_row_norms, split_into_blocks
from hullopt.errors import renumber_failed_row
from hullopt.estimators.kernels import Kernel, KernelEvaluator
from hullopt.estimators.training_rows import TrainingRows, count_copies
from hullopt.exact.kernel.projection import (
    build_projector,
    compute_local_kernel_distances,
    convert_to_distances,
)
from hullopt.exact.numerics.scaling import round_up_to_power_of_two, sample_rows
from hullopt.exact.operations.acceleration.fixed_hulls import FixedLocalHull, recognize_hull
from hullopt.exact.operations.local_hulls import compute_local_distances
from hullopt.exact.operations.prepared_hull import PreparedHull
from hullopt.hulls import Hull
from hullopt.hulls.box import get_box
from hullopt.hulls.sample_weight import bind_sample_weight, is_weight_aware, restrict_hull
from hullopt.parallel import count_workers, limit_openmp_threads, map_threads
from hullopt.tables import MAX_MAGNITUDE, Table

_SECONDARY_KEY_WEIGHT = 1e-9
"""The weight of the mean distance in a tie-break: far above rounding, and too small to reorder
nearest-row distances that differ in their first nine digits."""

_MAX_NEIGHBOR_ENTRIES = 2**18


class ClassSpec(NamedTuple):
    """The rows of a class and the hull to take of them.

    Attributes
    ----------
    rows : TrainingRows
    hull : Hull
        It includes the weights of `rows`, unless `n_neighbors` is set.
    n_neighbors : int or None
        The size of a local hull, which is below the size of the class.
    has_fractional_weights : bool
        Whether local hulls need sample weights; integer ones only repeat the neighbors.
    """

    rows: TrainingRows
    hull: Hull
    n_neighbors: int | None = None
    has_fractional_weights: bool = False

    @property
    def hull_size(self) -> int:
        """The number of rows in each hull."""
        return self.n_neighbors or len(self.rows.indices)

    def is_batched(self) -> bool:
        """Return whether the hull is known to be solved for many queries at once."""
        hull = self.get_typical_hull()
        return isinstance(hull, FixedLocalHull) or get_box(hull, self.hull_size) is not None

    def get_typical_hull(self) -> Hull:
        """Return a hull of the kind that is solved, undilated and with sample weights bound."""
        core, _ = self.hull.split_dilation()
        if not self.has_fractional_weights or self.rows.weights is None:
            return core
        max_weight = (self.rows.weights / count_copies(self.rows.weights)).max()
        return bind_sample_weight(core, np.full(self.hull_size, max_weight))

    def repeat_neighbors(self, neighbors: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the (m, k) first copies of the `neighbors`, nearest first, and their weights."""
        if self.rows.weights is None:
            return neighbors, None
        weights, k = self.rows.weights, self.hull_size
        ends = np.minimum(np.cumsum(count_copies(weights[neighbors]), axis=1), k).astype(int)
        neighbors = np.repeat(neighbors, np.diff(ends, prepend=0).ravel()).reshape(-1, k)
        if not self.has_fractional_weights:
            return neighbors, None
        return neighbors, weights[neighbors] / count_copies(weights[neighbors])


def specify_class(
    rows: TrainingRows,
    hull: Hull,
    n_neighbors: int | None,
    shape: tuple[int, ...],
    *,
    is_linear: bool,
) -> ClassSpec:
    """Return the `ClassSpec` of the given `rows` of an X of `shape`."""
    indices, weights = rows
    copy_count = len(indices) if weights is None else count_copies(weights).sum()
    if n_neighbors is not None and n_neighbors < copy_count:
        if weights is None or not (weights % 1).any():
            return ClassSpec(rows, recognize_hull(hull, n_neighbors, is_local=True), n_neighbors)
        if is_weight_aware(hull):
            return ClassSpec(rows, hull, n_neighbors, has_fractional_weights=True)
    hull, hull_indices = restrict_hull(hull, indices, weights, shape)
    if len(hull_indices) > len(indices):
        rows = TrainingRows(hull_indices, np.ones(len(hull_indices)))
    return ClassSpec(rows, hull if is_linear else recognize_hull(hull, len(hull_indices)))


class EuclideanClassHull:
    """The hull of a class in the input space, or that of a query's `n_neighbors` nearest rows."""

    def __init__(self, table: Table, spec: ClassSpec) -> None:
        self.table, self.spec = table.select_rows(spec.rows.indices), spec
        self.points = points = self.table.values
        self._prepared_hull = None if spec.n_neighbors else PreparedHull(self.table, spec.hull)
        self._mean = np.average(points, axis=0, weights=spec.rows.weights)
        self._median = np.median(sample_rows(points), axis=0)
        self._scale = round_up_to_power_of_two(np.abs(points - self._median).max())
        self._neighbor_index = NearestNeighbors().fit(self._normalize(points))
        self.block_size = 64 if not spec.is_batched() else 2048 if spec.n_neighbors else 512

    def compute_distances(self, queries: np.ndarray) -> np.ndarray:
        """Return the distance from each query to the hull."""
        if self._prepared_hull is not None:
            return self._prepared_hull.distance(queries)
        neighbors = self.find_neighbors(queries, self.spec.hull_size)
        return self.compute_local_distances(queries, neighbors)

    def find_neighbors(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Return the indices of up to `k` rows for each query, nearest first."""
        with limit_openmp_threads():
            return self._neighbor_index.kneighbors(
                self._normalize(queries), min(k, len(self.points)), return_distance=False
            )

    def compute_local_distances(self, queries: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        """Return the distance from each query to the hull of its (m, k) `neighbors` indices."""
        neighbors, weights = self.spec.repeat_neighbors(neighbors)
        distances, row_size = np.empty(len(queries)), neighbors.shape[1] * queries.shape[1]
        for block in split_into_blocks(len(queries), row_size, _MAX_NEIGHBOR_ENTRIES):
            rows = self.table.select_rows(neighbors[block])
            with renumber_failed_row(range(block.start, block.stop)):
                distances[block] = compute_local_distances(
                    queries[block],
                    rows,
                    self.spec.hull,
                    None if weights is None else weights[block],
                )
        return distances

    def compute_tie_breakers(self, queries: np.ndarray) -> np.ndarray:
        """Return the distance to the nearest row, with that to the mean as a secondary key."""
        nearest = self.points[self.find_neighbors(queries, 1)[:, 0]]
        secondary_keys = compute_safe_row_norms(queries - self._mean)
        return compute_safe_row_norms(queries - nearest) + _SECONDARY_KEY_WEIGHT * secondary_keys

    def _normalize(self, rows: np.ndarray) -> np.ndarray:
        """Center and scale, since the neighbor search expands squared distances."""
        with np.errstate(over="ignore"):
            return np.clip((rows - self._median) / self._scale, -MAX_MAGNITUDE, MAX_MAGNITUDE)


class KernelClassHull:
    """The same in a kernel's feature space."""

    def __init__(self, kernel: Kernel, X: np.ndarray, spec: ClassSpec, tol: float) -> None:
        indices, hull = spec.rows.indices, spec.hull
        self.kernel, self.X, self.indices, self.spec = kernel, X, indices, spec
        self._evaluator = KernelEvaluator(kernel, X, indices)
        self._diagonal = kernel.compute_diagonal(X[indices])
        self._projector = None
        if spec.n_neighbors is None:
            build = partial(kernel.build_gram_matrix, X, indices)
            self._projector = build_projector(build, hull, tol, is_low_rank=kernel.is_low_rank)
        self.block_size = min(1 + 512 // (spec.n_neighbors or 2), max(64, 2**19 // len(indices)))

    def compute_distances(self, queries: np.ndarray) -> np.ndarray:
        """Return the distance from each query to the hull; zero if rounding can explain it."""
        products, squared_norms = self._evaluator(queries), self.kernel.compute_diagonal(queries)
        if self._projector is not None:
            return self._projector.compute_distances(products, squared_norms)
        neighbors, weights = self.spec.repeat_neighbors(self._find_neighbors(products))
        grams = self._build_local_grams(products, squared_norms, neighbors)
        accuracy = self._evaluator.accuracy
        return compute_local_kernel_distances(grams, self.spec.hull, accuracy, weights)

    def compute_tie_breakers(self, queries: np.ndarray) -> np.ndarray:
        """Return the distance to the nearest row, with the mean distance as a secondary key."""
        keys = np.empty(len(queries))
        for block in split_into_blocks(len(queries), len(self.indices), 2**20):
            squared_norms = self.kernel.compute_diagonal(queries[block])[:, None] + self._diagonal
            distances = convert_to_distances(
                squared_norms - 2 * self._evaluator(queries[block]),
                self._evaluator.accuracy.eps * np.abs(squared_norms),
            )
            means = np.average(distances, axis=1, weights=self.spec.rows.weights)
            keys[block] = distances.min(axis=1) + _SECONDARY_KEY_WEIGHT * means
        return keys

    def _find_neighbors(self, products: np.ndarray) -> np.ndarray:
        """Return the indices of up to `n_neighbors` rows for each query, nearest first."""
        keys, k = self._diagonal - 2 * products, min(self.spec.hull_size, len(self.indices))
        neighbors = np.argpartition(keys, k - 1, axis=1)[:, :k]
        order = np.take_along_axis(keys, neighbors, axis=1).argsort(axis=1)
        return np.take_along_axis(neighbors, order, axis=1)

    def _build_local_grams(
        self, products: np.ndarray, squared_norms: np.ndarray, neighbors: np.ndarray
    ) -> np.ndarray:
        """Return the (m, k + 1, k + 1) Gram matrices of each query's neighbors and the query."""
        k = neighbors.shape[1]
        distinct, inverse = np.unique(neighbors, return_inverse=True)
        indices, inverse = self.indices[distinct], inverse.reshape(neighbors.shape)
        distinct_gram = KernelEvaluator(self.kernel, self.X, indices)(self.X[indices])
        grams = np.empty((len(products), k + 1, k + 1))
        grams[:, :k, :k] = distinct_gram[inverse[:, :, None], inverse[:, None]]
        grams[:, k, :k] = grams[:, :k, k] = np.take_along_axis(products, neighbors, axis=1)
        grams[:, k, k] = squared_norms
        return grams


type ClassHull = EuclideanClassHull | KernelClassHull


def evaluate_per_class[Class: ClassHull](
    function: Callable[[Class, np.ndarray], np.ndarray],
    classes: Sequence[Class],
    queries: np.ndarray,
    mask: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Return the (queries, classes) values of `function`, with zeros where `mask` is False."""
    values = np.zeros(mask.shape)

    def evaluate_block(task: tuple[int, np.ndarray]) -> None:
        class_index, rows = task
        with renumber_failed_row(rows):
            values[rows, class_index] = function(classes[class_index], queries[rows])

    tasks = [
        (class_index, rows[block])
        for class_index, rows in enumerate(map(np.flatnonzero, mask.T))
        for block in split_into_blocks(len(rows), 1, classes[class_index].block_size)
    ]
    map_threads(evaluate_block, tasks, count_workers(n_jobs))
    return values
