"""Distances from queries to a hull in a kernel's feature space."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hullopt.arrays import normalize_rows
from hullopt.exact.kernel.definiteness import KernelAccuracy
from hullopt.exact.kernel.embedding import (
    MAX_FACTORED_ROWS,
    create_coordinate_table,
    is_translation_equivariant,
    split_kernel_hull,
)
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.kernel.quadratic_program import GramProgram, get_bounded_boxes
from hullopt.exact.operations.local_hulls import compute_local_distances
from hullopt.exact.operations.prepared_hull import PreparedHull
from hullopt.exact.solution import make_certification_error
from hullopt.hulls import Hull
from hullopt.hulls.bounds import Box
from hullopt.hulls.box import get_box

ZERO_DISTANCE_FACTOR = 64
"""A squared distance below this multiple of an entry's error is zero. It sums four entries with
weights of 1-norm 2 or more, and the triangular solve amplifies their errors."""

_MAX_ROWS_TO_PREFER_FACTORING = 2048


class FactoredProjector:
    """Projects in coordinates, from one factorization of the Gram matrix."""

    def __init__(self, gram: GramMatrix, hull: Hull) -> None:
        self._embedding = gram.factor(center=is_translation_equivariant(hull))
        points, box = self._embedding.points, get_box(hull, gram.n)
        self._mean, self._prepared_hull = points.mean(axis=0), None
        if not (box and np.isinf(box.stretch) and getattr(hull, "rank_tol", None) is None):
            self._prepared_hull = PreparedHull(create_coordinate_table(points), hull)

    def compute_distances(self, products: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        """Return the distances of m queries, given their (m, n) inner products with the points."""
        coordinates, squared_residuals = self._embedding.transform_queries(products, squared_norms)
        if self._prepared_hull is None:
            # The affine hull fills the span except for the constant coordinate, which is the mean.
            distances = (coordinates - self._mean) @ normalize_rows(self._mean)
        else:
            distances = self._prepared_hull.distance(coordinates)
        return convert_to_distances(distances**2 + squared_residuals, self._embedding.entry_error)


class SmoProjector:
    """Projects by SMO. Each call builds its own Gram cache, which makes it thread-safe."""

    def __init__(self, build_gram_matrix: Callable[[], GramMatrix], box: Box, tol: float) -> None:
        self._build_gram_matrix, self._box, self._tol = build_gram_matrix, box, tol

    def compute_distances(self, products: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        """Return the distances of m queries, given their (m, n) inner products with the points."""
        gram, tol = self._build_gram_matrix(), self._tol
        program = GramProgram(gram, [gram.n], [self._box])
        squared_distances = np.zeros(len(products))
        for row, (linear, constant) in enumerate(zip(products, squared_norms, strict=True)):
            # No relative accuracy is attainable at distance zero, so the farthest point sets one.
            zero_tolerance = tol**2 * np.max(constant - 2 * linear + gram.diagonal)
            solution = program.minimize(tol, linear, constant, early_stop_value=zero_tolerance)
            if solution.value < zero_tolerance:
                continue
            if not solution.is_converged(tol):
                remedy = f"Increase tol={tol:g}, or set n_neighbors."
                bounds = solution.compute_distance_bounds()
                raise make_certification_error("distance", *bounds, remedy, row)
            squared_distances[row] = solution.value
        return convert_to_distances(squared_distances, gram.rounding_error)


class DilatedProjector(NamedTuple):
    """Subtracts `radius` from the distances of another projector."""

    projector: Projector
    radius: float

    def compute_distances(self, products: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        """Return the distances of m queries, given their (m, n) inner products with the points."""
        distances = self.projector.compute_distances(products, squared_norms)
        return np.maximum(distances - self.radius, 0)


type Projector = FactoredProjector | SmoProjector | DilatedProjector


def build_projector(
    build_gram_matrix: Callable[[], GramMatrix], hull: Hull, tol: float, *, is_low_rank: bool
) -> Projector:
    """Select SMO for a large hull with bounded weights, unless low rank would slow it down."""
    core, radius = split_kernel_hull(hull)
    if core is not hull:
        projector = build_projector(build_gram_matrix, core, tol, is_low_rank=is_low_rank)
        return DilatedProjector(projector, radius)
    gram = build_gram_matrix()
    boxes = get_bounded_boxes([hull], [gram.n])
    if boxes and gram.n > (MAX_FACTORED_ROWS if is_low_rank else _MAX_ROWS_TO_PREFER_FACTORING):
        return SmoProjector(build_gram_matrix, boxes[0], tol)
    return FactoredProjector(gram, hull)


def compute_local_kernel_distances(
    grams: np.ndarray, hull: Hull, accuracy: KernelAccuracy, sample_weight: np.ndarray | None
) -> np.ndarray:
    """Return the distance from each of m queries to the hull of its own k neighbors.

    `grams` is (m, k + 1, k + 1), with the query last, and is overwritten. The weights are (m, k).
    """
    k, (hull, radius) = grams.shape[1] - 1, split_kernel_hull(hull)
    max_entries = np.abs(grams).max(axis=(1, 2))
    if is_translation_equivariant(hull):
        grams -= grams.mean(axis=1, keepdims=True)
        grams -= grams.mean(axis=2, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(grams)
    tolerance = accuracy.compute_eigenvalue_tolerance(k + 1, max_entries.max())
    if not accuracy.is_verified and eigenvalues.min() < -max(tolerance, accuracy.spectral_error):
        accuracy.raise_indefinite(eigenvalues.min())
    entry_errors = np.maximum(accuracy.eps * max_entries, -eigenvalues[:, 0] / k)
    eigenvalues[eigenvalues <= k * entry_errors[:, None]] = 0
    points = eigenvectors * np.sqrt(eigenvalues)[:, None]
    neighbors = create_coordinate_table(points[:, :k])
    distances = compute_local_distances(points[:, k], neighbors, hull, sample_weight)
    return np.maximum(convert_to_distances(distances**2, entry_errors) - radius, 0)


def convert_to_distances(squared: np.ndarray, entry_error: np.ndarray | float) -> np.ndarray:
    """Return the roots of `squared` distances, or zero where `entry_error` can explain them."""
    return np.sqrt(np.where(squared > ZERO_DISTANCE_FACTOR * entry_error, squared, 0))
