"""The support function of any hull, and the points that attain it."""

from collections.abc import Callable, Sequence

import numpy as np

from hullopt.arrays import split_into_blocks
from hullopt.errors import InputError
from hullopt.exact.conic.fallback import Status
from hullopt.exact.conic.linear_objective import Maximum
from hullopt.exact.conic.local_scales import (
    MAX_SCALE_RATIO,
    compute_lower_median,
    compute_lower_quartile,
)
from hullopt.exact.conic.normalized_hull import NormalizedHull, make_empty_hull_error
from hullopt.exact.conic.preconditioned_hull import PreconditionedHull
from hullopt.exact.numerics.tolerances import (
    CONIC_GAP_RTOL,
    CONIC_LOCAL_GAP_RTOL,
    MIN_ERROR_RTOL,
    OUTLINE_RTOL,
    SPAN_NOISE_RTOL,
)
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.exact.solution import make_certification_error

_MAX_SCORES_PER_BLOCK = 2**20


def evaluate_closed_form(directions: np.ndarray, hull: NormalizedHull) -> np.ndarray:
    """Return the hull's own support function, in the input's units."""
    blocks = split_into_blocks(len(directions), len(hull.points), _MAX_SCORES_PER_BLOCK)
    values = np.concatenate([hull.evaluate_support(directions[block])[0] for block in blocks])
    if np.isnan(values).any():
        raise InputError(
            f"{hull.point_set.hull!r}.support returned NaN on {len(hull.points)} points; the hull "
            "may be empty. Run hullopt.check_hull on it."
        )
    return values * hull.scale + directions @ hull.point_set.center


def solve_support_model(
    directions: np.ndarray, hull: PreconditionedHull, solver: str | None
) -> np.ndarray:
    """Return the optimum of the support model for each direction, in the input's units."""
    values = np.array([_solve_direction(w, hull, solver, i) for i, w in enumerate(directions)])
    if hull.offsets:
        scale = hull.normalized.scale
        for row, direction in enumerate(directions):
            maximum = hull.offsets.maximize(direction, solver)
            if maximum.weights is None and maximum.status is not Status.UNBOUNDED:
                shift = (values[row] - direction @ hull.normalized.point_set.center) / scale
                maximum = maximum._replace(lower=maximum.lower + shift, upper=maximum.upper + shift)
                raise _make_support_error(maximum, direction, hull, row)
            values[row] += scale * (
                np.inf if maximum.weights is None else direction @ maximum.weights
            )
    return values


def make_support_point_oracle(
    point_set: PointSet, scale: float, window: np.ndarray | None
) -> Callable[[np.ndarray], np.ndarray | None]:
    """Return a function from a direction to the farthest point of a hull in `window`.

    `window` holds the (2, d) corners of a box in the input's units, and is required if the hull is
    unbounded. The function returns ``(point - center) / scale``, or None if there is no point.
    """
    hull = PreconditionedHull(NormalizedHull(point_set, scale))
    model, rows, point = hull.full_model, hull.rows, hull.model.weights @ hull.rows
    if model.offset is not None:
        rows, point = np.vstack([rows, np.eye(rows.shape[1])]), point + model.offset
    in_window, size = [], 0.0
    if window is not None:
        minima, maxima = (window - point_set.center) / scale
        in_window, size = [point >= minima, point <= maxima], (maxima - minima).max()
    maximizers = [hull.build_maximizer(model, in_window)]
    size = max(size, hull.offsets.max_size if hull.offsets else 0)
    if size > 1 and (hull.offsets or not hull.is_bounded):
        scales = np.full(len(rows), size)
        scales[: len(hull.rows)] = 1 if hull.is_bounded else size
        maximizers.append(maximizers[0].rescale(scales))

    def find_support_point(direction: np.ndarray) -> np.ndarray | None:
        for maximizer in maximizers:
            scores = rows @ direction if hull.offsets else _compute_scores(direction, hull)
            maximum = maximizer.maximize(scores, rtol=OUTLINE_RTOL)
            if maximum.weights is not None:
                return maximum.weights @ rows
            if maximum.status is Status.INFEASIBLE and in_window:
                return None
        raise _make_support_error(maximum, direction, hull, None)

    return find_support_point


