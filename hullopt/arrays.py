"""Array helpers that every layer uses: row norms, blocks and the memory limit."""

import numpy as np

from hullopt.errors import InputError

EPS = float(np.finfo(np.float64).eps)
MAX_ARRAY_BYTES = 2**32
"""A computation that needs a larger single array raises before it starts."""
MIN_SAFE_NORM = 1e-140
"""The square of a larger norm is computed without underflow."""


def check_memory_limit(byte_count: float, subject: str, remedy: str) -> None:
    """Raise if `subject` needs one array of `byte_count` bytes and that exceeds the limit."""
    if byte_count > MAX_ARRAY_BYTES:
        raise InputError(
            f"{subject} needs {byte_count / 2**30:.3g} GiB of memory; the limit is "
            f"{MAX_ARRAY_BYTES / 2**30:g} GiB. {remedy}"
        )


def compute_row_norms(rows: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm along the last axis, without a temporary copy of `rows`.

    Squares underflow below 1e-154. For data in the input's units use `compute_safe_row_norms`.
    """
    return np.sqrt(np.einsum("...j,...j->...", rows, rows))


def compute_safe_row_norms(rows: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm along the last axis, without underflow or overflow."""
    norms = compute_row_norms(rows)
    if norms.size and norms.min() > MIN_SAFE_NORM and norms.max() < np.inf:
        return norms
    exponents = np.frexp(np.abs(rows).max(axis=-1, initial=0))[1]
    return np.ldexp(compute_row_norms(np.ldexp(rows, -exponents[..., None])), exponents)


def normalize_rows(rows: np.ndarray) -> np.ndarray:
    """Scale each row to unit norm, without underflow or overflow. Zero rows stay zero."""
    max_entries = np.abs(rows).max(axis=-1, keepdims=True)
    scaled = rows / np.where(max_entries > 0, max_entries, 1)
    return scaled / np.maximum(compute_row_norms(scaled), 1)[..., None]


def split_into_blocks(row_count: int, row_size: int, block_size: int = 2**17) -> list[slice]:
    """Split `row_count` rows of `row_size` entries into slices of about `block_size` entries."""
    step = max(1, block_size // max(1, row_size))
    return [slice(start, min(start + step, row_count)) for start in range(0, row_count, step)]
