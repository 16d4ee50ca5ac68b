"""The exceptions that hullopt raises."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


class HullOptError(Exception):
    """The base class of every error that hullopt raises."""


class InputError(HullOptError, ValueError):
    """The data or the parameters do not describe a problem that can be solved."""


class NotSeparableError(InputError):
    """Two hulls intersect, so no hyperplane separates them.

    Attributes
    ----------
    witness : ndarray of shape (d,) or None
        A point that lies in both hulls; None if the point lies in a kernel's feature space.

    Examples
    --------
    >>> import hullopt as ho
    >>> try:
    ...     ho.max_margin([[0, 0], [2, 2]], [[0, 2], [2, 0]])
    ... except ho.NotSeparableError as error:
    ...     print(error.witness.round(9))
    [1. 1.]
    """

    def __init__(self, message: str, witness: np.ndarray | None = None) -> None:
        super().__init__(message)
        self.witness = witness


class SolverError(InputError):
    """The named solver is not installed, or lacks a cone that the model needs."""


class CertificationError(HullOptError):
    """No solve path certified its answer to the required accuracy.

    Attributes
    ----------
    lower, upper : float
        The tightest bounds on the true value that were found.
    row : int or None
        The index of the query that failed, if the call had queries.
    """

    def __init__(
        self, message: str, lower: float = 0.0, upper: float = np.inf, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.lower = lower
        self.upper = upper
        self.row = row

    def __str__(self) -> str:
        prefix = "" if self.row is None else f"Query at row {self.row}: "
        return prefix + super().__str__()


@contextmanager
def convert_value_errors(prefix: str = "") -> Iterator[None]:
    """Raise another library's `ValueError` as an `InputError`, with `prefix` before its message."""
    try:
        yield
    except HullOptError:
        raise
    except ValueError as error:
        raise InputError(f"{prefix}{error}") from error


@contextmanager
def unwrap_keyboard_interrupt() -> Iterator[None]:
    """Unwrap a `KeyboardInterrupt` from the `SystemError` that a compiled call raises for it."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise


@contextmanager
def renumber_failed_row(rows: np.ndarray | range | None) -> Iterator[None]:
    """Convert the `row` of a `CertificationError` from an index into `rows`, or drop it."""
    try:
        yield
    except CertificationError as error:
        error.row = None if rows is None or error.row is None else int(rows[error.row])
        raise
