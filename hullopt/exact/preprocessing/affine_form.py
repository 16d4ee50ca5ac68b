"""The coefficients of an affine CVXPY expression, in time linear in their number.

CVXPY's own canonicalization does the same for a whole problem, at tens of times the cost.
"""

import math
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.atom import Atom
from scipy import sparse

MAX_LINEAR_CONSTRAINTS = 64
"""More constraints than this, other than bounds, are not worth storing as dense rows."""

_REARRANGEMENTS = (index, special_index, cp.reshape, cp.transpose, Hstack, Vstack, Concatenate)


class UnrecognizedError(Exception):
    """An expression is outside the family that the caller can represent."""


@dataclass(frozen=True, eq=False)
class AffineForm:
    """The expression ``(matrix @ weights).reshape(offset.shape) + offset``.

    `matrix` is None for a constant.
    """

    matrix: sparse.csr_array | None
    offset: np.ndarray

    def scale(self, factor: np.ndarray | float) -> AffineForm:
        """Multiply elementwise by `factor`, which broadcasts to the shape of the form."""
        factors = np.broadcast_to(factor, self.offset.shape)
        if not np.isfinite(factor).all():
            raise UnrecognizedError
        if (matrix := self.matrix) is not None:
            entry_factors = (
                np.repeat(factors, np.diff(matrix.indptr)) if np.ndim(factor) else factor
            )
            data = matrix.data * entry_factors
            matrix = sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
        return AffineForm(matrix, np.asarray(self.offset * factors))

    def select(self, rows: np.ndarray) -> AffineForm:
        """Return the entries at the flat indices `rows`, in the shape of `rows`."""
        if (matrix := self.matrix) is not None:
            flat_rows = rows.ravel()
            _check_entry_count(
                (matrix.indptr[flat_rows + 1] - matrix.indptr[flat_rows]).sum(), matrix
            )
            matrix = matrix[flat_rows]
        return AffineForm(matrix, np.asarray(self.offset.ravel()[rows]))

    def compute_sum(self) -> AffineForm:
        """Return the sum of the entries."""
        if (matrix := self.matrix) is not None:
            n = matrix.shape[1]
            row = np.bincount(matrix.indices, matrix.data, n)
            matrix = sparse.csr_array((row, np.arange(n), [0, n]), (1, n))
        return AffineForm(matrix, np.asarray(self.offset.sum()))


