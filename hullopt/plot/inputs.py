"""Validation of the data to draw, before any figure is opened."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hullopt.errors import InputError
from hullopt.exact.operations.halfspaces.polyhedron import ConvexSet, PreparedPolyhedron
from hullopt.exact.operations.prepared_hull import PreparedHull
from hullopt.hulls.arguments import HullOfPoints, read_hull
from hullopt.hulls.halfspaces import Halfspaces, read_halfspaces
from hullopt.results import InequalitySet
from hullopt.tables import Table, read_points


def check_dimension(table: Table, name: str, dimension: int, remedy: str) -> None:
    """Raise unless `table` has `dimension` columns. `remedy` applies if it has more."""
    column_count = table.values.shape[1]
    if column_count == dimension:
        return
    remedy += f", or reduce the data with sklearn.decomposition.PCA({dimension})."
    if column_count < dimension:
        remedy = "Add a column of zeros for each that is missing."
    raise InputError(
        f"This figure needs {dimension}-D points, but {name} is {column_count}-D. {remedy}"
    )


def read_estimator_rows(X: ArrayLike) -> Table:
    """Validate the two columns on which an estimator was fitted."""
    table = read_points(X, "X")
    check_dimension(table, "X", 2, "Fit the estimator on two selected columns")
    return table


def read_set(points: ConvexSet, hull: Any) -> HullOfPoints | Halfspaces:
    """Validate points and their hull, or a set of inequalities."""
    if isinstance(points, InequalitySet):
        return read_halfspaces(points, hull)
    return read_hull(points, hull)


def prepare_drawn_set(source: HullOfPoints | Halfspaces) -> PreparedHull | PreparedPolyhedron:
    """Prepare the result of `read_set`."""
    return PreparedPolyhedron(source) if isinstance(source, Halfspaces) else ensure_prepared(source)


def get_points(source: HullOfPoints | PreparedPolyhedron) -> np.ndarray:
    """Return the points to mark, of which a set of inequalities has none."""
    return source.table.values[: None if isinstance(source, HullOfPoints) else 0]


def ensure_prepared(source: HullOfPoints) -> PreparedHull:
    """Return a `PreparedHull`. It owns its data, which a figure may read after the call returns."""
    return source if isinstance(source, PreparedHull) else PreparedHull(source)


def read_row_labels(y: ArrayLike, row_count: int) -> np.ndarray:
    """Return one class label per row."""
    labels = np.asarray(y)
    if labels.shape not in ((row_count,), (row_count, 1)):
        raise InputError(
            f"y has shape {labels.shape}; pass one label for each of {row_count} rows."
        )
    labels = labels.ravel()
    for label in set(labels.tolist()):
        is_reflexive = label == label  # False for NaN; not a boolean for pandas.NA
        if label is None or not (isinstance(is_reflexive, bool | np.bool_) and is_reflexive):
            raise InputError(f"y holds the missing label {label}; drop or relabel those rows.")
    return labels


def read_set_labels(labels: Any, set_count: int = 2) -> list[Any]:
    """Return a legend entry, or None, for each of one or two sets."""
    entries = np.atleast_1d(np.asarray((None, None) if labels is None else labels, object))
    if entries.ndim != 1 or not set_count <= len(entries) <= 2:
        raise InputError(f"labels must name the two sets, as in ('U', 'V'), not {labels!r}.")
    return entries[:set_count].tolist()
