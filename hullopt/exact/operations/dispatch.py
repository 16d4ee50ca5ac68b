"""The table of solve paths."""

from collections.abc import Sequence
from typing import NamedTuple

from hullopt.exact.box.linear_constraints import LinearConstraintProblem
from hullopt.exact.box.problem import BoxProblem
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.oracle.problem import OracleProblem
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.exact.solution import SolvePath


class _Row(NamedTuple):
    path_class: type[SolvePath]
    name: str
    takes_solver: bool


SOLVE_PATHS = (
    _Row(BoxProblem, "active set", takes_solver=True),
    _Row(OracleProblem, "oracle", takes_solver=False),
    _Row(LinearConstraintProblem, "linear constraints", takes_solver=False),
    _Row(ConicProblem, "conic", takes_solver=True),
)
"""From the most specialized to the most general. The last accepts every hull."""


def select_path(
    point_sets: Sequence[PointSet], solver: str | None
) -> tuple[type[SolvePath], Sequence[PointSet]]:
    """Return the first path that accepts the sets, and the sets in the form that it takes.

    With a `solver`, constraints are not recognized, so a user's hull takes the conic path. No other
    path models an offset.
    """
    if point_sets[0].has_offset or point_sets[-1].has_offset:
        return ConicProblem, point_sets
    recognized = point_sets if solver else [each.recognized for each in point_sets]
    path_class = next(
        row.path_class
        for row in SOLVE_PATHS
        if (row.takes_solver or not solver) and row.path_class.accepts(recognized)
    )
    return path_class, point_sets if path_class is ConicProblem else recognized


def get_path_name(path_class: type[SolvePath]) -> str:
    """Return the name by which reports refer to a path."""
    return next(row.name for row in SOLVE_PATHS if row.path_class is path_class)
