"""The work arrays of the active-set method, which each thread reuses between calls.

Allocating them again costs more than a small solve, and a page fault for every 4 KiB of a large
one. Shapes refer to m targets, n rows, d columns, G groups, b buckets and e = min(n, d) edges.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

_MIN_ROWS_FOR_MORE_BUCKETS = 4000
_MAX_RETAINED_BYTES = 2**25
_ALIGNMENT = 64


class Workspace(NamedTuple):
    """Uninitialized arrays for one call.

    Attributes
    ----------
    residuals, free_sets, Q, R
        The fields of an `ActiveSetState` for m targets.
    active : ndarray of shape (m,)
    directions, scores : float32 ndarrays of shape (m, d) and (m, n)
    minima, masked_scores : float32 ndarrays of shape (b,) and (n,)
    candidates : int32 ndarray of shape (2 G b,)
    vectors : ndarray of shape (4, max(G + d, 2 G b))
    """

    residuals: np.ndarray
    free_sets: np.ndarray
    Q: np.ndarray
    R: np.ndarray
    active: np.ndarray
    directions: np.ndarray
    scores: np.ndarray
    minima: np.ndarray
    masked_scores: np.ndarray
    candidates: np.ndarray
    vectors: np.ndarray


class _ThreadCache(threading.local):
    key: tuple[int, ...] = ()
    workspace: Workspace
    memory = np.empty(0, np.uint8)


_CACHE = _ThreadCache()


def get_workspace(m: int, n: int, d: int, group_count: int, max_edges: int) -> Workspace:
    """Return a workspace that stays valid until this thread's next call."""
    key = m, n, d, group_count, max_edges
    if key == _CACHE.key:
        return _CACHE.workspace
    bucket_count = 32 if n < _MIN_ROWS_FOR_MORE_BUCKETS else 64
    max_candidates = 2 * group_count * bucket_count
    layout: list[tuple[tuple[int, ...], type]] = [
        ((m, d), np.float64),
        ((m, group_count + max_edges + 1), np.int64),
        ((m, max_edges, d), np.float64),
        ((m, max_edges, max_edges), np.float64),
        ((m,), np.int64),
        ((m, d), np.float32),
        ((m, n), np.float32),
        ((bucket_count,), np.float32),
        ((n,), np.float32),
        ((max_candidates,), np.int32),
        ((4, max(group_count + d, max_candidates)), np.float64),
    ]
    sizes = [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout]
    byte_count = sum(sizes) + _ALIGNMENT * len(sizes)
    memory = _CACHE.memory if len(_CACHE.memory) >= byte_count else np.empty(byte_count, np.uint8)
    arrays, offset = [], 0
    for (shape, dtype), size in zip(layout, sizes, strict=True):
        arrays.append(np.ndarray(shape, dtype, memory, offset))
        offset += size + -size % _ALIGNMENT
    workspace = Workspace(*arrays)
    if byte_count <= _MAX_RETAINED_BYTES:
        _CACHE.key, _CACHE.workspace, _CACHE.memory = key, workspace, memory
    return workspace
