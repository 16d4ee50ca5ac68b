"""Section 3 of the paper: grow polyhedra for all classes, remove the noise, and grow them again."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hullopt.arrays import check_memory_limit, split_into_blocks
from hullopt.karch.cover import compute_noise_mask, select_greedy_cover
from hullopt.karch.directions import ClassSplit, sample_directions
from hullopt.karch.growth import build_watch_heaps, generate_permutations, grow_subsets
from hullopt.karch.offsets import compute_offsets_and_vertices, select_distinct_rows
from hullopt.karch.projection import NormalizedSamples, project_class
from hullopt.parallel import map_threads
from hullopt.results import Polyhedron

_MIN_OPERATIONS_FOR_THREADS = 2**22
_MAX_OPERATIONS_PER_CALL = 2**26  # Ctrl-C is handled only between compiled calls
_MAX_PROJECTIONS_FOR_PARALLEL_CLASSES = 2**26
_MAX_LOAD_IMBALANCE = 1.4


@dataclass(frozen=True)
class Settings:
    """K, L and α of the paper, the scheme that samples directions, and the order of the rows."""

    n_facets: int
    n_hulls: int
    noise_threshold: float
    scheme: str = "pairs"
    uncovered_first: bool = False

    def check_size(self, row_count: int, column_count: int, class_count: int) -> None:
        """Raise if the projections, the model or the permutations exceed the memory limit."""
        bytes_per_facet = max(4 * row_count, 8 * class_count * (column_count + self.n_hulls), 1024)
        check_memory_limit(
            max(bytes_per_facet * self.n_facets, 8 * row_count * self.n_hulls),
            f"n_facets={self.n_facets} and n_hulls={self.n_hulls} on {row_count} rows",
            "Lower n_facets or n_hulls, or train on a sample.",
        )


class Model(NamedTuple):
    """Polyhedra, labeled by class index, and (n,) masks of the training rows."""

    polyhedra: list[Polyhedron]
    is_noise: np.ndarray
    is_covered: np.ndarray
    is_effective_vertex: np.ndarray

    @property
    def loo_bound(self) -> float:
        """The fraction of rows that are effective vertices or uncovered."""
        return float(np.mean(self.is_effective_vertex | ~self.is_covered))


class _Cover(NamedTuple):
    """The (p,) row indices of a class, its (K, d) directions, and masks of the selected subsets."""

    positives: np.ndarray
    directions: np.ndarray
    subsets: np.ndarray


def train_model(
    X: np.ndarray,
    labels: np.ndarray,
    settings: Settings,
    seed: int,
    *,
    worker_count: int = 1,
    verbose: bool = False,
) -> Model:
    """Fit the polyhedra of every class; `labels` are 0, 1, ... with none missing."""
    samples = NormalizedSamples(X)
    if len(X) * settings.n_facets * settings.n_hulls < _MIN_OPERATIONS_FOR_THREADS:
        worker_count = 1
    rngs = np.random.default_rng(seed).spawn(labels.max() + 1)
    cover_classes = partial(_cover_classes, samples, labels, settings, rngs, worker_count)

    is_noise = np.zeros(len(X), bool)
    covers = cover_classes(~is_noise, "growing" if verbose else None)
    for cover in covers:
        noise_mask = compute_noise_mask(cover.subsets, settings.noise_threshold)
        if not noise_mask.all():  # a class is never removed entirely
            is_noise[cover.positives] = noise_mask
    if is_noise.any():
        covers = cover_classes(~is_noise, "growing without noise" if verbose else None)

    is_covered, is_effective_vertex = np.zeros((2, len(X)), bool)
    for cover in covers:
        is_covered[cover.positives] = cover.subsets.any(axis=0)
    results = map_threads(partial(_build_polyhedra, samples, labels), covers, worker_count)
    polyhedra = [polyhedron for class_polyhedra, _ in results for polyhedron in class_polyhedra]
    vertices = np.concatenate([class_vertices for _, class_vertices in results])
    is_effective_vertex[select_distinct_rows(X, vertices[is_covered[vertices]])] = True
    return Model(polyhedra, is_noise, is_covered, is_effective_vertex)


def _cover_classes(
    samples: NormalizedSamples,
    labels: np.ndarray,
    settings: Settings,
    rngs: list[np.random.Generator],
    worker_count: int,
    is_retained: np.ndarray,
    progress: str | None,
) -> list[_Cover]:
    """Cover the classes in parallel, or one by one if the load or the memory use requires it."""
    class_sizes = np.bincount(labels[is_retained])
    is_sequential = (
        class_sizes.max() * worker_count > _MAX_LOAD_IMBALANCE * class_sizes.sum()
        or class_sizes.sum() * settings.n_facets > _MAX_PROJECTIONS_FOR_PARALLEL_CLASSES
    )
    outer_count, inner_count = (1, worker_count) if is_sequential else (worker_count, 1)

    def cover_label(label: int) -> _Cover:
        is_positive = labels == label
        positives = np.flatnonzero(is_positive & is_retained)
        split = ClassSplit(positives, np.flatnonzero(~is_positive & is_retained), len(class_sizes))
        return _cover_class(samples, split, settings, rngs[label], inner_count)

    return map_threads(cover_label, range(len(class_sizes)), outer_count, progress)


def _cover_class(
    samples: NormalizedSamples,
    split: ClassSplit,
    settings: Settings,
    rng: np.random.Generator,
    worker_count: int,
) -> _Cover:
    directions, min_separation = sample_directions(
        samples, split, settings.n_facets, settings.scheme, rng
    )
    positives, negatives = project_class(
        samples, split.positives, split.negatives, directions, min_separation, worker_count
    )
    if len(negatives) == 0:
        return _Cover(split.positives, directions, np.ones((1, len(positives)), bool))

    heaps = build_watch_heaps(positives, negatives)
    random_keys = rng.random((settings.n_hulls, len(positives)))
    is_covered = np.zeros(len(positives), bool)
    if settings.uncovered_first:  # each subset depends on the previous ones
        worker_count = 1
    operations_per_subset = positives.size + negatives.size
    operations_per_worker = operations_per_subset * settings.n_hulls // worker_count
    block_size = min(
        _MAX_OPERATIONS_PER_CALL, max(_MIN_OPERATIONS_FOR_THREADS, operations_per_worker)
    )

    def grow_block(block: slice) -> np.ndarray:
        orders = generate_permutations(random_keys[block])
        return grow_subsets(
            positives, negatives, heaps, orders, is_covered, settings.uncovered_first
        )

    blocks = split_into_blocks(settings.n_hulls, operations_per_subset, block_size)
    subsets = np.concatenate(map_threads(grow_block, blocks, worker_count))
    return _Cover(split.positives, directions, subsets[select_greedy_cover(subsets)])


def _build_polyhedra(
    samples: NormalizedSamples, labels: np.ndarray, cover: _Cover
) -> tuple[list[Polyhedron], np.ndarray]:
    """Return the polyhedra and their vertices. An empty cover gives one that is not exclusive."""
    positives, directions, subsets = cover
    is_exclusive = len(subsets) > 0
    if not is_exclusive:
        subsets = np.ones((1, len(positives)), bool)
    offsets, vertices = compute_offsets_and_vertices(samples, positives, directions, subsets)
    polyhedra = [
        Polyhedron(labels[positives[0]], directions, subset_offsets, positives[mask], is_exclusive)
        for subset_offsets, mask in zip(offsets, subsets, strict=True)
    ]
    return polyhedra, vertices