class AffineParser:
    """Converts affine expressions in one vector variable, `weights`, to `AffineForm`."""

    def __init__(self, weights: cp.Variable, *, sums_to_one: bool) -> None:
        self._weights, self._sums_to_one = weights, sums_to_one
        self._identity = AffineForm(
            sparse.eye_array(weights.size, format="csr"), np.zeros(weights.size)
        )

    def parse(self, expression: cp.Expression) -> AffineForm:
        """Return the form of `expression`, or raise `UnrecognizedError`."""
        if expression is self._weights:
            return self._identity
        if expression.is_constant():
            return AffineForm(None, evaluate_constant(expression))
        arguments, shape = get_arguments(expression), expression.shape
        if scaled := split_constant_factor(expression):
            return self.broadcast(self.parse(scaled[1]), shape).scale(scaled[0])
        if isinstance(expression, cp.AddExpression):
            return self.add([self.parse(argument) for argument in arguments], shape)
        if isinstance(expression, Promote | cp.broadcast_to):
            return self.broadcast(self.parse(arguments[0]), shape)
        if isinstance(expression, cp.Sum) and expression.size == 1:
            return self.broadcast(self.parse(arguments[0]).compute_sum(), shape)
        if isinstance(expression, cp.MulExpression):
            return self._parse_matrix_product(arguments[0], arguments[1], shape)
        if isinstance(expression, _REARRANGEMENTS):
            # Evaluating the atom on the indices of its arguments' entries gives the rearrangement.
            forms = [self.parse(argument) for argument in arguments]
            starts = np.cumsum([0] + [form.offset.size for form in forms])
            indices = [
                np.arange(start, stop).reshape(form.offset.shape)
                for form, start, stop in zip(forms, starts, starts[1:], strict=False)
            ]
            rows = np.asarray(expression.numeric(indices), dtype=np.intp).reshape(shape)
            return self._concatenate(forms).select(rows)
        raise UnrecognizedError

    def add(self, forms: list[AffineForm], shape: tuple[int, ...]) -> AffineForm:
        """Return the sum of `forms`, each broadcast to `shape`."""
        forms = [self.broadcast(form, shape) for form in forms]
        matrices = [form.matrix for form in forms if form.matrix is not None]
        offset = np.asarray(sum((form.offset for form in forms), np.zeros(shape)))
        return AffineForm(sum(matrices[1:], matrices[0]) if matrices else None, offset)

    def broadcast(self, form: AffineForm, shape: tuple[int, ...]) -> AffineForm:
        """Return `form` broadcast to `shape`."""
        size = form.offset.size
        if size == math.prod(shape):
            return AffineForm(form.matrix, form.offset.reshape(shape))
        form = self.substitute_sum(form)  # else `weights - mean(weights)` has n² coefficients
        if form.matrix is None:
            return AffineForm(None, np.broadcast_to(form.offset, shape))
        return form.select(np.broadcast_to(np.arange(size).reshape(form.offset.shape), shape))

    def substitute_sum(self, form: AffineForm) -> AffineForm:
        """Return a multiple of ``sum(weights)`` as a constant if the weights sum to one."""
        if form.matrix is None or form.offset.size > 1 or not self._sums_to_one:
            return form
        row = form.matrix.toarray()[0]
        return AffineForm(None, np.asarray(form.offset + row[0])) if np.ptp(row) == 0 else form

    def _parse_matrix_product(
        self, left: cp.Expression, right: cp.Expression, shape: tuple[int, ...]
    ) -> AffineForm:
        constant, vector = (left, right) if left.is_constant() else (right, left)
        if vector.ndim != 1 or constant.ndim not in (1, 2):
            raise UnrecognizedError
        form, factor = self.parse(vector), evaluate_matrix(constant)
        if form.matrix is None:
            raise UnrecognizedError
        factor = (
            factor.reshape((1, -1))
            if constant.ndim == 1
            else factor
            if constant is left
            else factor.T
        )
        nonzero_count = int((factor != 0).sum())
        _check_entry_count(nonzero_count, form.matrix)
        factor = sparse.csr_array(factor)
        matrix = factor if form is self._identity else factor @ form.matrix
        return AffineForm(matrix, (factor @ form.offset).reshape(shape))

    def _concatenate(self, forms: list[AffineForm]) -> AffineForm:
        if len(forms) == 1:
            return forms[0]
        matrices = [
            sparse.csr_array((form.offset.size, self._weights.size))
            if form.matrix is None
            else form.matrix
            for form in forms
        ]
        offset = np.concatenate([form.offset.ravel() for form in forms])
        return AffineForm(sparse.vstack(matrices, format="csr"), offset)


def get_arguments(expression: cp.Expression) -> list[cp.Expression]:
    """Return the operands of an atom; a variable has none."""
    return expression.args if isinstance(expression, Atom) else []


def split_constant_factor(expression: cp.Expression) -> tuple[np.ndarray, cp.Expression] | None:
    """Return `expression` as an elementwise constant factor and an operand, if it is one."""
    arguments = get_arguments(expression)
    if isinstance(expression, NegExpression):
        return np.array(-1.0), arguments[0]
    if isinstance(expression, DivExpression):
        return 1 / evaluate_constant(arguments[1]), arguments[0]
    if isinstance(expression, cp.multiply):
        constant, operand = arguments if arguments[0].is_constant() else arguments[::-1]
        return evaluate_constant(constant), operand
    return None


def evaluate_constant(expression: cp.Expression) -> np.ndarray:
    """Return the value of a constant `expression` as a dense array."""
    value = evaluate_matrix(expression)
    return (value if isinstance(value, np.ndarray) else value.toarray()).reshape(expression.shape)


def evaluate_matrix(expression: cp.Expression) -> np.ndarray | sparse.csr_array:
    """Return the value of a constant `expression`, which stays sparse if it is."""
    value = expression.value if expression.is_constant() else None
    if value is None or np.iscomplexobj(value):
        raise UnrecognizedError
    if sparse.issparse(value):
        return sparse.csr_array(value, dtype=float)
    return np.asarray(value, dtype=float)


def _check_entry_count(entry_count: int, matrix: sparse.csr_array) -> None:
    """Refuse more coefficients than the dense rows and two bounds on each weight have."""
    if entry_count > (MAX_LINEAR_CONSTRAINTS + 2) * matrix.shape[1]:
        raise UnrecognizedError
