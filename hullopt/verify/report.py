"""The interface that all reports share: errors against tolerances, and a short table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

_MAX_LISTED_INDICES = 3


@dataclass(frozen=True, eq=False)
class Comparison:
    """The cases of one check in a :class:`Report`.

    Attributes
    ----------
    errors : ndarray of shape (cases,)
        Non-negative; infinite or NaN if the quantity is unbounded or could not be computed.
    tolerances : ndarray of shape (cases,)
        The largest error that each case allows. It may be zero.
    failed : ndarray of bool, of shape (cases,)
    is_boolean : bool
        Whether the check has no magnitude. Its errors are then 0 or 1, and its tolerances 0.

    Examples
    --------
    >>> import hullopt as ho
    >>> report = ho.verify_distances([1, 3], [[3], [4]], [[0], [2]], atol=0.5)
    >>> report.comparisons["distance"].failed.tolist()
    [False, True]
    """

    errors: np.ndarray
    tolerances: np.ndarray
    failed: np.ndarray
    is_boolean: bool = False

    @classmethod
    def from_errors(cls, errors: ArrayLike, tolerances: ArrayLike) -> Self:
        """Compare `errors`, raised to zero if negative, with `tolerances`. NaN fails."""
        arrays = np.broadcast_arrays(np.maximum(errors, 0.0), np.asarray(tolerances, float))
        flat_errors, flat_tolerances = (array.flatten() for array in arrays)
        return cls(flat_errors, flat_tolerances, ~(flat_errors <= flat_tolerances))

    @classmethod
    def from_conditions(cls, is_satisfied: ArrayLike) -> Self:
        """Fail the cases in which `is_satisfied` is false."""
        failed = np.logical_not(is_satisfied).ravel()
        return cls(failed.astype(float), np.zeros(len(failed)), failed, is_boolean=True)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the cases of `parts`, which belong to one check."""
        return cls(
            np.concatenate([part.errors for part in parts]),
            np.concatenate([part.tolerances for part in parts]),
            np.concatenate([part.failed for part in parts]),
            parts[0].is_boolean,
        )

    def __str__(self) -> str:
        if self.failed.any():
            return f"{self.failed.sum()} of {len(self.failed)} FAILED"
        return f"{len(self.failed)} of {len(self.failed)} passed"


class Report:
    """The base class of all reports. A report prints as a table, and is true only if it is `ok`.

    Attributes
    ----------
    comparisons : mapping of str to Comparison
        The errors, tolerances and failures of each named check.
    summary_label : str
        The name of the quantity in :attr:`summary_error`.

    Examples
    --------
    >>> import hullopt as ho
    >>> report = ho.verify_distances([1, 3], [[3], [4]], [[0], [2]])
    >>> report.ok, report.failed, report.summary_label, report.summary_error
    (False, ['distance'], 'maximum distance error', 1.0)
    """

    comparisons: Mapping[str, Comparison]
    summary_label: ClassVar[str] = "failed cases"

    @property
    def summary_error(self) -> float:
        """One non-negative number that falls to zero as the approximation becomes exact."""
        return float(sum(comparison.failed.sum() for comparison in self.comparisons.values()))

    @property
    def ok(self) -> bool:
        """Whether every case of every check passed."""
        return not self.failed

    @property
    def failed(self) -> list[str]:
        """The names of the checks with a failed case."""
        return [name for name, comparison in self.comparisons.items() if comparison.failed.any()]

    def assert_ok(self) -> None:
        """Raise an `AssertionError` with the report's table, unless the report is `ok`."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        if not self.ok:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        rows = self._list_rows()
        width = max((len(name) for name, _ in rows), default=0)
        lines = (f"  {name:<{width}}  {value}" for name, value in rows)
        return "\n".join([self._format_heading(), *lines])

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left">{}</td>'.format
        rows = (f"<tr>{cell(escape(k))}{cell(escape(v))}</tr>" for k, v in self._list_rows())
        # The classes keep MathJax 2 and 3 from typesetting dollar signs in a user's text.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{escape(self._format_heading())}</caption>{''.join(rows)}</table>"
        )

    def _format_heading(self) -> str:
        return f"{self._get_title()}: {'ok' if self.ok else 'FAILED'}"

    def _get_title(self) -> str:
        raise NotImplementedError

    def _list_rows(self) -> list[tuple[str, str]]:
        return [(name, str(comparison)) for name, comparison in self.comparisons.items()]


def rank_by_magnitude(errors: np.ndarray) -> np.ndarray:
    """Return the indices of `errors` from the largest absolute value to the smallest."""
    return np.argsort(-np.abs(errors), kind="stable")


def format_indices(indices: np.ndarray) -> str:
    """Return the first few `indices` for a table."""
    return ", ".join(map(str, indices[:_MAX_LISTED_INDICES]))
