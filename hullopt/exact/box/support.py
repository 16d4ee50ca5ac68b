"""The support function of a box hull, in closed form."""

import numpy as np

from hullopt.arrays import compute_row_norms, split_into_blocks
from hullopt.exact.numerics.tolerances import INPUT_ROUNDING_FACTOR, MEMBERSHIP_RTOL
from hullopt.exact.preprocessing.affine_span import AffineSpan
from hullopt.exact.preprocessing.point_set import PointSet

_MAX_SCORES_PER_BLOCK = 2**20


def compute_box_support(point_set: PointSet, directions: np.ndarray) -> np.ndarray:
    """Return the support value of each of the (m, d) unit `directions`, in the input's units."""
    if point_set.span:
        return _compute_affine_support(point_set.span, directions)
    blocks = split_into_blocks(len(directions), len(point_set.points), _MAX_SCORES_PER_BLOCK)
    assert point_set.box
    return np.concatenate(
        [point_set.box.compute_support(directions[b], point_set.points) for b in blocks]
    )


def _compute_affine_support(span: AffineSpan, directions: np.ndarray) -> np.ndarray:
    """Return infinity except for normals of the hull, at the rank that every function uses."""
    radius = span.radius / span.unit
    variation = compute_row_norms(directions @ span.row_space.basis.T) * radius
    # Two rows may have errors of opposite sign.
    errors = 2 * INPUT_ROUNDING_FACTOR * np.abs(directions) @ span.column_errors
    values = directions @ span.center + span.unit * (directions @ span.offset)
    return np.where(variation <= errors + MEMBERSHIP_RTOL * radius, values, np.inf)
