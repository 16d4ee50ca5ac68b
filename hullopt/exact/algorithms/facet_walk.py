"""Locating points in a simplicial polytope of at most four dimensions, by a walk over its facets.

The cones from the origin over the facets partition the space. The walk starts at a facet from a
table of directions, and crosses a ridge whenever a barycentric coordinate is negative.

Shapes refer to m points of d columns, F facets and r dimensions. Arrays are padded with zeros to
four dimensions, so that all loops are unrolled.
"""

from typing import NamedTuple

import numpy as np

from hullopt.compiled import compile_reassociated, compile_subroutine
from hullopt.exact.algorithms.whitening import INSIDE, OUTSIDE, UNDECIDED
from hullopt.exact.numerics.tolerances import BARYCENTRIC_TOLERANCE

MAX_FACET_DIMENSION = 4
_MAX_STEPS = 1024
_TILE_SIZE = 256
_CELLS_PER_FACET = 8
_MAX_CELL_COUNT = 2**20
_MAX_SQUARED_NORM = 1e280

type Vector = tuple[float, float, float, float]


class Facets(NamedTuple):
    """The boundary of a polytope that contains the origin, and an outer bound parallel to it.

    Attributes
    ----------
    vertices : ndarray of shape (F, 4, 4)
        The vertices of each facet, as columns.
    inverses : ndarray of shape (F, 4, 4)
    neighbors : ndarray of shape (F, 4)
        The facet that is opposite each vertex.
    planes : ndarray of shape (F, 5)
        The unit normal, and the offset beyond which a point is outside.
    inner_radius, outer_radius : float
        A point of smaller norm is inside, and one of larger norm is outside.
    cells : ndarray of shape (2 * resolution ** (r - 1),)
        A facet near each direction.
    cell_strides : ndarray of shape (4,)
    resolution : int
    """

    vertices: np.ndarray
    inverses: np.ndarray
    neighbors: np.ndarray
    planes: np.ndarray
    inner_radius: float
    outer_radius: float
    cells: np.ndarray
    cell_strides: np.ndarray
    resolution: int


class QueryMap(NamedTuple):
    """The map ``(x - center) @ matrix - shift`` into the coordinates of a polytope.

    The membership tolerance of x is there at most ``tolerance + abs(x - center) @ slopes``.
    `center` and `slopes` are (d,), `matrix` is (d, r), `shift` is (r,); see `Whitening.margin`.
    """

    center: np.ndarray
    matrix: np.ndarray
    shift: np.ndarray
    tolerance: float
    slopes: np.ndarray
    margin: float


def create_facets(
    points: np.ndarray, simplices: np.ndarray, neighbors: np.ndarray, normals: np.ndarray
) -> Facets | None:
    """Return the facets ``points[simplices]``, or None unless their cones cover the space.

    The other arguments are (F, r). The outer bound is the planes of the facets, and no radius.
    """
    count, r = simplices.shape
    corners = points[simplices]
    vertices, inverses = np.zeros((2, count, 4, 4))
    vertices[:, :r, :r] = corners.mT
    try:
        inverses[:, :r, :r] = np.linalg.inv(corners.mT)
    except np.linalg.LinAlgError:
        return None
    padded_neighbors, planes = np.zeros((count, 4), np.uint32), np.zeros((count, 5))
    padded_neighbors[:, :r], planes[:, :r] = neighbors, normals
    heights = np.matvec(corners, normals)
    planes[:, 4] = heights.max(axis=1)

    cell_count = min(_CELLS_PER_FACET * count + 256, _MAX_CELL_COUNT)
    resolution = int((cell_count / 2) ** (1 / (r - 1))) if r > 1 else 1
    strides = np.zeros(4, np.int64)
    strides[:r] = resolution ** np.arange(r)
    cells = np.zeros(2 * strides[r - 1], np.uint32)
    inner_radius = float(heights.min())
    facets = Facets(
        vertices,
        inverses,
        padded_neighbors,
        planes,
        inner_radius,
        np.inf,
        cells,
        strides,
        resolution,
    )
    is_valid = inner_radius > 0 and _link_facets(facets, np.ascontiguousarray(simplices, np.int32))
    return facets if is_valid else None


