"""Checking a user's hull against the rules that the rest of the library relies on."""

import pickle
import sys
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from hullopt.arrays import compute_safe_row_norms, normalize_rows
from hullopt.errors import CertificationError, HullOptError, InputError
from hullopt.exact.conic.feasibility import WeightChecker, compute_sum_range
from hullopt.exact.conic.problem import ConicProblem
from hullopt.exact.numerics.tolerances import (
    RAW_SUPPORT_RTOL,
    SUPPORT_COMPARISON_RTOL,
    USER_ORACLE_RTOL,
)
from hullopt.exact.operations.diagnosis import diagnose_path
from hullopt.exact.operations.projection import support
from hullopt.exact.preprocessing.point_set import PointSet, compute_common_scale
from hullopt.hulls import Hull
from hullopt.hulls.arguments import validate_hull
from hullopt.hulls.base import call_linear_oracle, convert_points, has_linear_oracle
from hullopt.hulls.box import has_closed_form_support
from hullopt.models.parts import get_hull_constraints, get_offset_constraints
from hullopt.tables import Table, read_points
from hullopt.verify.report import Comparison, Report

_SOLVER = "CLARABEL"
_DEFAULT_SHAPE, _WIDE_SHAPE = (20, 3), (6, 11)
_SMALL_ROW_COUNT, _LARGE_ROW_COUNT = 7, 53
_PREREQUISITES = ("convex", "offset", "not empty", "unit_free", "solves", "maximize_linear")

type _SumRange = tuple[float, float]
type _Check = Callable[[Hull, np.ndarray], str | None]


@dataclass(frozen=True, eq=False, repr=False)
class HullReport(Report):
    """The result of :func:`check_hull`. It prints as a table.

    Attributes
    ----------
    name : str
        The hull's class.
    checks : dict
        For each check that was run, None if it passed, and otherwise its problem.
    path : {"active set", "oracle", "linear constraints", "conic"} or None
        The solve path of Euclidean distances, or None if the hull is faulty. "conic" calls a CVXPY
        solver for each query, and is much slower than the others.
    suggestions : tuple of str
        What keeps the hull on the conic path, and what would make it faster.
    """

    name: str
    checks: dict[str, str | None]
    path: str | None = None
    suggestions: tuple[str, ...] = ()

    @property
    def comparisons(self) -> dict[str, Comparison]:  # type: ignore[override]
        """One boolean case for each check."""
        return {name: Comparison.from_conditions(not text) for name, text in self.checks.items()}

    @property
    def problems(self) -> list[str]:
        """What is wrong, each with its remedy."""
        return [problem for problem in self.checks.values() if problem]

    def _get_title(self) -> str:
        return self.name

    def _list_rows(self) -> list[tuple[str, str]]:
        rows = [(name, problem or "ok") for name, problem in self.checks.items()]
        if self.path:
            rows.append(("path", self.path))
        return rows + [("suggestion", text) for text in self.suggestions]


