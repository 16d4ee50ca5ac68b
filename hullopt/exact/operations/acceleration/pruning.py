"""Deciding when a batch of queries amortizes pruning a hull. Costs are estimates in nanoseconds."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hullopt.exact.algorithms.clarkson import (
    COST_PER_COLUMN,
    COST_PER_ROW,
    VertexHull,
    VertexSearch,
)
from hullopt.exact.algorithms.facet_walk import (
    MAX_FACET_DIMENSION,
)
from hullopt.exact.algorithms.incremental_hull import build_facet_hull
from hullopt.exact.algorithms.whitening import (
    INSIDE,
    Whitening,
    compute_whitening,
)
from hullopt.exact.box.problem import BoxProblem
from hullopt.exact.operations.acceleration.pruned_hull import PrunedHull
from hullopt.exact.operations.acceleration.screening import FacetScreen, VertexScreen
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.parallel import limit_blas_threads

MIN_QUERIES_FOR_PRUNING = 128
MIN_PRUNED_STRETCH = 1e-6
"""Of the offsets' norm. The screen divides its errors by the stretch, and would decide little."""
_MAX_PRUNED_DIMENSION = 10
_MIN_FACET_BUDGET = 1_500_000
_SEARCH_BUDGET_FRACTION = 0.4


class PruningCache:
    """Prunes a problem once a call has enough queries to amortize that, and keeps the result.

    Whether a call uses the result depends only on its number of queries, so earlier calls never
    change its rounding. Concurrent calls may repeat the work, with equal results.
    """

    def __init__(self, problem: ScaledProblem) -> None:
        self._problem = problem
        self._attempts: dict[Callable, tuple[PrunedHull | None, float, float]] = {}

    def select_hull(self, query_count: int, n_jobs: int | None) -> PrunedHull | None:
        """Return the pruned hull, or None if `query_count` queries do not amortize it."""
        if not _is_prunable(self._problem):
            return None
        point_set = self._problem.point_sets[0]
        (n, d), r = point_set.points.shape, np.count_nonzero(point_set.column_extents)
        row_cost = query_count * n * COST_PER_ROW
        facet_budget = row_cost + query_count * d * COST_PER_COLUMN
        search_budget = _SEARCH_BUDGET_FRACTION * row_cost
        pruned = None
        if r <= MAX_FACET_DIMENSION and facet_budget >= _MIN_FACET_BUDGET:
            pruned = self._attempt(_prune_by_facets, facet_budget, n_jobs)
        if r <= _MAX_PRUNED_DIMENSION and search_budget >= COST_PER_COLUMN * n * r:
            pruned = pruned or self._attempt(_prune_by_search, search_budget, n_jobs)
        return pruned

    def _attempt(self, prune: Callable, budget: float, n_jobs: int | None) -> PrunedHull | None:
        pruned, cost, previous_budget = self._attempts.get(prune, (None, 0, -1))
        if previous_budget < cost <= budget:
            with limit_blas_threads():
                if not self._whitening.is_exact:
                    return None
                pruned, cost = prune(self._problem, self._whitening, budget, n_jobs)
                pruned = pruned if pruned and pruned.satisfies_constraints() else None
            self._attempts[prune] = pruned, cost, budget
        return pruned if cost <= budget else None

    @cached_property
    def _whitening(self) -> Whitening:
        point_set = self._problem.point_sets[0]
        return compute_whitening(point_set.points, point_set.column_extents, point_set.table.eps)


def _is_prunable(problem: ScaledProblem) -> bool:
    """Return whether the hull is a stretched convex hull, on the active-set method."""
    box = problem.point_sets[0].box
    if problem.solver or not (box and problem.has_bounded_weights):
        return False
    is_stretched = abs(box.stretch) > MIN_PRUNED_STRETCH * box.offset_norm
    return isinstance(problem.path, BoxProblem) and is_stretched and bool(np.all(box.cap >= 1))


def _prune_by_facets(
    problem: ScaledProblem, whitening: Whitening, budget: float, n_jobs: int | None
) -> tuple[PrunedHull | None, float]:
    (point_set,) = problem.point_sets
    hull, cost = build_facet_hull(point_set.points, whitening, budget)
    return hull and PrunedHull(
        problem, hull.boundary, FacetScreen(point_set, whitening, hull)
    ), cost


def _prune_by_search(
    problem: ScaledProblem, whitening: Whitening, budget: float, n_jobs: int | None
) -> tuple[PrunedHull | None, float]:
    (point_set,) = problem.point_sets
    rows = whitening.transform(point_set.points)
    search = VertexSearch(rows, whitening, max_cost=budget, n_jobs=n_jobs)
    if search.cost > budget:
        return None, search.cost
    index = np.flatnonzero(search.labels != INSIDE)
    screen = VertexScreen(point_set, whitening, VertexHull(rows[index], whitening.inner_radius))
    return PrunedHull(problem, index, screen), search.cost
