"""Reducing a minimum-norm problem with more columns than rows, by the Gram matrix of its rows."""

import numpy as np
from scipy.linalg import lapack

from hullopt.arrays import split_into_blocks
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.block_pivoting import solve_by_block_pivoting
from hullopt.exact.algorithms.min_norm_problem import MinNormProblem
from hullopt.exact.numerics.tolerances import WEIGHT_ZERO_TOLERANCE

_MAX_FACTOR_ENTRIES = 2**21


class GramReduction:
    """The problem in at most n coordinates, from a pivoted Cholesky factor of its Gram matrix.

    This squares the condition number, so the caller certifies the weights in the full coordinates
    and refines them there if necessary.
    """

    def __init__(self, problem: MinNormProblem) -> None:
        self._rows = problem.stack[0]
        gram = self._rows @ self._rows.T
        factor, pivots, rank, _ = lapack.dpstrf(gram, lower=True)
        rank = max(rank, 1)
        factor = np.tril(factor[:, :rank])
        self._pivots = pivots[:rank] - 1
        self._inverse_factor = np.tril(lapack.dtrtri(factor[:rank], lower=True)[0])
        coordinates = np.empty((1, len(gram), rank))
        coordinates[0, pivots - 1] = factor
        self._problem = problem._replace(stack=coordinates).with_float32_pricing()
        # The weights sum to one, so adding a constant changes no solution. It makes the Gram
        # matrix of any affinely independent rows positive definite.
        self._definite_gram = gram + gram.diagonal().mean()

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """Return (m, n) weights for the (m, d) `targets`."""
        problem, products = self._problem, targets @ self._rows.T
        coordinates = products.take(self._pivots, axis=1) @ self._inverse_factor.T
        if len(problem.masses) == 2:
            return solve_min_norm(problem, coordinates).weights
        weights = self._solve_without_bounds(coordinates)
        is_feasible = ((weights >= 0) & (weights <= problem.caps)).all(axis=1)
        infeasible = np.flatnonzero(~is_feasible)
        for block in split_into_blocks(len(infeasible), problem.stack.size, _MAX_FACTOR_ENTRIES):
            index = infeasible[block]
            if problem.is_capped:
                weights[index] = solve_min_norm(problem, coordinates[index]).weights
            else:
                weights[index] = solve_by_block_pivoting(self._definite_gram, products[index])
        return weights

    def _solve_without_bounds(self, coordinates: np.ndarray) -> np.ndarray:
        """Return barycentric coordinates, or NaN if the rows are affinely dependent.

        They solve targets inside a simplex, for which the active-set method is slowest.
        """
        n = len(self._rows)
        if len(self._pivots) < n - 1:
            return np.full((len(coordinates), n), np.nan)
        weights = np.zeros((len(coordinates), n))
        weights[:, self._pivots] = coordinates @ self._inverse_factor
        weights += (1 - weights.sum(axis=1, keepdims=True)) / n  # the rows sum to zero
        weights[np.abs(weights) < WEIGHT_ZERO_TOLERANCE] = 0
        return weights
