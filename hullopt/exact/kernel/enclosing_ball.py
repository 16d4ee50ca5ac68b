"""The minimum enclosing ball in a kernel's feature space."""

from typing import NamedTuple

import numpy as np

from hullopt.exact.algorithms.ball_active_set import bound_ball_objective
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.kernel.quadratic_program import SMO_METHOD, GramProgram
from hullopt.exact.solution import make_certification_error
from hullopt.hulls.bounds import Bound, Box
from hullopt.results import Certificate


class KernelBall(NamedTuple):
    """A ball whose center is a weighted sum of n points in feature space.

    Attributes
    ----------
    weights : ndarray of shape (n,)
        The weights of the center.
    center_squared_norm : float
        ``weights @ K @ weights``.
    distances : ndarray of shape (n,)
        An upper bound on the distance from each point to the center.
    certificate : Certificate
        Bounds on the square root of the objective.
    """

    weights: np.ndarray
    center_squared_norm: float
    distances: np.ndarray
    certificate: Certificate[float]


def solve_kernel_ball(gram: GramMatrix, cap: Bound, tol: float) -> KernelBall:
    """Return the soft enclosing ball with dual weights up to `cap`, to the relative gap `tol`.

    It solves the dual problem, whose optimal value is the negated objective.
    """
    solution = GramProgram(gram, [gram.n], [Box(1, cap)]).minimize(tol, gram.diagonal / 2)
    center_squared_norm = float(solution.coefficients @ solution.products)
    squared_distances = gram.diagonal - 2 * solution.products + center_squared_norm
    lower, upper = bound_ball_objective(
        solution.coefficients, squared_distances, cap, solution.rounding_error
    )
    if not solution.is_converged(tol):
        remedy = f"Increase tol={tol:g}, or standardize the data."
        raise make_certification_error("root of the ball's objective", lower, upper, remedy)
    squared_distances += max(solution.rounding_error, gram.rounding_error)
    distances = np.sqrt(np.maximum(squared_distances, 0))
    certificate = Certificate(lower, upper, SMO_METHOD)
    return KernelBall(solution.coefficients, center_squared_norm, distances, certificate)
