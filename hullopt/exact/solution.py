"""What a solve path is, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from hullopt.errors import CertificationError
from hullopt.exact.numerics.sums import compute_relative_sums
from hullopt.exact.preprocessing.affine_elimination import AffineElimination
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.bounds import Box
from hullopt.results import FactoredWeights

_IDENTITY_BOX = Box(1.0)


@dataclass(frozen=True, eq=False)
class DenseWeights:
    """The weights ``offsets + stretch * values`` of `box` on a point set, one row per target."""

    point_set: PointSet
    values: np.ndarray
    box: Box = _IDENTITY_BOX

    def to_factored(self) -> FactoredWeights:
        """Return the weights in the form that results store."""
        m, n = self.values.shape
        targets, rows = np.divmod(np.flatnonzero(self.values != 0), n)
        row_starts = np.searchsorted(targets, np.arange(m + 1))
        sparse = csr_array(
            (self.box.stretch * self.values[targets, rows], rows, row_starts), (m, n)
        )
        return FactoredWeights(sparse, self.box.get_offsets(n))

    def to_dense(self) -> np.ndarray:
        """Return the (m, n) weights."""
        if not self.box.has_offsets:
            return self.values
        return self.box.stretch * self.values + self.box.get_offsets(self.values.shape[1])

    def compute_sums(self, index: np.ndarray | slice, references: np.ndarray) -> np.ndarray:
        """Return the sums of `compute_relative_sums` for the targets `index`, from the raw rows.

        The first is the weighted point minus `references`. The others are upper bounds.
        """
        point_set, values = self.point_set, np.ascontiguousarray(self.values[index])
        origins = references if point_set.sums_to_one else np.zeros_like(references)
        sums = compute_relative_sums(values, point_set.points, origins)
        if self.box.has_offsets:
            shifts, n = point_set.center - origins, values.shape[1]
            offset_sum = np.broadcast_to(self.box.get_offsets(n), n).sum()
            sums[0] = self.box.stretch * sums[0] + offset_sum * shifts
            sums[1:] *= abs(self.box.stretch)
            sums[1] += self.box.offset_norm * np.abs(shifts)
            sums += point_set.compute_offset_sums(self.box)
        if not point_set.sums_to_one:
            sums[0] -= references
        return sums


@dataclass(frozen=True, eq=False)
class AffineWeights:
    """The weights on the affine set `set_index`, as coordinates in the span, in input units."""

    elimination: AffineElimination
    set_index: int
    coordinates: np.ndarray

    def to_factored(self) -> FactoredWeights:
        """Return the weights in the form that results store."""
        center_weights = self.elimination.spans[self.set_index].center_weights
        empty = csr_array((len(self.coordinates), len(center_weights)))
        return FactoredWeights(empty, center_weights, *self._get_factors())

    def to_dense(self) -> np.ndarray:
        """Return the (m, n) weights."""
        return self.elimination.spans[self.set_index].center_weights + np.matmul(
            *self._get_factors()
        )

    def _get_factors(self) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):  # for a query over 1e308 times the extent away
            left = self.coordinates / self.elimination.unit
        return left, self.elimination.coefficients[self.set_index]

    def compute_sums(self, index: np.ndarray | slice, references: np.ndarray) -> np.ndarray:
        """Estimate the last two sums of `DenseWeights.compute_sums`. The first is NaN."""
        span = self.elimination.spans[self.set_index]
        spreads = span.extents + np.abs(references - span.center)
        magnitudes = self.elimination.bound_magnitudes(self.set_index, self.coordinates[index])
        return np.array([np.full_like(spreads, np.nan), spreads, magnitudes])


class DistanceSolution(NamedTuple):
    """Certified distances for m targets. A solve path returns them in normalized units.

    Attributes
    ----------
    weights : sequence of DenseWeights or AffineWeights
        One entry per point set.
    points : ndarray of shape (m, set_count, d)
        The weighted point of each set; in normalized units, relative to the center of that set.
    direction : ndarray of shape (m, d)
        The unit vector that proves `lower`. It points toward the first hull.
    distance, lower, upper : ndarray of shape (m,)
        The distance, which is zero where `lower` is, and its bounds.
    methods : list of str
        The algorithms that produced the solution.
    independent : bool
        Whether `lower` holds without trusting a solver.
    """

    weights: Sequence[DenseWeights | AffineWeights]
    points: np.ndarray
    direction: np.ndarray
    distance: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    methods: list[str]
    independent: bool = True


class SolvePath(Protocol):
    """An algorithm for one hull, or for the difference of two, in normalized units.

    It is built from the points alone, and is thread-safe and picklable.
    """

    @property
    def ranks(self) -> tuple[int, ...]:
        """The dimensions of the affine hulls, as in `Certificate`."""

    @property
    def block_size(self) -> int:
        """The number of targets to pass to `solve` at a time."""

    @property
    def operations_per_target(self) -> int:
        """A rough cost, which sets the size of parallel tasks."""

    @property
    def accuracy(self) -> float:
        """The smallest distance that the path tells from zero, relative to the problem's size."""

    @property
    def is_column_scale_invariant(self) -> bool:
        """Whether scaling a column of the points scales the hull in the same way."""

    def __init__(self, point_sets: Sequence[PointSet], scale: float, solver: str | None) -> None:
        """Prepare the sets ``(points - center) / scale``, using the CVXPY `solver` if given."""

    @staticmethod
    def accepts(point_sets: Sequence[PointSet]) -> bool:
        """Return whether the path can solve problems on these sets."""

    def solve(
        self, targets: np.ndarray, early_stop_distances: np.ndarray | None = None
    ) -> DistanceSolution:
        """Return certified distances from the (m, d) `targets` to the hull.

        A path may stop for a target once the lower bound exceeds its early-stop distance. If a
        target cannot be certified, it raises the error of `make_certification_error`.
        """

    def compute_support(self, directions: np.ndarray) -> np.ndarray:
        """Return the support function, in the input's units, for (m, d) unit or zero vectors."""


def make_certification_error(
    quantity: str, lower: float, upper: float, remedy: str, row: int | None = None
) -> CertificationError:
    """Return the error for bounds on `quantity`, in the input's units, that are too far apart.

    `row` is the index of the target in its block. The caller that split the batch corrects it.
    """
    message = f"The {quantity} could only be bounded to [{lower:.12g}, {upper:.12g}]. {remedy}"
    return CertificationError(message, float(lower), float(upper), row)
