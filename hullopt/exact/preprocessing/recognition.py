"""Recognition of bounds, linear constraints and balls in a hull's CVXPY constraints.

Each constraint is read as ``factor * atom + affine <= 0``. A maximum, an absolute value or an
elementwise square splits into simpler inequalities, and a sum over all weights is a ball. Every
rule is an equivalence. A constraint that no rule covers is dropped, which relaxes the hull.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.promote import Promote
from cvxpy.constraints import Equality, Inequality
from scipy import sparse

from hullopt.exact.numerics.tolerances import COEFFICIENT_RTOL
from hullopt.exact.preprocessing.affine_form import (
    MAX_LINEAR_CONSTRAINTS,
    AffineForm,
    AffineParser,
    UnrecognizedError,
    evaluate_constant,
    evaluate_matrix,
    get_arguments,
    split_constant_factor,
)
from hullopt.exact.preprocessing.structure import WeightBall, WeightStructure

_MAX_DESCRIPTION_LENGTH = 200


def recognize_structure(
    constraints: Sequence[cp.Constraint], weights_variable: cp.Variable, sums_to_one: bool
) -> WeightStructure:
    """Return the structure of the convex `constraints` on `weights_variable`.

    Examples
    --------
    >>> import cvxpy as cp
    >>> weights = cp.Variable(4)
    >>> constraints = [cp.max(4 * weights) <= 2, 1 >= 4 * cp.sum_squares(weights - 0.25)]
    >>> structure = recognize_structure(constraints, weights, sums_to_one=True)
    >>> structure.upper, structure.ball.kind, structure.ball.radius
    (array([0.5, 0.5, 0.5, 0.5]), 'l2', 0.5)
    """
    recognizer, dropped = _Recognizer(weights_variable, sums_to_one=sums_to_one), []
    for constraint in constraints:
        try:
            with np.errstate(all="ignore"):  # non-finite coefficients are refused when used
                recognizer.add_constraint(constraint)
        except UnrecognizedError:
            dropped.append(textwrap.shorten(str(constraint), _MAX_DESCRIPTION_LENGTH))
        if recognizer.states_unit_sum and not sums_to_one:
            return recognize_structure(constraints, weights_variable, sums_to_one=True)
    return recognizer.build_structure(tuple(dropped))


@dataclass
class _Terms:
    """The sum of the `affine` forms and of ``factor * atom`` for each pair in `nonlinear`."""

    affine: list[AffineForm] = field(default_factory=list)
    nonlinear: list[tuple[np.ndarray, cp.Expression]] = field(default_factory=list)

    def get_only_atom(self) -> tuple[np.ndarray, cp.Expression]:
        """Return the single nonlinear term."""
        if len(self.nonlinear) != 1:
            raise UnrecognizedError
        return self.nonlinear[0]


class _Recognizer:
    """Accumulates the structure, one constraint at a time."""

    def __init__(self, weights: cp.Variable, *, sums_to_one: bool) -> None:
        self._n, self._sums_to_one = weights.size, bool(sums_to_one)
        self._parser = AffineParser(weights, sums_to_one=sums_to_one)
        self._lower, self._upper = np.full(self._n, -np.inf), np.full(self._n, np.inf)
        self._ball: WeightBall | None = None
        self._inequalities: list[tuple[np.ndarray, float]] = []
        self._equalities: list[tuple[np.ndarray, float]] = []
        self.states_unit_sum = False

    def build_structure(self, dropped: tuple[str, ...]) -> WeightStructure:
        """Return what was recognized so far."""
        (A_ub, b_ub), (A_eq, b_eq) = (
            (np.reshape([row for row, _ in rows], (-1, self._n)), np.array([b for _, b in rows]))
            for rows in (self._inequalities, self._equalities)
        )
        lower, upper = self._lower + 0.0, self._upper + 0.0  # no negative zeros
        return WeightStructure(
            lower, upper, self._sums_to_one, self._ball, A_ub, b_ub, A_eq, b_eq, dropped
        )

    def add_constraint(self, constraint: cp.Constraint) -> None:
        """Record `constraint`, or at most a relaxation of it and raise `UnrecognizedError`."""
        if isinstance(constraint, Equality | cp.Zero):
            self._add_linear(self._parser.parse(constraint.expr), is_equality=True)
        elif isinstance(constraint, Inequality | cp.NonPos | cp.NonNeg):
            sign = -1.0 if isinstance(constraint, cp.NonNeg) else 1.0
            self._add_inequality(np.array(sign), constraint.expr, [], constraint.shape)
        elif isinstance(constraint, cp.SOC) and constraint.args[0].size == 1:
            limit, vector = constraint.args
            self._add_inequality(np.array(1.0), cp.pnorm(vector, 2) - limit, [], ())
        else:
            raise UnrecognizedError

    def _collect_terms(
        self, factor: np.ndarray, expression: cp.Expression, terms: _Terms
    ) -> _Terms:
        """Add ``factor * expression`` to `terms`, distributing over sums and constant factors."""
        if expression.is_affine():
            shape = np.broadcast_shapes(factor.shape, expression.shape)
            form = self._parser.broadcast(self._parser.parse(expression), shape)
            terms.affine.append(form if np.all(factor == 1) else form.scale(factor))
        elif scaled := split_constant_factor(expression):
            self._collect_terms(factor * scaled[0], scaled[1], terms)
        elif isinstance(expression, cp.AddExpression | Promote | cp.broadcast_to):
            for argument in get_arguments(expression):
                self._collect_terms(factor, argument, terms)
        else:
            terms.nonlinear.append((factor, expression))
        return terms

    def _add_inequality(
        self,
        factor: np.ndarray,
        expression: cp.Expression,
        addends: list[AffineForm],
        shape: tuple[int, ...],
    ) -> None:
        """Record ``factor * expression + sum(addends) <= 0``, an inequality of `shape`."""
        terms = self._collect_terms(factor, expression, _Terms(list(addends)))
        rest = self._parser.add(terms.affine, shape)
        if not terms.nonlinear:
            self._add_linear(rest, is_equality=False)
            return
        factor, atom = terms.get_only_atom()
        is_convex = atom.is_convex() and np.all(factor > 0)
        is_concave = atom.is_concave() and np.all(factor < 0)
        if not (is_convex or is_concave) or not np.isfinite(factor).all():
            raise UnrecognizedError
        if is_scalar := rest.offset.size == 1:
            factor, rest = factor.reshape(()), self._parser.broadcast(rest, ())
        if isinstance(atom, cp.maximum | cp.minimum):
            for argument in atom.args:
                self._add_inequality(factor, argument, [rest], shape)
        elif isinstance(atom, cp.max | cp.min) and is_scalar:
            self._add_inequality(factor, atom.args[0], [rest], atom.args[0].shape)
        elif isinstance(atom, cp.abs) or (isinstance(atom, cp.norm_inf) and is_scalar):
            self._add_absolute_inequality(factor, atom.args[0], rest)
        elif _is_square(atom):
            root = AffineForm(None, -np.sqrt(self._get_nonnegative_limit(rest) / factor))
            self._add_absolute_inequality(np.array(1.0), get_arguments(atom)[0], root)
        elif is_scalar and self._ball is None:
            self._add_ball(factor.item(), atom, rest)
        else:
            raise UnrecognizedError

    def _add_absolute_inequality(
        self, factor: np.ndarray, expression: cp.Expression, rest: AffineForm
    ) -> None:
        """Record ``factor * abs(expression) + rest <= 0`` for a positive `factor`."""
        shape = np.broadcast_shapes(expression.shape, rest.offset.shape)
        if not expression.is_nonpos():
            self._add_inequality(factor, expression, [rest], shape)
        if not expression.is_nonneg() or expression.is_nonpos():
            self._add_inequality(-factor, expression, [rest], shape)

    def _get_nonnegative_limit(self, rest: AffineForm) -> np.ndarray:
        """Return the constant ``-rest``. A negative one is left to the solver to report."""
        rest = self._parser.substitute_sum(rest)
        if rest.matrix is not None or not np.all(rest.offset <= 0):
            raise UnrecognizedError
        return -rest.offset

    def _add_linear(self, form: AffineForm, *, is_equality: bool) -> None:
        """Record ``form == 0`` or ``form <= 0``. Rows with one coefficient are bounds."""
        limits = -form.offset.ravel()
        matrix = sparse.csr_array((len(limits), self._n)) if form.matrix is None else form.matrix
        is_valid = np.isfinite(limits) if is_equality else limits > -np.inf
        if not (is_valid.all() and np.isfinite(matrix.data).all()):
            raise UnrecognizedError
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        counts = np.diff(matrix.indptr)
        entries = matrix.indptr[:-1][counts == 1]
        columns, coefficients = matrix.indices[entries], matrix.data[entries]
        bounds = limits[counts == 1] / coefficients
        np.minimum.at(
            self._upper, columns, np.where(is_equality | (coefficients > 0), bounds, np.inf)
        )
        np.maximum.at(
            self._lower, columns, np.where(is_equality | (coefficients < 0), bounds, -np.inf)
        )

        constants = limits[counts == 0]
        rows = np.flatnonzero((counts > 1) & (limits < np.inf))
        row_count = len(rows) + len(self._equalities) + len(self._inequalities)
        if (
            np.any(constants != 0 if is_equality else constants < 0)
            or row_count > MAX_LINEAR_CONSTRAINTS
        ):
            raise UnrecognizedError
        for index in rows:
            self._add_dense_row(
                matrix[[index]].toarray()[0], limits[index], is_equality=is_equality
            )

    def _add_dense_row(self, row: np.ndarray, limit: float, *, is_equality: bool) -> None:
        if _is_uniform(row):
            is_unit_sum = abs(row[0] - limit) <= COEFFICIENT_RTOL * abs(limit)
            if is_unit_sum and is_equality:
                self.states_unit_sum = True
                return
            if self._sums_to_one and not is_equality and (is_unit_sum or row[0] < limit):
                return
        (self._equalities if is_equality else self._inequalities).append((row, limit))

    def _add_ball(self, factor: float, atom: cp.Expression, rest: AffineForm) -> None:
        """Record the scalar ``factor * atom + rest <= 0``, where `atom` sums over all weights."""
        arguments = get_arguments(atom)
        if isinstance(atom, cp.Pnorm) and atom.p == 2:
            squared_radius = (self._get_nonnegative_limit(rest) / factor) ** 2
            ball = self._make_l2_ball(1.0, arguments[0], AffineForm(None, -squared_radius))
        elif isinstance(atom, cp.quad_over_lin):
            ball = self._make_l2_ball(factor / evaluate_constant(arguments[1]), arguments[0], rest)
        elif isinstance(atom, cp.QuadForm):
            diagonal = _get_diagonal(arguments[1]).reshape(arguments[0].shape)
            ball = self._make_l2_ball(factor * diagonal, arguments[0], rest)
        elif isinstance(atom, cp.norm1):
            ball = self._make_l1_ball(factor, arguments[0], rest)
        elif isinstance(atom, cp.Sum):
            ball = self._make_ball_from_sum(np.array(factor), arguments[0], rest)
        elif isinstance(atom, cp.MulExpression) and all(each.ndim == 1 for each in arguments):
            constant, summands = arguments if arguments[0].is_constant() else arguments[::-1]
            ball = self._make_ball_from_sum(factor * evaluate_constant(constant), summands, rest)
        else:
            raise UnrecognizedError
        if ball.radius == np.inf and ball.kind != "kl":
            return
        if not (np.isfinite(ball.radius) and np.isfinite([ball.center, ball.scaling]).all()):
            raise UnrecognizedError
        if ball.kind == "kl":  # the domain of the divergence
            np.maximum(self._lower, 0, out=self._lower)
            np.minimum(self._upper, 0, out=self._upper, where=ball.center == 0)
        self._ball = ball

    def _make_ball_from_sum(
        self, factor: np.ndarray, summands: cp.Expression, rest: AffineForm
    ) -> WeightBall:
        """Return the ball ``sum(factor * summands) + rest <= 0``."""
        terms = self._collect_terms(factor, summands, _Terms())
        factor, atom = terms.get_only_atom()
        if atom.shape != summands.shape:
            raise UnrecognizedError
        linear_sum = self._parser.add(terms.affine, summands.shape).compute_sum()
        rest = self._parser.add([rest, linear_sum], ())
        if isinstance(atom, cp.abs):
            return self._make_l1_ball(factor, atom.args[0], rest)
        if _is_square(atom):
            return self._make_l2_ball(factor, get_arguments(atom)[0], rest)
        if isinstance(atom, cp.entr):
            return self._make_kl_ball(-factor, atom.args[0], np.ones(()), rest)
        if not isinstance(atom, cp.rel_entr | cp.kl_div) or atom.args[0].shape != atom.shape:
            raise UnrecognizedError
        vector, reference = atom.args[0], evaluate_constant(atom.args[1])
        if isinstance(atom, cp.kl_div):  # kl_div(x, y) = rel_entr(x, y) - x + y
            addends = [self._parser.parse(vector).scale(-1.0), AffineForm(None, reference)]
            difference = self._parser.add(addends, atom.shape).scale(factor).compute_sum()
            rest = self._parser.add([rest, difference], ())
        return self._make_kl_ball(factor, vector, reference, rest)

    def _make_l1_ball(
        self, factor: np.ndarray | float, vector: cp.Expression, rest: AffineForm
    ) -> WeightBall:
        """Return the ball ``sum(factor * abs(vector)) + rest <= 0``."""
        slopes, offsets, factors = self._parse_elementwise(vector, factor)
        costs = factors * np.abs(slopes)
        if not (_is_uniform(costs) and costs[0] > 0):
            raise UnrecognizedError
        radius = float(self._get_nonnegative_limit(rest) / costs[0])
        return WeightBall("l1", -offsets / slopes + 0.0, radius, np.ones(self._n))

    def _make_l2_ball(
        self, factor: np.ndarray | float, vector: cp.Expression, rest: AffineForm
    ) -> WeightBall:
        """Return the ball ``sum(factor * vector ** 2) + rest <= 0``, by completing the square."""
        slopes, offsets, factors = self._parse_elementwise(vector, factor)
        curvatures, center = factors * slopes**2, -offsets / slopes
        linear, constant = self._split_scalar(rest)
        shift = -linear / (2 * curvatures)
        limit = curvatures @ shift**2 - linear @ center - constant
        if not (np.all(curvatures > 0) and limit >= 0):
            raise UnrecognizedError
        unit = curvatures.max()
        return WeightBall(
            "l2", center + shift, float(np.sqrt(limit / unit)), np.sqrt(curvatures / unit)
        )

    def _make_kl_ball(
        self, factor: np.ndarray, vector: cp.Expression, reference: np.ndarray, rest: AffineForm
    ) -> WeightBall:
        """Return the ball ``sum(factor * rel_entr(vector, reference)) + rest <= 0``."""
        slopes, offsets, factors, references = self._parse_elementwise(vector, factor, reference)
        costs = factors * slopes
        is_valid = (slopes > 0) & (offsets == 0) & (references >= 0)
        if not (is_valid.all() and _is_uniform(costs) and costs[0] > 0):
            raise UnrecognizedError
        # α log(α / c) + l α = α log(α / (c exp(-l)))
        linear, constant = self._split_scalar(rest)
        center = references / slopes * np.exp(-linear / costs[0])
        if np.any((center == 0) & (references > 0)):  # underflow
            raise UnrecognizedError
        ball = WeightBall("kl", center, float(-constant / costs[0]), np.ones(self._n))
        if not self._sums_to_one:
            return ball
        total = center.sum()
        return replace(ball, center=center / total, radius=float(ball.radius + np.log(total)))

    def _parse_elementwise(
        self, vector: cp.Expression, factor: np.ndarray | float, *constants: np.ndarray
    ) -> list[np.ndarray]:
        """Return the slopes and offsets of `vector`, `factor` and `constants`, for each weight.

        Each entry of `vector` must depend on one weight, and each weight must occur. The entries
        of a weight that is repeated must be equal, and their factors are summed.
        """
        form = self._parser.parse(vector)
        matrix = form.matrix
        if matrix is None or np.any(np.diff(matrix.indptr) != 1) or not matrix.data.all():
            raise UnrecognizedError
        columns, entries = matrix.indices, np.full(self._n, -1)
        entries[columns] = np.arange(len(columns))
        factors, *arrays = (
            np.broadcast_to(each, vector.shape).ravel()
            for each in (factor, form.offset, *constants)
        )
        arrays.insert(0, matrix.data)
        if entries.min() < 0 or any(np.any(each != each[entries[columns]]) for each in arrays):
            raise UnrecognizedError
        slopes, offsets, *others = (each[entries] for each in arrays)
        if np.all(factors == factors[0]):  # a product rounds less than a sum
            return [slopes, offsets, factors[0] * np.bincount(columns), *others]
        return [slopes, offsets, np.bincount(columns, factors), *others]

    def _split_scalar(self, form: AffineForm) -> tuple[np.ndarray, float]:
        """Return the (n,) coefficients and the constant of a scalar `form`."""
        form = self._parser.substitute_sum(form)
        linear = np.zeros(self._n) if form.matrix is None else form.matrix.toarray()[0]
        return linear, form.offset.item()


def _is_square(atom: cp.Expression) -> bool:
    return isinstance(atom, cp.Power) and bool(atom.p.value == 2)


def _is_uniform(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= COEFFICIENT_RTOL * abs(values[0]))


def _get_diagonal(matrix: cp.Expression) -> np.ndarray:
    """Return the diagonal of a constant `matrix` that has no other entries."""
    value = evaluate_matrix(matrix)
    diagonal = value.diagonal()
    if (value != 0).sum() != np.count_nonzero(diagonal):
        raise UnrecognizedError
    return diagonal
