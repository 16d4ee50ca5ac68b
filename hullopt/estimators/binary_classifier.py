"""Fitting the hyperplane between one pair of classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hullopt.errors import NotSeparableError
from hullopt.estimators.kernels import Kernel
from hullopt.estimators.training_rows import TrainingRows
from hullopt.exact.kernel.closest_pair import KernelClassPair
from hullopt.exact.kernel.embedding import MAX_FACTORED_ROWS, check_factorable
from hullopt.exact.kernel.quadratic_program import get_bounded_boxes
from hullopt.exact.operations.acceleration.fixed_hulls import recognize_hull
from hullopt.exact.operations.closest_pair import are_builtin_boxes
from hullopt.exact.operations.separation.class_pair import EuclideanClassPair
from hullopt.exact.operations.separation.soft_margin import (
    ClassPair,
    HullPair,
    Hyperplane,
    fit_soft_margin,
)
from hullopt.hulls import Hull, Reduced
from hullopt.hulls.sample_weight import restrict_hull
from hullopt.tables import Table


class ClassRows(NamedTuple):
    """The rows of one class, with either their sample weights or a hull that includes them."""

    label: object
    indices: np.ndarray
    weights: np.ndarray | None = None
    hull: Hull | None = None


def list_class_pairs(
    labels: Sequence[object],
    class_rows: Sequence[TrainingRows],
    hulls: HullPair | None,
    shape: tuple[int, ...],
    *,
    is_linear: bool,
) -> list[tuple[ClassRows, ClassRows]]:
    """Return the input of `BinaryFitter` for each pair of classes, of an X of `shape`."""
    classes = [ClassRows(label, *rows) for label, rows in zip(labels, class_rows, strict=True)]
    if hulls is None:
        return list(combinations(classes, 2))

    def attach_hull(rows: ClassRows, hull: Hull) -> ClassRows:
        hull, indices = restrict_hull(hull, rows.indices, rows.weights, shape)
        hull = hull if is_linear else recognize_hull(hull, len(indices))
        return ClassRows(rows.label, indices, hull=hull)

    earlier = [attach_hull(rows, hulls[0]) for rows in classes[:-1]]
    later = [attach_hull(rows, hulls[1]) for rows in classes[1:]]
    pairs = [(first, second) for i, first in enumerate(earlier) for second in later[i:]]
    for pair in [] if is_linear else pairs:
        sizes = [len(rows.indices) for rows in pair]
        cores = [hull.split_dilation()[0] for hull in _get_hulls(pair)]
        if sum(sizes) > MAX_FACTORED_ROWS and not get_bounded_boxes(cores, sizes):
            check_factorable(sum(sizes))
    return pairs


def _get_hulls(classes: Sequence[ClassRows]) -> HullPair:
    first, second = (rows.hull for rows in classes)
    assert first is not None
    assert second is not None
    return first, second


@dataclass(frozen=True, eq=False)
class BinaryFitter:
    """Picklable callable that fits one binary classifier; ``hulls=None`` means ``hull="auto"``."""

    table: Table
    kernel: Kernel
    hulls: HullPair | None
    tol: float
    class_count: int

    def __call__(self, classes: Sequence[ClassRows]) -> Hyperplane:
        """Separate two classes; the support indexes `table`."""
        first, second = classes
        indices, split = np.append(first.indices, second.indices), len(first.indices)
        try:
            if self.hulls is not None:
                plane = self._build_pair(indices, split).find_bisector(_get_hulls(classes))
                plane = plane._replace(hulls=self.hulls)
            elif first.weights is None or second.weights is None:
                plane = fit_soft_margin(self._build_pair(indices, split))
            else:
                plane = self._fit_weighted(indices, split, np.append(first.weights, second.weights))
        except NotSeparableError as error:
            alternative = " Or use hull='auto'." if are_builtin_boxes(self.hulls or ()) else ""
            raise NotSeparableError(
                f"The hulls of the classes {first.label!r} and {second.label!r} intersect within "
                f"numerical tolerance. {error}{alternative}",
                error.witness,
            ) from None
        if plane.margin == 0 and self.kernel.is_linear and self.class_count == 2:
            self._check_rows_are_equal(first, second)
        return plane._replace(support=indices[plane.support])

    def _fit_weighted(self, indices: np.ndarray, split: int, weights: np.ndarray) -> Hyperplane:
        """Choose the hulls. A mean weight below one, as of probabilities, must not lower C."""
        unit = min(1.0, float(weights.mean()))
        weights = weights / unit
        pair = self._build_pair(indices, split, None if (weights == 1).all() else weights)
        plane = fit_soft_margin(pair)
        first, second = (
            Reduced(hull.mu / unit) if isinstance(hull, Reduced) and hull.mu else hull
            for hull in plane.hulls
        )
        return plane._replace(hulls=(first, second))

    def _build_pair(
        self, indices: np.ndarray, split: int, weights: np.ndarray | None = None
    ) -> ClassPair:
        kernel = self.kernel
        if kernel.is_linear:
            return EuclideanClassPair(self.table.select_rows(indices), split, weights)
        gram = kernel.build_gram_matrix(self.table.values, indices)
        return KernelClassPair(
            gram, split, self.tol, kernel.max_variance, weights, is_low_rank=kernel.is_low_rank
        )

    def _check_rows_are_equal(self, first: ClassRows, second: ClassRows) -> None:
        """Raise if the only two classes tie although another kernel could tell them apart."""
        first_rows, second_rows = (self.table.values[rows.indices] for rows in (first, second))
        if not np.array_equal(np.unique(first_rows, axis=0), np.unique(second_rows, axis=0)):
            raise NotSeparableError(
                f"The classes {first.label!r} and {second.label!r} have the same mean, so no "
                "hyperplane separates any of their hulls. Use a kernel, such as kernel='rbf'.",
                np.average(first_rows, axis=0, weights=first.weights),
            )
