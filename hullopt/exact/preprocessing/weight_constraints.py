"""A user's constraints on one weight variable, built once for recognition and for rechecks."""

import threading

import cvxpy as cp
import numpy as np

from hullopt.exact.numerics.tolerances import BOX_GAP_RTOL
from hullopt.exact.preprocessing.recognition import recognize_structure
from hullopt.hulls.base import Hull
from hullopt.models.parts import get_hull_constraints


class WeightConstraints:
    """The constraints of `hull` on `points`, and their `structure`. Thread-safe and picklable."""

    def __init__(self, hull: Hull, points: np.ndarray) -> None:
        self._arguments, self._lock = (hull, points), threading.Lock()
        self._weights = cp.Variable(len(points))
        self._constraints = get_hull_constraints(hull, self._weights, points)
        self.structure = recognize_structure(self._constraints, self._weights, hull.sums_to_one)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), self._arguments

    def check_envelope(self, weights: np.ndarray) -> bool:
        """Return whether the columnwise extremes of the (m, n) `weights` are both feasible.

        If the constraints are bounds, that proves every row feasible in two evaluations.
        """
        return all(map(self._is_satisfied, (weights.min(axis=0), weights.max(axis=0))))

    def _is_satisfied(self, weights: np.ndarray) -> bool:
        with self._lock:
            self._weights.value = weights
            for constraint in self._constraints:
                if not isinstance(constraint, cp.constraints.Inequality):
                    return False
                left, right = (np.asarray(side.value) for side in constraint.args)
                if not np.all(left - right <= BOX_GAP_RTOL * np.abs(right)):
                    return False
        return True
