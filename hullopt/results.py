"""Frozen results. They hold arrays and numbers, never a solver or a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack


@dataclass(frozen=True, eq=False)
class Certificate[Bound: (float, np.ndarray)]:
    """Bounds on a true value, recomputed from the data with an allowance for rounding.

    Attributes
    ----------
    lower, upper : float or ndarray
        ``lower <= true value <= upper``; a batch has one entry per query.
    method : str
        The algorithm that computed the result, such as ``"active set"`` or ``"ECOS + active set"``.
    independent : bool
        False if the hull has no closed-form support function, so that the lower bound relies
        on the solver's accuracy.
    ranks : tuple of int
        The numerical rank of each affine hull, followed for two of them by their joint rank.

    Examples
    --------
    >>> import hullopt as ho
    >>> certificate = ho.closest_pair([[0], [2]], [[5], [7]]).certificate
    >>> certificate.lower <= 3 <= certificate.upper and certificate.gap < 1e-12
    True
    """

    lower: Bound
    upper: Bound
    method: str
    independent: bool = True
    ranks: tuple[int, ...] = ()

    @property
    def gap(self) -> Bound:
        """The width of the bounds, ``upper - lower``."""
        return self.upper - self.lower


@dataclass(frozen=True, eq=False)
class ClosestPair:
    """The result of :func:`closest_pair`.

    Attributes
    ----------
    distance : float
        The distance between the hulls.
    points : ndarray of shape (2, d)
        The point of each hull that is nearest to the other.
    weights : tuple of two ndarrays
        The weights that combine the rows of each set into those points, apart from any offset.
    direction : ndarray of shape (d,)
        The unit vector from the second point to the first; zero if the hulls intersect. In
        another norm, it is the normal that proves the distance, and has unit dual norm.
    intersect : bool
        Whether the hulls intersect, to the tolerance of :func:`contains`.
    certificate : Certificate
        Bounds on the distance.
    """

    distance: float
    points: np.ndarray
    weights: tuple[np.ndarray, np.ndarray] = field(repr=False)
    direction: np.ndarray
    intersect: bool
    certificate: Certificate[float]


@dataclass(frozen=True, eq=False)
class Margin:
    """The result of :func:`max_margin`: the hyperplane ``w @ x = b``.

    Attributes
    ----------
    w : ndarray of shape (d,)
        The normal, of unit dual norm; ``w @ x - b`` is positive on the first hull.
    b : float
        The offset.
    margin : float
        δ, the distance from the hyperplane to either hull.
    certificate : Certificate
        Bounds on δ.
    pair : ClosestPair
        The closest pair that the hyperplane bisects; rows with weight are its support rows.
    """

    w: np.ndarray
    b: float
    margin: float
    certificate: Certificate[float]
    pair: ClosestPair = field(repr=False)


@dataclass(frozen=True, eq=False)
class FactoredWeights:
    """The (m, n) weights ``sparse + constant + left @ right``, stored as those smaller terms."""

    sparse: csr_array
    constant: np.ndarray | float = 0.0
    left: np.ndarray | None = None
    right: np.ndarray | None = None

    @classmethod
    def stack(cls, parts: Sequence[FactoredWeights]) -> FactoredWeights:
        """Concatenate the weights of blocks of queries on one hull."""
        if len(parts) == 1:
            return parts[0]
        if any(
            not np.array_equal(part.constant, parts[0].constant)
            or (part.left is None) != (parts[0].left is None)
            for part in parts
        ):
            return cls(vstack([part.to_csr() for part in parts], format="csr"))
        lefts = [part.left for part in parts if part.left is not None]
        sparse = vstack([part.sparse for part in parts], format="csr")
        return replace(parts[0], sparse=sparse, left=np.concatenate(lefts) if lefts else None)

    def map_rows(self, row_map: csr_array) -> FactoredWeights:
        """Return the weights times the (n, k) `row_map`."""
        constant = np.broadcast_to(self.constant, row_map.shape[0]) @ row_map
        right = None if self.right is None else self.right @ row_map
        return FactoredWeights(self.sparse @ row_map, constant, self.left, right)

    def to_dense(self) -> np.ndarray:
        """Return the weights as an array."""
        dense = self.sparse.toarray() + self.constant
        return dense if self.left is None else dense + self.left @ self.right

    def to_csr(self) -> csr_array:
        """Return the weights as a sparse array, with no dense temporary if they are sparse."""
        is_sparse = self.left is None and not np.any(self.constant)
        return self.sparse if is_sparse else csr_array(self.to_dense())


@dataclass(frozen=True, eq=False)
class Projection:
    """The result of :func:`project`. For one 1-D query the first axis is dropped.

    Attributes
    ----------
    distance : ndarray of shape (m,)
        The distance from each query to the hull.
    nearest : ndarray of shape (m, d)
        The nearest point of the hull.
    certificate : Certificate
        Bounds on each distance.
    """

    distance: Any
    nearest: np.ndarray
    certificate: Certificate[Any]
    _weights: FactoredWeights = field(repr=False)

    @cached_property
    def weights(self) -> csr_array:
        """The sparse (m, n) weights of ``nearest``, or (n,) for one 1-D query.

        They are built on first use, as they may be dense. For :class:`Halfspaces` they are the
        multipliers of the inequalities: ``queries - nearest == weights @ A``.
        """
        weights = self._weights.to_csr()
        return csr_array(weights.reshape(-1)) if self.nearest.ndim == 1 else weights


@dataclass(frozen=True, eq=False)
class Ball:
    """The result of :func:`enclosing_ball`.

    Attributes
    ----------
    center : ndarray of shape (d,)
    radius : float
    weights : ndarray of shape (n,)
        The dual weights, whose weighted mean of the rows is the center; zero for interior rows.
    certificate : Certificate
        Bounds on the square root of the objective, which without outliers is the radius.
    """

    center: np.ndarray
    radius: float
    weights: np.ndarray = field(repr=False)
    certificate: Certificate[float]


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The result of :func:`enclosing_ellipsoid`: ``(x - center) @ shape @ (x - center) <= 1``.

    Attributes
    ----------
    center : ndarray of shape (d,)
    transform : ndarray of shape (d, r)
        Maps ``x - center``, as a row, into the unit ball. r is the dimension of the points' affine
        hull. If r < d, the ellipsoid is the part of that affine hull that satisfies the inequality.
    weights : ndarray of shape (n,)
        The dual weights, whose weighted mean of the rows is the center; zero for interior rows.
    certificate : Certificate
        Bounds on the minimum volume, as the radius of an r-dimensional ball of that volume.
    """

    center: np.ndarray
    transform: np.ndarray = field(repr=False)
    weights: np.ndarray = field(repr=False)
    certificate: Certificate[float]

    @cached_property
    def shape(self) -> np.ndarray:
        """The (d, d) matrix ``transform @ transform.T``, of rank r; built on first use."""
        return self.transform @ self.transform.T


class InequalitySet:
    """The base class of the sets that are given by linear inequalities instead of points."""


@dataclass(frozen=True, eq=False)
class Polyhedron(InequalitySet):
    """One K-ARCH region: the points with ``directions @ x <= offsets``.

    It is accepted wherever :class:`Halfspaces` is.

    Attributes
    ----------
    label : object
        Its class.
    directions : ndarray of shape (K, d)
        Unit normals, shared by the polyhedra of a class.
    offsets : ndarray of shape (K,)
        The largest projection of a member on each direction.
    members : ndarray of int
        The training rows that it was grown from.
    exclusive : bool
        Whether every row of another class, except noise, lies outside it.
    """

    label: Any
    directions: np.ndarray = field(repr=False)
    offsets: np.ndarray = field(repr=False)
    members: np.ndarray = field(repr=False)
    exclusive: bool
