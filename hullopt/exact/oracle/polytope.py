"""Sets of weights that are sums of scaled capped simplices."""

from typing import NamedTuple

import numpy as np

from hullopt.arrays import EPS
from hullopt.capped_simplex import maximize_over_capped_simplex
from hullopt.hulls.bounds import Bound, Box


class Simplex(NamedTuple):
    """The weights ``stretch * β``, where β sums to one and lies in [0, `cap`]."""

    stretch: float
    cap: Bound


class Polytope(NamedTuple):
    """The weights ``offsets`` plus one member of each of `simplices`.

    `lower` and `upper` are bounds that those sums satisfy, up to rounding.
    """

    offsets: np.ndarray
    simplices: tuple[Simplex, ...]
    lower: Bound = -np.inf
    upper: Bound = np.inf

    @classmethod
    def from_box(cls, box: Box, n: int) -> Polytope:
        """Return the polytope of a bounded `box` on `n` weights that sum to one."""
        simplices = (Simplex(box.stretch, box.cap),) if box.stretch else ()
        return cls(np.zeros(n) + box.get_offsets(n), simplices, *box.get_bounds(n))

    def compute_vertices(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (m, n) weights that maximize the (m, n) `scores`, and the (m,) marginal gain.

        That is the derivative of the maximum as every simplex gains mass, with its caps fixed.
        """
        weights, gains = np.tile(self.offsets, (len(scores), 1)), np.zeros(len(scores))
        targets = np.arange(len(scores))[:, None]
        for stretch, cap in self.simplices:
            signed_scores = scores if stretch > 0 else -scores
            indices, values = maximize_over_capped_simplex(signed_scores, cap)
            weights[targets, indices] += stretch * values
            gains += signed_scores[targets, indices].min(axis=1, where=values > 0, initial=np.inf)
        return self.round_to_bounds(weights), gains

    def round_to_bounds(self, weights: np.ndarray) -> np.ndarray:
        """Set the entries of `weights` that miss a bound only by rounding to it, in place."""
        errors = 4 * EPS * np.abs(self.offsets)
        np.copyto(weights, self.lower, where=weights <= self.lower + errors)
        np.copyto(weights, self.upper, where=weights >= self.upper - errors)
        return weights
