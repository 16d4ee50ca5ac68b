"""Separating two classes by the closest pair of hulls that are given, or chosen as an SVM would.

A soft-margin SVM with dual variables ``0 <= α <= C`` has the normal of the closest pair of the
hulls ``Reduced(C / A)``, where A is the sum of α over either class. So an approximate SVM chooses
the hulls, and one exact solve from its weights certifies their closest pair. A sample weight
multiplies both bounds of its row.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hullopt.exact.numerics.tolerances import COST_SUM_RTOL
from hullopt.exact.operations.closest_pair import convert_to_margin_certificate
from hullopt.exact.preprocessing.point_set import SIGNS
from hullopt.hulls import Convex, Hull, Reduced
from hullopt.hulls.sample_weight import bind_sample_weight
from hullopt.results import Certificate

type HullPair = tuple[Hull, Hull]

IMBALANCE_EXPONENT = 1 / 4
"""The cost of a row is inversely proportional to this power of the size of its class. 0 would
maximize accuracy and 1 balanced accuracy; near 0, accuracy changes only to second order."""
_MIN_SCORE_RANGE = 0.05
"""An SVM whose scores span less has the normal zero, up to its tolerance. Its margins are ±1."""


class PairSolution(NamedTuple):
    """The closest pair of two classes' hulls, with the rows of the first class listed first.

    Attributes
    ----------
    coefficients : ndarray of shape (n,)
        The weights of the first class, and the negated weights of the second.
    distance : float
    certificate : Certificate
        Its lower bound is zero if the hulls may intersect. The fields below are then undefined.
    scores : ndarray of shape (n,)
        The projection of each row on the unit normal, minus `score_offset`.
    score_offset : float
    normal : ndarray of shape (d,) or None
        The unit normal, if the rows have coordinates.
    """

    coefficients: np.ndarray
    distance: float
    certificate: Certificate[float]
    scores: np.ndarray
    score_offset: float = 0.0
    normal: np.ndarray | None = None


class SvmEstimate(NamedTuple):
    """An approximate soft-margin SVM.

    Attributes
    ----------
    duals : ndarray of shape (n,)
        Each row's α / C, between zero and its cost.
    margin : float
        ``1 / ‖w‖``.
    score_range : float
        The range of the decision values of the rows.
    prefers_convex : bool
        Whether to use the convex hulls, which the SVM has shown to be disjoint.
    """

    duals: np.ndarray
    margin: float
    score_range: float
    prefers_convex: bool = False


class Hyperplane(NamedTuple):
    """The hyperplane ``normal @ x = offset``, with the first class on its positive side.

    Attributes
    ----------
    hulls : pair of Hulls
    support : ndarray of shape (k,)
        The indices of the rows with weight. It is empty if the classes are tied.
    coefficients : ndarray of shape (k,)
        The unit normal, as a linear combination of those rows in feature space.
    normal : ndarray of shape (d,) or None
        The same in coordinates, if the rows have any.
    offset, margin : float
    certificate : Certificate
        Bounds on `margin`, half the distance between the hulls.
    """

    hulls: HullPair
    support: np.ndarray
    coefficients: np.ndarray
    normal: np.ndarray | None
    offset: float
    margin: float
    certificate: Certificate[float]


class ClassPair(Protocol):
    """The rows of two classes, in coordinates or as a Gram matrix.

    `sample_weight` affects only the choice of C; hulls and costs already include it.
    """

    sizes: tuple[int, int]
    sample_weight: np.ndarray | None

    def find_bisector(self, hulls: HullPair) -> Hyperplane:
        """Return the bisector of the closest pair, or raise `NotSeparableError`."""

    def estimate_svm(self, costs: np.ndarray) -> SvmEstimate:
        """Approximate the SVM with the (n,) `costs`, choosing C from the scale of the rows."""

    def solve_reduced(self, hulls: HullPair, initial_weights: np.ndarray | None) -> PairSolution:
        """Return the closest pair of convex or reduced `hulls`, from optional feasible weights."""


def fit_soft_margin(pair: ClassPair) -> Hyperplane:
    """Choose the hulls and the threshold by a soft-margin SVM; classes with equal means tie."""
    signs, starts = np.repeat(SIGNS, pair.sizes), [0, pair.sizes[0]]
    sample_weight = np.ones(len(signs)) if pair.sample_weight is None else pair.sample_weight
    totals = np.array([sample_weight[: starts[1]].sum(), sample_weight[starts[1] :].sum()])
    min_counts = np.minimum.reduceat(sample_weight, starts)  # these give the convex hulls
    class_costs = (totals.mean() / totals) ** IMBALANCE_EXPONENT
    costs = np.repeat(class_costs, pair.sizes) * sample_weight
    estimate = pair.estimate_svm(costs)
    dual_sums = np.add.reduceat(estimate.duals, starts)
    row_counts = np.maximum(dual_sums / class_costs, min_counts)

    has_normal = estimate.score_range > _MIN_SCORE_RANGE and dual_sums.all()
    is_hard_margin = has_normal and (estimate.prefers_convex or (estimate.duals < costs).all())
    if is_hard_margin:
        row_counts = min_counts

    # The first hulls intersect only if the SVM is inexact or predicts one class everywhere.
    if has_normal:
        increments = np.maximum(min_counts, 1) / class_costs
        weights = estimate.duals / np.repeat(dual_sums, pair.sizes)
    else:
        increments = np.maximum(row_counts, totals / pair.sizes)
        weights, row_counts = None, 1.5 * row_counts
    while True:
        hulls = _make_reduced_hulls(np.minimum(row_counts, totals), min_counts)
        solution = pair.solve_reduced(_bind_pair_weights(hulls, pair), weights)
        if solution.certificate.lower > 0:
            break
        if (row_counts >= totals).all():
            normal = None if solution.normal is None else np.zeros_like(solution.normal)
            certificate = convert_to_margin_certificate(solution.certificate)
            return Hyperplane(hulls, np.empty(0, int), np.empty(0), normal, 0.0, 0.0, certificate)
        row_counts, increments, weights = row_counts + increments, 2 * increments, None

    if is_hard_margin and (row_counts == min_counts).all():
        return bisect_solution(hulls, solution, pair.sizes)
    is_dominant = class_costs * np.minimum(min_counts, 1) > (class_costs * totals)[::-1]
    if has_normal and np.isfinite(estimate.margin):
        threshold = _minimize_hinge_loss(solution.scores, signs, costs, estimate.margin)
    elif is_dominant.any():
        # One row outweighs the whole other class, so no threshold is worth the risk of a new error.
        padding = np.ptp(solution.scores)
        threshold = (
            solution.scores.min() - padding if is_dominant[0] else solution.scores.max() + padding
        )
    else:
        threshold = _minimize_errors(solution.scores, signs, costs)
    return _make_hyperplane(hulls, solution, threshold)


def bisect_solution(hulls: HullPair, solution: PairSolution, sizes: Sequence[int]) -> Hyperplane:
    """Return the hyperplane halfway between the closest points."""
    weights = solution.coefficients * np.repeat(SIGNS, sizes)
    return _make_hyperplane(hulls, solution, weights @ solution.scores / 2)


def _make_hyperplane(hulls: HullPair, solution: PairSolution, threshold: float) -> Hyperplane:
    support = np.flatnonzero(solution.coefficients)
    return Hyperplane(
        hulls,
        support,
        solution.coefficients[support] / solution.distance,
        solution.normal,
        float(threshold + solution.score_offset),
        solution.distance / 2,
        convert_to_margin_certificate(solution.certificate),
    )


def _make_reduced_hulls(row_counts: np.ndarray, min_counts: np.ndarray) -> HullPair:
    """Return hulls whose points average rows with a total sample weight of `row_counts` or more."""
    first, second = (
        Convex() if count <= min_count else Reduced(1 / count)
        for count, min_count in zip(row_counts.tolist(), min_counts.tolist(), strict=True)
    )
    return first, second


def _bind_pair_weights(hulls: HullPair, pair: ClassPair) -> HullPair:
    if pair.sample_weight is None:
        return hulls
    split = pair.sizes[0]
    first, second = (
        hull if isinstance(hull, Convex) else bind_sample_weight(hull, pair.sample_weight[rows])
        for hull, rows in zip(hulls, (slice(split), slice(split, None)), strict=True)
    )
    return first, second


def _minimize_hinge_loss(
    scores: np.ndarray, signs: np.ndarray, costs: np.ndarray, margin: float
) -> float:
    """Return the SVM's threshold, which is a weighted quantile of the loss's breakpoints.

    Rows strictly between their bounds lie at `margin` from it. Without such rows the minimum is
    an interval, and this is its midpoint.
    """
    breakpoints = scores - signs * margin
    order = np.argsort(breakpoints)
    levels = costs[signs < 0].sum() * np.array([1 - COST_SUM_RTOL, 1 + COST_SUM_RTOL])
    return breakpoints[order[np.searchsorted(np.cumsum(costs[order[:-1]]), levels)]].mean()


def _minimize_errors(scores: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> float:
    """Return the threshold with the lowest total cost of misclassified rows."""
    values, groups = np.unique(scores, return_inverse=True)
    padding = np.ptp(values)
    values = np.concatenate([[values[0] - padding], values, [values[-1] + padding]])
    errors = np.cumsum(np.bincount(groups + 1, signs * costs))
    index = np.argmax(errors <= errors.min() + COST_SUM_RTOL * costs.sum())
    return (values[index] + values[index + 1]) / 2
