"""The report of `verify_karch`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullopt.verify.report import Comparison, Report


class Check(NamedTuple):
    """The number of passed cases of one check, and the total number."""

    passed: int
    total: int


@dataclass(frozen=True, eq=False, repr=False)
class KArchReport(Report):
    """The result of :func:`verify_karch`, a :class:`Report`.

    Attributes
    ----------
    n_facets : int
        :math:`K`.
    approximate : ndarray of shape (queries, polyhedra)
        Eq. 1, negative inside. Columns follow the classifier's ``polyhedra_``.
    to_polyhedron : ndarray of shape (queries, polyhedra)
        The exact distance to the polyhedron: zero inside, and NaN if none could be certified, as
        for an empty one.
    to_hull : ndarray of shape (queries, polyhedra)
        The exact distance to the convex hull of its members.
    polyhedron_disagreement, hull_disagreement : float
        The fraction of queries for which that exact distance would predict a different class from
        Eq. 1, excluding ties. These measure the approximation, and do not affect :attr:`ok`.
    """

    n_facets: int
    approximate: np.ndarray
    to_polyhedron: np.ndarray
    to_hull: np.ndarray
    polyhedron_disagreement: float
    hull_disagreement: float
    comparisons: dict[str, Comparison]
    summary_label = "mean gap from Eq. 1 to the hull"

    @property
    def checks(self) -> dict[str, Check]:
        """For each check, the number of cases that ``passed`` and their ``total``.

        Noise counts neither as a member nor as a row of another class (a "rival"), and only
        exclusive polyhedra must exclude such rows.
        """
        return {
            name: Check(int(np.sum(~comparison.failed)), len(comparison.failed))
            for name, comparison in self.comparisons.items()
        }

    @property
    def polyhedron_gap(self) -> np.ndarray:
        """The distance to the polyhedron minus Eq. 1; zero inside."""
        return self.to_polyhedron - np.maximum(self.approximate, 0)

    @property
    def hull_gap(self) -> np.ndarray:
        """The distance to the members' hull minus the distance to their polyhedron."""
        return self.to_hull - self.to_polyhedron

    @property
    def summary_error(self) -> float:
        """The mean of the distance to the members' hull minus the positive part of Eq. 1."""
        return float(np.abs(self.to_hull - np.maximum(self.approximate, 0)).mean())

    def _get_title(self) -> str:
        query_count, polyhedron_count = self.approximate.shape
        return f"K-ARCH, K = {self.n_facets}, {polyhedron_count} polyhedra, {query_count} queries"

    def _list_rows(self) -> list[tuple[str, str]]:
        return [
            *super()._list_rows(),
            ("gap, Eq. 1 to polyhedron", _format_gaps(self.polyhedron_gap)),
            ("gap, polyhedron to hull", _format_gaps(self.hull_gap)),
            ("another class by polyhedra", f"{self.polyhedron_disagreement:.1%} of queries"),
            ("another class by hulls", f"{self.hull_disagreement:.1%} of queries"),
        ]


def _format_gaps(gaps: np.ndarray) -> str:
    return f"median {np.median(gaps):.3g}, max {gaps.max():.3g}"
