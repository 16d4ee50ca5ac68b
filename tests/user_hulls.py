"""User-defined hulls, written with the public interface alone."""

import cvxpy as cp
import numpy as np

import hullopt as ho


class NormBall(ho.Hull):
    def __init__(self, radius=0.7):
        self.radius = radius

    def constraints(self, weights, points):
        return [cp.norm(weights) <= self.radius]


class NormBallWithSupport(NormBall):
    def support(self, directions, points):
        mean = points.mean(axis=0)
        centered_radius = np.sqrt(self.radius**2 - 1 / len(points))
        return directions @ mean + centered_radius * np.linalg.norm(
            directions @ (points - mean).T, axis=1
        )


class Hyperdisk(ho.Hull):
    unit_free = True

    def constraints(self, weights, points):
        ball = ho.enclosing_ball(points)
        return [cp.norm(points.T @ weights - ball.center) <= ball.radius]


class Cone(ho.Hull):
    sums_to_one = False

    def constraints(self, weights, points):
        return [weights >= 0]


class Simplex(ho.Hull):
    """The convex hull as user-defined constraints, which gives the conic path reference values."""

    def constraints(self, weights, points):
        return [weights >= 0]


class HyperdiskWithSupport(Hyperdisk):
    def support(self, directions, points):
        ball = ho.enclosing_ball(points)
        _, singular_values, axes = np.linalg.svd(points - ball.center, full_matrices=False)
        coordinates = directions @ axes[singular_values > 1e-12 * singular_values[0]].T
        return directions @ ball.center + ball.radius * np.linalg.norm(coordinates, axis=1)


class ConeWithSupport(Cone):
    def support(self, directions, points):
        return np.where((directions @ points.T).max(axis=1) <= 1e-14, 0, np.inf)


class CappedSimplex(ho.Hull):
    """`Reduced(fraction=...)` again."""

    def __init__(self, fraction=0.5):
        self.fraction = fraction

    def constraints(self, weights, points):
        return [weights >= 0, self.fraction * len(points) * weights <= 1]


class WeightedCappedSimplex(CappedSimplex):
    def constraints(self, weights, points, sample_weight=None):
        counts = np.ones(len(points)) if sample_weight is None else sample_weight
        return [weights >= 0, weights <= counts / (self.fraction * counts.sum())]
