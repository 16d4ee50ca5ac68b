"""The parts that models share: the points of a hull, a constant vector, and a norm objective."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from hullopt.errors import HullOptError, InputError
from hullopt.hulls import Hull
from hullopt.hulls.arguments import HullOfPoints
from hullopt.hulls.base import describe_hulls
from hullopt.tables import Table, read_queries


class ModeledHull(HullOfPoints):
    """A hull whose variable and constraints exist already, so that several models can share them.

    The solver interface passes one to solve a model in normalized and preconditioned coordinates.
    """

    def __init__(
        self,
        table: Table,
        hull: Hull,
        weights: cp.Variable,
        constraints: list[cp.Constraint],
        offset: cp.Variable | None = None,
    ) -> None:
        super().__init__(table, hull)
        self.weights, self.constraints, self.offset = weights, constraints, offset


def create_hull_weights(source: HullOfPoints) -> tuple[cp.Variable, list[cp.Constraint]]:
    """Return a weight variable for the points of `source`, and its hull's constraints on it."""
    if isinstance(source, ModeledHull):
        weights, constraints = source.weights, source.constraints
    else:
        weights = cp.Variable(len(source.table.values))
        constraints = get_hull_constraints(source.hull, weights, source.table.values)
    if source.hull.sums_to_one:
        return weights, [*constraints, cp.sum(weights) == 1]
    return weights, constraints


def add_offset(
    point: cp.Expression, source: HullOfPoints
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """Return `point` plus the offset of the hull, if it has one, and the constraints on that."""
    if isinstance(source, ModeledHull):
        return (point if source.offset is None else point + source.offset), []
    if not source.hull.has_offset:
        return point, []
    offset = cp.Variable(point.shape, "offset")
    return point + offset, get_offset_constraints(source.hull, offset, source.table.values)


def get_hull_constraints(
    hull: Hull, weights: cp.Expression, points: np.ndarray
) -> list[cp.Constraint]:
    """Return the result of `hull.constraints`, after checking that it is a convex model."""
    return _call_and_validate(hull, "constraints", "weights", weights, points)


def get_offset_constraints(
    hull: Hull, offset: cp.Expression, points: np.ndarray
) -> list[cp.Constraint]:
    """Return the result of `hull.offset_constraints`, after the same checks."""
    return _call_and_validate(hull, "offset_constraints", "offset", offset, points)


def _call_and_validate(
    hull: Hull, method_name: str, variable_name: str, variable: cp.Expression, points: np.ndarray
) -> list[cp.Constraint]:
    view = points.view()
    view.flags.writeable = False
    try:
        constraints = getattr(hull, method_name)(variable, view)
    except HullOptError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{describe_hulls(hull)}.{method_name} failed for {variable_name} of shape "
            f"{variable.shape} and points of shape {points.shape}: {error}"
        ) from error
    if not isinstance(constraints, list | tuple) or not all(
        isinstance(constraint, cp.Constraint) for constraint in constraints
    ):
        raise InputError(
            f"{hull!r}.{method_name} must return a list of CVXPY constraints on the "
            f"{variable_name}, such as [{variable_name} >= 0], not {constraints!r}."
        )
    for constraint in constraints:
        if isinstance(constraint, cp.FiniteSet):
            raise InputError(
                f"{hull!r} is not convex: it has a FiniteSet constraint. Relax it to an interval."
            )
        if cp.Problem(cp.Minimize(0), [constraint]).is_mixed_integer():
            raise InputError(
                f"{hull!r} is not convex: {constraint} has a boolean or integer variable. Relax it "
                "to a continuous one."
            )
        if not constraint.is_dcp():
            raise InputError(
                f"{hull!r} is not convex by CVXPY's rules: {constraint}. Write it as convex <= "
                "concave or affine == affine."
            )
        if unset := [each.name() for each in constraint.parameters() if each.value is None]:
            raise InputError(f"{hull!r} uses the cp.Parameter {unset[0]}; give it a value.")
    return list(constraints)


def read_vector(vector: ArrayLike | cp.Expression, name: str, points: Table) -> cp.Expression:
    """Validate one vector with the columns of `points`. A CVXPY parameter is returned as it is."""
    if isinstance(vector, cp.Expression):
        return vector
    rows = read_queries(vector, name, points)[0].values
    if len(rows) != 1:
        raise InputError(
            f"A model takes one {name}, not {len(rows)}; pass a cp.Parameter for many."
        )
    return cp.Constant(rows[0])


def minimize_norm(vector: cp.Expression, squared: bool, norm: float = 2) -> cp.Minimize:
    """Minimize a norm, or its square, which gives a QP but loses half the digits near zero."""
    if squared and norm != 2:
        raise InputError(f"squared=True needs norm=2, not {norm}, whose model is already linear.")
    order = "inf" if norm == np.inf else int(norm)
    return cp.Minimize(cp.sum_squares(vector) if squared else cp.norm(vector, order))
