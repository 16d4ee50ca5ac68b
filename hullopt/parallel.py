"""Parallel maps on threads or on a joblib backend, with cancellation and BLAS thread limits."""

import ctypes
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import batched
from numbers import Integral

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that threadpoolctl finds it)
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import LibController, ThreadpoolController

from hullopt.errors import InputError, unwrap_keyboard_interrupt

_MIN_OPERATIONS_PER_BLOCK = 2**23
_MAX_OPERATIONS_PER_BLOCK = 2**28  # cancellation takes effect only between blocks
_SIGNAL_POLL_SECONDS = 0.1
_CANCEL_GRACE_SECONDS = 0.25
_TASKS_PER_WORKER_PER_UPDATE = 4

_cancel_events: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancel_events", default=())
"""One event for each threaded map that encloses the current task."""


class _TaskCanceled(BaseException):
    """Unwinds a worker thread. It never reaches the caller, who receives the original error."""


class _BusyWorkers:
    """The threads that are running a task of one map, or of the maps nested in it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread_ids: set[int] = set()

    def add_current_thread(self) -> None:
        with self._lock:
            self._thread_ids.add(threading.get_ident())

    def remove_current_thread(self) -> bool:
        """Return whether the thread was present."""
        with self._lock:
            was_present = threading.get_ident() in self._thread_ids
            self._thread_ids.discard(threading.get_ident())
        return was_present

    def interrupt(self) -> None:
        """Raise `_TaskCanceled` at each thread's next bytecode, as Ctrl-C does on the main one."""
        with self._lock:
            while self._thread_ids:
                thread_id = ctypes.c_ulong(self._thread_ids.pop())
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    thread_id, ctypes.py_object(_TaskCanceled)
                )


_busy_workers: ContextVar[_BusyWorkers | None] = ContextVar("busy_workers", default=None)


def raise_if_canceled() -> None:
    """End the current task if an enclosing map has failed or received Ctrl-C.

    Python delivers Ctrl-C to the main thread only. A task that does not call this is interrupted
    `_CANCEL_GRACE_SECONDS` after Ctrl-C, but runs to completion after another task's error.
    """
    for event in _cancel_events.get():
        if event.is_set():
            raise _TaskCanceled


def count_workers(n_jobs: int | None) -> int:
    """Return the number of workers for `n_jobs`, by scikit-learn's convention."""
    _check_n_jobs(n_jobs)
    return effective_n_jobs(n_jobs)


def map_jobs[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_jobs: int | None,
    progress: str | None = None,
) -> list[Result]:
    """Map in order on threads, or on the backend that `joblib.parallel_config` selects.

    Bind large shared data to `function`, which is sent to each worker once. `progress` is the label
    of a progress bar.
    """
    _check_n_jobs(n_jobs)
    worker_count = effective_n_jobs(n_jobs) if len(tasks) > 1 else 1
    # joblib's thread pool polls every 10 ms, and leaves its tasks running after Ctrl-C.
    if worker_count == 1 or type(get_active_backend(prefer="threads")[0]) is ThreadingBackend:
        return map_threads(function, tasks, worker_count, progress)
    results = _generate_backend_results(function, tasks, worker_count, progress)
    with limit_blas_threads(), closing(results):
        return _collect_results(results, len(tasks), progress)


def map_threads[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    worker_count: int,
    progress: str | None = None,
) -> list[Result]:
    """Map in order on threads. After an error or Ctrl-C, cancel the other tasks and join them."""
    with limit_blas_threads(), unwrap_keyboard_interrupt():
        if worker_count == 1 or len(tasks) <= 1:
            results = (_run_task(function, task) for task in tasks)
            return _collect_results(results, len(tasks), progress)

        return _map_on_pool(function, tasks, worker_count, progress)


