"""The `ClassPair` for rows in a kernel's feature space."""

import math
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hullopt.capped_simplex import maximize_over_capped_simplex
from hullopt.errors import NotSeparableError
from hullopt.exact.algorithms.smo import SmoState
from hullopt.exact.kernel.embedding import (
    MAX_FACTORED_ROWS,
    create_coordinate_table,
    is_translation_equivariant,
    split_kernel_hull,
)
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.kernel.quadratic_program import (
    SMO_METHOD,
    GramProgram,
    SmoRunner,
    get_bounded_boxes,
)
from hullopt.exact.numerics.tolerances import SUBSAMPLE_SLOPE_TOLERANCE, SVM_SLOPE_TOLERANCE
from hullopt.exact.operations.closest_pair import convert_to_margin_certificate, describe_overlap
from hullopt.exact.operations.distances.dilation import dilate_certificate
from hullopt.exact.operations.separation.class_pair import EuclideanClassPair
from hullopt.exact.operations.separation.soft_margin import (
    HullPair,
    Hyperplane,
    PairSolution,
    SvmEstimate,
    bisect_solution,
)
from hullopt.exact.preprocessing.point_set import SIGNS
from hullopt.exact.solution import make_certification_error
from hullopt.hulls.base import describe_hulls
from hullopt.hulls.bounds import Box
from hullopt.results import Certificate

_INTERSECTION_FACTOR = 8
"""A squared distance below this multiple of its rounding error gives no usable normal."""
_VARIANCE_ERROR_FACTOR = 4
"""Half a squared distance sums entries with weights of 1-norm 2; this is twice their error."""

_PENALTY_PER_VARIANCE = 2.0
_MAX_ROWS_TO_PREFER_FACTORING = 200
_VARIANCE_SAMPLE_SIZE = 32
_MIN_ROWS_FOR_SUBSAMPLE = 2048
_SUBSAMPLE_STRIDE = 16
_SUBSAMPLE_PENALTY_FACTOR = 4
"""With the full C a subsample has too many support rows, and with 16 times C too few."""


class _Candidate(NamedTuple):
    """A solution, and whether it is as accurate as `tol` or the kernel's rounding allows."""

    solution: PairSolution
    is_converged: bool


