"""The hulls whose only constraints are bounds on the weights."""

import math
from copy import copy
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hullopt.errors import InputError, convert_value_errors
from hullopt.hulls.base import Hull, find_defining_class, has_linear_oracle
from hullopt.hulls.bounds import SUM_TOLERANCE, Bound, Box, convert_bounds_to_box, is_empty

if TYPE_CHECKING:
    import cvxpy as cp


class BoxHull(Hull):
    """The base class of the hulls in which each weight lies in an interval."""

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        """Return the box on `n` weights, or raise if the parameters leave the hull empty."""
        raise NotImplementedError

    def constraints(
        self, weights: cp.Expression, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> list[cp.Constraint]:
        """Return the bounds on the weights, without those that the others imply."""
        lower, upper = self.box(len(points), sample_weight).get_bounds(len(points))
        if np.array_equal(lower, upper):
            return [weights == lower]
        constraints = [weights >= lower] if np.isfinite(lower).all() else []
        return [*constraints, weights <= upper] if np.isfinite(upper).all() else constraints

    def support(
        self, directions: np.ndarray, points: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the support function, in which the best rows take the largest weight."""
        return self.box(len(points), sample_weight).compute_support(directions, points)


class Convex(BoxHull):
    r"""The convex hull: :math:`0 \le \alpha_i \le 1`. It is the default everywhere.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.distance([5], [[0], [2]], ho.Convex())
    3.0
    """

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        """Return the unit simplex."""
        return Box(1.0)


class Affine(BoxHull):
    r"""The affine hull: :math:`\alpha` is constrained only by its sum.

    Parameters
    ----------
    rank_tol : float, optional
        Drop directions whose singular value is below this fraction of the largest. By default a
        direction is dropped only if the rounding errors of the input's entries can explain it.

    Examples
    --------
    >>> import hullopt as ho
    >>> round(ho.distance([9, 3], [[0, 1], [2, 1]], ho.Affine()), 12)
    2.0
    """

    def __init__(self, rank_tol: float | None = None) -> None:
        self.rank_tol = rank_tol

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        """Return the unbounded box."""
        if self.rank_tol is not None:
            _validate_parameter(self, "rank_tol", 0, 1)
        return Box(math.inf)


class Flexible(BoxHull):
    r"""The convex hull stretched by :math:`\lambda` about the mean.

    .. math:: (1 - \lambda)/n \le \alpha_i \le (1 - \lambda)/n + \lambda

    See Zeng et al., "Maximum margin classification based on flexible convex hulls".

    Parameters
    ----------
    factor : float
        :math:`\lambda \ge 0`. Below 1 the hull shrinks, 1 is convex and ``inf`` is affine.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.distance([5], [[0], [2]], ho.Flexible(2))
    2.0
    """

    def __init__(self, factor: float = 1.0) -> None:
        self.factor = factor

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        """Return the stretched simplex."""
        factor = _validate_parameter(self, "factor", 0, math.inf)
        if sample_weight is None or factor in (1, math.inf):
            return Box(factor)
        return Box(factor, row_offsets=(1 - factor) * sample_weight / sample_weight.sum())


class Reduced(BoxHull):
    r"""The reduced hull, which limits the weight of each row: :math:`0 \le \alpha_i \le \mu`.

    Parameters
    ----------
    mu : float, optional
        :math:`\mu \ge 1/n`. At :math:`1/n` the hull is the mean, and from 1 it is convex.
    fraction : float, optional
        Instead of `mu`, the minimum fraction :math:`f` of a set's rows that carry weight:
        :math:`\mu = 1/(f n)` for each set, so that no hull is empty.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.distance([5], [[0], [2]], ho.Reduced(0.75))
    3.5
    """

    def __init__(self, mu: float | None = None, *, fraction: float | None = None) -> None:
        self.mu = mu
        self.fraction = fraction

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        """Return the capped simplex."""
        if (self.mu is None) == (self.fraction is None):
            raise InputError(f"{self!r} needs exactly one of mu and fraction.")
        counts, total = (1, n) if sample_weight is None else (sample_weight, sample_weight.sum())
        if self.mu is None:
            fraction = _validate_parameter(self, "fraction", 0, 1)
            mu = 1 / (fraction * total) if fraction else math.inf
        else:
            mu = _validate_parameter(self, "mu", -math.inf, math.inf)
            if mu * total < 1 - SUM_TOLERANCE:
                raise InputError(
                    f"{self!r} is empty on {total:g} points: mu must be at least 1/{total:g} = "
                    f"{1 / total:.9g}. Raise mu, or use Reduced(fraction=...)."
                )
        return _require_box(self, 0.0, mu * counts, n)


class Bounded(BoxHull):
    r"""The hull of any bounds: :math:`l_i \le \alpha_i \le u_i`.

    Parameters
    ----------
    lower, upper : float or array-like of shape (n,)
        One bound for all rows, or one per row. They must allow weights that sum to one. Unless all
        are infinite, `lower` or `upper` must be finite in every row.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.distance([5], [[0], [2]], ho.Bounded(-0.5, 1.5))
    2.0
    >>> ho.distance([5], [[0], [2]], ho.Bounded(upper=[1, 0.5]))
    4.0
    """

    def __init__(self, lower: ArrayLike = 0.0, upper: ArrayLike = 1.0) -> None:
        self.lower = lower
        self.upper = upper

    def box(self, n: int, sample_weight: np.ndarray | None = None) -> Box:
        """Return the interval as a stretched and capped simplex."""
        counts = 1 if sample_weight is None else sample_weight
        lower, upper = (counts * self._validate_bound(name, n) for name in ("lower", "upper"))
        if is_empty(lower, upper, n):
            raise InputError(
                f"{self!r} is empty on {n} points, as its weights cannot sum to one. Choose "
                "lower <= upper and sum(lower) <= 1 <= sum(upper), with sums over the rows."
            )
        return _require_box(self, lower, upper, n)

    def select_rows(self, index: np.ndarray, n: int) -> Bounded:
        """Return the hull for the rows `index` of `n`."""
        selected = copy(self)
        for name in ("lower", "upper"):
            if isinstance(bound := self._validate_bound(name, n), np.ndarray):
                setattr(selected, name, bound[index])
        return selected

    def _validate_bound(self, name: str, n: int) -> Bound:
        value = getattr(self, name)
        if isinstance(value, Real | str):
            return _validate_parameter(self, name, -math.inf, math.inf)
        with convert_value_errors(f"Bounded: {name} must be a number or one number per row: "):
            bound = np.array(value, float)
        requirement = f"Bounded: {name} must hold one number for each of the {n} points"
        if bound.shape not in ((), (n,)):
            raise InputError(f"{requirement}, but has shape {bound.shape}.")
        if nan_count := np.isnan(bound).sum():
            raise InputError(f"{requirement}, but has {nan_count} NaN.")
        return bound if bound.ndim else float(bound)


def get_box(hull: Hull, n: int) -> Box | None:
    """Return the box of `hull` on `n` weights, or None if it has offsets or other constraints."""
    is_unchanged = hull.sums_to_one and find_defining_class(hull, "constraints") is BoxHull
    return (
        hull.box(n) if isinstance(hull, BoxHull) and is_unchanged and not hull.has_offset else None
    )


def has_closed_form_support(hull: Hull) -> bool:
    """Return whether `hull.support` exists and was written for the constraints of `hull`."""
    support_class = find_defining_class(hull, "support")
    if hull.has_offset:
        if not issubclass(support_class, find_defining_class(hull, "offset_constraints")):
            return False
        if (core := hull.split_dilation()[0]) is not hull:
            return has_closed_form_support(core)
    if support_class is Hull:
        return has_linear_oracle(hull)
    if support_class is BoxHull and not hull.sums_to_one:
        return False
    return issubclass(support_class, find_defining_class(hull, "constraints"))


def _require_box(hull: Hull, lower: Bound, upper: Bound, n: int) -> Box:
    box = convert_bounds_to_box(lower, upper, n)
    if box is None:
        raise InputError(
            f"{hull!r} has infinite entries in both lower and upper. Make one of them finite, or "
            "write the bounds as the constraints of a Hull subclass."
        )
    return box


def _validate_parameter(hull: Hull, name: str, minimum: float, maximum: float) -> float:
    value = getattr(hull, name)
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        raise InputError(
            f"{hull!r}: {name} must be a number in [{minimum}, {maximum}], not {value!r}."
        )
    return float(value)
