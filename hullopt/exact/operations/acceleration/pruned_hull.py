"""A stretched convex hull without its interior rows, which change no distance."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hullopt.arrays import split_into_blocks
from hullopt.errors import renumber_failed_row
from hullopt.exact.algorithms.whitening import INSIDE, UNDECIDED
from hullopt.exact.conic.feasibility import WeightChecker
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.exact.numerics.tolerances import LOCAL_GAP_RTOL
from hullopt.exact.operations.acceleration.screening import Screen
from hullopt.exact.operations.batching import BlockFunction, map_blocks
from hullopt.exact.operations.distances.membership import decide_membership
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.bounds import Box
from hullopt.hulls.box import BoxHull
from hullopt.parallel import limit_blas_threads
from hullopt.results import FactoredWeights
from hullopt.tables import Table

MAX_EXTENT_PER_SPREAD = 1e5
"""Without interior rows, a query in the bulk may be a combination of distant rows. Its nearest
point then has their rounding error, which at this ratio reaches 1e-10 of the bulk's spread."""
_MAX_RECHECKED_VERTICES = 1024
_REFINEMENT_STEP_COUNT = 3


class PrunedHull:
    """The hull of `source`, as a hull of the rows `index`, with a `screen` for its queries."""

    def __init__(self, source: ScaledProblem, index: np.ndarray, screen: Screen) -> None:
        self._source, self._index, self._screen = source, index, screen
        (self._point_set,) = source.point_sets
        assert self._point_set.box
        self._box = self._point_set.box

    @cached_property
    def problem(self) -> ScaledProblem:
        """The problem on the remaining rows. Pass its weights to `expand_weights`."""
        box = Box(self._box.stretch)
        if self._box.has_offsets:
            with limit_blas_threads():
                box = box._replace(row_offsets=self._transfer_offsets())
        problem, equilibrated = self._restrict(self._source, box), self._source.equilibrated
        problem.equilibrated = equilibrated and self._restrict(equilibrated, box)
        return problem

    @property
    def has_accurate_points(self) -> bool:
        """Whether `problem` reproduces an interior query as accurately as all rows do."""
        extents, spreads = self._point_set.column_extents, self._point_set.typical_spreads
        return bool((extents <= MAX_EXTENT_PER_SPREAD * spreads).all())

    def expand_weights(self, weights: FactoredWeights) -> FactoredWeights:
        """Convert weights of `problem` to weights on all rows."""
        sparse, n = weights.sparse, len(self._point_set.points)
        arrays = sparse.data, self._index[sparse.indices], sparse.indptr
        return FactoredWeights(csr_array(arrays, (sparse.shape[0], n)), self._box.get_offsets(n))

    def decide_membership(self, queries: Table, *, n_jobs: int | None, verbose: bool) -> np.ndarray:
        """Return whether each query is in the hull."""
        labels = self._screen.classify(queries, n_jobs, verbose=verbose)
        results = labels == INSIDE
        if len(index := np.flatnonzero(labels == UNDECIDED)):
            # The tolerance includes the rounding of every row that has an offset.
            problem = self._source if self._box.has_offsets else self.problem
            results[index] = _map_rows(
                decide_membership, problem, queries, index, n_jobs, verbose=verbose
            )
        return results

    def map_distances(
        self,
        function: BlockFunction[np.ndarray],
        queries: Table,
        tol: float | None = None,
        *,
        n_jobs: int | None,
        verbose: bool,
    ) -> np.ndarray:
        """Return the distances or whether each is within `tol`, as `function` does for a block."""
        results = distances = self._screen.measure(queries, n_jobs, verbose=verbose)
        is_open = np.isnan(distances)
        if tol is not None:  # `function` compares the lower bound, which is smaller by the gap
            results = distances <= tol
            is_open |= ~results & ((1 - 2 * LOCAL_GAP_RTOL) * distances <= tol)
        if len(index := np.flatnonzero(is_open)):
            results[index] = _map_rows(
                function, self.problem, queries, index, n_jobs, verbose=verbose
            )
        return results

    def satisfies_constraints(self) -> bool:
        """Return whether all weights on the remaining rows satisfy a user's own constraints."""
        if self._point_set.is_builtin_box:
            return True
        source, n, stretch = self._point_set.source, len(self._point_set.points), self._box.stretch
        offsets = np.zeros(n) + self._box.get_offsets(n)
        if source.constraints.check_envelope(np.array([offsets, offsets + stretch])):
            return True
        checker = WeightChecker(source)
        return len(self._index) <= _MAX_RECHECKED_VERTICES and all(
            checker.check_weights(offsets + stretch * (np.arange(n) == self._index[b, None])).all()
            for b in split_into_blocks(len(self._index), n)
        )

    def _restrict(self, problem: ScaledProblem, box: Box) -> ScaledProblem:
        """Return `problem` on the remaining rows, with the statistics that set its tolerances."""
        (original,) = problem.point_sets
        point_set = PointSet(original.table.select_rows(self._index), _FixedBox(box))
        point_set.typical_spreads = original.typical_spreads
        return ScaledProblem([point_set], None, problem.column_factors)

    def _transfer_offsets(self) -> np.ndarray:
        """Return offsets on the remaining rows with the box's sum and weighted sum of rows."""
        whitening, offsets = self._screen.whitening, np.zeros(len(self._index))
        centered = self._point_set.points[self._index] - whitening.center
        inverse = np.linalg.pinv(
            np.column_stack([centered @ whitening.matrix, np.ones(len(offsets))])
        )
        for _ in range(_REFINEMENT_STEP_COUNT):
            residual = self._screen.shift - compute_weighted_sums(offsets[None], centered[None])[0]
            missing_sum = 1 - self._box.stretch - offsets.sum()
            offsets += np.append(residual @ whitening.matrix, missing_sum) @ inverse
        return offsets


class _FixedBox(BoxHull):
    def __init__(self, bounds: Box) -> None:
        self.bounds = bounds

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        return self.bounds


def _map_rows(
    function: BlockFunction[np.ndarray],
    problem: ScaledProblem,
    queries: Table,
    index: np.ndarray,
    n_jobs: int | None,
    *,
    verbose: bool,
) -> np.ndarray:
    selected = queries if len(index) == len(queries.values) else queries.select_rows(index)
    with renumber_failed_row(index):
        return np.concatenate(
            map_blocks(function, problem, selected, n_jobs=n_jobs, verbose=verbose)
        )
