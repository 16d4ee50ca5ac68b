"""Verifying a fitted K-ARCH model against its training rows and against exact distances."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from hullopt.arrays import EPS, compute_row_norms, split_into_blocks
from hullopt.errors import CertificationError, InputError, SolverError
from hullopt.estimators.karch_classifier import KArchClassifier
from hullopt.estimators.karch_inspection import compute_facet_slacks, get_fitted_classifier
from hullopt.estimators.validation import validate_test_data
from hullopt.exact.algorithms.dual_active_set import compute_slack_errors
from hullopt.exact.conic.solvers import check_solver
from hullopt.exact.numerics.tolerances import UNIT_NORM_TOLERANCE
from hullopt.exact.operations.projection import project
from hullopt.karch.offsets import view_rows_as_keys
from hullopt.parallel import limit_blas_threads
from hullopt.results import Polyhedron
from hullopt.verify.karch_report import KArchReport
from hullopt.verify.report import Comparison

OFFSET_PADDING_FACTOR = 8
"""The largest slack of a facet, in rounding errors of a projection of the largest entries. Training
adds up to three, a vertex may be four below its offset, and recomputing it adds one."""
_MAX_PROJECTIONS_PER_BLOCK = 2**16

type _NamedComparisons = Iterator[tuple[str, Comparison]]


def verify_karch(
    classifier: Any, X: ArrayLike, y: ArrayLike, queries: ArrayLike, *, solver: str | None = None
) -> KArchReport:
    r"""Compare a fitted K-ARCH model with its training rows and with exact distances.

    A polyhedron :math:`P` with unit directions contains the convex hull of its members :math:`U`,
    so for every query :math:`q` the paper's Eq. 1 is a lower bound:

    .. math:: \max_k \, (w_k \cdot q - h_k) \le d(q, P) \le d(q, \operatorname{conv} U).

    All three are recomputed from ``classifier.polyhedra_``, the last two with certificates. So are
    the coverage of the training rows, the effective vertices, ``loo_bound_`` and the predictions.

    Parameters
    ----------
    classifier : KArchClassifier or KArchSearch
        Fitted.
    X : array-like of shape (n, d)
    y : array-like of shape (n,)
        The rows and labels that it was fitted on, in the same order.
    queries : array-like of shape (m, d)
    solver : str, optional
        A CVXPY solver for the declarative models. By default, the fastest path that certifies.

    Returns
    -------
    KArchReport

    Examples
    --------
    >>> import hullopt as ho
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = ho.KArchClassifier(n_facets=32, random_state=0).fit(X, y)
    >>> report = ho.verify_karch(classifier, X, y, queries=X[::10] + 0.5)
    >>> report.ok, report.n_facets
    (True, 32)
    """
    model = get_fitted_classifier(classifier)
    rows, labels = _validate_training_set(model, X, y)
    points, solver = validate_test_data(model, queries), check_solver(solver)
    polyhedra = model.polyhedra_
    if not polyhedra:
        raise InputError("classifier.polyhedra_ is empty, so it has no distances; fit it again.")
    class_masks = np.array([[each.label == c for each in polyhedra] for c in model.classes_])

    with limit_blas_threads():
        approximate = _Distances.stack(list(_evaluate_eq_1(points, polyhedra)))
        to_polyhedron = _Distances.stack([_solve_polyhedron(points, p, solver) for p in polyhedra])
        to_hull = _Distances.stack(
            [_solve_hull(points, rows[p.members], solver) for p in polyhedra]
        )
        parts = [
            ("classes have a polyhedron", Comparison.from_conditions(class_masks.any(axis=1))),
            *_compare_polyhedra(model, rows, labels),
            *_compare_training_rows(model, rows, labels, np.asarray(classifier.predict(X))),
            *_compare_loo_bound(model, rows, classifier.loo_bound_),
            *_compare_outputs(classifier, queries, approximate.reduce_by_class(class_masks)),
        ]
    rounding_errors = approximate.upper - approximate.distance
    for name, excess in (
        ("Eq. 1 <= to polyhedron", approximate.distance - to_polyhedron.upper),
        ("to polyhedron <= to hull", to_polyhedron.lower - to_hull.upper),
    ):
        parts.append((name, Comparison.from_errors(excess, rounding_errors)))
    predictions = approximate.reduce_by_class(class_masks).distance.argmin(axis=1)
    return KArchReport(
        n_facets=max(len(each.offsets) for each in polyhedra),
        approximate=approximate.distance,
        to_polyhedron=to_polyhedron.distance,
        to_hull=to_hull.distance,
        polyhedron_disagreement=_compute_disagreement(to_polyhedron, class_masks, predictions),
        hull_disagreement=_compute_disagreement(to_hull, class_masks, predictions),
        comparisons=_group_comparisons(parts),
    )


class _Distances(NamedTuple):
    """Distances and their bounds, with a row per query."""

    distance: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def stack(cls, columns: list[Self]) -> Self:
        return cls(*np.stack(columns, axis=-1))

    def reduce_by_class(self, class_masks: np.ndarray) -> _Distances:
        """Return the minimum over each class, for the (classes, polyhedra) `class_masks`."""
        values = np.array(self)
        minima = [values[:, :, mask].min(axis=2, initial=np.inf) for mask in class_masks]
        return _Distances(*np.stack(minima, axis=-1))


def _validate_training_set(
    model: KArchClassifier, X: ArrayLike, y: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    rows, labels = validate_test_data(model, X), np.ravel(y)
    if not len(rows) == len(labels) == len(model.noisy_):
        raise InputError(
            f"The classifier was fitted on {len(model.noisy_)} rows, but X has {len(rows)} and y "
            f"has {len(labels)}. Pass the training set as X and y, and other rows as queries."
        )
    return rows, labels


def _evaluate_eq_1(points: np.ndarray, polyhedra: list[Polyhedron]) -> Iterator[_Distances]:
    """Yield Eq. 1 and its rounding interval, independently of the classifier's compiled code."""
    for _, run in groupby(polyhedra, lambda polyhedron: id(polyhedron.directions)):
        group = list(run)
        W, distances = group[0].directions, np.empty((len(group), len(points)))
        for block in split_into_blocks(len(points), len(W), _MAX_PROJECTIONS_PER_BLOCK):
            projections = W @ points[block].T
            violations = np.empty_like(projections)
            for each, out in zip(group, distances, strict=True):
                out[block] = np.subtract(projections, each.offsets[:, None], violations).max(axis=0)
        max_entries = np.abs(W).max(axis=0, keepdims=True)  # any facet may attain the maximum
        projection_errors = compute_slack_errors(points, max_entries, 0.0)[:, 0]
        for values in distances:
            errors = 2 * projection_errors + 4 * EPS * np.abs(values)
            errors[np.isinf(errors)] = np.nan  # so that infinite offsets fail every check
            yield _Distances(values, values - errors, values + errors)


