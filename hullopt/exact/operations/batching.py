"""Splitting queries into blocks that do not depend on `n_jobs`, and running them in parallel."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from hullopt.arrays import split_into_blocks
from hullopt.errors import CertificationError, renumber_failed_row, unwrap_keyboard_interrupt
from hullopt.exact.operations.distances.scaled_problem import ScaledProblem
from hullopt.parallel import limit_blas_threads, map_jobs
from hullopt.tables import Table

_OPERATIONS_PER_TASK = 2**28
_MIN_TASK_COUNT = 8

type BlockFunction[Result] = Callable[[ScaledProblem, Table], Result]


def map_blocks[Result](
    function: BlockFunction[Result],
    problem: ScaledProblem,
    queries: Table,
    *,
    n_jobs: int | None,
    verbose: bool,
) -> list[Result]:
    """Return ``function(problem, block)`` for consecutive blocks of `queries`."""
    if len(queries.values) == 1 and n_jobs is None and not verbose:
        with limit_blas_threads(), unwrap_keyboard_interrupt():
            return _run_block(function, problem, range(1), queries)
    with limit_blas_threads():
        block_size = problem.path.block_size
    blocks = [
        (rows, queries.select_rows(slice(rows.start, rows.stop)))
        for rows in _split_rows(problem, queries, block_size)
    ]
    blocks_per_task = min(
        _OPERATIONS_PER_TASK // (block_size * problem.path.operations_per_target),
        len(blocks) // _MIN_TASK_COUNT,
    )
    tasks = [blocks[task] for task in split_into_blocks(len(blocks), 1, blocks_per_task)]
    run_task = partial(_run_task, function, problem)
    task_results = map_jobs(run_task, tasks, n_jobs, "projecting" if verbose else None)
    return [result for results in task_results for result in results]


def map_row_blocks[Result](
    function: Callable[[Table], Result],
    queries: Table,
    blocks: list[slice],
    n_jobs: int | None,
    progress: str | None,
) -> list[Result]:
    """Return `function` of each block of `queries`, for a problem that has no solve path."""
    tasks = [(range(block.start, block.stop), queries.select_rows(block)) for block in blocks]
    return map_jobs(partial(_run_row_block, function), tasks, n_jobs, progress)


def concatenate_blocks(blocks: list[Any], *, is_single: bool) -> Any:
    """Join the blocks' arrays. For a single 1-D query, drop the first axis."""
    if not is_single:
        return np.concatenate(blocks)
    return blocks[0].item() if blocks[0].ndim == 1 else blocks[0][0]


def _run_row_block[Result](
    function: Callable[[Table], Result], task: tuple[range, Table]
) -> Result:
    with renumber_failed_row(task[0]):
        return function(task[1])


def _split_rows(problem: ScaledProblem, queries: Table, block_size: int) -> list[range]:
    """Return runs of at most `block_size` rows that have equal scales."""
    row_count = len(queries.values)
    # Blocks have equal sizes, since a small last one would not amortize a factorization.
    block_count = max(1, math.ceil(row_count / block_size))
    boundaries = {row_count * i // block_count for i in range(block_count + 1)}
    if not problem.has_one_scale(queries):
        scales = problem.compute_scales(problem.compute_offsets(queries))
        boundaries.update((1 + np.flatnonzero(np.diff(scales))).tolist())
    return [range(start, stop) for start, stop in pairwise(sorted(boundaries))]


def _run_task[Result](
    function: BlockFunction[Result], problem: ScaledProblem, blocks: list[tuple[range, Table]]
) -> list[Result]:
    return [result for block in blocks for result in _run_block(function, problem, *block)]


def _run_block[Result](
    function: BlockFunction[Result], problem: ScaledProblem, rows: range, queries: Table
) -> list[Result]:
    """Return the result of one block. Rows that a specialized path fails on take the fallback."""
    try:
        with renumber_failed_row(rows):
            return [function(problem, queries)]
    except CertificationError:
        if problem.fallback is None:
            raise
    if len(rows) == 1:
        return _run_block(function, problem.fallback, rows, queries)
    halves = slice(len(rows) // 2), slice(len(rows) // 2, None)
    return _run_task(
        function, problem, [(rows[half], queries.select_rows(half)) for half in halves]
    )
