"""The active-set method on the polytopes that the oracles of a set offer."""

from collections.abc import Sequence

import numpy as np

from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import Group, create_min_norm_problem
from hullopt.exact.oracle.oracle_set import Candidate, OracleSet
from hullopt.exact.oracle.oracles import SmoothBallOracle
from hullopt.exact.oracle.polytope import Polytope

_MIN_FACE_SIZE = 8
_DIMENSIONS_PER_FACE_VERTEX = 5
_MAX_SAMPLED_ENTRIES = 2**20


class PolytopeSolver:
    """Projects onto the sum of ``weights @ rows`` over `polytopes`, with a group per simplex."""

    def __init__(self, convex_set: OracleSet, polytopes: Sequence[Polytope]) -> None:
        (self._oracles, rows), self._polytopes = convex_set, polytopes
        self._shift = sum(each.offsets @ r for each, r in zip(polytopes, rows, strict=True))
        parts = [
            (stretch * set_rows, Group(len(set_rows), cap))
            for polytope, set_rows in zip(polytopes, rows, strict=True)
            for stretch, cap in polytope.simplices
        ]
        stack = np.vstack([matrix for matrix, _ in parts])[None]
        problem = create_min_norm_problem(stack, [group for _, group in parts])
        self._problem = problem.with_float32_pricing()

    def solve(self, targets: np.ndarray, stop_distances: np.ndarray) -> Candidate:
        """Project the (m, d) `targets`, or stop at lower bounds above the (m,) `stop_distances`."""
        solution = solve_min_norm(
            self._problem, targets - self._shift, early_stop_distances=stop_distances
        )
        slices, weights = iter(self._problem.slices), []
        for polytope in self._polytopes:
            values = np.tile(polytope.offsets, (len(targets), 1))
            for stretch, _ in polytope.simplices:
                values += stretch * solution.weights[:, next(slices)]
            weights.append(polytope.round_to_bounds(values))
        masks = [oracle.check_weights(w) for oracle, w in zip(self._oracles, weights, strict=True)]
        return Candidate(weights, -solution.direction, np.logical_and.reduce(masks))


def create_polytope_solver(convex_set: OracleSet) -> PolytopeSolver | None:
    """Return the solver if every hull has a polytope on which a typical solution is feasible.

    A solution mixes a few vertices. If a ball admits such a mixture, it leaves the hull large flat
    faces, on which Frank–Wolfe is slowest.
    """
    polytopes = [oracle.polytope for oracle in convex_set.oracles if oracle.polytope]
    if len(polytopes) < len(convex_set.oracles) or not any(each.simplices for each in polytopes):
        return None
    for oracle, polytope, rows in zip(convex_set.oracles, polytopes, convex_set.rows, strict=True):
        if isinstance(oracle, SmoothBallOracle):
            face_size = _MIN_FACE_SIZE + min(rows.shape) // _DIMENSIONS_PER_FACE_VERTEX
            face_size = min(face_size, max(_MIN_FACE_SIZE, _MAX_SAMPLED_ENTRIES // len(rows)))
            scores = np.random.default_rng(0).random((face_size, len(rows)))
            mixture = polytope.compute_vertices(scores)[0].mean(axis=0, keepdims=True)
            if not oracle.check_weights(mixture)[0]:
                return None
    return PolytopeSolver(convex_set, polytopes)