def map_rows(
    function: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    operations_per_row: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Apply `function` to blocks of `rows` on threads, and concatenate the results."""
    min_rows = _MIN_OPERATIONS_PER_BLOCK // operations_per_row
    max_rows = _MAX_OPERATIONS_PER_BLOCK // operations_per_row
    step = min(max(len(rows) // 8, min_rows), max_rows) + 1
    blocks = [rows[start : start + step] for start in range(0, len(rows), step)]
    return np.concatenate(map_threads(function, blocks, count_workers(n_jobs)))


def _check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a non-zero integer (-1: all), not {n_jobs!r}.")


def _run_task[Task, Result](function: Callable[[Task], Result], task: Task) -> Result:
    raise_if_canceled()
    return function(task)


def _map_on_pool[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    worker_count: int,
    progress: str | None,
) -> list[Result]:
    submitted, canceled = threading.Event(), threading.Event()
    busy_workers = _busy_workers.get() or _BusyWorkers()

    def run_in_worker(task: Task) -> Result:
        submitted.wait()  # the pool cannot join a thread if Ctrl-C interrupts its start
        _cancel_events.set((*_cancel_events.get(), canceled))
        _busy_workers.set(busy_workers)
        with limit_blas_threads():
            busy_workers.add_current_thread()
            try:
                return _run_task(function, task)
            finally:
                busy_workers.remove_current_thread()

    is_nested = busy_workers.remove_current_thread()  # it must stay alive to join its own workers
    pool, futures = ThreadPoolExecutor(worker_count, thread_name_prefix="hullopt"), []
    try:
        for task in tasks:
            futures.append(pool.submit(copy_context().run, run_in_worker, task))
        submitted.set()
        return _collect_results(map(_wait_for_result, futures), len(tasks), progress)
    except KeyboardInterrupt:
        canceled.set()
        submitted.set()
        started = [future for future in futures if not future.cancel()]
        while wait(started, _CANCEL_GRACE_SECONDS).not_done:
            busy_workers.interrupt()
        raise
    finally:
        canceled.set()
        submitted.set()
        pool.shutdown(cancel_futures=True)
        if is_nested:
            busy_workers.add_current_thread()


def _wait_for_result[Result](future: Future[Result]) -> Result:
    """Wait with a timeout, since Ctrl-C does not interrupt a blocking wait on every platform."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_SIGNAL_POLL_SECONDS)
    return future.result()


class _SharedFunction[Task, Result]:
    """A function and its bound data, as an argument that Dask transfers once per worker."""

    def __init__(self, function: Callable[[Task], Result]) -> None:
        self.function = function

    def __sizeof__(self) -> int:
        # joblib scatters arguments of over 1,000 bytes. The true size would make Dask's scheduler
        # keep all tasks on the first worker that holds the data.
        return 2**10


def _run_backend_task[Task, Result](shared: _SharedFunction[Task, Result], task: Task) -> Result:
    # Without the configuration, nested maps would submit their tasks to the cluster again.
    with limit_blas_threads(), parallel_config(backend="threading", n_jobs=1):
        return shared.function(task)


def _generate_backend_results[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    worker_count: int,
    progress: str | None,
) -> Generator[Result]:
    """Yield the results from joblib's backend, incrementally if there is a progress bar."""
    shared = _SharedFunction(function)
    return_as, batch_size = "list", len(tasks)
    if progress and get_active_backend()[0].supports_return_generator:
        return_as = "generator"
    elif progress:
        batch_size = _TASKS_PER_WORKER_PER_UPDATE * worker_count
    # Numba would compile every function again for read-only memory maps, so use copy-on-write.
    with Parallel(worker_count, return_as=return_as, mmap_mode="c") as parallel:
        for batch in batched(tasks, batch_size, strict=False):
            yield from parallel(delayed(_run_backend_task)(shared, task) for task in batch)


def _collect_results[Result](
    results: Iterable[Result], count: int, progress: str | None
) -> list[Result]:
    if not progress:
        return list(results)
    from tqdm.auto import tqdm  # in a notebook without ipywidgets, this import warns

    with tqdm(results, desc=progress, total=count) as progress_bar:
        return list(progress_bar)


def limit_blas_threads() -> AbstractContextManager[None]:
    """Return a reentrant, thread-safe context in which BLAS uses one thread.

    The products are small, and the workers already use the cores. One thread also makes rounding
    independent of `n_jobs`. Never yield inside the context: it must exit on the entering thread.
    """
    return _BLAS_LIMIT


def limit_openmp_threads() -> AbstractContextManager:
    """Return a context in which OpenMP regions started by the current thread use one thread."""
    return _select_libraries("openmp").limit(limits=1)


class _ThreadState(threading.local):
    """The nesting depth of `limit_blas_threads`, and the original thread-local limits."""

    def __init__(self) -> None:
        self.depth = 0
        self.original_limits: dict[LibController, int] = {}


class _BlasLimit:
    """Restores thread-local limits on each thread's exit, and process-wide ones on the last exit.

    A limit that scikit-learn sets within the context, on any thread, thus restores a value of 1.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread_state = _ThreadState()
        self._active_threads: set[threading.Thread] = set()
        self.original_limits: dict[LibController, int] = {}

    def __enter__(self) -> None:
        state = self._thread_state
        state.depth += 1
        if state.depth > 1:
            return
        try:
            with self._lock:
                self._active_threads.add(threading.current_thread())
                for library in _select_libraries("blas").lib_controllers:
                    if (limit := library.get_num_threads() or 1) > 1:
                        owner = state if _has_thread_local_limit(library) else self
                        owner.original_limits[library] = limit
                        _set_limit(library, 1)
                        if library.get_num_threads() != 1:  # another thread controls the limit
                            del owner.original_limits[library]
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception_info: object) -> None:
        state = self._thread_state
        state.depth -= 1
        if state.depth > 0:
            return
        with self._lock:
            # A thread that was interrupted, or that a fork did not copy, never exits the context.
            others = self._active_threads - {threading.current_thread()}
            self._active_threads = {thread for thread in others if thread.is_alive()}
            _restore_limits(state.original_limits)
            if not self._active_threads:
                _restore_limits(self.original_limits)


_BLAS_LIMIT = _BlasLimit()


def _has_thread_local_limit(library: LibController) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api == "mkl"


def _restore_limits(original_limits: dict[LibController, int]) -> None:
    for library, limit in original_limits.items():
        if library.get_num_threads() == 1:  # any other value was set by the user since
            _set_limit(library, limit)
    original_limits.clear()


def _set_limit(library: LibController, limit: int) -> None:
    # threadpoolctl gives control of OpenBLAS to the first thread that sets a limit, and ignores all
    # other threads until that thread leaves its outermost `limit` context.
    with _create_empty_limit():
        library.set_num_threads(limit)


@cache
def _create_empty_limit() -> AbstractContextManager:
    return _select_libraries("blas").select(user_api=[]).limit()


@cache
def _select_libraries(user_api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=user_api)
