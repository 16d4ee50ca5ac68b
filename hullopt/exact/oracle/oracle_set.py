"""One hull, or the difference of two, as a convex set with support points in some coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hullopt.exact.oracle.oracles import Oracle


class SupportPoints(NamedTuple):
    """For m directions: the (m, n) weights of each hull, (m, d) points, and (m,) gaps."""

    weights: list[np.ndarray]
    points: np.ndarray
    gaps: np.ndarray


class Candidate(NamedTuple):
    """The (m, n) weights of each hull, and (m, d) unit normals that point toward the targets.

    `is_feasible` is an (m,) mask if the weights solve a relaxation. `extra_methods` names the
    algorithms that finished some of the targets.
    """

    weights: list[np.ndarray]
    normals: np.ndarray
    is_feasible: np.ndarray | bool = True
    extra_methods: tuple[str, ...] = ()


class OracleSet(NamedTuple):
    """The sum of ``weights @ rows`` over the hulls. The rows of a second hull are negated."""

    oracles: Sequence[Oracle]
    rows: Sequence[np.ndarray]

    def compute_points(self, weights: Sequence[np.ndarray]) -> np.ndarray:
        """Return the weighted sum of each hull's rows, with shape (hull_count, ..., d)."""
        return np.array([each @ rows for each, rows in zip(weights, self.rows, strict=True)])

    def create_states(self, m: int) -> np.ndarray:
        """Return empty warm starts for `m` directions."""
        return np.zeros((len(self.oracles), m, 3))

    def find_support_points(self, directions: np.ndarray, states: np.ndarray) -> SupportPoints:
        """Maximize along each of the (m, d) `directions`, and update the warm starts `states`."""
        weights, gaps = [], np.zeros(len(directions))
        for oracle, rows, state in zip(self.oracles, self.rows, states, strict=True):
            set_weights, set_gaps = oracle.maximize(directions @ rows.T, state)
            weights.append(set_weights)
            gaps += set_gaps
        return SupportPoints(weights, self.compute_points(weights).sum(axis=0), gaps)
