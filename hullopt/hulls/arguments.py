"""Validating the `points` and `hull` arguments that most functions take."""

from typing import Any

from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hullopt.errors import InputError
from hullopt.hulls.base import Hull
from hullopt.hulls.box import Convex
from hullopt.norms import DEFAULT_NORM, check_norm
from hullopt.tables import Table, read_points, read_queries


class HullOfPoints:
    """A validated table of points with the hull to take of them.

    Attributes
    ----------
    row_map : csr_array or None
        Maps weights on `table` to the caller's rows, if sample weights dropped or repeated any.
    requested_hull : Hull or None
        The caller's hull, if sample weights made `hull` differ from it.
    """

    row_map: csr_array | None = None
    requested_hull: Hull | None = None
    _norm: float = 2

    def __init__(self, table: Table, hull: Hull) -> None:
        self._table, self._hull = table, hull

    @property
    def table(self) -> Table:
        """The points, with their column names and precision."""
        return self._table

    @property
    def hull(self) -> Hull:
        """The hull."""
        return self._hull

    @property
    def is_plain_convex(self) -> bool:
        """Whether the hull is `Convex()`, with no attribute changed and no sample weights bound."""
        return type(self._hull) is Convex and not vars(self._hull)

    @property
    def norm(self) -> float:
        """The norm in which distances are measured, unless a call names another."""
        return self._norm


type HullOrPair = Hull | tuple[Hull, Hull] | None
type Points = ArrayLike | Table | HullOfPoints


def validate_hull(hull: Any) -> Hull:
    """Return `hull`, or `Convex()` for None."""
    if hull is None:
        return Convex()
    if not isinstance(hull, Hull):
        is_hull_class = isinstance(hull, type) and issubclass(hull, Hull)
        example = f"{hull.__name__}()" if is_hull_class else "hullopt.Convex()"
        raise InputError(f"hull must be a Hull instance, such as {example}, not {hull!r}.")
    return hull


def validate_hull_pair(hull: Any) -> tuple[Hull, Hull]:
    """Return a hull for each of two sets."""
    first, second = split_hull_pair(hull)
    return validate_hull(first), validate_hull(second)


def read_hull(points: Points, hull: Any, name: str = "points") -> HullOfPoints:
    """Validate a point set and its hull. A `PreparedHull` is returned as it is."""
    if not isinstance(points, HullOfPoints):
        return HullOfPoints(read_points(points, name), validate_hull(hull))
    if hull is not None and validate_hull(hull) not in (points.hull, points.requested_hull):
        raise InputError(
            f"{name} was prepared with {points.requested_hull or points.hull!r}, but this call "
            f"needs {hull!r}. Pass the array of points, or prepare them with that hull."
        )
    return points


def read_hull_pair(U: Points, V: Points, hull: Any) -> tuple[HullOfPoints, HullOfPoints]:
    """Validate two point sets with the same columns, and their hulls."""
    first_hull, second_hull = split_hull_pair(hull)
    first, second = read_hull(U, first_hull, "U"), read_hull(V, second_hull, "V")
    read_queries(second.table, "V", first.table)
    return first, second


def select_norm(norm: Any, *sources: HullOfPoints) -> float:
    """Return `norm` if it was given, or else the one that the `sources` were prepared with."""
    if norm is not DEFAULT_NORM:
        return check_norm(norm)
    first, last = sources[0].norm, sources[-1].norm
    if 2 != first != last != 2:
        raise InputError(f"U and V were prepared with norm={first} and norm={last}; pass norm.")
    return last if first == 2 else first


def split_hull_pair(hull: Any) -> tuple[Any, Any]:
    """Return the unvalidated `hull` argument of each of two sets."""
    is_pair = isinstance(hull, tuple | list) and len(hull) == 2
    return (hull[0], hull[1]) if is_pair else (hull, hull)
