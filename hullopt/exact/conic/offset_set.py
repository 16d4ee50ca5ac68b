"""The offsets that a hull allows, whose magnitude is unrelated to that of its points."""

from functools import partial

import cvxpy as cp
import numpy as np

from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.cone_program import compile_program
from hullopt.exact.conic.fallback import Status
from hullopt.exact.conic.linear_objective import LinearMaximizer, Maximum
from hullopt.exact.conic.local_scales import MAX_SCALE_RATIO
from hullopt.exact.conic.normalized_hull import NormalizedHull
from hullopt.exact.conic.scaled_program import ScaledProgram
from hullopt.exact.numerics.scaling import round_up_to_power_of_two


class OffsetSet:
    """The offset `variable` of a hull, in normalized units, with its `constraints`.

    Attributes
    ----------
    min_size : float
        An estimate of the smallest feasible offset; zero if the origin is feasible.
    max_size : float
        An estimate of the distance to the farthest constraint; zero for a cone.
    """

    def __init__(self, hull: NormalizedHull) -> None:
        self.variable = cp.Variable(hull.points.shape[1])
        self.constraints = hull.create_offset_constraints(self.variable)
        self._radius, self._cache = hull.radius, ModelCache()
        # The free total gives a solver at least one row, even without constraints.
        total = cp.sum(self.variable) == cp.Variable()
        program = compile_program(cp.Problem(cp.Minimize(0), [*self.constraints, total]), hull)
        self._program, self._columns = program, program.get_columns(self.variable)

        cones, A = program.cones, program.A[:, self._columns]
        entries = cones.compute_block_maxima(abs(A).max(axis=1).toarray())
        # In ``‖(u - t, u + t, z)‖``, the constants of the rows with t say nothing about z.
        is_epigraph = np.diff(program.A.indptr) > np.diff(A.indptr)
        is_epigraph[: cones.linear_count] = False
        b = np.where(is_epigraph, 0, program.b)
        self.min_size = _find_max_ratio(cones.compute_violations(b), entries)
        direct_size = _find_max_ratio(cones.compute_block_maxima(np.abs(b)), entries)

        # Scaling relates the constants that bound auxiliary variables to the offset.
        known_scales = np.zeros(len(program.c))
        known_scales[self._columns] = unit = direct_size or 1.0
        scaled = ScaledProgram(program, known_scales)
        entries = cones.compute_block_maxima(abs(scaled.A).max(axis=1).toarray())
        ratio = _find_max_ratio(cones.compute_block_maxima(np.abs(scaled.b)), entries)
        self.max_size = max(self.min_size, direct_size, unit * ratio)

    def maximize(self, direction: np.ndarray, solver: str | None) -> Maximum:
        """Maximize ``direction @ offset``, in decreasing units until one resolves the value."""
        min_unit = self._radius or min(1.0, self.max_size) or 1.0
        min_unit = max(min_unit, self.min_size)
        unit = max(self.max_size, min_unit)
        best = maximum = self._get_maximizer(unit).maximize(direction, solver)
        # In a smaller unit, a distant bound could pass for none, so only the first finds rays.
        while unit > min_unit and best.status is not Status.UNBOUNDED:
            if maximum.weights is None:
                unit = max(unit / MAX_SCALE_RATIO, min_unit)
            elif (value := abs(direction @ maximum.weights)) < unit / MAX_SCALE_RATIO:
                unit = max(value, unit / MAX_SCALE_RATIO**2, min_unit)
            else:
                break
            maximum = self._get_maximizer(unit).maximize(direction, solver)
            best = best if maximum.weights is None else maximum
        return best

    def has_interior(self) -> bool:
        """Return whether some offset is strictly inside every nonlinear cone."""
        return self._get_maximizer(self.max_size or 1.0).has_interior()

    def _get_maximizer(self, unit: float) -> LinearMaximizer:
        unit = float(round_up_to_power_of_two(unit))
        build = partial(LinearMaximizer, self._program, self._columns, unit)
        return self._cache.get_or_build(unit, build)


def _find_max_ratio(constants: np.ndarray, entries: np.ndarray) -> float:
    return float((constants[entries > 0] / entries[entries > 0]).max(initial=0))
