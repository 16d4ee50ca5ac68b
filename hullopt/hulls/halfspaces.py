"""A set that is given by linear inequalities instead of points."""

import numpy as np
from numpy.typing import ArrayLike

from hullopt.errors import InputError, convert_value_errors
from hullopt.results import InequalitySet, Polyhedron
from hullopt.tables import Table, read_points


class Halfspaces(InequalitySet):
    r"""An intersection of half-spaces, which may be unbounded or have no interior.

    .. math:: \{x : A x \le b\}

    Pass it as `points`, without a `hull`, to :func:`project`, :func:`distance`, :func:`contains`,
    :func:`support`, :func:`verify_distances`, :func:`plot.hull`, :func:`plot.projection` or
    :func:`plot.support_function`. They raise :class:`InputError` if the set is empty. The weights
    of a projection are its Lagrange multipliers: ``queries - nearest == weights @ A``.

    Parameters
    ----------
    A : array-like of shape (K, d)
        One outward normal per row, of any norm. It is copied, with its column names.
    b : array-like of shape (K,)
        An offset of ``inf`` disables its row. Write an equality as two opposite rows.

    Examples
    --------
    >>> import hullopt as ho
    >>> quadrant = ho.Halfspaces([[1, 0], [0, 1]], [1, 1])
    >>> print(f"{ho.distance([4, 5], quadrant):.9f}")
    5.000000000
    >>> ho.support([[1, 1], [-1, 0]], quadrant)
    array([ 2., inf])
    """

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        self._table = read_points(A, "A").copy()
        row_count = len(self._table.values)
        with convert_value_errors("b: "):
            entries = np.atleast_1d(b)
        if entries.shape not in ((row_count,), (row_count, 1)):
            raise InputError(
                f"b must hold one offset for each row of A, shape {(row_count,)}, not "
                f"{entries.shape}."
            )
        entries = np.ma.array(entries, mask=np.ma.getmask(b)).reshape(-1, 1)
        is_infinite = np.isin(entries.data, [np.inf, -np.inf])
        finite_entries = entries.copy()
        if is_infinite.any():
            finite_entries[is_infinite] = 0
        offsets = read_points(finite_entries, "b")
        self._b, self._offset_eps = offsets.values.flatten(), float(offsets.eps[0])
        self._b[is_infinite.ravel()] = entries.data[is_infinite]

    @property
    def A(self) -> np.ndarray:
        """The (K, d) normals, as a read-only float64 array."""
        return np.broadcast_to(self._table.values, self._table.values.shape)

    @property
    def b(self) -> np.ndarray:
        """The (K,) offsets, as a read-only float64 array."""
        return np.broadcast_to(self._b, self._b.shape)

    @property
    def table(self) -> Table:
        """`A`, with its column names and precision."""
        return self._table

    @property
    def offset_eps(self) -> float:
        """The machine epsilon of the type that `b` came in."""
        return self._offset_eps

    def __repr__(self) -> str:
        return "Halfspaces(n_halfspaces={}, n_features={})".format(*self.A.shape)


def read_halfspaces(points: InequalitySet, hull: object) -> Halfspaces:
    """Validate the arguments `points` and `hull` for a set of inequalities."""
    if hull is not None:
        raise InputError(
            f"hull={hull!r} constrains the weights of points, but points is a "
            f"{type(points).__name__}, which is given by inequalities. Omit hull."
        )
    if isinstance(points, Polyhedron):
        return Halfspaces(points.directions, points.offsets)
    assert isinstance(points, Halfspaces)
    return points
