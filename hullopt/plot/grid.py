"""Adaptive classification of a grid, which refines only the cells near a class boundary."""

from collections.abc import Callable

import numpy as np

_MAX_REFINEMENTS = 4
_MIN_COARSE_CELLS = 8


def classify_grid(
    classify: Callable[[np.ndarray], np.ndarray],
    window: np.ndarray,
    resolution: int,
    seeds: np.ndarray,
) -> np.ndarray:
    """Return the class at each node ``[i, j]`` of a grid of at least `resolution` cells per axis.

    A coarse grid is bisected repeatedly. `classify` is called only in cells whose corners disagree
    with each other or with one of the `seeds` inside; the seeds detect small isolated regions.
    """
    refinement_count = int(np.clip(np.log2(resolution / _MIN_COARSE_CELLS), 0, _MAX_REFINEMENTS))
    cell_count = -(-resolution // 2**refinement_count)
    origin, size = window[0], window[1] - window[0]

    def classify_nodes(mask: np.ndarray) -> np.ndarray:
        return classify(origin + size * np.argwhere(mask) / (len(mask) - 1))

    classes = classify_nodes(np.ones((cell_count + 1,) * 2, bool)).reshape(cell_count + 1, -1)
    seed_fractions, seed_classes = (seeds - origin) / size, classify(seeds)
    inside = ((seed_fractions >= 0) & (seed_fractions < 1)).all(axis=1)
    for _ in range(refinement_count):
        is_mixed = _find_mixed_cells(classes)
        i, j = (seed_fractions[inside] * len(is_mixed)).astype(int).T
        differs = classes[i, j] != seed_classes[inside]
        is_mixed[i[differs], j[differs]] = True
        classes = classes.repeat(2, axis=0).repeat(2, axis=1)[:-1, :-1]
        if (mask := _select_new_nodes(is_mixed)).any():
            classes[mask] = classify_nodes(mask)
    return classes


def _find_mixed_cells(classes: np.ndarray) -> np.ndarray:
    first = classes[:-1, :-1]
    return (first != classes[1:, :-1]) | (first != classes[:-1, 1:]) | (first != classes[1:, 1:])


def _select_new_nodes(cells: np.ndarray) -> np.ndarray:
    """Return a mask, on the bisected grid, of the centers and edge midpoints of `cells`."""
    mask = np.zeros((2 * len(cells) + 1,) * 2, bool)
    mask[1::2, 1::2] = cells
    for midpoints in (mask[:-1:2, 1::2], mask[2::2, 1::2], mask[1::2, :-1:2], mask[1::2, 2::2]):
        midpoints |= cells
    return mask