def _solve_polyhedron(points: np.ndarray, polyhedron: Polyhedron, solver: str | None) -> _Distances:
    """Return NaN for a polyhedron that is empty or not finite, so that it fails its checks."""
    try:
        if np.isfinite(polyhedron.offsets).all():
            exact = project(points, polyhedron, solver=solver)
            return _Distances(exact.distance, exact.certificate.lower, exact.certificate.upper)
    except SolverError:
        raise
    except CertificationError, InputError:
        pass
    return _Distances(*np.full((3, len(points)), np.nan))


def _solve_hull(points: np.ndarray, members: np.ndarray, solver: str | None) -> _Distances:
    if len(members) == 0:
        return _Distances(*np.full((3, len(points)), np.nan))
    exact = project(points, members, solver=solver)
    return _Distances(exact.distance, exact.certificate.lower, exact.certificate.upper)


def _compute_max_padding(rows: np.ndarray) -> float:
    projection_error = (math.sqrt(rows.shape[1]) + 4) * EPS * math.hypot(*np.abs(rows).max(axis=0))
    return OFFSET_PADDING_FACTOR * projection_error


def _compare_polyhedra(
    model: KArchClassifier, rows: np.ndarray, labels: np.ndarray
) -> _NamedComparisons:
    """Check the directions, offsets and members of each polyhedron."""
    padding = _compute_max_padding(rows)
    for each in model.polyhedra_:
        norm_errors = np.abs(compute_row_norms(each.directions) - 1)
        yield "directions have length one", Comparison.from_errors(norm_errors, UNIT_NORM_TOLERANCE)
        slacks = compute_facet_slacks(each, rows)
        yield "offsets touch a member", Comparison.from_errors(slacks, padding)
        is_positive = (labels[each.members] == each.label) & ~model.noisy_[each.members]
        yield "members have its label", Comparison.from_conditions(is_positive)


