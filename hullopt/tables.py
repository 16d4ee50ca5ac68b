"""Reading arrays, lists and data frames into float64 tables that remember their precision."""

import math
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from hullopt.arrays import EPS
from hullopt.errors import InputError
from hullopt.results import InequalitySet

MAX_MAGNITUDE = 1e150
"""Squares of larger values overflow."""
_MAX_EXACT_INTEGER = 2.0**53
_MAX_UNDERFLOWED_NORM = 1e-150
_MAX_UNTHREADED_BLAS_SIZE = 8192
_FLOAT64 = np.dtype(np.float64)
_MAX_LISTED_NAMES = 8
_SEQUENCE_TYPES = (np.ndarray, list, tuple)
_NARROW_FLOATS = (np.float32, np.float16)
_FRAME_EPS: dict[type, float] = {
    nw.Float32: float(np.finfo(np.float32).eps),
    nw.Float16: float(np.finfo(np.float16).eps),
}

type ColumnNames = tuple[Hashable, ...] | None


@dataclass(eq=False, slots=True)  # freezing it would triple the cost of creating one
class Table:
    """Validated rows. Entry (i, j) is known to ``eps[j] * abs(values[i, j]) + absolute_error``.

    Attributes
    ----------
    values : ndarray of shape (n, d)
        Finite, non-empty, C-ordered float64. It may be the caller's own array: never write to it.
    eps : ndarray of shape (d,)
        The machine epsilon of the type that each column came in, at least that of float64.
    columns : tuple or None
        The column names, if the input had any.
    absolute_error : float
        For computed coordinates, whose error is not proportional to each entry.
    max_norm : float
        An upper bound on the norm of any row.
    """

    values: np.ndarray
    eps: np.ndarray
    columns: ColumnNames = None
    absolute_error: float = 0.0
    max_norm: float = math.inf

    @classmethod
    def from_array(cls, values: np.ndarray, absolute_error: float = 0.0) -> Self:
        """Wrap an array that the library computed, without validating it."""
        return cls(values, np.full(values.shape[-1], EPS), None, absolute_error)

    def select_rows(self, index: np.ndarray | slice | int) -> Self:
        """Return the table of ``values[index]``."""
        return type(self)(
            self.values[index], self.eps, self.columns, self.absolute_error, self.max_norm
        )

    def copy(self) -> Self:
        """Return a table that shares no memory with the input."""
        return replace(self, values=self.values.copy())


def read_points(data: Any, name: str) -> Table:
    """Validate the argument `name` as a matrix with one point per row."""
    if isinstance(data, Table):
        return data
    return _read_matrix(data, _convert_to_floats(data, name), name)


def read_queries(data: Any, name: str, points: Table) -> tuple[Table, bool]:
    """Validate one point or many with the columns of `points`; also return whether it was one."""
    if isinstance(data, Table):
        queries, is_single = data, False
    else:
        values = _convert_to_floats(data, name)
        is_single = values.ndim == 1
        queries = _read_matrix(data, values[None] if is_single else values, name)
    column_count, expected_count = queries.values.shape[1], points.values.shape[1]
    if column_count != expected_count:
        remedy = "Pass the same features in both."
        if is_single:
            remedy += " A 1-D array is one point; use reshape(-1, 1) for many points on a line."
        raise InputError(
            f"{name} has {column_count} columns, but {expected_count} are expected. {remedy}"
        )
    check_column_names(queries.columns, points.columns, name)
    return queries, is_single


def create_table(data: Any, values: np.ndarray, name: str) -> Table:
    """Check the float64 matrix `values` against `data`, from which it was converted."""
    source, eps, columns = _inspect_columns(data, values, name)
    # One pass accepts all ordinary input. A threaded BLAS call would leave its threads spinning.
    is_small = values.size < _MAX_UNTHREADED_BLAS_SIZE
    norm = math.sqrt(np.vdot(values, values) if is_small else np.einsum("ij,ij->", values, values))
    table = Table(values, eps, columns, 0.0, norm + _MAX_UNDERFLOWED_NORM)
    if not norm < _MAX_EXACT_INTEGER:
        _check_magnitude(table, name)
        _check_large_integers(source, table, name)
    return table


