"""The base class of all hulls."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import BaseEstimator

from hullopt.arrays import compute_safe_row_norms
from hullopt.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp

    from hullopt.hulls.intersection import WeightIntersection


class Hull(BaseEstimator):
    r"""The base class of every hull: subclass it and define :meth:`constraints`.

    The hull of the rows of :math:`X` is

    .. math:: \{X^\top \alpha : \textstyle\sum_i \alpha_i = 1,\ \alpha \in A\},

    where the constraints describe :math:`A`. A hull holds parameters, never data. As in
    scikit-learn, ``__init__`` stores each argument under its own name and does nothing else.
    ``first & second`` is the :class:`WeightIntersection` of two hulls.

    The solve path is chosen from the constraints. :meth:`maximize_linear` and :meth:`support` are
    optional, and a subclass that overrides :meth:`constraints` inherits neither. To receive the
    positive (n,) weights of the rows, give each of these methods that the hull defines a parameter
    ``sample_weight=None``.

    Attributes
    ----------
    sums_to_one : bool
        Whether the library adds ``sum(weights) == 1``. A cone sets it to False, and is then
        scaled but never centered.
    unit_free : bool
        Set it to True if the constraints read ``points`` and the hull is equivariant under scaling
        and translation. The constraints then receive centered points of radius one instead of the
        input coordinates, so solvers handle data of any scale.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import hullopt as ho
    >>> class Spread(ho.Hull):
    ...     def __init__(self, radius=1.0):
    ...         self.radius = radius
    ...
    ...     def constraints(self, weights, points):
    ...         return [cp.norm(weights) <= self.radius]
    >>> round(ho.distance([5], [[0], [2]], Spread()), 6)
    3.0
    """

    sums_to_one = True
    unit_free = False

    def constraints(self, weights: cp.Expression, points: np.ndarray) -> list[cp.Constraint]:
        """Return convex constraints on the n `weights` of the (n, d) `points`."""
        raise InputError(f"{type(self).__name__} must define constraints(self, weights, points).")

    def offset_constraints(self, offset: cp.Expression, points: np.ndarray) -> list[cp.Constraint]:
        """Return convex constraints on a (d,) `offset` that is added to ``points.T @ weights``.

        Optional; by default the offset is zero. It has the units of `points`. For example,
        ``[offset >= 0]`` adds every point that dominates a point of the hull. A closed-form
        :meth:`support` must include the offset.
        """
        return [offset == 0]

    @property
    def has_offset(self) -> bool:
        """Whether the hull defines :meth:`offset_constraints`."""
        return type(self).offset_constraints is not Hull.offset_constraints

    def split_dilation(self) -> tuple[Hull, float]:
        """Return a hull and a radius whose :class:`Dilated` is this hull, or else it and zero."""
        return self, 0.0

    def maximize_linear(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return, for each row of the (m, n) `scores`, feasible weights with the largest product.

        Optional, for a bounded hull. The result has shape (m, n). With this oracle, a Frank–Wolfe
        method replaces the CVXPY solver, and certificates are independent of any solver.
        """
        raise NotImplementedError(f"{type(self).__name__} does not define maximize_linear.")

    def support(self, directions: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the largest ``w @ x`` over the hull for each row ``w`` of `directions`.

        Optional. A closed form makes certificates independent of the solver. By default it is
        computed from :meth:`maximize_linear`.
        """
        if not has_linear_oracle(self) or self.has_offset:
            name = type(self).__name__
            raise NotImplementedError(f"{name} has no closed form; use hullopt.support.")
        scores = directions @ points.T
        return np.vecdot(scores, call_linear_oracle(self, scores, points))

    def __and__(self, other: Hull) -> WeightIntersection:
        from hullopt.hulls.intersection import WeightIntersection  # it subclasses this class

        return WeightIntersection(self, other) if isinstance(other, Hull) else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Hull) or type(other) is not type(self):
            return NotImplemented
        parameters, other_parameters = self.get_params(deep=False), other.get_params(deep=False)
        return all(np.array_equal(parameters[name], other_parameters[name]) for name in parameters)

    def __hash__(self) -> int:
        return hash(type(self))


def describe_hulls(*hulls: Hull) -> str:
    """Return the distinct `hulls` for an error message, including parameters at their defaults."""
    with config_context(print_changed_only=False):
        return " and ".join(dict.fromkeys(" ".join(repr(hull).split()) for hull in hulls))


def find_defining_class(hull: Hull, method_name: str) -> type:
    """Return the class whose definition of `method_name` applies to `hull`."""
    return next(cls for cls in type(hull).__mro__ if method_name in vars(cls))


def convert_points(hull: Hull, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return ``(points - center) / unit``, which `hull` would receive alone, center and unit."""
    center = np.zeros(points.shape[1])
    if not hull.unit_free:
        return points, center, 1.0
    center = points.mean(axis=0) if hull.sums_to_one else center
    unit = float(compute_safe_row_norms(points - center).max()) or 1.0
    return (points - center) / unit, center, unit


def create_offset_constraints(
    hull: Hull, offset: cp.Expression, points: np.ndarray
) -> list[cp.Constraint]:
    """Call `hull.offset_constraints` in the units that `hull` would receive alone."""
    converted, _, unit = convert_points(hull, points)
    constraints = hull.offset_constraints(offset / unit, converted)
    return list(constraints) if isinstance(constraints, list | tuple) else [constraints]


def has_linear_oracle(hull: Hull) -> bool:
    """Return whether `hull.maximize_linear` exists and was written for the hull's constraints."""
    oracle_class = find_defining_class(hull, "maximize_linear")
    return oracle_class is not Hull and issubclass(
        oracle_class, find_defining_class(hull, "constraints")
    )


def call_linear_oracle(hull: Hull, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the result of `hull.maximize_linear` as finite floats in the shape of `scores`.

    All weights maximize a row of zeros, or of equal scores if their sum is fixed. Most formulas
    divide by zero there, so the hull receives another row instead.
    """
    if hull.sums_to_one and scores.shape[1] == 1:  # every row of scores is constant
        return np.ones(scores.shape)
    is_constant = (scores == (scores[:, :1] if hull.sums_to_one else 0)).all(axis=1)
    scores = scores.copy()
    scores[is_constant] = np.linspace(1, 2, scores.shape[1])
    view = points.view()
    view.flags.writeable = False
    result: Any = hull.maximize_linear(scores, view)
    try:
        weights = np.asarray(result.toarray() if issparse(result) else result, dtype=float)
    except TypeError, ValueError:
        weights = np.empty(())
    if weights.shape != scores.shape:
        found = f"shape {weights.shape}" if weights.ndim else f"a {type(result).__name__}"
        raise InputError(
            f"{hull!r}.maximize_linear must return one row of weights for each row of scores, "
            f"an array of shape {scores.shape}, not {found}."
        )
    if not np.isfinite(weights).all():
        raise InputError(
            f"{hull!r}.maximize_linear returned NaN or infinite weights. It must return a feasible "
            "maximizer for all scores, ties included; an unbounded hull cannot define it."
        )
    return weights
