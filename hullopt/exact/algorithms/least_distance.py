"""Lawson and Hanson's reduction of a least-distance problem to the projection on a cone."""

import numpy as np

from hullopt.arrays import compute_row_norms
from hullopt.exact.algorithms.active_set import solve_min_norm
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, Group, create_min_norm_problem

MAX_STEP_NORM = 1e8
"""The residual's last entry is ``1 / (1 + ‖z‖²)``, so longer steps have no digits."""


def solve_least_distance(
    W: np.ndarray, slacks: np.ndarray, initial_multipliers: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize ``‖z‖`` subject to ``W @ z <= s`` for each row s of the (m, K) `slacks`.

    Returns the (m, d) steps z and (m, K) multipliers, with ``z = -multipliers @ W``. They are most
    accurate for steps and rows of norm near one, and the caller must check them.
    """
    (m, facet_count), d = slacks.shape, W.shape[1]
    slacks = np.minimum(slacks, MAX_STEP_NORM)
    norms = np.sqrt(compute_row_norms(W) ** 2 + slacks**2)
    factors = -1 / np.where(norms > 0, norms, 1)
    stack = np.empty((m, facet_count + 1, d + 1))
    stack[:, 0], stack[:, 1:, d] = 0, slacks * factors
    np.multiply(W, factors[..., None], out=stack[:, 1:, :d])
    targets = np.zeros((m, d + 1))
    targets[:, d] = 1
    if initial_multipliers is not None:
        initial_multipliers = np.pad(initial_multipliers, ((0, 0), (1, 0)))
    problem = create_min_norm_problem(stack, [Group(facet_count + 1, mass=CONE_MASS)])
    solution = solve_min_norm(problem, targets, initial_weights=initial_multipliers)
    cosines = np.maximum(-solution.direction[:, d:], 1 / MAX_STEP_NORM)
    return solution.direction[:, :d] / cosines, solution.weights[:, 1:] * (-factors / cosines**2)