def check_column_names(columns: ColumnNames, expected: ColumnNames, name: str) -> None:
    """Raise if both tables have column names and the names or their order differ."""
    if columns is None or expected is None or columns == expected:
        return
    # pandas numbers unnamed columns, and such numbers say nothing about text names.
    for numbered, named in ((columns, expected), (expected, columns)):
        if numbered == tuple(range(len(numbered))) and not set(numbered) & set(named):
            return
    pairs = enumerate(zip(columns, expected, strict=True))
    index = next(i for i, (actual, required) in pairs if actual != required)
    detail = f"column {index} is {columns[index]!r}, not {expected[index]!r}"
    if columns[index] in expected:
        detail = (
            f"the tables have their columns in different orders: {columns[index]!r} is at {index} "
            f"in one and at {expected.index(columns[index])} in the other"
        )
    raise InputError(
        f"{name} has the columns {_format_names(columns)}, but {_format_names(expected)} are "
        f"expected ({detail}). Rename or reorder them, or pass arrays to match by position."
    )


def check_column_types(data: Any, name: str) -> None:
    """Raise if `data` is a data frame with a column that NumPy cannot convert to numbers."""
    with suppress(nw.exceptions.DuplicateError):
        frame = nw.from_native(data, pass_through=True, eager_only=True)
        for column, dtype in frame.schema.items() if isinstance(frame, nw.DataFrame) else ():
            _check_column_type(column, dtype, name)


def _check_column_type(column: Hashable, dtype: nw.dtypes.DType, name: str) -> None:
    if dtype.is_temporal() or dtype.is_nested() or isinstance(dtype, nw.Int128 | nw.UInt128):
        raise InputError(f"Column {column!r} of {name} has type {dtype}; convert it to floats.")


def _read_matrix(data: Any, values: np.ndarray, name: str) -> Table:
    if values.size == 0:
        raise InputError(f"{name} is empty (shape {values.shape}); pass at least one point.")
    if values.ndim != 2:
        raise InputError(
            f"{name} must be 2-D with one point per row, but has shape {values.shape}. Use "
            "reshape(-1, 1) for points on a line, or reshape(1, -1) for a single point."
        )
    return create_table(data, values, name)


def _convert_to_floats(data: Any, name: str) -> np.ndarray:
    if type(data) is np.ndarray and data.dtype is _FLOAT64:
        return np.asarray(data, order="C")
    if issparse(data):
        raise InputError(f"{name} is sparse; pass {name}.toarray().")
    if np.ma.is_masked(data):
        raise InputError(f"{name} has masked entries; drop or fill them.")
    try:
        array = np.asarray(data)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its dtype is {array.dtype}")
        return np.asarray(array, dtype=np.float64, order="C")
    except MemoryError:
        raise
    except Exception as error:  # each data frame library has its own exception types
        check_column_types(data, name)
        if isinstance(data, InequalitySet):
            raise InputError(
                f"{name} must be points here, not a {type(data).__name__}. Inequalities are "
                "accepted as points by project, distance, contains, support, verify_distances, "
                "plot.hull, plot.projection and plot.support_function."
            ) from None
        raise InputError(
            f"{name} must be real numbers in rows of equal length, with none missing ({error})."
        ) from error