def check_hull(
    hull: Hull, points: ArrayLike | None = None, *, raise_on_failure: bool = True
) -> HullReport:
    r"""Test a hull, and report each problem with its remedy, or else its solve path.

    It must be clonable, and picklable if its class can be imported. Its constraints must be
    convex by CVXPY's rules, allow some weights, and agree with ``sums_to_one``. Any offset
    constraints must be convex and feasible too. A closed-form support function must equal, and the
    weights of ``maximize_linear`` must be feasible and attain, the optimum of the constraints,

    .. math:: H(w) = \max \, w \cdot X^\top \alpha \quad \text{subject to} \quad \alpha \in A,

    and a ``unit_free`` hull must be equivariant under scaling and translation. These are
    tested in a few directions, so passing is evidence and not proof. The checks are repeated with
    fewer rows, more rows, and more columns than rows, skipping any size at which the hull is empty
    or its parameters do not apply.

    Parameters
    ----------
    hull : Hull
    points : array-like of shape (n, d), optional
        By default, 20 fixed points in three dimensions.
    raise_on_failure : bool
        If False, return the report of a faulty hull too.

    Returns
    -------
    HullReport

    Raises
    ------
    InputError
        If the hull is faulty; the message lists every problem.

    Examples
    --------
    >>> import hullopt as ho
    >>> report = ho.check_hull(ho.Flexible(2))
    >>> report.ok, report.path
    (True, 'active set')
    >>> class Heavy(ho.Hull):
    ...     def constraints(self, weights, points):
    ...         return [weights >= 1]
    >>> report = ho.check_hull(Heavy(), raise_on_failure=False)
    >>> report.problems[0].split(":")[0]
    'The hull is empty on 20 points'
    """
    hull = validate_hull(hull)
    X = _make_points(*_DEFAULT_SHAPE) if points is None else read_points(points, "points").values
    checks = {
        "clones": _run_check(_check_cloning, hull, X),
        "pickles": _run_check(_check_pickling, hull, X),
        **_run_model_checks(hull, X),
    }
    if not any(checks.get(name) for name in (*_PREREQUISITES, "support")):
        for other in _generate_other_points(X):
            must_apply = points is None and len(other) > len(X) and other.shape[1] == X.shape[1]
            if problems := _find_problems_at_other_size(hull, other, must_apply=must_apply):
                checks |= problems
                break
    report = HullReport(type(hull).__name__, checks)
    if report.ok:
        path, suggestions = diagnose_path(PointSet(Table.from_array(X), hull))
        return replace(report, path=path, suggestions=tuple(suggestions))
    if raise_on_failure:
        raise InputError("\n- ".join([f"{report.name} is not a valid hull:", *report.problems]))
    return report


def _make_points(n: int, d: int) -> np.ndarray:
    """Return points that are neither centered nor of radius one, which would hide some errors."""
    scales, shifts = np.resize([2, 1, 0.5], d), np.resize([1, -2, 3], d)
    return np.random.default_rng(0).standard_normal((n, d)) * scales + shifts


def _generate_other_points(X: np.ndarray) -> Iterator[np.ndarray]:
    """Yield point sets of other shapes, of which some keep the rows or the columns of `X`."""
    n, d = X.shape
    shapes = [(_SMALL_ROW_COUNT, d), (_LARGE_ROW_COUNT, d), _WIDE_SHAPE]
    if n <= _LARGE_ROW_COUNT:
        shapes.append((n, n + 3 if d < n else 2))
    for shape in dict.fromkeys(shapes):
        if shape != X.shape:
            yield _make_points(*shape)


def _find_problems_at_other_size(hull: Hull, X: np.ndarray, *, must_apply: bool) -> dict[str, str]:
    """Return the failed checks, or none if the hull is undefined, empty or degenerate on `X`."""
    try:
        hull.constraints(cp.Variable(len(X)), X.copy())
    except Exception as error:  # as for a parameter with one entry per row
        if isinstance(error, HullOptError) or not must_apply:
            return {}
    checks = _run_model_checks(hull, X, skip_uncertified=True)
    return {
        name: f"On points of shape {X.shape}: {problem}"
        for name, problem in checks.items()
        if problem and name in ("convex", "offset", "unit_free", "maximize_linear", "support")
    }


def _run_model_checks(
    hull: Hull, X: np.ndarray, *, skip_uncertified: bool = False
) -> dict[str, str | None]:
    """Run the checks of what the hull declares, until a prerequisite of the others fails."""
    if problem := _run_check(_check_convexity, hull, X):
        return {"convex": problem}
    solve = cache(partial(support, _make_directions(X), X, hull, solver=_SOLVER))
    get_sum_range = cache(lambda: _compute_sum_range(hull, X))
    checks: dict[str, _Check] = {
        **({"offset": _check_offset} if hull.has_offset else {}),
        "not empty": partial(_check_feasibility, get_sum_range),
        "sums_to_one": partial(_check_sums_to_one, get_sum_range),
    }
    if hull.unit_free and not isinstance(type(hull).unit_free, property):  # not if it is derived
        checks["unit_free"] = _check_unit_free
    checks["solves"] = partial(_check_solving, solve)
    core = hull.split_dilation()[0]
    if has_linear_oracle(core) and not core.has_offset:
        checks["maximize_linear"] = _check_oracle
    if has_closed_form_support(hull):
        checks["support"] = partial(_check_support, solve)
    results: dict[str, str | None] = {"convex": None}
    for name, check in checks.items():
        try:
            results[name] = _run_check(check, hull, X, raise_uncertified=skip_uncertified)
        except CertificationError:
            break
        if results[name] and name in _PREREQUISITES:
            break
    return results


