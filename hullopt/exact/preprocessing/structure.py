"""The structure of a hull's constraints, as plain arrays from which a solve path is chosen."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class WeightBall:
    """One separable constraint that keeps the weights ``α`` near `center`.

    Attributes
    ----------
    kind : {"l1", "l2", "kl"}
        The constraint is ``norm1(α - center) <= radius``,
        ``norm2(scaling * (α - center)) <= radius`` or ``sum(rel_entr(α, center)) <= radius``.
    center : ndarray of shape (n,)
        For "kl" it is nonnegative, and sums to one if the weights do.
    radius : float
    scaling : ndarray of shape (n,)
        Positive, with a maximum of one. All ones unless `kind` is "l2".
    """

    kind: Literal["l1", "l2", "kl"]
    center: np.ndarray
    radius: float
    scaling: np.ndarray


@dataclass(frozen=True, eq=False)
class WeightStructure:
    """A relaxation of a hull's constraints on n weights ``α``; exact if `dropped` is empty.

    The constraints are not checked for feasibility.

    Attributes
    ----------
    lower, upper : ndarray of shape (n,)
        The bounds on each weight, possibly infinite.
    sums_to_one : bool
        Whether the hull declares ``sum(α) == 1``, or a constraint states it.
    ball : WeightBall or None
    A_ub, A_eq : ndarray of shape (k, n)
        The other linear constraints: ``A_ub @ α <= b_ub`` and ``A_eq @ α == b_eq``.
    b_ub, b_eq : ndarray of shape (k,)
    dropped : tuple of str
        A description of each constraint that the other attributes do not represent in full.
    """

    lower: np.ndarray
    upper: np.ndarray
    sums_to_one: bool
    ball: WeightBall | None
    A_ub: np.ndarray
    b_ub: np.ndarray
    A_eq: np.ndarray
    b_eq: np.ndarray
    dropped: tuple[str, ...] = ()

    @property
    def linear_constraint_count(self) -> int:
        """The number of rows of `A_ub` and `A_eq`."""
        return len(self.b_ub) + len(self.b_eq)
