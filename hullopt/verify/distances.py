"""Verifying approximate distances against certified ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hullopt.errors import InputError, convert_value_errors
from hullopt.exact.operations.halfspaces.polyhedron import ConvexSet, prepare_set
from hullopt.hulls import Hull
from hullopt.parameters import check_real
from hullopt.results import Certificate, Projection
from hullopt.tables import read_points, read_queries
from hullopt.verify.reference import Tolerance, compute_reference
from hullopt.verify.report import Comparison, Report, format_indices, rank_by_magnitude


@dataclass(frozen=True, eq=False, repr=False)
class DistanceReport(Report):
    """The result of :func:`verify_distances`: a :class:`Report` with the check ``"distance"``.

    Attributes
    ----------
    approximate, exact : ndarray of shape (m,)
    certificate : Certificate
        Bounds on each exact distance.
    """

    approximate: np.ndarray
    exact: np.ndarray
    certificate: Certificate[np.ndarray]
    comparisons: dict[str, Comparison]
    summary_label = "maximum distance error"

    @property
    def tolerances(self) -> np.ndarray:
        """The error that each query allows, in the data's units."""
        return self.comparisons["distance"].tolerances

    @property
    def tol(self) -> float:
        """The largest of :attr:`tolerances`."""
        return float(self.tolerances.max())

    @property
    def errors(self) -> np.ndarray:
        """``approximate - exact``, so negative where the approximation is too small."""
        return self.approximate - self.exact

    @property
    def max_error(self) -> float:
        """The largest absolute error."""
        return float(np.abs(self.errors).max())

    @property
    def summary_error(self) -> float:
        """Equal to :attr:`max_error`."""
        return self.max_error

    @property
    def worst(self) -> np.ndarray:
        """The indices of the queries, from the largest absolute error to the smallest."""
        return rank_by_magnitude(self.errors)

    @property
    def is_lower_bound(self) -> bool:
        """Whether no approximate distance is above its certificate, regardless of tolerances."""
        return bool(np.all(self.approximate <= self.certificate.upper))

    @property
    def is_upper_bound(self) -> bool:
        """Whether no approximate distance is below its certificate, regardless of tolerances."""
        return bool(np.all(self.approximate >= self.certificate.lower))

    def _get_title(self) -> str:
        return "Approximate against exact distances"

    def _list_rows(self) -> list[tuple[str, str]]:
        limit = f"{self.tol:.3g}" if self.tolerances.min() == self.tol else "tolerance"
        failed = self.comparisons["distance"].failed
        return [
            (f"errors above {limit}", f"{failed.sum()} of {len(failed)}"),
            ("absolute error", f"mean {np.abs(self.errors).mean():.3g}, max {self.max_error:.3g}"),
            ("worst queries", format_indices(self.worst)),
            ("a lower bound", "yes" if self.is_lower_bound else "no"),
            ("an upper bound", "yes" if self.is_upper_bound else "no"),
        ]


def verify_distances(
    approximate: ArrayLike,
    queries: ArrayLike,
    points: ConvexSet,
    hull: Hull | None = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    tol: float | None = None,
    solver: str | None = None,
    n_jobs: int | None = None,
) -> DistanceReport:
    r"""Compare approximate distances to a hull with certified ones.

    With certified bounds :math:`l_i \le d_i \le u_i` on the true distances, the approximation
    :math:`a` passes if :math:`l_i - t_i \le a_i \le u_i + t_i` for every query. By default

    .. math:: t_i = 10^{-6} \sum_j |\alpha_{ij}| \, \|x_j - q_i\|

    plus the rounding error of :math:`q_i`, where :math:`\alpha_i` are the weights of the exact
    projection. Other queries, and rows without weight, thus have no effect on :math:`t_i`. For
    :class:`Halfspaces` the sum is replaced by :math:`d_i`.

    Parameters
    ----------
    approximate : array-like of shape (m,)
        A distance for each query. Exact distances are zero inside, so clip signed ones at zero.
    queries, points, hull, solver, n_jobs
        As for :func:`project`.
    atol, rtol : float, optional
        If either is given, :math:`t_i` is ``atol + rtol * d_i``, and the other defaults to zero.
    tol : float, optional
        Another name for `atol`.

    Returns
    -------
    DistanceReport

    Examples
    --------
    The distance to the nearest row is an upper bound on the distance to the hull:

    >>> import hullopt as ho
    >>> ho.verify_distances([1, 5], [[7, 0], [3, 4]], [[0, 0], [6, 0]], atol=0.1)
    Approximate against exact distances: FAILED
      errors above 0.1  1 of 2
      absolute error    mean 0.5, max 1
      worst queries     1, 0
      a lower bound     no
      an upper bound    yes
    """
    if tol is not None and atol is not None:
        raise InputError(f"tol={tol!r} is another name for atol={atol!r}; pass only one of them.")
    tolerance = Tolerance.validate(atol if tol is None else check_real(tol, "tol", 0, np.inf), rtol)
    prepared = prepare_set(points, hull, solver)
    table, _ = read_queries(queries, "queries", prepared.table)
    values = _read_distances(approximate, len(table.values))

    reference = compute_reference(prepared, table, n_jobs)
    tolerances = tolerance.compute(reference.distances, reference.default_tolerances)
    comparisons = {"distance": Comparison.from_errors(reference.compute_errors(values), tolerances)}
    return DistanceReport(values, reference.distances, reference.certificate, comparisons)


def _read_distances(approximate: ArrayLike, query_count: int) -> np.ndarray:
    if isinstance(approximate, Projection):
        raise InputError(
            "approximate must be an array, not a Projection; pass its attribute distance."
        )
    with convert_value_errors("approximate: "):
        values = np.atleast_1d(approximate)
    if values.shape != (query_count,):
        raise InputError(
            f"approximate must hold one distance for each query, shape {(query_count,)}, "
            f"not {values.shape}."
        )
    return read_points(values[:, None], "approximate").values.flatten()