class KernelClassPair:
    """Two classes: the first `split` points of `gram`, and the others.

    Parameters
    ----------
    gram : GramMatrix
    split : int
    tol : float
        The largest accepted gap, relative to the distance, apart from rounding errors.
    max_variance : float
        An upper limit on the variance in feature space from which C is chosen.
    sample_weight : ndarray of shape (n,), optional
    is_low_rank : bool
        Whether to treat the kernel as a linear one, in coordinates.
    """

    def __init__(
        self,
        gram: GramMatrix,
        split: int,
        tol: float,
        max_variance: float,
        sample_weight: np.ndarray | None = None,
        *,
        is_low_rank: bool,
    ) -> None:
        self.sample_weight = sample_weight
        self._gram, self.sizes, self._tol = gram, (split, gram.n - split), tol
        self._max_variance, self._signs = max_variance, np.repeat(SIGNS, self.sizes)
        self._is_factorable = gram.n <= MAX_FACTORED_ROWS
        self._is_low_rank = is_low_rank and self._is_factorable
        # SMO is slow on an ill-conditioned matrix; stop it once factoring would have been cheaper.
        self._max_iter = 1000 + gram.n**2 // 400 if self._is_factorable else np.inf

    def find_bisector(self, hulls: HullPair) -> Hyperplane:
        """Return the bisector of the closest pair, or raise `NotSeparableError`."""
        (first, first_radius), (second, second_radius) = map(split_kernel_hull, hulls)
        radius = first_radius + second_radius
        solution, is_converged = self._solve_dilated((first, second), radius)
        certificate = dilate_certificate(solution.certificate, radius)
        if certificate.lower == 0:
            raise NotSeparableError(describe_overlap(certificate, None, hulls))
        if not is_converged:
            names = describe_hulls(*hulls)
            remedy = f"They nearly intersect. Tighten {names}, or increase tol={self._tol:g}."
            raise make_certification_error(
                "distance between the hulls", certificate.lower, certificate.upper, remedy
            )
        plane = bisect_solution(hulls, solution, self.sizes)
        return plane._replace(
            offset=plane.offset + (second_radius - first_radius) / 2,
            margin=plane.margin - radius / 2,
            certificate=convert_to_margin_certificate(certificate),
        )

    def estimate_svm(self, costs: np.ndarray) -> SvmEstimate:
        """Approximate the SVM by SMO, or by Newton's method if it is ill-conditioned."""
        if self._is_low_rank:
            return self._embed(center=True).estimate_svm(costs)
        signs = self._signs
        variance = min(self._estimate_variance(), self._max_variance)
        if variance == 0:
            return SvmEstimate(costs, np.inf, 0)
        penalty = _PENALTY_PER_VARIANCE / variance
        bounds = penalty * signs * costs
        state, is_converged = self._solve_svm_dual(
            bounds, self._initialize_svm(bounds), SVM_SLOPE_TOLERANCE
        )
        if not is_converged and self._is_factorable:
            self._is_low_rank = True
            return self._embed(center=True).estimate_svm(costs, 1 / penalty)
        scores = state.gradient + signs
        squared_norm = float(state.coefficients @ scores)
        margin = squared_norm**-0.5 if squared_norm > 0 else np.inf
        return SvmEstimate(costs * (state.coefficients / bounds), margin, np.ptp(scores))

    def solve_reduced(self, hulls: HullPair, initial_weights: np.ndarray | None) -> PairSolution:
        """Return the closest pair; hulls too close to certify count as intersecting."""
        solution, is_converged = self._solve(
            hulls, initial_weights, prefers_factoring=self._is_low_rank
        )
        if is_converged:
            return solution
        return solution._replace(certificate=replace(solution.certificate, lower=0.0))

    def _solve_dilated(self, hulls: HullPair, radius: float) -> _Candidate:
        """Solve for `hulls` until the gap is within `tol` of their distance less `radius`."""
        prefers_factoring = self._is_low_rank or self._gram.n <= _MAX_ROWS_TO_PREFER_FACTORING
        pair, candidate = copy(self), self._solve(hulls, None, prefers_factoring=prefers_factoring)
        while radius and candidate.is_converged:
            certificate = candidate.solution.certificate
            if not 0 < self._tol * (certificate.upper - radius) < certificate.gap:
                break
            pair._tol = self._tol * (1 - radius / certificate.upper) / 2
            refined = pair._solve(hulls, None, prefers_factoring=prefers_factoring)
            if refined.solution.certificate.gap > certificate.gap / 2:  # rounding errors dominate
                return min(candidate, refined, key=lambda each: each.solution.certificate.gap)
            candidate = refined
        return candidate

    def _solve(
        self, hulls: HullPair, initial_weights: np.ndarray | None, *, prefers_factoring: bool
    ) -> _Candidate:
        """Try SMO and coordinates, where they apply, and return the tighter solution."""
        boxes = get_bounded_boxes(hulls, self.sizes)
        if boxes is None or prefers_factoring:
            factored = self._solve_in_coordinates(hulls, initial_weights)
            certificate = factored.solution.certificate
            is_tight = certificate.gap <= self._tol * certificate.upper
            # Dropping the pivots below a kernel's own errors costs accuracy that SMO can keep.
            has_errors = self._gram.accuracy.spectral_error > 0 and not self._is_low_rank
            if boxes is None or is_tight or not has_errors:
                return factored
            candidates = [factored, self._solve_by_smo(boxes, initial_weights)]
        else:
            candidates = [self._solve_by_smo(boxes, initial_weights)]
            if not candidates[0].is_converged and self._is_factorable:
                candidates.append(self._solve_in_coordinates(hulls, initial_weights))
        return min(candidates, key=lambda c: (not c.is_converged, c.solution.certificate.gap))

    def _solve_by_smo(self, boxes: list[Box], initial_weights: np.ndarray | None) -> _Candidate:
        initial = None if initial_weights is None else self._signs * initial_weights
        program = GramProgram(self._gram, self.sizes, boxes)
        result = program.minimize(self._tol, initial_coefficients=initial, max_iter=self._max_iter)
        lower, upper = result.compute_distance_bounds()
        is_intersecting = result.value <= _INTERSECTION_FACTOR * result.rounding_error
        certificate = Certificate(0.0 if is_intersecting else lower, upper, SMO_METHOD)
        distance = math.sqrt(max(result.value, 0))
        scores = result.products / (distance or 1)
        solution = PairSolution(result.coefficients, distance, certificate, scores)
        return _Candidate(solution, is_intersecting or result.is_converged(self._tol))

    def _solve_in_coordinates(
        self, hulls: HullPair, initial_weights: np.ndarray | None
    ) -> _Candidate:
        center = all(map(is_translation_equivariant, hulls))
        coefficients, distance, certificate, *_ = self._embed(center=center).solve_reduced(
            hulls, initial_weights
        )
        embedding = self._gram.factor(center=center)
        error = embedding.entry_error * np.abs(coefficients).sum() ** 2
        error += embedding.spectral_error * (coefficients @ coefficients)
        certificate = replace(
            certificate,
            lower=math.sqrt(max(0, certificate.lower**2 - error)),
            upper=math.sqrt(certificate.upper**2 + error),
            method=f"factored Gram + {certificate.method}",
        )
        scores = self._gram.matvec(coefficients) / (distance or 1)
        solution = PairSolution(coefficients, distance, certificate, scores)
        return _Candidate(solution, is_converged=True)

    def _embed(self, *, center: bool) -> EuclideanClassPair:
        points = self._gram.factor(center=center).drop_constant_coordinate()
        return EuclideanClassPair(
            create_coordinate_table(points), self.sizes[0], self.sample_weight
        )

    def _initialize_svm(self, bounds: np.ndarray) -> np.ndarray:
        """Return coefficients on the rows with the lowest margins in an SVM on a subsample.

        From zero, SMO visits several times as many rows as end up with a nonzero coefficient.
        """
        coefficients, split = np.zeros(len(bounds)), self.sizes[0]
        if len(bounds) < _MIN_ROWS_FOR_SUBSAMPLE:
            return coefficients
        sample_bounds, sample = np.zeros(len(bounds)), slice(None, None, _SUBSAMPLE_STRIDE)
        sample_bounds[sample] = _SUBSAMPLE_PENALTY_FACTOR * bounds[sample]
        state, _ = self._solve_svm_dual(
            sample_bounds, coefficients.copy(), SUBSAMPLE_SLOPE_TOLERANCE
        )
        total = state.coefficients[:split].sum() * _SUBSAMPLE_STRIDE / _SUBSAMPLE_PENALTY_FACTOR
        groups = slice(split), slice(split, None)
        total = min(total, *(abs(bounds[rows].sum()) for rows in groups))
        if total > 0:
            for rows, sign in zip(groups, SIGNS, strict=True):
                cap = np.abs(bounds[rows]) / total
                if self.sample_weight is None:
                    cap = cap[0]
                index, weights = maximize_over_capped_simplex(-sign * state.gradient[rows], cap)
                coefficients[rows][index] = sign * total * weights
        return np.clip(coefficients, np.minimum(bounds, 0), np.maximum(bounds, 0))

    def _solve_svm_dual(
        self, bounds: np.ndarray, coefficients: np.ndarray, slope_tolerance: float
    ) -> tuple[SmoState, bool]:
        """Minimize ``a @ K @ a / 2 - signs @ a`` for a between 0 and `bounds`, with sum zero.

        It starts from, and overwrites, `coefficients`. The flag says whether it converged.
        """
        gradient = self._gram.matvec(coefficients) - self._signs
        state = SmoState(coefficients, gradient, np.minimum(bounds, 0), np.maximum(bounds, 0))
        runner = SmoRunner(self._gram, state, self._gram.n, self._max_iter)
        for _ in runner.iterate(slope_tolerance):
            pass
        return state, runner.slope <= slope_tolerance

    def _estimate_variance(self) -> float:
        """Return half the median squared distance between distinct rows, from a sample."""
        gram = self._gram
        rows = np.arange(0, gram.n, 1 + gram.n // _VARIANCE_SAMPLE_SIZE)
        gram.fetch_rows(rows)
        squared_norms = (gram.diagonal[rows, None] + gram.diagonal) / 2
        variances = squared_norms - gram.cache[gram.slots[rows]]
        errors = _VARIANCE_ERROR_FACTOR * gram.accuracy.eps * np.abs(squared_norms)
        errors += gram.accuracy.spectral_error
        is_distinct = variances > errors
        variances = variances[is_distinct]
        if len(variances) == 0:
            return 0.0
        sample = slice(None, None, 1 + len(variances) // _VARIANCE_SAMPLE_SIZE**2)
        variances = variances[sample]
        if self.sample_weight is None:
            return float(np.sort(variances)[len(variances) // 2])
        weights = np.outer(self.sample_weight[rows], self.sample_weight)[is_distinct][sample]
        return float(np.quantile(variances, 0.5, weights=weights, method="inverted_cdf"))
