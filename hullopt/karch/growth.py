"""Growing polyhedra: accept each positive row in turn, unless a negative would then lie inside.

Every negative *watches* one facet that separates it, as a clause watches a literal in a SAT solver.
The watchers of a facet form a pairing min-heap, so a row whose projections are below the minimum of
every heap is accepted after one pass. Otherwise only the violated watchers are examined, and each
moves to its facet of maximum slack. A negative that only one facet separates sets a permanent upper
bound on that offset, which rejects later rows in one pass too. The decisions are exactly those of
the paper's algorithm.

With p positives, q negatives and K facets, the arrays of this module are:

positives, negatives : (p, K) and (q, K)
    The projections of the rows on the facet normals.
offsets, trial_offsets, upper_bounds : (K,)
    The offsets without and with the current row, and the exclusive bounds on them.
keys, links : (K + q + 1,) and (K + q + 1, 2)
    The fields of `WatchHeaps`.
"""

from typing import NamedTuple

import numpy as np

from hullopt.compiled import compile_strict

_NONE = -1
_CHILD, _SIBLING = 0, 1
_MAX_RECENT_BLOCKERS = 32
_MAX_CACHED_PROJECTIONS = 2**22
_REFERENCE_SAMPLE_SIZE = 64
_REFERENCE_SHIFT = 4


class WatchHeaps(NamedTuple):
    """One pairing heap per facet. The nodes are the K facets, the negatives, and lastly `_NONE`.

    A negative's key is its projection on the facet that it watches. A facet's child is the root of
    its heap, and its key is that of the root. The key of `_NONE` is infinite.
    """

    keys: np.ndarray
    links: np.ndarray