def classify_by_facets(
    facets: Facets, query_map: QueryMap, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (m,) labels of the (m, d) `points`, and (m,) facets near their directions.

    The facet is zero for a point that the inner or outer radius decides.
    """
    (d, r), m = query_map.matrix.shape, len(points)
    matrix, shift = np.zeros((d, 4)), np.zeros(4)
    matrix[:, :r], shift[:r] = query_map.matrix, query_map.shift
    padded_map = query_map._replace(matrix=matrix, shift=shift)
    labels, located = np.empty(m, np.int8), np.zeros(m, np.int32)
    _classify(facets._replace(cells=facets.cells.copy()), padded_map, points, labels, located)
    return labels, located


@compile_reassociated
def _link_facets(facets: Facets, simplices: np.ndarray) -> bool:
    """Fill `facets.cells`, and return whether each ridge has a cone on either side.

    The union of such cones has no boundary. `simplices` is (F, r).
    """
    vertices, inverses, neighbors = facets.vertices, facets.inverses, facets.neighbors
    cells, strides, r = facets.cells, facets.cell_strides, simplices.shape[1]
    for facet in range(len(simplices)):
        for k in range(r):
            neighbor, new_count, coordinate = neighbors[facet, k], 0, 0.0
            for i in range(r):
                is_in_ridge = False
                for j in range(r):
                    is_in_ridge |= j != k and simplices[facet, j] == simplices[neighbor, i]
                if not is_in_ridge:
                    new_count += 1
                    for j in range(4):
                        coordinate += inverses[facet, k, j] * vertices[neighbor, j, i]
            if new_count != 1 or not coordinate < 0:
                return False
        centroid = _multiply(vertices, facet, (1.0, 1.0, 1.0, 1.0))
        cells[_find_cell(centroid, strides, facets.resolution, len(cells))] = facet
    previous = cells[0]
    for cell in range(len(cells)):
        previous = cells[cell] = cells[cell] or previous
    return True


@compile_reassociated
def _classify(
    facets: Facets, query_map: QueryMap, points: np.ndarray, labels: np.ndarray, located: np.ndarray
) -> None:
    """Fill the (m,) `labels` and `located` facets of the (m, d) `points`, and update the cells.

    Two passes without branches test a tile against the radii, then against the plane of each
    point's cell. Only the remaining points walk.
    """
    vertices, inverses, neighbors, planes, inner_radius, outer_radius, cells, strides, _ = facets
    center, matrix, shift, base_tolerance, slopes, margin = query_map
    max_gauge = 1 / (1 + margin)
    tile, pending = np.empty((_TILE_SIZE, 5)), np.empty(_TILE_SIZE, np.uint64)
    walks = np.empty((_TILE_SIZE, 2), np.uint64)
    for start in range(0, len(points), _TILE_SIZE):
        count = np.uint64(0)
        for p in range(np.uint64(start), np.uint64(min(start + _TILE_SIZE, len(points)))):
            z0, z1, z2, z3, tolerance = -shift[0], -shift[1], -shift[2], -shift[3], base_tolerance
            for j in range(points.shape[1]):
                x = points[p, j] - center[j]
                z0, z1 = z0 + x * matrix[j, 0], z1 + x * matrix[j, 1]
                z2, z3 = z2 + x * matrix[j, 2], z3 + x * matrix[j, 3]
                tolerance += abs(x) * slopes[j]
            square = z0 * z0 + z1 * z1 + z2 * z2 + z3 * z3
            is_inside = square < (max_gauge * inner_radius) ** 2
            is_outside = square > (outer_radius + tolerance) ** 2
            labels[p], pending[count] = _get_label(is_inside, is_outside), p
            tile[count, 0], tile[count, 1], tile[count, 2], tile[count, 3] = z0, z1, z2, z3
            tile[count, 4] = tolerance
            count += np.uint64((square < _MAX_SQUARED_NORM) & ~is_inside & ~is_outside)

        walk_count = np.uint64(0)
        for i in range(count):
            z = tile[i, 0], tile[i, 1], tile[i, 2], tile[i, 3]
            cell = _find_cell(z, strides, facets.resolution, len(cells))
            facet = located[pending[i]] = cells[cell]
            is_outside = _compute_height(planes, facet, z) > tile[i, 4]
            labels[pending[i]], walks[walk_count, 0], walks[walk_count, 1] = OUTSIDE, i, cell
            walk_count += np.uint64(not is_outside)

        for walk in range(walk_count):
            i, cell = walks[walk, 0], walks[walk, 1]
            z0, z1, z2, z3 = z = tile[i, 0], tile[i, 1], tile[i, 2], tile[i, 3]
            facet, w0, w1, w2, w3 = cells[cell], 0.0, 0.0, 0.0, 0.0
            for _ in range(min(len(planes), _MAX_STEPS)):
                w0, w1, w2, w3 = _multiply(inverses, facet, z)
                lowest = min(w0, w1, w2, w3)
                if lowest >= -BARYCENTRIC_TOLERANCE * (w0 + w1 + w2 + w3):
                    break
                k = 0 if w0 == lowest else 1 if w1 == lowest else 2 if w2 == lowest else 3
                facet = neighbors[facet, k]
            cells[cell] = located[pending[i]] = facet
            # Neither test assumes that the walk has found the right facet.
            weights = max(w0, 0.0), max(w1, 0.0), max(w2, 0.0), max(w3, 0.0)
            y0, y1, y2, y3 = _multiply(vertices, facet, weights)
            residual = abs(y0 - z0) + abs(y1 - z1) + abs(y2 - z2) + abs(y3 - z3)
            mass = weights[0] + weights[1] + weights[2] + weights[3]
            is_inside = residual < (max_gauge - mass) * inner_radius
            is_outside = _compute_height(planes, facet, z) > tile[i, 4]
            labels[pending[i]] = _get_label(is_inside, is_outside)


@compile_subroutine
def _compute_height(planes: np.ndarray, i: int, z: Vector) -> float:
    """Return the signed distance of `z` above plane `i` of the (F, 5) `planes`."""
    height = -planes[i, 4]
    for j in range(4):
        height += planes[i, j] * z[j]
    return height


@compile_subroutine
def _get_label(is_inside: bool, is_outside: bool) -> int:
    return INSIDE if is_inside else OUTSIDE if is_outside else UNDECIDED


@compile_subroutine
def _multiply(matrices: np.ndarray, i: int, vector: Vector) -> Vector:
    """Return matrix `i` of the (F, 4, 4) `matrices` times `vector`."""
    y0 = y1 = y2 = y3 = 0.0
    for j in range(4):
        y0, y1 = y0 + matrices[i, 0, j] * vector[j], y1 + matrices[i, 1, j] * vector[j]
        y2, y3 = y2 + matrices[i, 2, j] * vector[j], y3 + matrices[i, 3, j] * vector[j]
    return y0, y1, y2, y3


@compile_subroutine
def _find_cell(z: Vector, strides: np.ndarray, resolution: int, cell_count: int) -> np.uint64:
    """Return the cell of the nonzero `z`, from its projection onto the cross-polytope.

    The first r - 1 coordinates are rounded to the grid, and the last contributes only its sign.
    """
    factor, cell = 0.4999 / (abs(z[0]) + abs(z[1]) + abs(z[2]) + abs(z[3])), 0
    for j in range(4):
        size = 2 if 2 * strides[j] == cell_count else resolution
        cell += strides[j] * int(size * (0.5 + factor * z[j]))
    return np.uint64(cell)
