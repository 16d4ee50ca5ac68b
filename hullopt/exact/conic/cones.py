"""The product of cones in CVXPY's canonical form, and how far a vector is from each of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import rel_entr


@dataclass(frozen=True, eq=False)
class Cones:
    """A product of cones, in the order of the attributes. A *block* is the rows of one cone.

    Attributes
    ----------
    zero_count, nonnegative_count : int
        The numbers of equalities and inequalities. Each is a block of one row.
    second_order_sizes : list of int
        The number of rows ``(t, z)`` of each cone ``norm(z) <= t``.
    semidefinite_orders : list of int
        The order of each matrix, which is stored as in `make_triangle_map`.
    exponential_count : int
        The number of cones ``y * exp(x / y) <= z``.
    power_exponents : list of float
        The exponent `a` of each cone ``abs(z) <= x**a * y**(1 - a)``.
    general_power_exponents : list of list of float
        The exponents `a` of each cone ``abs(z) <= prod(x**a)``.
    """

    zero_count: int
    nonnegative_count: int
    second_order_sizes: list[int]
    semidefinite_orders: list[int]
    exponential_count: int
    power_exponents: list[float]
    general_power_exponents: list[list[float]]

    @classmethod
    def from_dims(cls, dims: Any) -> Self:
        """Convert the ``dims`` entry of CVXPY's problem data."""
        return cls(dims.zero, dims.nonneg, dims.soc, dims.psd, dims.exp, dims.p3d, dims.pnd)

    @property
    def linear_count(self) -> int:
        """The number of rows, and of blocks, before the first nonlinear cone."""
        return self.zero_count + self.nonnegative_count

    @property
    def symmetric_count(self) -> int:
        """The number of blocks before the first exponential or power cone."""
        return self.linear_count + len(self.second_order_sizes) + len(self.semidefinite_orders)

    @cached_property
    def boundaries(self) -> np.ndarray:
        """The first row of each block, followed by the number of rows."""
        sizes = [
            np.ones(self.linear_count),
            self.second_order_sizes,
            [order * (order + 1) // 2 for order in self.semidefinite_orders],
            np.full(self.exponential_count + len(self.power_exponents), 3),
            [len(exponents) + 1 for exponents in self.general_power_exponents],
        ]
        return np.concatenate([[0], *sizes]).astype(int).cumsum()

    @cached_property
    def row_blocks(self) -> np.ndarray:
        """The block of each row."""
        return np.repeat(np.arange(len(self.boundaries) - 1), np.diff(self.boundaries))

    @cached_property
    def second_order_starts(self) -> np.ndarray:
        """The first row of each second-order cone."""
        return self.boundaries[self.linear_count :][: len(self.second_order_sizes)]

    @cached_property
    def semidefinite_rows(self) -> list[slice]:
        """The rows of each semidefinite cone."""
        blocks = range(self.symmetric_count - len(self.semidefinite_orders), self.symmetric_count)
        return [slice(*self.boundaries[block : block + 2]) for block in blocks]

    @cached_property
    def exponential_rows(self) -> np.ndarray:
        """The (exponential_count, 3) rows of the exponential cones."""
        starts = self.boundaries[self.symmetric_count :][: self.exponential_count]
        return starts[:, None] + np.arange(3)

    @cached_property
    def power_groups(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each size k + 1 of power cone, the (count, k + 1) rows and (count, k) exponents."""
        exponents = [[a, 1 - a] for a in self.power_exponents] + self.general_power_exponents
        starts = self.boundaries[self.symmetric_count + self.exponential_count : -1]
        sizes = np.array([len(each) for each in exponents])
        return [
            (
                starts[sizes == size, None] + np.arange(size + 1),
                np.array([each for each in exponents if len(each) == size]),
            )
            for size in np.unique(sizes)
        ]

    def compute_block_maxima(self, values: np.ndarray) -> np.ndarray:
        """Return the largest of the `values` in each block."""
        return np.maximum.reduceat(values, self.boundaries[:-1])

    def compute_violations(self, slacks: np.ndarray) -> np.ndarray:
        """Return for each block a change of `slacks` that reaches its cone; negative inside."""
        violations = -slacks[self.boundaries[:-1]]
        violations[: self.zero_count] = np.abs(slacks[: self.zero_count])
        block = self.linear_count + len(self.second_order_sizes)
        if self.second_order_sizes:
            squares = np.square(slacks[: self.boundaries[block]])
            squares[self.second_order_starts] = 0
            norms = np.sqrt(np.add.reduceat(squares, self.second_order_starts))
            violations[self.linear_count : block] += norms
        for order, rows in zip(self.semidefinite_orders, self.semidefinite_rows, strict=True):
            matrix = (make_triangle_map(order) @ slacks[rows]).reshape(order, order)
            violations[block] = -np.linalg.eigvalsh(matrix)[0]
            block += 1
        if self.exponential_count:
            violations[block : block + self.exponential_count] = _compute_exponential_violations(
                *slacks[self.exponential_rows].T
            )
        for index, exponents in self.power_groups:
            blocks = self.row_blocks[index[:, 0]]
            violations[blocks] = _compute_power_violations(slacks[index], exponents)
        return violations

    def compute_dual_violations(self, multipliers: np.ndarray) -> np.ndarray:
        """Return `compute_violations` for the dual cones, each a linear image of its primal."""
        mapped = multipliers.copy()
        mapped[: self.zero_count] = 0
        if self.exponential_count:
            u, v, w = multipliers[self.exponential_rows].T
            mapped[self.exponential_rows] = np.column_stack([u - v, -u, w])
        for rows, exponents in self.power_groups:
            mapped[rows[:, :-1]] /= exponents
        return self.compute_violations(mapped)


def make_triangle_map(order: int) -> csr_array:
    """Return the map to a flat symmetric matrix from its upper triangle, stored by columns.

    The stored off-diagonal entries are multiplied by sqrt(2), which preserves inner products.
    """
    i, j = np.tril_indices(order)
    values = np.tile(np.where(i == j, 0.5, np.sqrt(0.5)), 2)
    index = np.concatenate([i * order + j, j * order + i]), np.tile(np.arange(len(i)), 2)
    return csr_array((values, index), shape=(order * order, len(i)))


@np.errstate(all="ignore")
def _compute_exponential_violations(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Take the smallest of three corrections: decrease `x`, increase `z`, or set `y` to zero."""
    negative_parts = np.maximum(-y, 0) + np.maximum(-z, 0)
    y, z = np.maximum(y, 0), np.maximum(z, 0)
    corrections = np.fmin(x + rel_entr(y, z), y * np.exp(x / y) - z)
    corrections = np.fmin(corrections, y + np.maximum(x, 0))
    return np.where(negative_parts > 0, negative_parts + np.maximum(corrections, 0), corrections)


@np.errstate(all="ignore")
def _compute_power_violations(slacks: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Take the smallest correction: decrease ``abs(z)``, or increase one of the bases."""
    negative_parts = np.maximum(-slacks[:, :-1], 0).sum(axis=1)
    bases, z = np.maximum(slacks[:, :-1], np.finfo(float).tiny), np.abs(slacks[:, -1])
    log_means = np.vecdot(exponents, np.log(bases))
    required = np.exp(np.log(bases) + (np.log(z) - log_means)[:, None] / exponents)
    corrections = np.fmin(z - np.exp(log_means), (required - bases).min(axis=1))
    return np.where(negative_parts > 0, negative_parts + np.maximum(corrections, 0), corrections)
