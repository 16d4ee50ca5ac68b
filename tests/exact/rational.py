"""Exact distances in rational arithmetic, in any dimension."""

from fractions import Fraction
from itertools import product

import numpy as np


def to_fractions(values):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, float))


def compute_squared_distance(first, second):
    """Return the squared distance between the convex hulls of two small sets, by Wolfe's method."""
    rows = np.array([u - v for u, v in product(first, second)])
    free, weights = [0], np.array([Fraction(1)])
    while True:
        point = weights @ rows[free]
        scores = rows @ point
        if scores.min() >= point @ point:
            return point @ point
        free, weights = [*free, scores.argmin()], np.append(weights, Fraction(0))
        while (target := _minimize_on_affine_hull(rows[free])).min() <= 0:
            pairs = zip(weights, target, strict=True)
            weights = weights + min(w / (w - t) for w, t in pairs if t <= 0) * (target - weights)
            free, weights = (
                [i for i, w in zip(free, weights, strict=True) if w],
                weights[weights > 0],
            )
        weights = target


def compute_squared_affine_distance(query, points):
    """Return the squared distance from `query` to the affine hull of `points`, and its rank."""
    residual, basis = query - points[0], []
    for edge in points[1:] - points[0]:
        for vector in basis:
            edge = edge - (edge @ vector) / (vector @ vector) * vector
        if edge.any():
            basis.append(edge)
            residual = residual - (residual @ edge) / (edge @ edge) * edge
    return residual @ residual, len(basis)


def enumerate_vertices(points, lower, upper):
    """Return points whose convex hull is the hull with these bounds on the weights."""
    n = len(points)
    lower, upper = Fraction(max(lower, 1 - (n - 1) * Fraction(upper))), Fraction(upper)
    vertices = set()
    for free, others in product(range(n), product((lower, upper), repeat=n - 1)):
        if lower <= 1 - sum(others) <= upper:
            vertices.add((*others[:free], 1 - sum(others), *others[free:]))
    return np.array(sorted(vertices)) @ to_fractions(points)


def assert_bounds_contain_exact(certificate, squared_distance):
    assert Fraction(certificate.lower) ** 2 <= squared_distance <= Fraction(certificate.upper) ** 2


def _minimize_on_affine_hull(rows):
    """Solve ``(G + 1) x = 1`` by elimination; x is proportional to the weights."""
    system = np.column_stack([rows @ rows.T + 1, [Fraction(1)] * len(rows)])
    for i in range(len(rows)):
        system[i] /= system[i, i]
        for j in set(range(len(rows))) - {i}:
            system[j] -= system[j, i] * system[i]
    return system[:, -1] / system[:, -1].sum()