def _inspect_columns(
    data: Any, values: np.ndarray, name: str
) -> tuple[Any, np.ndarray, ColumnNames]:
    """Return `data`, wrapped if it is a data frame, and the epsilon and name of each column."""
    if isinstance(data, _SEQUENCE_TYPES):
        return data, _infer_eps(data, values), None
    try:
        source = nw.from_native(data, pass_through=True, eager_only=True, allow_series=True)
    except nw.exceptions.DuplicateError:  # pandas allows repeated names
        numbered = data.set_axis(range(values.shape[1]), axis="columns")
        return *_inspect_columns(numbered, values, name)[:2], tuple(data.columns)
    if not isinstance(source, nw.DataFrame):
        index = nw.maybe_get_index(source) if isinstance(source, nw.Series) else None
        array = np.asarray(data)
        return array, _infer_eps(array, values), None if index is None else tuple(index)

    eps = np.empty(values.shape[1])
    for j, (column, dtype) in enumerate(source.schema.items()):
        _check_column_type(column, dtype, name)
        eps[j] = _FRAME_EPS.get(dtype.base_type(), EPS)
        if not dtype.is_numeric():  # object, categorical and sparse columns hold typed scalars
            eps[j] = _infer_eps(source[:1, j].to_numpy(), values[:, j, None])[0]
    return source, eps, tuple(source.columns)


def _infer_eps(data: Any, values: np.ndarray) -> np.ndarray:
    """Return the epsilon of each column of an array or of nested sequences."""
    if isinstance(data, np.ndarray) and data.dtype.kind != "O":
        return _get_uniform_eps(data.dtype, values.shape[1])
    eps = np.full(values.shape[1], EPS)
    # A column has the type of its first entry, unless a later entry needs more digits.
    head = next(iter(data))
    if np.ndim(head) and not isinstance(head, _SEQUENCE_TYPES):
        head = np.asarray(head)  # a series yields Python floats, whatever its type
    for j, entry in enumerate(head if np.ndim(head) else data):
        if isinstance(entry, _NARROW_FLOATS):
            with np.errstate(over="ignore"):
                if np.array_equal(values[:, j].astype(entry.dtype), values[:, j]):
                    eps[j] = np.finfo(entry.dtype).eps
    return eps


@lru_cache(maxsize=64)
def _get_uniform_eps(dtype: np.dtype, column_count: int) -> np.ndarray:
    eps = np.full(column_count, max(EPS, float(np.finfo(dtype).eps)) if dtype.kind == "f" else EPS)
    eps.flags.writeable = False
    return eps


def _check_magnitude(table: Table, name: str) -> None:
    for row, column in np.argwhere(~(np.abs(table.values) <= MAX_MAGNITUDE))[:1]:
        raise InputError(
            f"{name} holds {table.values[row, column]} at row {row}, column "
            f"{_format_column(table, column)}. NaN, infinity and values beyond {MAX_MAGNITUDE:g} "
            "are not supported; drop, impute or rescale them."
        )


def _check_large_integers(source: Any, table: Table, name: str) -> None:
    """Raise if the conversion to float64 changed an integer, since no certificate would hold."""
    if isinstance(source, np.ndarray) and source.dtype.kind == "f" and source.itemsize <= 8:
        return
    is_large = np.abs(table.values) >= _MAX_EXACT_INTEGER
    is_frame = isinstance(source, nw.DataFrame)
    entries = source if is_frame else np.array(source, object).reshape(table.values.shape)
    for column in np.flatnonzero(is_large.any(axis=0)).tolist():
        originals = list(entries[:, column])
        for row in np.flatnonzero(is_large[:, column]).tolist():
            original, converted = originals[row], int(table.values[row, column])
            if not isinstance(original, str) and int(original) != converted:
                raise InputError(
                    f"Column {_format_column(table, column)} of {name} holds {original} at row "
                    f"{row}, which float64 rounds to {converted}. Subtract an offset from that "
                    "column, or convert it to float64 to accept the rounding."
                )


def _format_column(table: Table, index: int) -> str:
    is_named = table.columns is not None and table.columns[index] != index
    return f"{index} ({table.columns[index]!r})" if table.columns and is_named else str(index)


def _format_names(columns: tuple[Hashable, ...]) -> str:
    listed = [repr(column) for column in columns[:_MAX_LISTED_NAMES]]
    if len(columns) > _MAX_LISTED_NAMES:
        listed.append("...")
    return f"[{', '.join(listed)}]"
