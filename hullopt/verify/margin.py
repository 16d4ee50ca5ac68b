"""Verifying a separating hyperplane against the one of largest margin."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hullopt.arrays import EPS, compute_safe_row_norms, normalize_rows
from hullopt.errors import InputError, convert_value_errors
from hullopt.exact.numerics.tolerances import VERIFICATION_RTOL
from hullopt.exact.operations.closest_pair import max_margin
from hullopt.exact.operations.prepared_hull import PreparedHull, prepare_hull
from hullopt.hulls.arguments import HullOrPair, Points, read_hull_pair, select_norm
from hullopt.norms import DEFAULT_NORM, DUAL_NORMS
from hullopt.results import Margin
from hullopt.tables import Table, read_points, read_queries
from hullopt.verify.reference import Tolerance
from hullopt.verify.report import Comparison, Report


@dataclass(frozen=True, eq=False, repr=False)
class MarginReport(Report):
    """The result of :func:`verify_margin`: a :class:`Report` with the check ``"margin"``.

    Attributes
    ----------
    margin : float
        The smaller signed distance from the hyperplane to a hull; negative if a hull crosses it.
    optimal : Margin
        The certified hyperplane of largest margin.
    angle : float
        The angle between the two normals, in radians.
    misclassified : tuple of two ndarrays
        The indices of the rows of `U`, and of `V`, that are not strictly on their side. A reduced
        hull omits rows, so even its optimal hyperplane can have some.
    suggestion : str or None
        If the hyperplane does not separate the hulls, the change of sign with which it would.
    """

    margin: float
    optimal: Margin
    angle: float
    misclassified: tuple[np.ndarray, np.ndarray]
    comparisons: dict[str, Comparison]
    suggestion: str | None = None
    summary_label = "margin shortfall"

    @property
    def shortfall(self) -> float:
        """The optimal margin minus :attr:`margin`, and at least zero."""
        return max(self.optimal.margin - self.margin, 0.0)

    @property
    def summary_error(self) -> float:
        """Equal to :attr:`shortfall`."""
        return self.shortfall

    def _get_title(self) -> str:
        return "Hyperplane against the maximum margin"

    def _list_rows(self) -> list[tuple[str, str]]:
        fraction = self.shortfall / self.optimal.margin
        return [
            ("margin", f"{self.margin:.6g}"),
            ("optimal margin", f"{self.optimal.margin:.6g}"),
            ("shortfall", f"{self.shortfall:.3g} ({100 * fraction:.3g}%)"),
            ("tolerance", f"{self.comparisons['margin'].tolerances[0]:.3g}"),
            ("angle", f"{math.degrees(self.angle):.3g} degrees"),
            ("misclassified rows", "{} in U, {} in V".format(*map(len, self.misclassified))),
            *([("suggestion", self.suggestion)] if self.suggestion else []),
        ]


def verify_margin(
    w: ArrayLike,
    b: ArrayLike,
    U: Points,
    V: Points,
    hull: HullOrPair = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    solver: str | None = None,
) -> MarginReport:
    r"""Compare the hyperplane ``w @ x = b`` with the certified one of largest margin.

    Over all :math:`u` and :math:`v` in the two hulls, the hyperplane achieves the margin

    .. math:: \delta = \min \, (w \cdot u - b,\; b - w \cdot v) \,/\, \|w\|.

    It passes if :math:`\delta` is below the optimal margin :math:`\delta^*` by at most the
    tolerance, plus the rounding error of evaluating it.

    Parameters
    ----------
    w : array-like of shape (d,) or (1, d)
        A normal of any length, such that ``w @ x - b`` is positive on `U`.
    b : float
        For a scikit-learn classifier, pass ``coef_`` and ``-intercept_``, with the rows of
        ``classes_[1]`` as `U`.
    U, V, hull, solver
        As for :func:`max_margin`.
    atol, rtol : float, optional
        The tolerance is ``atol + rtol * δ*``. If neither is given, `rtol` is 1e-6.

    Returns
    -------
    MarginReport

    Raises
    ------
    NotSeparableError
        If the hulls intersect, so that no hyperplane has a margin. Pass a :class:`Reduced` hull.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.verify_margin([0, 4], 3, [[1, 2]], [[0, 0], [4, 0]], rtol=0.01)
    Hyperplane against the maximum margin: FAILED
      margin              0.75
      optimal margin      1
      shortfall           0.25 (25%)
      tolerance           0.01
      angle               0 degrees
      misclassified rows  0 in U, 0 in V
    """
    tolerance = Tolerance.validate(atol, rtol)
    sources = read_hull_pair(U, V, hull)
    coefficients, threshold = _read_hyperplane(w, b, sources[0].table)
    dual_order = DUAL_NORMS[select_norm(DEFAULT_NORM, *sources)]
    norm = float(np.linalg.norm(coefficients, dual_order))
    normal, offset = coefficients / norm, threshold / norm
    first, second = (prepare_hull(source, None, solver) for source in sources)
    optimal = max_margin(first, second, solver=solver)

    margin = _compute_margin(normal, offset, first, second)
    magnitudes = np.abs(optimal.pair.weights[0]) @ np.abs(first.points)
    magnitudes += np.abs(optimal.pair.weights[1]) @ np.abs(second.points)
    rounding_error = (math.sqrt(len(normal)) + 2) * EPS * (magnitudes @ np.abs(optimal.w))
    allowed = tolerance.compute(optimal.margin, VERIFICATION_RTOL * optimal.margin) + rounding_error
    # Unlike the arccosine, this formula is accurate for small angles.
    actual, expected = normalize_rows(np.array([normal, optimal.w]))
    angle = 2 * math.atan2(math.hypot(*actual - expected), math.hypot(*actual + expected))
    misclassified = (
        np.flatnonzero(first.points @ coefficients <= threshold),
        np.flatnonzero(second.points @ coefficients >= threshold),
    )
    comparisons = {"margin": Comparison.from_errors(optimal.certificate.lower - margin, allowed)}
    suggestion = _suggest_sign_change(normal, offset, first, second) if margin < 0 else None
    return MarginReport(margin, optimal, angle, misclassified, comparisons, suggestion)


def _compute_margin(
    normal: np.ndarray, offset: float, first: PreparedHull, second: PreparedHull
) -> float:
    return min(-first.support(-normal) - offset, offset - second.support(normal))


def _suggest_sign_change(
    normal: np.ndarray, offset: float, first: PreparedHull, second: PreparedHull
) -> str | None:
    """Return the change of sign that makes the margin positive, since conventions differ."""
    for normal_sign, offset_sign, change in (
        (1, -1, "Negate b"),
        (-1, -1, "Swap U and V"),
        (-1, 1, "Negate b, and swap U and V"),
    ):
        if _compute_margin(normal_sign * normal, offset_sign * offset, first, second) > 0:
            return f"{change}: w @ x - b must be positive on U."
    return None


def _read_hyperplane(w: ArrayLike, b: ArrayLike, points: Table) -> tuple[np.ndarray, float]:
    """Return `w` and `b`, scaled without rounding so that `w` has a norm near one."""
    normals = read_queries(w, "w", points)[0].values
    with convert_value_errors("b: "):
        offsets = read_points(np.reshape(b, (-1, 1)), "b").values
    if len(normals) != 1 or len(offsets) != 1:
        raise InputError(
            f"w and b must describe one hyperplane, but w has {len(normals)} rows and b has "
            f"{len(offsets)} entries. Verify one pair of classes at a time."
        )
    norm = compute_safe_row_norms(normals).item()
    if norm == 0:
        raise InputError("w is zero, so it defines no hyperplane; pass a non-zero normal.")
    exponent = math.frexp(norm)[1]
    with np.errstate(over="ignore"):
        return np.ldexp(normals[0], -exponent), np.ldexp(offsets, -exponent).item()
