"""Projections and closest pairs of any hull, by its CVXPY model."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from hullopt.arrays import compute_row_norms, normalize_rows
from hullopt.exact.conic.backends import get_backend
from hullopt.exact.conic.cache import ModelCache
from hullopt.exact.conic.distance_models import (
    Coordinates,
    DistanceModel,
    Projection,
    compile_distance,
)
from hullopt.exact.conic.fallback import Outcome, Status, Task, solve_with_fallback
from hullopt.exact.conic.feasibility import WeightChecker
from hullopt.exact.conic.local_scales import (
    MAX_SCALE_RATIO,
    compute_local_radius,
    compute_lower_median,
)
from hullopt.exact.conic.normalized_hull import NormalizedHull, make_empty_hull_error
from hullopt.exact.conic.preconditioned_hull import PreconditionedHull
from hullopt.exact.conic.sparse_weights import sparsify_weights
from hullopt.exact.conic.support import evaluate_closed_form, solve_support_model, suggest_remedy
from hullopt.exact.numerics.scaling import round_up_to_power_of_two
from hullopt.exact.numerics.tolerances import CONIC_GAP_RTOL, CONIC_LOCAL_GAP_RTOL, MIN_ERROR_RTOL
from hullopt.exact.preprocessing.point_set import SIGNS, PointSet
from hullopt.exact.solution import DenseWeights, DistanceSolution, make_certification_error
from hullopt.hulls.box import has_closed_form_support

_DISTANT_TARGET_RATIO = 5
"""Beyond this multiple of the radius, minimizing the norm gives too few digits of the point."""
_MAX_DISTANT_TARGET_RATIO = 1e150
"""Beyond this multiple of the radius, the squared distance in units of the radius overflows."""
_MIN_UNIT = 2.0**-60
"""Of the radius. Normalizing the points has rounded away any smaller structure."""


class ConicProblem:
    """The solve path for any hull. Each model is compiled on first use, and then kept.

    Compiled models are immutable arrays and every solve starts cold, so a result depends neither
    on other threads nor on earlier targets.
    """

    block_size = 64
    operations_per_target = 2**28
    accuracy = 1e-7

    def __init__(
        self, point_sets: Sequence[PointSet], scale: float, solver: str | None, norm: float = 2
    ) -> None:
        self.scale, self.solver, self._norm = scale, solver, norm
        self.ranks = tuple(each.span.rank for each in point_sets if each.span)
        self._normalized = [NormalizedHull(point_set, scale) for point_set in point_sets]
        self._radius = max(hull.radius for hull in self._normalized)
        self._cache = ModelCache()

    @staticmethod
    def accepts(point_sets: Sequence[PointSet]) -> bool:
        """Return True: this path solves any hull."""
        return True

    @property
    def is_column_scale_invariant(self) -> bool:
        """Whether no hull's constraints read the values of its points."""
        return not any(hull.reads_points for hull in self._normalized)

    def solve(
        self, targets: np.ndarray, early_stop_distances: np.ndarray | None = None
    ) -> DistanceSolution:
        """Return certified distances. A solver cannot use `early_stop_distances`."""
        outcomes = [self._solve_target(target, row) for row, target in enumerate(targets)]
        _, lower, upper, projections, solvers = zip(*outcomes, strict=True)
        weights, points, direction, distance, independent = zip(*projections, strict=True)
        return DistanceSolution(
            [
                DenseWeights(hull.point_set, np.array([each[g] for each in weights]))
                for g, hull in enumerate(self._normalized)
            ],
            np.array(points),
            np.array(direction),
            np.where(np.array(lower) > 0, distance, 0),
            np.array(lower),
            np.array(upper),
            list(solvers),
            all(independent),
        )

    def sparsify_weights(self, solution: DistanceSolution) -> None:
        """Reduce the weights of `solution` to a few rows, in place, where they stay feasible."""
        for g, weights in enumerate(solution.weights):
            assert isinstance(weights, DenseWeights)
            point_set = self._normalized[g].point_set
            checker = self._cache.get_or_build(("checker", g), partial(WeightChecker, point_set))
            sparsify_weights(point_set, checker, weights.values)

    def compute_support(self, directions: np.ndarray) -> np.ndarray:
        """Return the support function in the input's units."""
        (hull,) = self._normalized
        if self.solver or not has_closed_form_support(hull.point_set.hull):
            return solve_support_model(directions, self._hulls[0], self.solver)
        return evaluate_closed_form(directions, hull)

    @property
    def _hulls(self) -> list[PreconditionedHull]:
        return self._cache.get_or_build(
            "hulls", lambda: [PreconditionedHull(hull) for hull in self._normalized]
        )

    @property
    def _min_offset_size(self) -> float:
        return max((hull.offsets.min_size for hull in self._hulls if hull.offsets), default=0.0)

    def _solve_target(self, target: np.ndarray, row: int) -> Outcome[Projection]:
        size = max(float(compute_row_norms(target)), self._radius, self._min_offset_size) or 1.0
        origins, local_size = self._find_neighborhood(target, size)
        local_size = max(local_size, self._min_offset_size)
        tolerance = min(CONIC_GAP_RTOL * size, CONIC_LOCAL_GAP_RTOL * local_size)
        if self._norm == 1:  # it exceeds the Euclidean norm, which defines the size, by this factor
            tolerance *= len(target) ** 0.5
        models: list[_ModelFamily] = []
        if local_size < size / MAX_SCALE_RATIO:
            units = np.full(len(target), max(local_size, _MIN_UNIT * size))
            models.append(self._make_local_family(origins, units))
        outcome = solve_with_fallback(
            lambda solver: chain(
                (
                    family.get_model(solver).make_task(target, tolerance)._replace(is_local=True)
                    for family in models
                ),
                self._generate_global_tasks(target, tolerance, solver),
            ),
            self.solver,
        )
        if outcome.status is Status.INFEASIBLE:
            raise make_empty_hull_error(self._normalized)
        if outcome.status is not Status.CERTIFIED:
            cause = "Some rows are too distant from those near the query; remove or clip them."
            remedy = cause if models else suggest_remedy(self._hulls)
            raise self._make_error(outcome.lower, outcome.upper, remedy, row)
        if self._norm != 2:  # the caller decides membership in the Euclidean norm
            return outcome
        if outcome.lower == 0:
            return self._resolve_narrow_columns(target, origins, local_size, outcome, row)
        if outcome.solver == "ECOS" and size > _DISTANT_TARGET_RATIO * self._radius:
            # ECOS has no quadratic objective, and loses digits of the point in its epigraph.
            generate_tasks = partial(self._generate_global_tasks, target, tolerance)
            refined = solve_with_fallback(generate_tasks, None)
            return refined._replace(solver=outcome.solver) if refined.value else outcome
        return outcome

    def _find_neighborhood(self, target: np.ndarray, size: float) -> tuple[np.ndarray, float]:
        """Return an origin for each hull, and the size of the problem without distant rows."""
        hulls = self._hulls
        origins = np.zeros((len(hulls), len(target)))
        if len(hulls) == 1:
            origins[0] = target * hulls[0].sums_to_one
        else:  # the median of the larger set, and the nearest row of the other
            small, large = np.argsort([len(hull.distinct_rows) for hull in hulls], kind="stable")
            if hulls[large].sums_to_one:
                origins[large] = compute_lower_median(hulls[large].distinct_rows)
            if hulls[small].sums_to_one:
                rows = hulls[small].distinct_rows
                offsets = rows - origins[large] - SIGNS[small] * target
                origins[small] = rows[compute_row_norms(offsets).argmin()]
        radii = [
            compute_local_radius(hull.distinct_rows, origin)
            for hull, origin in zip(hulls, origins, strict=True)
            if len(hull.distinct_rows) > 1
        ]
        offset = float(compute_row_norms(target - SIGNS[: len(origins)] @ origins))
        return origins, max(offset, min(radii, default=size))

    def _generate_global_tasks(
        self, target: np.ndarray, tolerance: float, solver: str
    ) -> Iterator[Task[Projection]]:
        """Yield the formulations that suit the distance of `target`, the most accurate first."""
        hulls, norm = self._hulls, float(compute_row_norms(target))
        radius = max(self._radius, self._min_offset_size) or norm or 1.0
        if norm <= _DISTANT_TARGET_RATIO * radius:
            yield self._get_global_family(radius).get_model(solver).make_task(target, tolerance)
            yield self._get_uniform_family(radius).get_model(solver).make_task(target, tolerance)
            return
        is_resolvable = self._norm == 2 and norm < _MAX_DISTANT_TARGET_RATIO * radius
        if is_resolvable and all(hull.sums_to_one or hull.is_bounded for hull in hulls):
            model = self._get_global_family(radius).get_squared_model()
            yield model.make_distant_task(target, tolerance)
        yield self._get_global_family(norm).get_model(solver).make_task(target, tolerance)

    def _get_global_family(self, size: float) -> _ModelFamily:
        """Return the models about the centers, in a unit that is a power of two below `size`."""
        unit = float(round_up_to_power_of_two(size)) / 2

        def build_family() -> _ModelFamily:
            weight_scales = []
            for hull in self._hulls:
                radius = compute_row_norms(hull.rows).max() or unit
                is_moderate = hull.sums_to_one and unit <= _DISTANT_TARGET_RATIO * radius
                scale = 1.0 if is_moderate or hull.is_bounded else unit / radius
                weight_scales.append(np.full(len(hull.rows), scale))
            d = self._hulls[0].rows.shape[1]
            origins = np.zeros((len(self._hulls), d))
            coordinates = Coordinates(origins, np.full(d, unit), weight_scales)
            return _ModelFamily(self._hulls, coordinates, self._cache, self._norm)

        return self._cache.get_or_build(("unit", unit), build_family)

    def _get_uniform_family(self, size: float) -> _ModelFamily:
        """Like `_get_global_family`, for a hull that takes high powers of weights near 1 / n."""
        coordinates = self._get_global_family(size).coordinates
        scales = [each / len(each) for each in coordinates.weight_scales]
        coordinates = coordinates._replace(weight_scales=scales)
        build_family = partial(_ModelFamily, self._hulls, coordinates, self._cache, self._norm)
        return self._cache.get_or_build(("uniform", coordinates.units[0]), build_family)

    def _make_local_family(self, origins: np.ndarray, units: np.ndarray) -> _ModelFamily:
        """Return the models about `origins`, in which a distant row has a small weight."""
        weight_scales = [
            1 / np.maximum(1, compute_row_norms((hull.rows - origin) / units))
            for hull, origin in zip(self._hulls, origins, strict=True)
        ]
        return _ModelFamily(
            self._hulls, Coordinates(origins, units, weight_scales), self._cache, self._norm
        )

    def _resolve_narrow_columns(
        self,
        target: np.ndarray,
        origins: np.ndarray,
        local_size: float,
        outcome: Outcome[Projection],
        row: int,
    ) -> Outcome[Projection]:
        """Check a distance of zero with each column in its own unit, if some are far narrower."""
        point_sets = [hull.point_set for hull in self._normalized]
        spreads = np.max([each.typical_spreads for each in point_sets], axis=0) / self.scale
        if (
            spreads.min(where=spreads > 0, initial=np.inf)
            >= local_size * MIN_ERROR_RTOL / CONIC_LOCAL_GAP_RTOL
            or any(each.table.absolute_error or each.span for each in point_sets)
            or any(hull.cancellation_error for hull in self._hulls)  # these are resolved already
            or self.is_column_scale_invariant  # the caller equilibrates the columns
        ):
            return outcome
        medians = np.array([compute_lower_median(hull.distinct_rows) for hull in self._hulls])
        offsets = np.abs(target - SIGNS[: len(origins)] @ medians)
        units = np.where(spreads > 0, np.maximum(spreads, offsets), local_size)
        family = self._make_local_family(origins, units)
        tolerance = CONIC_LOCAL_GAP_RTOL * units.max()
        scaled = solve_with_fallback(
            lambda solver: [family.get_model(solver).make_task(target, tolerance)], self.solver
        )
        if scaled.value is None:
            remedy = "The columns differ too much in scale; standardize them."
            raise self._make_error(0, outcome.upper, remedy, row)
        if scaled.lower == 0:
            return outcome
        normal = scaled.value.direction
        norm = float(compute_row_norms(normal))
        distance = min(scaled.value.distance / norm, outcome.upper)
        assert outcome.value
        projection = outcome.value._replace(
            direction=normalize_rows(normal),
            distance=distance,
            independent=scaled.value.independent,
        )
        return outcome._replace(lower=min(scaled.lower / norm, distance), value=projection)

    def _make_error(self, lower: float, upper: float, remedy: str, row: int) -> Exception:
        names = " and ".join(dict.fromkeys(map(str, self._normalized)))
        quantity = f"distance {'to' if len(self._normalized) == 1 else 'between'} {names}"
        bounds = max(0.0, lower) * self.scale, upper * self.scale
        return make_certification_error(quantity, *bounds, remedy, row)


class _ModelFamily:
    """The norm and the squared model in the same coordinates, each built on first use."""

    def __init__(
        self,
        hulls: list[PreconditionedHull],
        coordinates: Coordinates,
        compiled: ModelCache,
        norm: float,
    ) -> None:
        self._hulls, self.coordinates, self._norm = hulls, coordinates, norm
        self._compiled, self._models = compiled, ModelCache()

    def get_model(self, solver: str) -> DistanceModel:
        """Return the norm model if `solver` supports it, and otherwise the squared one."""
        model = self._models.get_or_build("norm", partial(self._build_model, squared=False))
        is_preferred = self._norm != 2 or get_backend(model.program, solver)
        return model if is_preferred else self.get_squared_model()

    def get_squared_model(self) -> DistanceModel:
        """Return the model that minimizes the squared distance."""
        return self._models.get_or_build("squared", partial(self._build_model, squared=True))

    def _build_model(self, *, squared: bool) -> DistanceModel:
        compile_model = partial(compile_distance, self._hulls, self._norm, squared=squared)
        compiled = self._compiled.get_or_build(("squared", squared), compile_model)
        return DistanceModel(self._hulls, compiled, self.coordinates)