def _compare_training_rows(
    model: KArchClassifier, rows: np.ndarray, labels: np.ndarray, predictions: np.ndarray
) -> _NamedComparisons:
    """Check which polyhedra contain each training row, and the class that it receives."""
    is_excluded, is_ambiguous = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    for each, distances in zip(
        model.polyhedra_, _evaluate_eq_1(rows, model.polyhedra_), strict=True
    ):
        is_negative = labels != each.label
        member_distances = distances.distance[each.members]
        rounding_errors = distances.upper[each.members] - member_distances
        yield "members are inside", Comparison.from_errors(member_distances, rounding_errors)
        if each.exclusive:
            is_excluded &= ~is_negative | (distances.distance > 0)
        is_ambiguous |= is_negative & (distances.lower <= 0)
    yield "rivals are outside", Comparison.from_conditions(is_excluded[~model.noisy_])
    is_covered = _count_memberships(model) > 0
    yield "coverage matches uncovered_", Comparison.from_conditions(is_covered != model.uncovered_)
    is_correct = (predictions == labels)[~model.uncovered_ & ~is_ambiguous]
    yield "predict labels covered rows", Comparison.from_conditions(is_correct)


def _count_memberships(model: KArchClassifier) -> np.ndarray:
    """Return the number of exclusive polyhedra that have each training row as a member."""
    counts = np.zeros(len(model.noisy_), int)
    for each in model.polyhedra_:
        counts[each.members] += int(each.exclusive)
    return counts


def _compare_loo_bound(
    model: KArchClassifier, rows: np.ndarray, loo_bound: float
) -> _NamedComparisons:
    """Check the effective vertices, where rounding cannot decide them, and the bound on them."""
    counts, padding = _count_memberships(model), _compute_max_padding(rows)
    _, groups = np.unique(view_rows_as_keys(rows), return_inverse=True)
    is_possible, is_required = np.zeros((2, len(rows)), bool)
    for each in model.polyhedra_:
        members = each.members[np.unique(groups[each.members], return_index=True)[1]]
        indices, facets = _find_tight_pairs(each, rows[members], padding)
        vertices = members[indices]
        is_effective = (counts[vertices] == 1) & each.exclusive
        is_possible[groups[vertices[is_effective]]] = True
        is_required[groups[vertices[is_effective & (np.bincount(facets)[facets] == 1)]]] = True
    claimed = np.bincount(groups[model.effective_vertices_], minlength=len(rows))
    is_valid = (is_required <= claimed) & (claimed <= is_possible)
    yield "effective vertices match", Comparison.from_conditions(is_valid[groups])
    expected = np.mean((model.effective_vertices_ & is_possible[groups]) | (counts == 0))
    errors = np.abs(np.array([loo_bound, model.loo_bound_]) - expected).max()
    yield "loo_bound_ matches", Comparison.from_errors(errors, EPS)


def _find_tight_pairs(polyhedron: Polyhedron, rows: np.ndarray, tolerance: float) -> np.ndarray:
    """Return (2, pairs) indices of `rows` and of the facets whose offsets they attain."""
    W, thresholds = polyhedron.directions, polyhedron.offsets - tolerance
    flat_indices = [np.empty(0, np.intp)]
    for block in split_into_blocks(len(rows), len(W)):
        flat_indices.append(block.start * len(W) + np.flatnonzero(rows[block] @ W.T >= thresholds))
    return np.array(np.divmod(np.concatenate(flat_indices), len(W)))


def _compare_outputs(
    classifier: Any, queries: ArrayLike, expected: _Distances
) -> _NamedComparisons:
    """Check the classifier's methods against the (queries, classes) values of Eq. 1."""
    claimed = np.asarray(classifier.hull_distances(queries))
    if claimed.shape != expected.distance.shape:
        claimed = np.full(expected.distance.shape, np.nan)
    with np.errstate(invalid="ignore"):  # a class without a polyhedron is at infinity
        errors, tolerances = np.abs(claimed - expected.distance), expected.upper - expected.distance
    yield "hull_distances are Eq. 1", Comparison.from_errors(errors, tolerances)
    is_predicted = np.asarray(classifier.predict(queries))[:, None] == classifier.classes_
    is_nearest = expected.lower <= expected.upper.min(axis=1, keepdims=True)
    yield "predict minimizes Eq. 1", Comparison.from_conditions((is_predicted & is_nearest).any(1))


def _compute_disagreement(
    exact: _Distances, class_masks: np.ndarray, predictions: np.ndarray
) -> float:
    """Return the fraction of queries that are provably nearer to a class other than predicted."""
    _, lower, upper = exact.reduce_by_class(class_masks)
    return float(np.mean(upper.min(axis=1) < lower[np.arange(len(predictions)), predictions]))


def _group_comparisons(parts: list[tuple[str, Comparison]]) -> dict[str, Comparison]:
    groups = defaultdict(list)
    for name, comparison in parts:
        groups[name].append(comparison)
    return {name: Comparison.concatenate(group) for name, group in groups.items()}