def build_watch_heaps(positives: np.ndarray, negatives: np.ndarray) -> WatchHeaps:
    """Assign each negative to the facet on which it most exceeds a sample of the positives."""
    negative_count, facet_count = negatives.shape
    keys = np.full(facet_count + negative_count + 1, np.inf, negatives.dtype)
    links = np.full((len(keys), 2), _NONE, np.int32)
    reference = positives[:: 1 + len(positives) // _REFERENCE_SAMPLE_SIZE].max(axis=0)
    facets = _select_initial_facets(negatives, reference, keys[facet_count:-1])
    _link_sorted_heaps(keys, links, np.argsort(keys[facet_count:-1]), facets)
    return WatchHeaps(keys, links)


@compile_strict
def generate_permutations(random_keys: np.ndarray) -> np.ndarray:
    """Convert (L, p) uniform numbers in [0, 1) to L permutations, by the Fisher-Yates shuffle."""
    orders = np.empty(random_keys.shape, np.int32)
    for i in range(len(random_keys)):
        for row in range(random_keys.shape[1]):
            index = int(random_keys[i, row] * (row + 1))
            orders[i, row] = orders[i, index]
            orders[i, index] = row
    return orders


@compile_strict
def grow_subsets(
    positives: np.ndarray,
    negatives: np.ndarray,
    heaps: WatchHeaps,
    orders: np.ndarray,
    covered: np.ndarray,
    uncovered_first: bool,
) -> np.ndarray:
    """Return the (L, p) masks of the accepted rows, for the (L, p) `orders`.

    Rows in the (p,) mask `covered` are tried last. With `uncovered_first`, each subset is added to
    that mask in place.
    """
    subsets = np.zeros(orders.shape, np.bool_)
    queue = np.empty(len(positives), np.int64)
    for i in range(len(orders)):
        queue_length = 0
        for is_covered in (False, True):
            for row in orders[i]:
                if covered[row] == is_covered:
                    queue[queue_length] = row
                    queue_length += 1
        _grow_subset(positives, negatives, heaps.keys.copy(), heaps.links.copy(), queue, subsets[i])
        if uncovered_first:
            for row in range(len(positives)):
                covered[row] |= subsets[i, row]
    return subsets


@compile_strict
def _grow_subset(
    positives: np.ndarray,
    negatives: np.ndarray,
    keys: np.ndarray,
    links: np.ndarray,
    order: np.ndarray,
    accepted: np.ndarray,
) -> None:
    """Set the (p,) mask `accepted` for the (p,) `order`.

    Invariant: the key of every negative exceeds the offset of the facet that it watches.
    """
    facet_count = positives.shape[1]
    offsets = np.full(facet_count, -np.inf, positives.dtype)
    trial_offsets = np.empty(facet_count, positives.dtype)
    upper_bounds = np.full(facet_count, np.inf, positives.dtype)
    blockers, rejection_count = np.empty((_MAX_RECENT_BLOCKERS, 2), np.int64), 0
    # Outside the CPU cache, loading rows dominates, and half of a row rejects nearly as many.
    prefix_length = facet_count // 2 if positives.size > _MAX_CACHED_PROJECTIONS else 0
    for row in order:
        if _reaches_upper_bound(positives, row, upper_bounds, prefix_length):
            continue
        if _reaches_upper_bound(positives, row, upper_bounds, facet_count):
            continue
        facet = _find_violated_facet(positives, row, offsets, keys, trial_offsets)
        if facet < facet_count:
            blocker_count = min(rejection_count, _MAX_RECENT_BLOCKERS)
            negative = _find_recent_blocker(negatives, blockers, blocker_count, trial_offsets)
            if negative != _NONE:
                _update_upper_bounds(negatives, negative, offsets, upper_bounds)
                continue
        while facet < facet_count:
            node = np.int64(links[facet, _CHILD])
            negative = node - facet_count
            separating_facet = _find_separating_facet(negatives, negative, trial_offsets)
            if separating_facet == _NONE:
                slot = rejection_count % _MAX_RECENT_BLOCKERS
                blockers[slot, 0], blockers[slot, 1] = negative, facet
                rejection_count += 1
                _update_upper_bounds(negatives, negative, offsets, upper_bounds)
                break
            _pop_heap_root(keys, links, facet)
            keys[node], links[node, _CHILD] = negatives[negative, separating_facet], _NONE
            root = np.int64(links[separating_facet, _CHILD])
            _set_heap_root(keys, links, separating_facet, _meld_heaps(keys, links, root, node))
            if keys[facet] > trial_offsets[facet]:
                facet = _find_violated_facet(positives, row, offsets, keys, trial_offsets)
        else:
            accepted[row] = True
            for k in range(facet_count):
                offsets[k] = trial_offsets[k]


@compile_strict
def _reaches_upper_bound(
    positives: np.ndarray, row: int, upper_bounds: np.ndarray, facet_count: int
) -> bool:
    """Return whether the (K,) ``positives[row]`` reaches one of the first `facet_count` bounds."""
    is_reached = False
    for k in range(facet_count):
        is_reached |= positives[row, k] >= upper_bounds[k]
    return is_reached


@compile_strict
def _update_upper_bounds(
    negatives: np.ndarray, negative: int, offsets: np.ndarray, upper_bounds: np.ndarray
) -> None:
    """Lower the entry of the (K,) `upper_bounds` whose facet alone separates `negative`, if any."""
    count = index_sum = np.int32(0)
    for k in range(len(offsets)):
        separates = negatives[negative, k] > offsets[k]
        count = np.int32(count + separates)
        index_sum = np.int32(index_sum + (k if separates else 0))
    facet = index_sum if count == 1 else 0
    bound = negatives[negative, facet] if count == 1 else np.inf
    upper_bounds[facet] = min(upper_bounds[facet], bound)


@compile_strict
def _find_violated_facet(
    positives: np.ndarray,
    row: int,
    offsets: np.ndarray,
    keys: np.ndarray,
    trial_offsets: np.ndarray,
) -> int:
    """Set the (K,) `trial_offsets`; return the first facet where `row` reaches a watcher, or K."""
    first = not_found = np.int32(len(trial_offsets))
    for k in range(len(trial_offsets)):
        trial_offsets[k] = max(offsets[k], positives[row, k])
        first = min(first, np.int32(k) if positives[row, k] >= keys[k] else not_found)
    return int(first)


@compile_strict
def _find_recent_blocker(
    negatives: np.ndarray, blockers: np.ndarray, count: int, trial_offsets: np.ndarray
) -> int:
    """Return a negative within the (K,) `trial_offsets` that rejected an earlier row, or `_NONE`.

    The first `count` rows of `blockers` each hold a negative and the facet to test first.
    """
    is_outside, i, negative = True, 0, _NONE
    while is_outside and i < count:
        negative, facet = blockers[i, 0], blockers[i, 1]
        i += 1
        if negatives[negative, facet] <= trial_offsets[facet]:
            is_outside = False
            for k in range(len(trial_offsets)):
                is_outside |= negatives[negative, k] > trial_offsets[k]
    return _NONE if is_outside else negative


@compile_strict
def _find_separating_facet(negatives: np.ndarray, negative: int, offsets: np.ndarray) -> int:
    """Return a facet on which `negative` exceeds the (K,) `offsets` by nearly the most, or `_NONE`.

    Positive floats are ordered like their bit patterns. With the facet index in the low bits, the
    argmax becomes an integer maximum, which the compiler vectorizes.
    """
    index_mask = np.int32(255)
    while index_mask < len(offsets) - 1:
        index_mask = np.int32(2 * index_mask + 1)
    best = np.int32(_NONE)
    for k in range(len(offsets)):
        slack_bits = np.float32(negatives[negative, k] - offsets[k]).view(np.int32)
        packed = np.int32((slack_bits & ~index_mask) | k)
        best = max(best, packed if negatives[negative, k] > offsets[k] else np.int32(_NONE))
    return _NONE if best < 0 else int(best & index_mask)


@compile_strict
def _select_initial_facets(
    negatives: np.ndarray, reference: np.ndarray, negative_keys: np.ndarray
) -> np.ndarray:
    """Return the (q,) facets to watch, given (K,) `reference` offsets; set the (q,) keys."""
    facets, shifted = np.empty(len(negatives), np.int64), reference.copy()
    for k in range(len(reference)):
        shifted[k] -= _REFERENCE_SHIFT  # ranks the facets of a negative that exceeds none
    for negative in range(len(negatives)):
        facet = _find_separating_facet(negatives, negative, reference)
        if facet == _NONE:
            facet = max(0, _find_separating_facet(negatives, negative, shifted))
        facets[negative], negative_keys[negative] = facet, negatives[negative, facet]
    return facets


@compile_strict
def _link_sorted_heaps(
    keys: np.ndarray, links: np.ndarray, order: np.ndarray, facets: np.ndarray
) -> None:
    """Link each heap as a sorted list, which is cheapest to pop; `order` and `facets` are (q,)."""
    for i in range(len(order) - 1, -1, -1):
        node, facet = len(keys) - 1 - len(order) + order[i], facets[order[i]]
        links[node, _CHILD] = links[facet, _CHILD]
        _set_heap_root(keys, links, facet, node)


@compile_strict
def _pop_heap_root(keys: np.ndarray, links: np.ndarray, facet: int) -> None:
    """Remove the root of a facet's heap: meld its children in pairs, then the pairs in reverse."""
    first = np.int64(links[links[facet, _CHILD], _CHILD])
    pairs = root = np.int64(_NONE)
    while first != _NONE:
        second = np.int64(links[first, _SIBLING])
        remaining = np.int64(links[second, _SIBLING] if second != _NONE else _NONE)
        pair = _meld_heaps(keys, links, second, first)
        links[pair, _SIBLING] = pairs
        first, pairs = remaining, pair
    while pairs != _NONE:
        remaining = links[pairs, _SIBLING]
        root = _meld_heaps(keys, links, root, pairs)
        pairs = remaining
    _set_heap_root(keys, links, facet, root)


@compile_strict
def _set_heap_root(keys: np.ndarray, links: np.ndarray, facet: int, root: np.int64) -> None:
    """Make the node `root` the root of the heap of `facet`."""
    links[facet, _CHILD], keys[facet] = root, keys[root]


@compile_strict
def _meld_heaps(keys: np.ndarray, links: np.ndarray, first: np.int64, second: np.int64) -> np.int64:
    """Merge the heaps with roots `first`, which may be `_NONE`, and `second`; return the root."""
    root, child = (second, first) if keys[second] <= keys[first] else (first, second)
    links[child, _SIBLING] = previous_child = links[root, _CHILD]
    links[root, _CHILD] = previous_child if child == _NONE else child
    return root
