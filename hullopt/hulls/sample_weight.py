"""Sample weights: a row of weight k counts as k copies of that row."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from copy import copy
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from hullopt.arrays import check_memory_limit
from hullopt.errors import InputError, convert_value_errors
from hullopt.hulls.base import Hull
from hullopt.hulls.box import Bounded
from hullopt.hulls.dilated import Dilated
from hullopt.tables import Table

MAX_SAMPLE_WEIGHT = 1e50
"""Sums of products of a few weights cannot overflow below this."""
_WEIGHTED_METHODS = ("constraints", "support", "maximize_linear", "box")


class WeightedRows(NamedTuple):
    """Rows and a hull that need no sample weights, with the original index of each row."""

    table: Table
    hull: Hull
    row_indices: np.ndarray


def validate_sample_weight(sample_weight: Any, n: int) -> np.ndarray:
    """Return a copy of `sample_weight` as n finite, nonnegative floats that are not all zero."""
    with convert_value_errors("sample_weight must be numbers: "):
        weights = np.array(sample_weight, float)
    if weights.ndim == 0:
        weights = np.full(n, weights)
    if weights.shape != (n,):
        raise InputError(f"sample_weight must have shape {(n,)}, one per row, not {weights.shape}.")
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise InputError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if weights.max() > MAX_SAMPLE_WEIGHT:
        raise InputError(
            f"sample_weight is {weights.max()} at row {weights.argmax()}; the limit is "
            f"{MAX_SAMPLE_WEIGHT:g}. Divide all weights by a constant."
        )
    if not weights.any():
        raise InputError("sample_weight is zero for every row; at least one must be positive.")
    return weights


def apply_sample_weight(table: Table, hull: Hull, sample_weight: np.ndarray) -> WeightedRows:
    """Drop the rows of zero weight, and bind the validated weights to a copy of `hull`.

    If `hull.constraints` takes no `sample_weight`, the rows are repeated instead.
    """
    (index,) = sample_weight.nonzero()
    hull, index = restrict_hull(hull, index, sample_weight[index], table.values.shape)
    return WeightedRows(table.select_rows(index), hull, index)


def compute_repeated_indices(hull: Hull, sample_weight: np.ndarray, d: int) -> np.ndarray:
    """Return each row's index as often as its weight, for a `hull` on `d` columns."""
    for row in np.flatnonzero(sample_weight % 1)[:1]:
        raise InputError(
            f"sample_weight is {sample_weight[row]} at row {row}, but {hull!r} takes only "
            "integers, which repeat the rows. Give its constraints a parameter sample_weight=None."
        )
    byte_count = 8 * sample_weight.sum() * d
    remedy = f"Give {type(hull).__name__}.constraints a parameter sample_weight=None."
    check_memory_limit(byte_count, "Repeating the rows by sample_weight", remedy)
    return np.repeat(np.arange(len(sample_weight)), sample_weight.astype(int))


def restrict_hull(
    hull: Hull, indices: np.ndarray, weights: np.ndarray | None, shape: tuple[int, ...]
) -> tuple[Hull, np.ndarray]:
    """Return `hull` for the rows `indices` of an array of `shape`, and the rows to take it of.

    Bounds that are given per row follow their rows. The positive `weights` are bound to the hull,
    or if its constraints take no `sample_weight`, they repeat the indices.
    """
    hull = select_row_bounds(hull, indices, shape[0])
    if weights is None:
        return hull, indices
    if is_weight_aware(hull):
        return bind_sample_weight(hull, weights), indices
    sample_weight = np.bincount(indices, weights)  # so that an error names the row of the array
    return hull, compute_repeated_indices(hull, sample_weight, shape[1])


def is_weight_aware(hull: Hull) -> bool:
    """Return whether sample weights can be bound to `hull`, instead of repeating its rows."""
    return takes_sample_weight(hull.split_dilation()[0].constraints)


def has_row_bounds(hull: Hull) -> bool:
    """Return whether `hull` is, or contains, a `Bounded` with one bound per row."""
    if isinstance(hull, Bounded):
        return np.iterable(hull.lower) or np.iterable(hull.upper)
    return any(isinstance(value, Hull) and has_row_bounds(value) for value in vars(hull).values())


def select_row_bounds(hull: Hull, indices: np.ndarray, n: int) -> Hull:
    """Return `hull` with the bounds of the rows `indices` of `n`, in every `Bounded` within it."""
    if not has_row_bounds(hull):
        return hull
    if isinstance(hull, Bounded):
        return hull.select_rows(indices, n)
    selected = copy(hull)
    for name, value in vars(hull).items():
        if isinstance(value, Hull):
            setattr(selected, name, select_row_bounds(value, indices, n))
    return selected


def bind_sample_weight(hull: Hull, sample_weight: np.ndarray) -> Hull:
    """Return a copy of `hull` whose methods receive the positive `sample_weight`."""
    core, radius = hull.split_dilation()
    if core is not hull:
        return Dilated(bind_sample_weight(core, sample_weight), radius)
    sample_weight = sample_weight.copy()
    sample_weight.flags.writeable = False
    bound = bind_offset_weights(hull, sample_weight)
    for name in _WEIGHTED_METHODS:
        method = getattr(hull, name, None)
        if takes_sample_weight(method):
            setattr(bound, name, partial(method, sample_weight=sample_weight))
        elif name != "box" and getattr(type(hull), name, None) is not getattr(Hull, name, None):
            raise InputError(
                f"{type(hull).__name__}.constraints takes sample_weight, so its {name} method must "
                "take it too."
            )
    return bound


def bind_offset_weights(hull: Hull, sample_weight: np.ndarray) -> Hull:
    """Return a copy of `hull` whose `offset_constraints` accounts for `sample_weight`."""
    core, radius = hull.split_dilation()
    if core is not hull:
        return Dilated(bind_offset_weights(core, sample_weight), radius)
    bound, name = copy(hull), "offset_constraints"
    if takes_sample_weight(method := getattr(hull, name)):
        setattr(bound, name, partial(method, sample_weight=sample_weight))
    elif hull.has_offset and not (sample_weight % 1).any():
        setattr(bound, name, partial(_constrain_on_repeats, hull, sample_weight))
    return bound


def _constrain_on_repeats(
    hull: Hull, sample_weight: np.ndarray, offset: Any, points: np.ndarray
) -> list[Any]:
    index = compute_repeated_indices(hull, sample_weight, points.shape[1])
    return hull.offset_constraints(offset, points[index])


def takes_sample_weight(method: Any) -> TypeGuard[Callable[..., Any]]:
    """Return whether `method` has a parameter named sample_weight."""
    if not callable(method):
        return False
    if inspect.ismethod(method):
        return _has_weight_parameter_cached(method.__func__)
    return _has_weight_parameter(method)


def _has_weight_parameter(function: Callable[..., Any]) -> bool:
    signature = inspect.signature(function, annotation_format=Format.STRING)
    return "sample_weight" in signature.parameters


# Formatting the annotations takes longer than a small solve.
_has_weight_parameter_cached = lru_cache(maxsize=128)(_has_weight_parameter)