def _run_check(
    check: _Check, hull: Hull, X: np.ndarray, *, raise_uncertified: bool = False
) -> str | None:
    try:
        return check(hull, X)
    except HullOptError as error:
        if raise_uncertified and isinstance(error, CertificationError):
            raise
        return str(error)
    except Exception as error:  # the user's code may raise anything
        return f"Using the hull on points of shape {X.shape} raised {error!r}. Fix that error."


def _check_cloning(hull: Hull, X: np.ndarray) -> str | None:
    remedy = "Let __init__ store each argument under its own name, unchanged, and do nothing else."
    try:
        clone(hull)
    except (AttributeError, RuntimeError, TypeError) as error:
        return f"The hull cannot be cloned ({error}). {remedy}"
    return None


def _check_pickling(hull: Hull, X: np.ndarray) -> str | None:
    hull_class = type(hull)
    imported_class = reduce(
        lambda scope, name: getattr(scope, name, None),
        hull_class.__qualname__.split("."),
        sys.modules.get(hull_class.__module__),
    )
    try:
        if imported_class is hull_class:
            pickle.loads(pickle.dumps(hull))
    except (AttributeError, TypeError, pickle.PickleError) as error:
        return (
            f"The hull cannot be pickled ({error}). Store only plain values, and functions "
            "defined at module level."
        )
    return None


def _check_convexity(hull: Hull, X: np.ndarray) -> None:
    get_hull_constraints(hull, cp.Variable(len(X)), X)


def _check_offset(hull: Hull, X: np.ndarray) -> None:
    get_offset_constraints(hull, cp.Variable(X.shape[1]), X)


def _compute_sum_range(hull: Hull, X: np.ndarray) -> _SumRange:
    return compute_sum_range(PointSet(Table.from_array(X), hull))


def _check_feasibility(
    get_sum_range: Callable[[], _SumRange], hull: Hull, X: np.ndarray
) -> str | None:
    minimum, maximum = get_sum_range()
    prefix = f"The hull is empty on {len(X)} points:"
    remedy = "Relax the constraints, or check it on the points that it is meant for"
    if minimum == np.inf:
        return f"{prefix} no weights satisfy its constraints. {remedy}."
    if hull.sums_to_one and (
        minimum > 1 + SUPPORT_COMPARISON_RTOL or maximum < 1 - SUPPORT_COMPARISON_RTOL
    ):
        return (
            f"{prefix} its weights sum to between {minimum:.6g} and {maximum:.6g}, never to one. "
            f"{remedy}, or set sums_to_one = False."
        )
    return None


def _check_sums_to_one(
    get_sum_range: Callable[[], _SumRange], hull: Hull, X: np.ndarray
) -> str | None:
    if not hull.sums_to_one and np.allclose(get_sum_range(), 1, rtol=SUPPORT_COMPARISON_RTOL):
        return (
            "The constraints make the weights sum to one, but sums_to_one is False, so the points "
            "are never centered and digits are lost far from the origin. Set sums_to_one = True."
        )
    return None


def _check_solving(solve: Callable[[], np.ndarray], hull: Hull, X: np.ndarray) -> None:
    solve()


