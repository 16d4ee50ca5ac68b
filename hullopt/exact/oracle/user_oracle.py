"""The oracle that a hull defines, with checks of what it returns."""

import numpy as np

from hullopt.arrays import compute_row_norms
from hullopt.errors import InputError
from hullopt.exact.conic.feasibility import WeightChecker
from hullopt.exact.numerics.tolerances import USER_ORACLE_RTOL
from hullopt.exact.oracle.oracles import Oracle
from hullopt.exact.preprocessing.point_set import PointSet, compute_common_scale
from hullopt.hulls.base import call_linear_oracle, has_linear_oracle

_PROBE_COUNT = 2


class UserOracle(Oracle):
    """Calls `maximize_linear`, whose weights are trusted to be optimal."""

    def __init__(self, point_set: PointSet) -> None:
        self._hull, self._points = point_set.hull, point_set.points
        self._point_set = point_set
        if self._hull.unit_free:
            self._points = point_set.normalize(compute_common_scale([point_set]))
            self._points /= compute_row_norms(self._points).max() or 1

    def maximize(self, scores: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the hull's weights."""
        return call_linear_oracle(self._hull, scores, self._points), np.zeros(len(scores))

    def validate(self, rows: np.ndarray) -> None:
        """Raise if a few directions on the (n, d) `rows` give infeasible or suboptimal weights."""
        scores = np.random.default_rng(0).normal(size=(_PROBE_COUNT, rows.shape[1])) @ rows.T
        scores = np.vstack([scores, -scores])
        weights = call_linear_oracle(self._hull, scores, self._points)
        if not WeightChecker(self._point_set).check_weights(weights, USER_ORACLE_RTOL).all():
            suffix = ", or do not sum to one" if self._hull.sums_to_one else ""
            raise InputError(
                f"{self._hull!r}.maximize_linear returned infeasible weights: they violate its "
                f"constraints{suffix}. Run hullopt.check_hull on it."
            )
        values = scores @ weights.T
        errors = USER_ORACLE_RTOL * (np.abs(scores) @ np.abs(weights).T).max(axis=1)
        if np.any(values.max(axis=1) > values.diagonal() + errors):
            raise InputError(
                f"{self._hull!r}.maximize_linear returned weights that are not optimal: those that "
                "it returned for other scores give a larger product. Run hullopt.check_hull on it."
            )


def validate_oracle(point_set: PointSet, scale: float) -> None:
    """Probe the hull's `maximize_linear`, if any, even if a faster path will not call it."""
    if has_linear_oracle(point_set.hull) and not point_set.has_offset:
        UserOracle(point_set).validate(point_set.normalize(scale))
