"""A CVXPY model compiled to arrays, which are immutable and so can be shared between threads."""

import threading
from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np
from cvxpy.reductions.cone2cone.approx import OpRelEntrConeQuad_canon
from scipy.sparse import csr_array, vstack

from hullopt.arrays import EPS
from hullopt.errors import InputError
from hullopt.exact.conic.cones import Cones

_COMPILE_LOCK = threading.RLock()
"""CVXPY numbers its objects with a global counter, and caches results in shared expressions."""


@dataclass(frozen=True, eq=False)
class ConeProgram:
    """``minimize x @ P @ x / 2 + c @ x`` subject to ``b - A @ x`` in `cones`.

    Attributes
    ----------
    P : csr_array of shape (k, k), or None
    c : ndarray of shape (k,)
    A : csr_array of shape (m, k)
    b, b_errors : ndarray of shape (m,)
        The constants, and a bound on the rounding error of their cancellation in `center_rows`.
    cones : Cones
    offsets : dict
        The first column of each variable, by its ``id``.
    """

    P: csr_array | None
    c: np.ndarray
    A: csr_array
    b: np.ndarray
    b_errors: np.ndarray
    cones: Cones
    offsets: dict[int, int]

    def __post_init__(self) -> None:
        self.A.sum_duplicates()  # or SciPy would sort it in place later, while threads read it

    def get_columns(self, variable: cp.Expression) -> slice:
        """Return the columns of a vector variable that has no attributes."""
        start = self.offsets[variable.variables()[0].id]
        return slice(start, start + variable.size)

    def find_unit_sums(self, size: int) -> list[slice]:
        """Return the ranges of `size` columns for which an equality says that they sum to one."""
        A, ranges = self.A, []
        for row in np.flatnonzero(np.diff(A.indptr[: self.cones.zero_count + 1]) == size):
            entries = slice(A.indptr[row], A.indptr[row + 1])
            first, last = A.indices[entries][[0, -1]].tolist()
            if last - first == size - 1 and (A.data[entries] == self.b[row]).all():
                ranges.append(slice(first, last + 1))
        return ranges

    def center_rows(self, columns: slice, rtol: float) -> Self:
        """Subtract multiples of the equality ``sum(x[columns]) == 1`` from the other rows.

        A constraint on points far from the origin is otherwise nearly parallel to that equality.
        Coefficients that differ by less than `rtol` of their size count as equal.
        """
        block = self.A[:, columns]
        (rows,) = (np.diff(block.indptr) == block.shape[1]).nonzero()
        values = block[rows].toarray()
        medians = np.median(values, axis=1)
        deviations = np.abs(values - medians[:, None])
        is_constant = deviations.max(axis=1) <= rtol * np.abs(medians)
        has_no_other_columns = np.diff(self.A.indptr)[rows] == block.shape[1]
        is_shifted = np.abs(medians) > 2 * np.median(deviations, axis=1)
        is_shifted &= ~(is_constant & has_no_other_columns & (rows < self.cones.linear_count))
        if not is_shifted.any():
            return self
        shifts = np.zeros(len(self.b))
        shifts[rows[is_shifted]] = medians[is_shifted]
        ones = np.zeros((1, self.A.shape[1]))
        ones[0, columns] = 1
        A = self.A - csr_array(shifts[:, None]) @ csr_array(ones)
        return replace(self, A=A, b=self.b - shifts, b_errors=self.b_errors + EPS * np.abs(shifts))

    def replace_equalities(self, columns: slice, equalities: csr_array) -> Self:
        """Replace the equalities in `columns` by leading rows ``equalities @ x == 0``."""
        is_kept = np.diff(self.A[:, columns].indptr) == 0
        is_kept[self.cones.zero_count :] = True
        zeros = np.zeros(equalities.shape[0])
        assert np.count_nonzero(~is_kept) == len(zeros)
        return replace(
            self,
            A=vstack([equalities, self.A[is_kept]], format="csr"),
            b=np.concatenate([zeros, self.b[is_kept]]),
            b_errors=np.concatenate([zeros, self.b_errors[is_kept]]),
        )


def compile_program(problem: cp.Problem, *subjects: object) -> ConeProgram:
    """Return the canonical form of `problem`, whose constraints come from `subjects`."""
    try:
        with _COMPILE_LOCK:
            problem = _expand_operator_entropy(problem)
            data = problem.get_problem_data("CLARABEL", ignore_dpp=bool(problem.parameters()))[0]
    except Exception as error:  # the type depends on the atom that the user's constraints contain
        names = " and ".join(map(str, subjects))
        raise InputError(f"CVXPY cannot compile the constraints of {names}: {error!r}") from error
    cones, A, b = Cones.from_dims(data["dims"]), csr_array(data["A"]), data["b"]
    is_vacuous = np.isposinf(b)
    is_vacuous[: cones.zero_count] = is_vacuous[cones.linear_count :] = False
    if is_vacuous.any():
        A, b = A[~is_vacuous], b[~is_vacuous]
        cones = replace(cones, nonnegative_count=cones.nonnegative_count - int(is_vacuous.sum()))
    if not (np.isfinite(A.data).all() and np.isfinite(b).all()):
        names = " and ".join(map(str, subjects))
        raise InputError(
            f"The constraints of {names} contain NaN or infinity. Check its parameters, and "
            "whether a value computed from the points overflows."
        )
    A.eliminate_zeros()
    P = csr_array(data["P"]) if "P" in data else None
    offsets = dict(data["param_prob"].var_id_to_col)
    return ConeProgram(P, data["c"], A, b, np.zeros(len(b)), cones, offsets)


def _expand_operator_entropy(problem: cp.Problem) -> cp.Problem:
    """Rewrite each `OpRelEntrConeQuad` with semidefinite cones, which CVXPY 1.10 fails to do."""
    constraints = []
    for constraint in problem.constraints:
        if isinstance(constraint, cp.OpRelEntrConeQuad):
            main, auxiliary = OpRelEntrConeQuad_canon(constraint, constraint.args)
            constraints += [main, *auxiliary]
        else:
            constraints.append(constraint)
    return cp.Problem(problem.objective, constraints)