def _check_support(solve: Callable[[], np.ndarray], hull: Hull, X: np.ndarray) -> str | None:
    directions, expected = _make_directions(X), solve()
    # The library may pass normalized points to the closed form, and a user passes raw ones.
    point_set = PointSet(Table.from_array(X), hull)
    problem = ConicProblem([point_set], compute_common_scale([point_set]), None)
    for values in (problem.compute_support(directions), hull.support(directions.copy(), X.copy())):
        for i in _find_mismatches(np.asarray(values), expected, directions, X)[:1]:
            return (
                f"The support method gives {values[i]:.6g} in the direction "
                f"{directions[i].round(3)}, but the constraints give {expected[i]:.6g} with "
                f"sums_to_one = {hull.sums_to_one}. Correct the method, or remove it."
            )
    return None


def _check_oracle(hull: Hull, X: np.ndarray) -> str | None:
    hull, directions = hull.split_dilation()[0], _make_directions(X)
    points, checker = convert_points(hull, X)[0], WeightChecker(PointSet(Table.from_array(X), hull))
    expected = support(directions, X, hull, solver=_SOLVER)
    scores = directions @ (X - X.mean(axis=0) * hull.sums_to_one).T
    cases = {"scores": scores, "small scores": scores / 2**20, "tied scores": np.sign(scores)}
    for name, values in cases.items():
        weights = call_linear_oracle(hull, values, points)
        for i in np.flatnonzero(~checker.check_weights(weights, USER_ORACLE_RTOL))[:1]:
            return (
                f"maximize_linear returns infeasible weights for {name}: they range from "
                f"{weights[i].min():.6g} to {weights[i].max():.6g} and sum to "
                f"{weights[i].sum():.6g}. Correct the method, or remove it."
            )
        if name == "tied scores":  # they are the scores of no direction
            continue
        actual = np.vecdot(weights @ X, directions)
        for i in _find_mismatches(actual, expected, directions, X)[:1]:
            return (
                f"maximize_linear is not optimal for {name}: its weights give {actual[i]:.6g} in "
                f"the direction {directions[i].round(3)}, but the constraints allow "
                f"{expected[i]:.6g}. Correct the method, or remove it."
            )
    return None


def _check_unit_free(hull: Hull, X: np.ndarray) -> str | None:
    undeclared = copy(hull)
    undeclared.unit_free = False
    centered = X - X.mean(axis=0) * hull.sums_to_one
    normalized = centered / (compute_safe_row_norms(centered).max() or 1)
    shift = np.cos(np.arange(X.shape[1])) * hull.sums_to_one
    directions = _make_directions(X)
    declared = support(directions, normalized, hull, solver=_SOLVER)
    for scale, offset in ((1 / 16, 0 * shift), (16, 0 * shift), (1, 2 * shift)):
        transformed = scale * normalized + offset
        try:
            actual = support(directions, transformed, undeclared, solver=_SOLVER)
        except InputError:  # empty only in these units
            actual = np.full(len(directions), -np.inf)
        expected = scale * declared + directions @ offset
        if len(_find_mismatches(actual, expected, directions, transformed)):
            return (
                "The hull declares unit_free, but its shape changes when the points are scaled or "
                "shifted. Set unit_free = False, or measure lengths relative to the points' spread."
            )
    return None


def _make_directions(X: np.ndarray) -> np.ndarray:
    """Return random directions and that of the mean, against which a cone is often bounded."""
    random_directions = np.random.default_rng(1).normal(size=(5, X.shape[1]))
    random_directions[0] = np.abs(random_directions[0])  # where a signed offset is bounded
    directions = normalize_rows(np.vstack([random_directions, X.mean(axis=0)]))
    return np.vstack([directions, -directions])


def _find_mismatches(
    values: np.ndarray, expected: np.ndarray, directions: np.ndarray, X: np.ndarray
) -> np.ndarray:
    """Return the indices of the directions in which two support functions differ."""
    mean = X.mean(axis=0)
    atol = SUPPORT_COMPARISON_RTOL * compute_safe_row_norms(X - mean).max()
    atol += RAW_SUPPORT_RTOL * compute_safe_row_norms(X).max()
    offsets = directions @ mean
    return np.flatnonzero(
        ~np.isclose(values - offsets, expected - offsets, SUPPORT_COMPARISON_RTOL, atol)
    )
