"""The rows and groups that stand for one box hull in a minimum-norm problem."""

import numpy as np

from hullopt.arrays import compute_row_norms, compute_safe_row_norms
from hullopt.exact.algorithms.min_norm_problem import CONE_MASS, Group
from hullopt.exact.numerics.row_space import compute_row_space
from hullopt.exact.numerics.sums import compute_weighted_sums
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.exact.solution import DenseWeights
from hullopt.hulls.bounds import Box


class BoxRows:
    """Writes the rows of a point set, and reads its weights back.

    - Weights that sum to one give one group, of the stretched points.
    - Other weights give a cone: a zero row, then the points scaled to unit norm. A further group of
      one row holds the offsets.
    - An affine hull gives one row, its center.

    Attributes
    ----------
    row_count : int
    groups : list of Group
    first_group : int
    columns : slice
        The position of the set's own weights in the problem. The last three are set by `fill`.
    """

    def __init__(self, point_set: PointSet, box: Box | None) -> None:
        assert box
        self.point_set, self.box, self.row_count = point_set, box, len(point_set.points)
        if point_set.span:
            self.row_count = 1
        elif not box.sums_to_one:
            self.row_count += 2 if box.has_offsets else 1

    def fill(
        self,
        matrix: np.ndarray,
        start: int,
        first_group: int,
        scale: float,
        extra_columns: np.ndarray | None = None,
    ) -> float:
        """Write the rows from `start` on, from the points divided by the signed `scale`.

        The (n, k) `extra_columns` are appended to the points. Returns the radius that sets the
        rounding error of the rows, or 0 if that is their own.
        """
        point_set, box, n = self.point_set, self.box, len(self.point_set.points)
        self.first_group = first_group
        if point_set.span:
            self.groups, self.columns = [Group(1)], slice(start, start + 1)
            matrix[start] = point_set.span.offset * (point_set.span.unit / scale)
            return point_set.span.radius / abs(scale)

        first_row = start if box.sums_to_one else start + 1
        self.columns = slice(first_row, first_row + n)
        rows = matrix[self.columns]
        if extra_columns is None:
            point_set.normalize(scale, out=rows)
        else:
            rows[:] = np.hstack([point_set.normalize(scale), extra_columns])
        radius = 0.0
        if box.has_offsets and (abs(box.stretch) < 1 or box.row_offsets is not None):
            radius = max(1, box.offset_norm) * compute_row_norms(rows).max()
        if box.sums_to_one:
            self.groups = [Group(n, box.cap)]
            stretch_rows(rows[None], box)
            return radius

        matrix[start] = 0
        if box.row_offsets is not None:
            matrix[first_row + n] = compute_weighted_sums(box.row_offsets[None], rows[None])[0]
        self._normalize_rays(rows, abs(scale))
        caps = (
            np.append(np.inf, box.cap * self._ray_norms) if np.isfinite(box.cap).any() else np.inf
        )
        self.groups = [Group(n + 1, caps, CONE_MASS)] + ([Group(1)] if box.has_offsets else [])
        return radius

    def get_weights(self, weights: np.ndarray) -> DenseWeights:
        """Return this set's part of the problem's (m, rows) `weights`."""
        values = weights[:, self.columns]
        return DenseWeights(
            self.point_set, values if self.box.sums_to_one else values / self._ray_norms, self.box
        )

    def _normalize_rays(self, rows: np.ndarray, scale: float) -> None:
        """Scale `rows` to unit norm, and remove their rounding errors outside their row space.

        Unbounded weights could otherwise amplify those errors into directions of the cone.
        """
        norms = compute_safe_row_norms(rows)
        self._ray_norms = np.where(norms > 0, norms, 1)
        rows /= self._ray_norms[:, None]
        table = self.point_set.table
        if np.isinf(self.box.cap).any() and rows.shape[1] == len(table.eps):
            errors = table.eps * np.abs(rows).max(axis=0)
            errors += table.absolute_error / scale / self._ray_norms.min()
            row_space = compute_row_space(rows, errors, np.empty((0, len(rows))))
            if len(row_space.basis) < min(rows.shape):
                rows -= row_space.deflate(rows)


def stretch_rows(stack: np.ndarray, box: Box) -> None:
    """Replace each row x of an (m, n, d) `stack` by ``offsets @ rows + stretch * x``."""
    if box.has_offsets:
        offsets = np.zeros(stack.shape[:2]) + box.get_offsets(stack.shape[1])
        shifts = compute_weighted_sums(offsets, stack)
        stack *= box.stretch
        stack += shifts[:, None]
