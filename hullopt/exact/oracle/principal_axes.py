"""Iterative methods on the principal axes of a set, around one of its central points."""

import numpy as np

from hullopt.arrays import compute_row_norms, normalize_rows
from hullopt.exact.algorithms.frank_wolfe import FrankWolfe, get_slot_count
from hullopt.exact.algorithms.path_following import follow_path
from hullopt.exact.algorithms.separable_oracle import SeparableBall
from hullopt.exact.numerics.tolerances import (
    FRANK_WOLFE_GAP_RTOL,
    MIN_GRAM_EIGENVALUE_RATIO,
    SVD_RTOL,
    compute_inner_product_rtol,
)
from hullopt.exact.oracle.oracle_set import Candidate, OracleSet
from hullopt.parallel import raise_if_canceled

_PROBE_COUNT = 4


class PrincipalAxesSolver:
    """Projects onto `convex_set` within its span, where an ellipsoid models its shape.

    `sums_to_one` says for each hull whether its weights have a fixed sum, and `radius` is the
    largest norm of a row.
    """

    def __init__(self, convex_set: OracleSet, sums_to_one: list[bool], radius: float) -> None:
        self._radius, factors = radius, []
        for oracle, rows, is_centered in zip(
            convex_set.oracles, convex_set.rows, sums_to_one, strict=True
        ):
            weights = np.ones(len(rows)) if oracle.sensitivities is None else oracle.sensitivities
            mean = weights @ rows / (weights.sum() or 1) if is_centered else 0.0
            factors.append(np.sqrt(weights / (weights.sum() or 1))[:, None] * (rows - mean))
        self._variances, self._basis = _compute_principal_axes(np.vstack(factors))
        self._set = OracleSet(
            convex_set.oracles, [rows @ self._basis.T for rows in convex_set.rows]
        )

        # Opposite support points of an ellipsoid have its center as their mean.
        directions = np.random.default_rng(0).normal(size=(_PROBE_COUNT, len(self._basis)))
        directions /= np.sqrt(self._variances)
        directions = np.vstack([directions, -directions])
        probes = self._set.find_support_points(directions, self._set.create_states(len(directions)))
        self._center_weights = [weights.mean(axis=0) for weights in probes.weights]
        self._center = convex_set.compute_points(self._center_weights).sum(axis=0)
        self._axes_center = probes.points.mean(axis=0)
        self._extent = float(compute_row_norms(probes.points - self._axes_center).max())

    @property
    def rank(self) -> int:
        """The dimension of the span."""
        return len(self._basis)

    def run_frank_wolfe(
        self,
        targets: np.ndarray,
        stop_distances: np.ndarray,
        max_iter: int,
        ball: SeparableBall | None = None,
    ) -> Candidate:
        """Project the (m, d) `targets`, or stop at lower bounds above the (m,) `stop_distances`.

        Given the `ball` of a single hull, Newton's method finishes the unconverged targets.
        """
        m, tolerances = len(targets), self._compute_tolerances(targets)
        coordinates, remainders = self._split_targets(targets)
        method = FrankWolfe(coordinates, self._variances, tolerances, stop_distances + tolerances)
        states, slot_count = self._set.create_states(m), 1
        stacks = [np.zeros((get_slot_count(self.rank), m, len(rows))) for rows in self._set.rows]
        for _ in range(max_iter):
            if len(active := method.active) == 0:
                break
            raise_if_canceled()
            active_states = states.take(active, axis=1)
            support = self._set.find_support_points(method.directions, active_states)
            states[:, active] = active_states
            slots = method.add_support_points(support.points - self._axes_center, support.gaps)
            slot_count = max(slot_count, slots.max() + 1)
            for stack, weights in zip(stacks, support.weights, strict=True):
                stack[slots, active] = weights

        mixture = method.hull.weights[:, :slot_count]
        mixture = mixture / mixture.sum(axis=1, keepdims=True)
        final_weights = []
        for stack, center_weights in zip(stacks, self._center_weights, strict=True):
            stack[0] = center_weights
            final_weights.append(np.vecmat(mixture, stack[:slot_count].swapaxes(0, 1)))
        normals = method.lower[:, None] * method.normals
        extra_methods: tuple[str, ...] = ()
        for i in method.active:
            # Inside a Euclidean ball, a start on the boundary has too many weights at their bounds.
            if ball and (ball.is_kl or method.lower[i] > 0):
                extra_methods = ("Newton",)
                final_weights[0][i], normals[i] = self._follow_path(
                    ball, coordinates[i], tolerances[i], method.best_directions[i]
                )
        normals = normalize_rows(normals @ self._basis + remainders)
        return Candidate(final_weights, normals, extra_methods=extra_methods)

    def run_path_following(self, targets: np.ndarray, ball: SeparableBall) -> Candidate:
        """Project the (m, d) `targets` onto a single hull whose weights lie in `ball`."""
        (rows,), tolerances = self._set.rows, self._compute_tolerances(targets)
        coordinates, remainders = self._split_targets(targets)
        weights, normals = np.empty((len(targets), len(rows))), np.empty(coordinates.shape)
        for i in range(len(targets)):
            weights[i], normals[i] = self._follow_path(ball, coordinates[i], tolerances[i])
        return Candidate([weights], normalize_rows(normals @ self._basis + remainders))

    def _follow_path(
        self,
        ball: SeparableBall,
        coordinates: np.ndarray,
        tolerance: float,
        direction: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) weights of one target, and its (rank,) normal times its distance."""
        raise_if_canceled()
        (rows,), target = self._set.rows, coordinates + self._axes_center
        weights, normal = follow_path(ball, rows, target, tolerance, direction)
        distance = compute_row_norms(target - weights @ rows)
        return weights, normalize_rows(normal) * (distance if distance > tolerance else 0)

    def _compute_tolerances(self, targets: np.ndarray) -> np.ndarray:
        errors = compute_inner_product_rtol(targets.shape[1]) * (
            compute_row_norms(targets) + self._radius
        )
        return FRANK_WOLFE_GAP_RTOL * min(self._extent, self._radius) + errors

    def _split_targets(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (m, rank) coordinates about the center, and the (m, d) rest of `targets`."""
        offsets = targets - self._center
        coordinates = offsets @ self._basis.T
        if self.rank == targets.shape[1]:
            return coordinates, np.zeros(targets.shape)
        remainders = offsets - coordinates @ self._basis
        # A second pass removes the error of cancellation.
        return coordinates, remainders - (remainders @ self._basis.T) @ self._basis


def _compute_principal_axes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values of `matrix` above rounding, and their right vectors.

    The values are relative to the largest. A zero matrix gets one arbitrary axis.
    """
    if not matrix.any():
        return np.ones(1), np.eye(1, matrix.shape[1])
    matrix = matrix / np.abs(matrix).max()
    if len(matrix) > matrix.shape[1]:
        variances, vectors = np.linalg.eigh(matrix.T @ matrix)
        if variances[0] > MIN_GRAM_EIGENVALUE_RATIO * variances[-1]:
            return variances / variances[-1], np.ascontiguousarray(vectors.T)
        matrix = np.linalg.qr(matrix, mode="r")
    _, values, basis = np.linalg.svd(matrix, full_matrices=False)
    mask = values > SVD_RTOL * values[0]
    return (values[mask] / values[0]) ** 2, basis[mask]
