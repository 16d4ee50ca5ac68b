"""The hard-margin SVM, in the two forms of Gallier and Quaintance."""

from dataclasses import dataclass

import cvxpy as cp

from hullopt.hulls.arguments import Points, read_hull_pair
from hullopt.hulls.box import Convex


@dataclass(frozen=True, eq=False)
class SvmH1Model:
    """The unsolved ``problem`` of :func:`svm_h1`, in the variables ``w``, ``b`` and ``delta``."""

    problem: cp.Problem
    w: cp.Variable
    b: cp.Variable
    delta: cp.Variable


@dataclass(frozen=True, eq=False)
class SvmH2Model:
    """The unsolved ``problem`` of :func:`svm_h2`, in the variables ``w`` and ``b``."""

    problem: cp.Problem
    w: cp.Variable
    b: cp.Variable


def svm_h1(U: Points, V: Points) -> SvmH1Model:
    r"""Model the widest slab between two sets.

    .. math::

        \text{maximize } \delta \quad \text{subject to} \quad
        w \cdot u_i - b \ge \delta, \quad -w \cdot v_j + b \ge \delta, \quad \|w\| \le 1.

    It is always feasible, and :math:`\delta = 0` if the convex hulls intersect.

    Parameters
    ----------
    U, V : array-like of shape (p, d) and (q, d)

    Returns
    -------
    SvmH1Model

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.svm_h1([[0, 0], [4, 0]], [[1, 2]])
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    1.0000
    """
    U, V = (each.table.values for each in read_hull_pair(U, V, Convex()))
    w, b, delta = cp.Variable(U.shape[1], "w"), cp.Variable(name="b"), cp.Variable(name="delta")
    problem = cp.Problem(
        cp.Maximize(delta),
        [U @ w - b >= delta, -V @ w + b >= delta, cp.norm(w) <= 1],
    )
    return SvmH1Model(problem, w, b, delta)


def svm_h2(U: Points, V: Points) -> SvmH2Model:
    r"""Model the same slab as a quadratic program, whose margin is :math:`1/\|w\|`.

    .. math::

        \text{minimize } \tfrac12 \|w\|^2 \quad \text{subject to} \quad
        w \cdot u_i - b \ge 1, \quad -w \cdot v_j + b \ge 1.

    It is infeasible if the convex hulls intersect.

    Parameters
    ----------
    U, V : array-like of shape (p, d) and (q, d)

    Returns
    -------
    SvmH2Model

    Examples
    --------
    >>> import hullopt as ho
    >>> model = ho.models.svm_h2([[0, 0], [4, 0]], [[1, 2]])
    >>> print(f"{model.problem.solve('CLARABEL'):.4f}")
    0.5000
    """
    U, V = (each.table.values for each in read_hull_pair(U, V, Convex()))
    w, b = cp.Variable(U.shape[1], "w"), cp.Variable(name="b")
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2),
        [U @ w - b >= 1, -V @ w + b >= 1],
    )
    return SvmH2Model(problem, w, b)