def suggest_remedy(hulls: Sequence[PreconditionedHull]) -> str:
    """Return the likeliest cause, and its remedy, of a failure to certify a result on `hulls`."""
    if any(hull.cancellation_error > CONIC_GAP_RTOL / 4 for hull in hulls):
        return "The points are too nearly flat for unbounded weights; standardize the columns."
    if any(hull.has_distant_rows for hull in hulls):
        return "Some rows are too distant from the others; remove or clip them."
    remedy = (
        "The constraints may have no strictly feasible point; relax them or pass a different "
        "solver."
    )
    if any(hull.normalized.uses_input_units for hull in hulls):
        remedy += (
            " They also receive unscaled points: standardize those, or set unit_free = True if the "
            "hull is equivariant under scaling and translation."
        )
    return remedy


def _compute_scores(direction: np.ndarray, hull: PreconditionedHull) -> np.ndarray:
    """Return ``rows @ direction``, or zeros if the direction is normal to the rows' span."""
    scores = hull.rows @ direction
    is_noise = (
        np.abs(scores).max() <= SPAN_NOISE_RTOL * (np.abs(hull.rows) @ np.abs(direction)).max()
    )
    return np.zeros_like(scores) if is_noise else scores


def _solve_direction(
    direction: np.ndarray, hull: PreconditionedHull, solver: str | None, row: int
) -> float:
    normalized, scores = hull.normalized, _compute_scores(direction, hull)
    maximum = Maximum(Status.UNCERTIFIED, -np.inf, np.inf, None)
    if hull.cancellation_error <= CONIC_GAP_RTOL:
        maximum = hull.maximizer.maximize(scores, solver)
    if maximum.status is Status.UNBOUNDED:
        return np.inf
    value = np.nan if maximum.weights is None else float(scores @ maximum.weights)
    value = value * normalized.scale + direction @ normalized.point_set.center
    if maximum.status is not Status.INFEASIBLE and hull.has_distant_rows:
        value = _refine_near_median(direction, value, hull, solver)
    if np.isnan(value):
        raise _make_support_error(maximum, direction, hull, row)
    return value


def _refine_near_median(
    direction: np.ndarray, value: float, hull: PreconditionedHull, solver: str | None
) -> float:
    """Solve again at the scale of most rows, unless distant ones determine `value`.

    Return NaN if neither solve is accurate at that scale.
    """
    point_set = hull.normalized.point_set
    origin = compute_lower_median(point_set.points) * hull.sums_to_one
    offsets = point_set.points - origin
    scores = offsets @ direction
    threshold = np.abs(scores).max() / MAX_SCALE_RATIO
    # The scores themselves would give no scale if the nearby rows tie along the direction.
    unit = compute_lower_quartile(np.unique(np.abs(offsets) @ np.abs(direction)))
    if abs(value - origin @ direction) >= threshold or not 0 < unit < threshold:
        return value
    scores = hull.convert_scores(scores)
    weight_scales = unit / np.maximum(np.abs(scores), unit)
    weights = hull.maximizer.rescale(weight_scales).maximize(scores, solver).weights
    if weights is not None:
        return float(scores @ weights + origin @ direction)
    size = max(unit, abs(value - origin @ direction))
    return value if MIN_ERROR_RTOL * np.abs(scores).max() <= CONIC_LOCAL_GAP_RTOL * size else np.nan


def _make_support_error(
    maximum: Maximum, direction: np.ndarray, hull: PreconditionedHull, row: int | None
) -> Exception:
    normalized = hull.normalized
    if maximum.status is Status.INFEASIBLE:
        return make_empty_hull_error([normalized])
    offset = direction @ normalized.point_set.center
    error = MIN_ERROR_RTOL * normalized.radius
    lower = (maximum.lower - error) * normalized.scale + offset
    upper = (maximum.upper + error) * normalized.scale + offset
    quantity = f"support of {normalized} in the unit direction {direction}"
    return make_certification_error(quantity, lower, upper, suggest_remedy([hull]), row)
