"""Eliminating the affine hulls of a problem, by projecting everything else off their joint span."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hullopt.arrays import EPS, compute_row_norms, compute_safe_row_norms, normalize_rows
from hullopt.exact.numerics.row_space import compute_row_space
from hullopt.exact.preprocessing.affine_span import AffineSpan
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet


class AffineElimination:
    """Replaces each affine hull by its center, and restores its weights afterward.

    Dictionaries are keyed by the index of the point set. The second set is negated.

    Attributes
    ----------
    row_space : RowSpace
        The joint span of the affine hulls.
    ranks : tuple of int
        The dimension of each affine hull, followed for two hulls by that of the joint span.
    centers : dict of ndarrays of shape (d,)
        In normalized units, in which each is nearly zero.
    """

    def __init__(self, point_sets: Sequence[PointSet], scale: float) -> None:
        self.spans = {g: each.span for g, each in enumerate(point_sets) if each.span}
        self.unit = max(span.unit for span in self.spans.values())
        self.centers = {g: SIGNS[g] * s.offset * (s.unit / scale) for g, s in self.spans.items()}
        self.ranks = tuple(span.rank for span in self.spans.values())
        if len(self.spans) == 1:
            ((g, span),) = self.spans.items()
            self.row_space, scaled_coefficients = span.row_space, {g: span.row_space.coefficients}
            self._components = {g: span.row_space.basis}
        else:
            scaled_coefficients = self._join_spans(self.spans[0], self.spans[1])
            self._components = {g: scaled_coefficients[g] @ s.rows for g, s in self.spans.items()}
            self.ranks += (len(self.row_space.basis),)

        # Each basis vector has an independent error, in proportion to the norm of its weights.
        # Two bounds on `Σ |α_i| |x_i|` hold: one from the points, and one from the scaled rows.
        self._scaled_coefficients = scaled_coefficients
        self._bounds: dict[int, list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = {}
        for g, span in self.spans.items():
            scaled = scaled_coefficients[g]
            variants = [(scaled, span.rows, span.magnitudes)]
            if span.row_scales.max() > 1:
                rows = span.rows * span.row_scales[:, None]
                variants.append((scaled / span.row_scales, rows, point_sets[g].magnitudes))
            self._bounds[g] = [
                (
                    compute_safe_row_norms(coefficients),
                    compute_row_norms(rows.T),
                    magnitudes / span.unit,
                )
                for coefficients, rows, magnitudes in variants
            ]

    @cached_property
    def coefficients(self) -> dict[int, np.ndarray]:
        """The (rank, n) change of each set's weights for a step of `unit` along each direction."""
        return {
            g: self._scaled_coefficients[g] * (SIGNS[g] * self.unit / span.unit / span.row_scales)
            for g, span in self.spans.items()
        }

    def restore(
        self, sums: np.ndarray, targets: np.ndarray, directions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Project the remaining residual onto the span and add the projection to `sums` in place.

        Returns
        -------
        coordinates : ndarray of shape (m, rank)
            The projection in the basis of the span.
        directions : ndarray of shape (m, d)
            `directions`, orthogonalized against the span again.
        errors : ndarray of shape (m,)
            The rounding error of each distance. Large weights amplify that of the rows.
        """
        coordinates = (targets - sums.sum(axis=1)) @ self.row_space.basis.T
        directions = normalize_rows(self.row_space.deflate(directions))
        errors = EPS * np.sqrt(targets.shape[1]) * compute_row_norms(coordinates)
        errors *= directions.any(axis=1)
        for g, component in self._components.items():
            sums[:, g] += coordinates @ component
            bounds = [
                compute_safe_row_norms(coordinates * weight_norms)
                * compute_row_norms(directions * column_norms)
                for weight_norms, column_norms, _ in self._bounds[g]
            ]
            errors += 4 * EPS * np.min(bounds, axis=0)
        return coordinates, directions, errors

    def bound_magnitudes(self, g: int, coordinates: np.ndarray) -> np.ndarray:
        """Bound ``Σ |α_i| |x_i|`` of set `g` per column, for `coordinates` in the input's units."""
        span = self.spans[g]
        bounds = [
            np.outer(compute_safe_row_norms(coordinates * weight_norms), magnitudes)
            for weight_norms, _, magnitudes in self._bounds[g]
        ]
        return span.magnitudes + np.sqrt(len(span.rows)) * np.min(bounds, axis=0)

    def _join_spans(self, first: AffineSpan, second: AffineSpan) -> dict[int, np.ndarray]:
        """Set `row_space`, and return its coefficients on the scaled rows of each set.

        The sets are scaled to equal errors, so that the coarser does not hide the finer.
        """
        errors = np.array(
            [span.column_errors * (span.unit / self.unit) for span in (first, second)]
        )
        max_errors = errors.max(axis=0)
        levels = (errors / np.where(max_errors > 0, max_errors, 1)).max(axis=1)
        levels[levels == 0] = 1
        factors = np.array([first.unit, second.unit]) / self.unit / levels
        split = len(first.rows)
        rows = np.concatenate([factors[0] * first.rows, factors[1] * second.rows])
        null_vectors = np.zeros((2, len(rows)))
        null_vectors[0, :split] = 1 / first.row_scales
        null_vectors[1, split:] = 1 / second.row_scales
        column_errors = (errors / levels[:, None]).max(axis=0)
        self.row_space = compute_row_space(rows, column_errors, null_vectors)
        parts = np.split(self.row_space.coefficients, [split], axis=1)
        return {g: factors[g] * part for g, part in enumerate(parts)}
