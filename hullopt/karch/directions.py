"""Sampling the facet normals of one class, from its rows (positives) to the others (negatives)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hullopt.arrays import compute_row_norms, normalize_rows
from hullopt.compiled import compile_reassociated
from hullopt.karch.projection import NormalizedSamples

type Pairs = tuple[np.ndarray, np.ndarray]
"""The (K,) row indices of the positives and of the negatives."""

_MIN_SQUARED_DISTANCE = 1e-300
"""A normalized pair below this counts as equal rows: its square is close to underflow."""
_MIN_FLOAT32_NORM = 1e-20
"""Added to a pair's norms, so that rows whose error bounds underflow in float32 select float64."""
_MAX_RESAMPLES = 8
_COVARIANCE_SAMPLE_SIZE = 256
_RIDGE = 0.5
_NEIGHBOR_RANK = 10
_NEIGHBOR_SAMPLE_COUNT = 8
_MAX_NEIGHBOR_SAMPLE_SIZE = 512


class ClassSplit(NamedTuple):
    """The row indices of one class and of all other classes, and the number of classes."""

    positives: np.ndarray
    negatives: np.ndarray
    class_count: int


def sample_directions(
    samples: NormalizedSamples,
    split: ClassSplit,
    facet_count: int,
    scheme: str,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Return (K, d) unit directions, and the `min_separation` of their pairs.

    A pair of equal rows is resampled, and after `_MAX_RESAMPLES` replaced by a random direction.
    """
    X, (sample_pairs, transform) = samples.X, SCHEMES[scheme]
    tails, heads = sample_pairs(samples, split, facet_count, rng)
    for _ in range(_MAX_RESAMPLES):
        directions, degenerate, min_separation = _compute_pair_directions(
            X, samples.norms, samples.scale, tails, heads
        )
        if len(degenerate) == 0:
            break
        resampled = _sample_random_pairs(samples, split, len(degenerate), rng)
        tails[degenerate], heads[degenerate] = resampled
    else:
        directions[degenerate] = normalize_rows(rng.standard_normal((len(degenerate), X.shape[1])))
    if transform:
        directions = normalize_rows(transform(directions, X, split.positives, rng))
    return directions, min_separation


@compile_reassociated
def _compute_pair_directions(
    X: np.ndarray, norms: np.ndarray, scale: float, tails: np.ndarray, heads: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return (K, d) directions, the indices of pairs of equal rows, and the minimum separation.

    `X` is (n, d), `norms` is (n,), and `tails` and `heads` are (K,) row indices.
    """
    directions, degenerate = np.empty((len(tails), X.shape[1])), np.empty(len(tails), np.int64)
    degenerate_count, min_separation, inverse_scale = 0, np.inf, 1 / scale
    for k in range(len(tails)):
        tail, head, squared_distance = tails[k], heads[k], 0.0
        for j in range(X.shape[1]):
            directions[k, j] = difference = (X[head, j] - X[tail, j]) * inverse_scale
            squared_distance += difference * difference
        if squared_distance < _MIN_SQUARED_DISTANCE:
            degenerate[degenerate_count] = k
            degenerate_count += 1
            continue
        distance = np.sqrt(squared_distance)
        separation = distance / (norms[tail] + norms[head] + _MIN_FLOAT32_NORM)
        min_separation = min(min_separation, separation)
        inverse_distance = 1 / distance
        for j in range(X.shape[1]):
            directions[k, j] *= inverse_distance
    return directions, degenerate[:degenerate_count], min_separation


def _sample_with_replacement(
    indices: np.ndarray, size: int | tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """Sample from `indices`, at a third of the cost of ``rng.integers``."""
    return indices[(rng.random(size) * len(indices)).astype(np.intp)]


def _sample_random_pairs(
    samples: NormalizedSamples, split: ClassSplit, count: int, rng: np.random.Generator
) -> Pairs:
    """Return independent pairs, as in section 3.1 of the paper."""
    tails = _sample_with_replacement(split.positives, count, rng)
    return tails, _sample_with_replacement(split.negatives, count, rng)


def _sample_grid_pairs(
    samples: NormalizedSamples, split: ClassSplit, count: int, rng: np.random.Generator
) -> Pairs:
    """Return all pairs of n_p positives and n_p (c - 1) negatives, as in section 4.2."""
    n_p = math.ceil(math.sqrt(count / (split.class_count - 1)))
    tails = np.resize(rng.permutation(split.positives), n_p)
    heads = np.resize(rng.permutation(split.negatives), n_p * (split.class_count - 1))
    return np.tile(tails, len(heads))[:count], np.repeat(heads, n_p)[:count]


def _sample_neighbor_pairs(
    samples: NormalizedSamples, split: ClassSplit, count: int, rng: np.random.Generator
) -> Pairs:
    """Pair each positive with the nearest in a random sample of a tenth of the negatives.

    That is on average its tenth nearest negative, at a tenth of the cost of a neighbor search.
    """
    sample_size = min(math.ceil(len(split.negatives) / _NEIGHBOR_RANK), _MAX_NEIGHBOR_SAMPLE_SIZE)
    shape = _NEIGHBOR_SAMPLE_COUNT, math.ceil(count / _NEIGHBOR_SAMPLE_COUNT)
    tails = _sample_with_replacement(split.positives, shape, rng)
    candidates = _sample_with_replacement(split.negatives, (shape[0], sample_size), rng)
    tail_rows, candidate_rows = samples.X[tails], samples.X[candidates]
    for rows in (tail_rows, candidate_rows):
        rows -= samples.X[tails[0, 0]]
        if samples.scale < 1:  # a power of two prevents underflow without rounding
            np.ldexp(rows, -math.frexp(samples.scale)[1], out=rows)
    scores = tail_rows @ candidate_rows.mT
    scores -= compute_row_norms(candidate_rows)[:, None] ** 2 / 2
    heads = np.take_along_axis(candidates, scores.argmax(axis=2), axis=1)
    return tails.ravel()[:count], heads.ravel()[:count]


def _sparsify_directions(
    directions: np.ndarray, X: np.ndarray, positives: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Keep two random non-zero entries of each direction, and set the others to zero."""
    random_keys = rng.random(directions.shape) + (directions == 0)
    rank = min(1, directions.shape[1] - 1)
    return directions * (random_keys <= np.partition(random_keys, rank)[:, rank, None])


def _whiten_directions(
    directions: np.ndarray, X: np.ndarray, positives: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Multiply by the inverse of the class's regularized covariance, to align facets with it."""
    sample = X[rng.permutation(positives)[:_COVARIANCE_SAMPLE_SIZE]]
    _, singular_values, axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    if singular_values[0] == 0:
        return directions
    variances = (singular_values / singular_values[0]) ** 2
    shrinkage = variances / (variances + _RIDGE * variances.sum() / X.shape[1])
    return directions - (directions @ axes.T * shrinkage) @ axes


class Scheme(NamedTuple):
    """How pairs are sampled, and how their directions are transformed into facet normals."""

    sample_pairs: Callable[..., Pairs]
    transform: Callable[..., np.ndarray] | None = None


SCHEMES = {
    "pairs": Scheme(_sample_random_pairs),
    "grid": Scheme(_sample_grid_pairs),
    "neighbors": Scheme(_sample_neighbor_pairs),
    "sparse": Scheme(_sample_neighbor_pairs, _sparsify_directions),
    "whitened": Scheme(_sample_neighbor_pairs, _whiten_directions),
}
