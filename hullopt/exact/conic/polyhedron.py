"""Multipliers for the distance to a polyhedron from its CVXPY model, for an algorithm to refine."""

from functools import partial

import numpy as np

from hullopt import models
from hullopt.exact.conic.backends import get_backend
from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.cone_program import compile_program
from hullopt.exact.conic.fallback import Bounds, Task, solve_with_fallback
from hullopt.exact.conic.scaled_program import Instance, ScaledProgram

_MAX_SLACK = 1e6
"""Slacks are clipped to this multiple of the largest violation, so that a solver keeps digits."""


class PolyhedronProblem:
    """Minimizes ``‖z‖`` subject to ``W @ z <= slacks``. The model is compiled on first use."""

    def __init__(self, W: np.ndarray, solver: str) -> None:
        self._W, self._solver, self._cache = W, solver, ModelCache()

    def estimate_multipliers(self, slacks: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return unchecked multipliers for (m, K) `slacks` of minimum -1, and the solvers used."""
        multipliers, solvers = np.zeros(slacks.shape), []
        for i, query_slacks in enumerate(np.minimum(slacks, _MAX_SLACK)):
            outcome = solve_with_fallback(partial(self._list_tasks, query_slacks), self._solver)
            if outcome.value is not None:
                multipliers[i] = outcome.value
                solvers.append(outcome.solver)
        return multipliers, solvers

    def _list_tasks(self, slacks: np.ndarray, solver: str) -> list[Task[np.ndarray]]:
        program = self._get_program(squared=False)
        if not get_backend(program, solver):
            program = self._get_program(squared=True)
        facets = slice(program.cones.zero_count, program.cones.linear_count)
        b = program.b.copy()
        b[facets] = slacks / program.row_scales[facets]

        def read_multipliers(x: np.ndarray, y: np.ndarray) -> Bounds[np.ndarray]:
            return Bounds(0, np.inf, np.inf, np.maximum(0, y[facets]) / program.row_scales[facets])

        return [Task(Instance(program, b, program.c), read_multipliers)]

    def _get_program(self, *, squared: bool) -> ScaledProgram:
        return self._cache.get_or_build(squared, partial(self._build_program, squared=squared))

    def _build_program(self, *, squared: bool) -> ScaledProgram:
        facet_count, d = self._W.shape
        model = models.polyhedron_distance(
            np.zeros(d), self._W, np.zeros(facet_count), squared=squared
        )
        program = compile_program(model.problem, "the polyhedron")
        known_scales = np.zeros(len(program.c))
        known_scales[program.get_columns(model.nearest)] = 1
        return ScaledProgram(program, known_scales)
