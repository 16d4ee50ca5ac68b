"""Linear maximization oracles over the weights of one hull."""

import math

import numpy as np
from scipy.special import kl_div

from hullopt.arrays import EPS
from hullopt.exact.algorithms.separable_oracle import (
    SeparableBall,
    maximize_over_ball,
    minimize_divergence,
)
from hullopt.exact.numerics.tolerances import BALL_RADIUS_RTOL, compute_inner_product_rtol
from hullopt.exact.oracle.polytope import Polytope, Simplex
from hullopt.exact.preprocessing.structure import WeightBall, WeightStructure
from hullopt.hulls.bounds import convert_bounds_to_box, is_empty


class Oracle:
    """Maximizes linear functions of the weights of one hull.

    Attributes
    ----------
    sensitivities : ndarray of shape (n,) or None
        How far each weight can move relative to the others, squared; None if all are alike.
    polytope : Polytope or None
        A set of weights for the active-set method: the hull's own, or an approximation of it.
    """

    sensitivities: np.ndarray | None = None
    polytope: Polytope | None = None

    def maximize(self, scores: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return feasible (m, n) weights for the (m, n) `scores`, and (m,) bounds on their gaps.

        The oracle may keep a warm start for each row in the (m, 3) `state`, which starts at zero.
        """
        raise NotImplementedError

    def check_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return whether each row of the (m, n) `weights`, a member of `polytope`, is feasible."""
        return np.ones(len(weights), bool)


class PolytopeOracle(Oracle):
    """The oracle of a box whose weights sum to one, or of a single point."""

    polytope: Polytope

    def __init__(self, polytope: Polytope) -> None:
        self.polytope = polytope
        if not polytope.simplices:
            self.sensitivities = np.zeros(len(polytope.offsets))

    def maximize(self, scores: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the best vertices."""
        return self.polytope.compute_vertices(scores)[0], np.zeros(len(scores))


class L1Oracle(Oracle):
    """Moves `gain` of weight to the best rows, and takes `loss` from the worst.

    With a sum of one, an L1 ball is thus the difference of two capped simplices. If the bounds make
    those compete for the same rows, the ball is inactive and the best vertex of `bounds` is in it.
    """

    polytope: Polytope

    def __init__(
        self, center: np.ndarray, structure: WeightStructure, gain: float, loss: float
    ) -> None:
        upper = np.minimum(structure.upper, center + gain)
        lower = np.maximum(structure.lower, center - loss)
        transfers = ((gain, structure.upper - center), (-loss, center - structure.lower))
        simplices = [Simplex(mass, _scale_caps(slack, mass)) for mass, slack in transfers if mass]
        self.polytope = Polytope(center, tuple(simplices), structure.lower, structure.upper)
        self._bounds = None
        if len(simplices) == 2 and (box := convert_bounds_to_box(lower, upper, len(center))):
            self._bounds = Polytope.from_box(box, len(center))._replace(lower=lower, upper=upper)

    def maximize(self, scores: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the best vertices."""
        weights, marginal_gains = self.polytope.compute_vertices(scores)
        if self._bounds and (is_inactive := marginal_gains < 0).any():
            weights[is_inactive] = self._bounds.compute_vertices(scores[is_inactive])[0]
        return weights, np.zeros(len(scores))


class FreeSumOracle(Oracle):
    """Bounds, and an L1 ball if `radius` is finite, on weights whose sum is free."""

    def __init__(
        self, center: np.ndarray, lower: np.ndarray, upper: np.ndarray, radius: float
    ) -> None:
        self._center, self._radius = center, radius
        self._rooms = np.minimum([upper - center, center - lower], radius)

    def maximize(self, scores: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move the weights with the largest absolute scores first."""
        steps = np.where(scores > 0, self._rooms[0], self._rooms[1])
        if self._radius < math.inf:
            order = np.argsort(-np.abs(scores), axis=1)
            rooms = np.take_along_axis(steps, order, axis=1)
            remainders = self._radius - (np.cumsum(rooms, axis=1) - rooms)
            np.put_along_axis(steps, order, np.clip(remainders, 0, rooms), axis=1)
        return self._center + np.sign(scores) * steps, np.zeros(len(scores))


class SmoothBallOracle(Oracle):
    """Bounds with a Euclidean or Kullback–Leibler ball. Its `polytope` omits the ball."""

    def __init__(self, ball: SeparableBall) -> None:
        self.ball, n = ball, len(ball.center)
        box = convert_bounds_to_box(ball.lower, ball.upper, n) if ball.sums_to_one else None
        if box and math.isfinite(box.stretch):
            self.polytope = Polytope.from_box(box, n)._replace(lower=ball.lower, upper=ball.upper)
        self.sensitivities = np.where(ball.lower < ball.upper, ball.sensitivities, 0)

    def maximize(self, scores: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the maximizers of the Lagrangian, and their duality gaps."""
        return maximize_over_ball(self.ball, scores, state)

    def check_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return whether each row lies in the ball."""
        ball = self.ball
        if ball.is_kl:
            return kl_div(weights, ball.center).sum(axis=1) <= ball.limit
        return (weights - ball.center) ** 2 @ (0.5 / ball.sensitivities) <= ball.limit


def create_structure_oracle(structure: WeightStructure) -> Oracle | None:
    """Return the oracle for bounds with one ball, or None for another or an empty set."""
    ball, lower, upper = structure.ball, structure.lower, structure.upper
    if ball is None or structure.dropped or structure.linear_constraint_count:
        return None
    if np.any((lower > upper) | (lower == np.inf) | (upper == -np.inf)):
        return None
    if structure.sums_to_one and is_empty(lower, upper, len(lower)):
        return None
    if ball.kind == "l1":
        return _create_l1_oracle(ball, structure)
    return _create_smooth_oracle(ball, structure)


def _create_l1_oracle(ball: WeightBall, structure: WeightStructure) -> Oracle | None:
    center = np.clip(ball.center, structure.lower, structure.upper)
    radius = ball.radius - float(np.abs(center - ball.center).sum())
    deficit = 1 - math.fsum(center) if structure.sums_to_one else 0.0
    if radius - abs(deficit) < -BALL_RADIUS_RTOL * (ball.radius + np.abs(center).sum()):
        return None
    if not structure.sums_to_one:
        return FreeSumOracle(center, structure.lower, structure.upper, max(radius, 0))
    loss = min(
        (radius - deficit) / 2,
        (center - structure.lower).sum(),
        (structure.upper - center).sum() - deficit,
    )
    loss = max(loss, 0, -deficit)
    return L1Oracle(center, structure, loss + deficit, loss)


def _create_smooth_oracle(ball: WeightBall, structure: WeightStructure) -> Oracle | None:
    is_kl, center, n = ball.kind == "kl", ball.center, len(ball.center)
    bounds = np.array([structure.lower, structure.upper])
    if is_kl:
        limit = ball.radius
        if not structure.sums_to_one:  # α log(α / c) = α log(α / (c / e)) - α
            center = center / math.e
            limit += center.sum()
        sensitivities = center
        with np.errstate(divide="ignore"):
            slopes = np.log(bounds) - np.log(np.where(center > 0, center, 1))
        slopes[:, bounds[1] == 0] = 0  # a weight that is fixed at zero
        error = BALL_RADIUS_RTOL * (1 + math.log(n))
    else:
        limit, sensitivities = ball.radius**2 / 2, ball.scaling**-2
        slopes = (bounds - center) / sensitivities
        error = BALL_RADIUS_RTOL * (limit + EPS * center**2 @ ball.scaling**2)
    rtol = compute_inner_product_rtol(n)
    separable = SeparableBall(
        is_kl,
        structure.sums_to_one,
        center,
        sensitivities,
        structure.lower,
        structure.upper,
        slopes[0],
        slopes[1],
        limit,
        0.0,
        rtol,
    )
    weights = np.empty(n)
    min_divergence = minimize_divergence(separable, weights)
    if min_divergence > limit + error:
        return None
    if min_divergence >= limit - error:
        return PolytopeOracle(Polytope(weights, ()))
    return SmoothBallOracle(separable._replace(min_divergence=min_divergence))


def _scale_caps(rooms: np.ndarray, mass: float) -> np.ndarray | float:
    """Return the caps of a simplex that moves `mass`; a scalar one is faster."""
    caps = np.minimum(rooms, abs(mass)) / abs(mass)
    return float(caps[0]) if np.ptp(caps) == 0 else caps
