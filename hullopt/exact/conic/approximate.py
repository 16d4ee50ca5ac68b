"""Uncertified weights from a named solver, for an algorithm that refines and certifies them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from hullopt import models
from hullopt.exact.conic.solvers import (
    RELAXED_OPTIONS,
    is_supported,
    make_unsupported_error,
    run_solver,
)
from hullopt.hulls import Convex, Hull


class ApproximateModel:
    """Minimizes ``‖Σ weights @ rows - target‖`` over one or two sets. One set compiles once."""

    def __init__(self, sets: Sequence[np.ndarray], hulls: Sequence[Hull], solver: str) -> None:
        self._sets, self._hulls, self._solver = sets, hulls, solver
        self._options = RELAXED_OPTIONS.get(solver, {})
        if len(sets) == 1:
            self._query = cp.Parameter(sets[0].shape[1], value=np.zeros(sets[0].shape[1]))
            build = partial(models.projection, self._query, sets[0], hulls[0])
            self._model = _compile_supported_model(solver, build, partial(build, squared=True))

    def solve(self, target: np.ndarray) -> list[np.ndarray] | None:
        """Return the weights of each set, or None if the solver failed."""
        if len(self._sets) == 1:
            self._query.value = target
            status = run_solver(self._model.problem, self._solver, self._options)
            weights = [self._model.weights.value]
        else:
            status, weights = self._solve_pair(self._sets[0], target - self._sets[1])
        has_solution = status in cp.settings.SOLUTION_PRESENT
        return weights if has_solution and all(np.isfinite(w).all() for w in weights) else None

    def _solve_pair(self, U: np.ndarray, V: np.ndarray) -> tuple[str, list[np.ndarray]]:
        build_pair = partial(models.closest_pair, U, V, (self._hulls[0], self._hulls[1]))
        is_convex = all(hull == Convex() for hull in self._hulls)
        build_conic = partial(models.svm_h1, U, V) if is_convex else build_pair
        model = _compile_supported_model(
            self._solver, build_conic, partial(build_pair, squared=True)
        )
        status = run_solver(model.problem, self._solver, self._options)
        if isinstance(model, models.PairModel):
            return status, [np.asarray(weights.value, float) for weights in model.weights]
        # SVM_h1 is the dual of the closest pair: its multipliers are half the weights.
        multipliers = [constraint.dual_value for constraint in model.problem.constraints[:2]]
        if any(values is None for values in multipliers):
            return cp.SOLVER_ERROR, []
        return status, [2 * np.atleast_1d(values) for values in multipliers]


def _compile_supported_model(solver: str, *builders: Callable[[], Any]) -> Any:
    """Build and compile the first of several equivalent models that `solver` supports."""
    for build in builders:
        if is_supported((model := build()).problem, solver):
            return model
    raise make_unsupported_error(solver)
