"""The solver fallback loop. A result is accepted by its recomputed bounds, never by its status."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from hullopt.exact.conic.backends import get_backend
from hullopt.exact.conic.scaled_program import Instance
from hullopt.exact.conic.solvers import (
    FAST_OPTIONS,
    RELAXED_OPTIONS,
    STRICT_OPTIONS,
    list_installed_solvers,
    make_unsupported_error,
)

_FALLBACK_SOLVERS = ("CLARABEL", "ECOS", "SCS")


class Bounds[Value](NamedTuple):
    """Bounds on an optimal value, the widest acceptable gap, and the solution that proves them."""

    lower: float
    upper: float
    tolerance: float
    value: Value


class Task[Value](NamedTuple):
    """An instance, and the function that bounds its optimum from a solver's ``x`` and ``y``.

    A strict task needs a more accurate solution than its bounds show, so it skips `FAST_OPTIONS`.
    A local task scales some variables by tiny factors, so its rays do not prove infeasibility.
    """

    instance: Instance
    compute_bounds: Callable[[np.ndarray, np.ndarray], Bounds[Value] | None]
    is_strict: bool = False
    is_local: bool = False


class Status(Enum):
    """What has been proved about a problem."""

    CERTIFIED = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()
    """The objective is unbounded, provided that the problem is feasible."""
    UNCERTIFIED = auto()


class Outcome[Value](NamedTuple):
    """The tightest bounds that were found. `value` is None unless they are certified."""

    status: Status
    lower: float
    upper: float
    value: Value | None
    solver: str


def solve_with_fallback[Value](
    generate_tasks: Callable[[str], Iterable[Task[Value]]], solver: str | None
) -> Outcome[Value]:
    """Try each solver, from `solver` on, on the equivalent tasks that are generated for it.

    Stop when the gap between a task's bounds is within its tolerance, or when a ray is verified.
    """
    lower, upper, is_supported = -np.inf, np.inf, False
    for name, options in _generate_configurations(solver):
        for instance, compute_bounds, is_strict, is_local in generate_tasks(name):
            backend = get_backend(instance.program, name)
            is_supported |= backend is not None
            task_options = (
                STRICT_OPTIONS[name] if is_strict and options is FAST_OPTIONS.get(name) else options
            )
            if backend is None or (iterate := backend.solve(instance, task_options)) is None:
                continue
            x, y = iterate
            with np.errstate(over="ignore", invalid="ignore"):  # the iterates may have diverged
                is_finite = np.isfinite(x).all() and np.isfinite(y).all()
                if is_finite and (bounds := compute_bounds(x, y)):
                    if bounds.upper - bounds.lower <= bounds.tolerance:
                        return Outcome(Status.CERTIFIED, *bounds[:2], bounds.value, name)
                    lower, upper = max(lower, bounds.lower), min(upper, bounds.upper)
                may_be_infeasible = upper == np.inf and not is_local
                if may_be_infeasible and instance.program.is_infeasibility_ray(instance.b, y):
                    return Outcome(Status.INFEASIBLE, np.inf, np.inf, None, name)
                if instance.program.is_unbounded_ray(instance.c, x):
                    return Outcome(Status.UNBOUNDED, -np.inf, -np.inf, None, name)
        if not is_supported:
            raise make_unsupported_error(name)
    return Outcome(Status.UNCERTIFIED, min(lower, upper), upper, None, name)


def _generate_configurations(solver: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in dict.fromkeys([solver, *_FALLBACK_SOLVERS]):
        if name in list_installed_solvers():
            tables = FAST_OPTIONS, STRICT_OPTIONS, RELAXED_OPTIONS
            for options in [table[name] for table in tables if name in table] or [{}]:
                yield name, options
