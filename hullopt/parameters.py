"""Checks of scalar parameters, which unlike scikit-learn's reject NaN and raise `InputError`."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from hullopt.errors import InputError


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    """Return the parameter `name` as an integer of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def check_real(
    value: Any, name: str, minimum: float, maximum: float, *, strict: bool = False
) -> float:
    """Return the parameter `name` as a finite float within limits; `strict` excludes `minimum`."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and minimum <= number <= maximum) or (
        strict and number == minimum
    ):
        interval = f"{'(' if strict else '['}{minimum}, {maximum}]"
        raise InputError(f"{name} must be a finite number in {interval}, not {value!r}.")
    return number


def check_option(value: Any, name: str, options: Collection[str]) -> str:
    """Return the parameter `name`, which must be one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value
