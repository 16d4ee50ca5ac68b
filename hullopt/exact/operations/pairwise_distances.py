"""The matrix of distances between the hulls of many point sets."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from hullopt.arrays import check_memory_limit, split_into_blocks
from hullopt.errors import HullOptError, InputError
from hullopt.exact.operations.acceleration.stacked_pairs import (
    SetStack,
    compute_stacked_distances,
    get_max_tile_size,
    get_stack_key,
)
from hullopt.exact.operations.closest_pair import solve_pair
from hullopt.exact.operations.prepared_hull import get_point_set, select_pair_solver
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.arguments import (
    HullOfPoints,
    HullOrPair,
    Points,
    read_hull,
    select_norm,
    split_hull_pair,
)
from hullopt.hulls.base import Hull
from hullopt.norms import DEFAULT_NORM
from hullopt.parallel import limit_blas_threads, map_jobs, raise_if_canceled
from hullopt.tables import read_queries

_UNSTACKED_TILE_SIZE = 4


class _NamedSet(NamedTuple):
    name: str
    source: HullOfPoints
    point_set: PointSet


class _Group(NamedTuple):
    """The indices of sets of similar shape, with their rows if they can be solved as a stack."""

    indices: np.ndarray
    stack: SetStack | None


class _Collection(NamedTuple):
    sets: list[_NamedSet]
    groups: list[_Group]


class _Tile(NamedTuple):
    """The pairs of a slice of one group of `sets` and a slice of one group of `other_sets`."""

    first_group: int
    first_slice: slice
    second_group: int
    second_slice: slice


def compute_pairwise_distances(
    sets: Iterable[Points],
    other_sets: Iterable[Points] | None = None,
    hull: HullOrPair = None,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    r"""Return the certified distance between the hulls of each pair of point sets.

    .. math:: D_{ij} = \min \, \|U_i^\top \alpha - V_j^\top \beta\| \quad \text{subject to} \quad
        \alpha \in A_{U_i}, \quad \beta \in A_{V_j}.

    Each entry is the distance of :func:`closest_pair`, to the same accuracy. It is not a metric:
    hulls that intersect are at distance zero.

    Parameters
    ----------
    sets : sequence of m array-likes of shape (n_i, d) or PreparedHulls
        The sets may differ in size. A 3-D array is a sequence of sets of equal size.
    other_sets : sequence of k array-likes or PreparedHulls, default `sets`
    hull : Hull or pair of Hulls, default Convex()
        A pair gives the hull of `sets`, then that of `other_sets`.
    n_jobs : int, optional
        The number of joblib workers, threads by default; -1 uses all cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    ndarray of shape (m, k)
        Without `other_sets` and with one hull, it is symmetric and has a zero diagonal.

    Examples
    --------
    >>> import hullopt as ho
    >>> ho.compute_pairwise_distances([[[0], [2]], [[1], [3], [4]], [[7]]])
    array([[0., 0., 5.],
           [0., 0., 3.],
           [5., 3., 0.]])
    """
    first_hull, second_hull = split_hull_pair(hull)
    is_symmetric = other_sets is None and (first_hull is second_hull or first_hull == second_hull)
    with limit_blas_threads():
        first = second = _read_sets(sets := _convert_to_list(sets, "sets"), first_hull, "sets")
        if other_sets is not None:
            second = _read_sets(
                _convert_to_list(other_sets, "other_sets"), second_hull, "other_sets"
            )
        elif not is_symmetric:
            second = _read_sets(sets, second_hull, "sets")
    _check_columns(first + second)
    shape = len(first), len(second)
    subject = f"The distance matrix of shape {shape}"
    check_memory_limit(8 * shape[0] * shape[1], subject, "Pass sets in several blocks.")

    rows = _group_sets(first)
    columns = rows if is_symmetric else _group_sets(second)
    tiles = list(_generate_tiles(rows, columns))
    solve_tile = partial(_solve_tile, rows, columns)
    blocks = map_jobs(solve_tile, tiles, n_jobs, "measuring" if verbose else None)
    distances = np.empty(shape)
    for tile, block in zip(tiles, blocks, strict=True):
        row_index, column_index = _get_indices(rows, columns, tile)
        distances[np.ix_(row_index, column_index)] = block
        if is_symmetric:
            distances[np.ix_(column_index, row_index)] = block.T
    return distances


def _convert_to_list(sets: Iterable[Points], name: str) -> list[Points]:
    remedy = "Pass a list with one (n, d) array or PreparedHull for each set."
    if isinstance(sets, Mapping | str) or hasattr(sets, "columns") or not np.iterable(sets):
        raise InputError(f"{name} is a {type(sets).__name__}, not a sequence of sets. {remedy}")
    if not (sets := list(sets)):
        raise InputError(f"{name} is empty. {remedy}")
    return sets


def _read_sets(sets: list[Points], hull: Hull | None, name: str) -> list[_NamedSet]:
    named_sets = []
    for index, points in enumerate(sets):
        source = read_hull(points, hull, set_name := f"{name}[{index}]")
        with _prefix_errors(set_name):
            named_sets.append(_NamedSet(set_name, source, get_point_set(source)))
    return named_sets


def _check_columns(sets: list[_NamedSet]) -> None:
    """Compare every set with the first or, once there is one, the first with column names."""
    reference = sets[0].source.table
    for name, source, _ in sets:
        read_queries(source.table, name, reference)
        reference = source.table if reference.columns is None else reference


@contextmanager
def _prefix_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except HullOptError as error:
        error.args = (f"{prefix}: {error.args[0]}", *error.args[1:])
        raise


def _group_sets(sets: list[_NamedSet]) -> _Collection:
    indices_by_key: dict[tuple[int, float] | None, list[int]] = {}
    for index, (_, source, point_set) in enumerate(sets):
        has_defaults = source.norm == 2 and getattr(source, "solver", None) is None
        key = get_stack_key(point_set) if has_defaults else None
        indices_by_key.setdefault(key, []).append(index)
    groups = [
        _Group(np.array(indices), key and SetStack.create([sets[i].point_set for i in indices]))
        for key, indices in indices_by_key.items()
    ]
    return _Collection(sets, groups)


def _generate_tiles(rows: _Collection, columns: _Collection) -> Iterator[_Tile]:
    """Yield tiles that cover the matrix or, if `rows` is `columns`, one triangle of it."""
    for (g, first), (h, second) in product(enumerate(rows.groups), enumerate(columns.groups)):
        size = _UNSTACKED_TILE_SIZE
        if first.stack and second.stack:
            size = get_max_tile_size(first.stack, second.stack)
        row_slices = split_into_blocks(len(first.indices), 1, size)
        width = size if rows is columns else size**2 // min(size, len(first.indices))
        for a, b in product(row_slices, split_into_blocks(len(second.indices), 1, width)):
            if rows is not columns or (g, a.start) <= (h, b.start):
                yield _Tile(g, a, h, b)


def _get_indices(
    rows: _Collection, columns: _Collection, tile: _Tile
) -> tuple[np.ndarray, np.ndarray]:
    first, second = rows.groups[tile.first_group], columns.groups[tile.second_group]
    return first.indices[tile.first_slice], second.indices[tile.second_slice]


def _solve_tile(rows: _Collection, columns: _Collection, tile: _Tile) -> np.ndarray:
    row_index, column_index = _get_indices(rows, columns, tile)
    is_diagonal = rows is columns and row_index[0] == column_index[0]
    distances = np.full((len(row_index), len(column_index)), np.nan)
    if is_diagonal:
        distances = np.triu(distances, 1)
    first, second = rows.groups[tile.first_group].stack, columns.groups[tile.second_group].stack
    if first and second:
        i, j = np.isnan(distances).nonzero()
        distances[i, j] = compute_stacked_distances(
            first.select_sets(tile.first_slice), second.select_sets(tile.second_slice), i, j
        )
    for a, b in np.argwhere(np.isnan(distances)).tolist():
        raise_if_canceled()
        U, V = rows.sets[row_index[a]], columns.sets[column_index[b]]
        with _prefix_errors(f"{U.name} and {V.name}"):
            solver = select_pair_solver((U.source, V.source), None)
            norm = select_norm(DEFAULT_NORM, U.source, V.source)
            pair = solve_pair(U.point_set, V.point_set, solver=solver, norm=norm)
        distances[a, b] = pair.distance
    return distances + distances.T if is_diagonal else distances
