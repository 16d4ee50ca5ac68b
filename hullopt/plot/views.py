"""Views: linear maps from the data's columns to the two or three axes of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.extmath import randomized_svd

from hullopt.arrays import EPS, normalize_rows
from hullopt.errors import InputError
from hullopt.plot.canvas import is_3d
from hullopt.plot.inputs import check_dimension
from hullopt.plot.text import escape_text
from hullopt.tables import Table, read_queries

DIRECTION_RTOL = 1e-9
"""Components of a computed unit direction below this are taken as its error."""
_PRODUCT_RTOL = 8 * EPS
"""The typical rounding error of an inner product, relative to the sum of its terms' magnitudes."""


@dataclass(frozen=True, eq=False)
class View:
    """The coordinates ``(x - origin) @ matrix.T``.

    Attributes
    ----------
    matrix : ndarray of shape (2, d) or (3, d)
    labels : sequence of str
        The axis labels; empty if there are none.
    origin : ndarray of shape (d,) or 0
    """

    matrix: np.ndarray
    labels: Sequence[str]
    origin: np.ndarray | float = 0.0

    @property
    def dimension(self) -> int:
        """The number of axes."""
        return len(self.matrix)

    @property
    def is_identity(self) -> bool:
        """Whether the coordinates are the data's own."""
        return np.array_equal(self.matrix, np.eye(self.dimension)) and not np.any(self.origin)

    def transform(self, points: np.ndarray) -> np.ndarray:
        """Return the coordinates of `points`, with zero for those that are only rounding error."""
        coordinates = (points - self.origin) @ self.matrix.T
        errors = _PRODUCT_RTOL * (np.abs(points) + np.abs(self.origin)) @ np.abs(self.matrix).T
        return np.where(np.abs(coordinates) > errors, coordinates, 0)

    def transform_normal(self, normal: np.ndarray) -> np.ndarray | None:
        """Return a hyperplane's normal in these coordinates, or None if its image fills them."""
        coefficients = np.linalg.lstsq(self.matrix.T, normal)[0]
        is_edge_on = np.linalg.norm(coefficients @ self.matrix - normal) <= DIRECTION_RTOL
        return coefficients if is_edge_on else None


def read_view(table: Table, name: str, columns: Any, directions: ArrayLike | None, ax: Any) -> View:
    """Return the view that `columns` or `directions` select, or else the identity."""
    column_count = table.values.shape[1]
    if columns is not None and directions is not None:
        raise InputError("Pass columns or directions, not both.")
    if directions is not None:
        matrix = read_queries(directions, "directions", table)[0].values.copy()
        if len(matrix) not in (2, 3) or np.linalg.matrix_rank(normalize_rows(matrix)) < len(matrix):
            raise InputError(
                f"directions must be 2 or 3 linearly independent rows, but has shape "
                f"{matrix.shape} and rank {np.linalg.matrix_rank(normalize_rows(matrix))}."
            )
        return View(matrix, [f"direction {index + 1}" for index in range(len(matrix))])
    if columns is None:
        dimension = 3 if is_3d(ax) or (ax is None and column_count == 3) else 2
        check_dimension(table, name, dimension, "Pass columns= or directions= to select a view")
        return View(np.eye(dimension), list_column_labels(table))
    indices = _find_column_indices(columns, table, name)
    labels = list_column_labels(table) or [f"column {index}" for index in range(column_count)]
    matrix = np.equal.outer(indices, np.arange(column_count)).astype(float)
    return View(matrix, [labels[index] for index in indices])


def needs_normal_view(table: Table, columns: Any, directions: Any, ax: Any) -> bool:
    """Return whether the data has more columns than the axes, and no view was selected."""
    max_dimension = 3 if ax is None or is_3d(ax) else 2
    is_unselected = columns is None and directions is None and not is_3d(ax)
    return is_unselected and table.values.shape[1] > max_dimension


def create_normal_view(
    normal: np.ndarray, origin: np.ndarray, candidates: Sequence[np.ndarray], label: str
) -> View:
    """Return an orthonormal 2-D view whose x axis is `normal`.

    The y axis is the leading singular direction, orthogonal to `normal`, of the first matrix in
    `candidates` that has one.
    """
    normal = normalize_rows(normal) if normal.any() else np.eye(1, len(normal))[0]
    second = np.eye(1, len(normal), int(np.abs(normal).argmin()))[0]
    for vectors in candidates:
        orthogonal = vectors - np.outer(vectors @ normal, normal)
        if (magnitude := np.abs(orthogonal).max()) > DIRECTION_RTOL * np.abs(vectors).max():
            second = randomized_svd(orthogonal / magnitude, 1, random_state=0)[2][0]
            break
    second = normalize_rows(second - (second @ normal) * normal)
    return View(np.array([normal, second]), [label, "orthogonal component"], origin)


def list_column_labels(table: Table) -> list[str]:
    """Return the column names as literal text; none if they are only pandas's default numbers."""
    if table.columns is None or table.columns == tuple(range(len(table.columns))):
        return []
    return [escape_text(column) for column in table.columns]


def _find_column_indices(columns: Any, table: Table, name: str) -> list[int]:
    """Look up each entry as a column name first, and then as a position."""
    names, column_count = table.columns or (), table.values.shape[1]
    indices = []
    for column in np.atleast_1d(np.asarray(columns, object)).tolist():
        if column in names:
            indices.append(names.index(column))
        elif isinstance(column, Integral) and -column_count <= int(column) < column_count:
            indices.append(int(column) % column_count)
        else:
            matches = get_close_matches(str(column), list(map(str, names)), cutoff=0)
            remedy = f"The closest names are {matches}." if names else "It has no column names."
            raise InputError(
                f"columns holds {column!r}, which is neither a column name of {name} nor an index "
                f"below {column_count}. {remedy}"
            )
    if len(indices) not in (2, 3) or len(set(indices)) < len(indices):
        raise InputError(f"columns must select 2 or 3 different columns, not {columns!r}.")
    return indices
