"""Parallel maps keep their order, can be canceled, and leave the process as they found it."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import getitem

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from threadpoolctl import ThreadpoolController, threadpool_limits

import hullopt as ho
from hullopt.parallel import limit_blas_threads, map_jobs, map_threads, raise_if_canceled

TIMEOUT = 60
BLAS = ThreadpoolController().select(user_api="blas")


def get_blas_limits():
    return {library.num_threads for library in BLAS.lib_controllers if is_threaded(library)}


def is_threaded(library):
    return getattr(library, "threading_layer", None) != "disabled"


def run_in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def get_blas_limits_within(limit):
    with threadpool_limits(limit, "blas"):
        return get_blas_limits()


@pytest.fixture
def three_blas_threads():
    """Set the limit from a thread that ends, so that no thread controls it during the test."""
    original = run_in_thread(lambda: BLAS.limit(limits=3))
    if get_blas_limits() != {3}:
        pytest.skip("The BLAS library has no process-wide thread limit.")
    yield
    limits = get_blas_limits(), run_in_thread(partial(get_blas_limits_within, 2))
    run_in_thread(original.restore_original_limits)
    assert limits == ({3}, {2})


@pytest.mark.usefixtures("three_blas_threads")
class TestBlasLimit:
    def test_limit_applies_in_workers(self):
        assert map_threads(lambda _: get_blas_limits(), range(4), 2) == [{1}] * 4

    def test_first_thread_may_exit_before_second(self):
        entered, released = threading.Event(), threading.Event()

        def hold_limit():
            with limit_blas_threads(), threadpool_limits(1):
                entered.set()
                assert released.wait(TIMEOUT)
                return get_blas_limits()

        with ThreadPoolExecutor(1) as pool:
            with limit_blas_threads():
                future = pool.submit(hold_limit)
                assert entered.wait(TIMEOUT)
            released.set()
            assert future.result() == {1}

    @pytest.mark.parametrize("user_limit", [1, 2])
    def test_user_limit_may_end_during_call(self, user_limit):
        limit = limit_blas_threads()
        with ThreadPoolExecutor(1) as pool:
            with threadpool_limits(user_limit, "blas"), limit_blas_threads():
                pool.submit(limit.__enter__).result()
            pool.submit(limit.__exit__).result()
        assert get_blas_limits() == {3}

    def test_enclosing_user_limit_is_restored(self):
        with threadpool_limits(2, "blas"):
            ho.distance([3, 3], [[0, 0], [1, 0], [0, 1]])
            assert get_blas_limits() == {2}

    def test_error_restores_limit(self):
        with pytest.raises(ZeroDivisionError):
            map_jobs(lambda divisor: 1 / divisor, [1, 0, 2], 2)

    def test_cross_validation_on_threads_restores_limit(self):
        classifier, (X, y) = ho.MaxMarginClassifier(kernel="rbf"), load_iris(return_X_y=True)
        with joblib.parallel_config(backend="threading"):
            assert cross_val_score(classifier, X, y, n_jobs=2).mean() > 0.9


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky", "multiprocessing"])
def test_backend_keeps_order_and_shows_progress(backend, capsys):
    lookup = partial(getitem, np.arange(200_000) * 2)
    with joblib.parallel_config(backend=backend):
        assert map_jobs(lookup, range(11), 2, "label") == list(range(0, 22, 2))
    assert "11/11" in capsys.readouterr().err


def test_error_cancels_running_tasks():
    both_running, completed = threading.Barrier(2, timeout=TIMEOUT), []

    def fail_or_poll(index):
        both_running.wait()
        for _ in range(100 * TIMEOUT // index):
            raise_if_canceled()
            threading.Event().wait(0.01)
        completed.append(index)

    with pytest.raises(ZeroDivisionError):
        map_threads(fail_or_poll, range(2), 2)
    assert completed == []


def test_first_error_in_task_order_is_raised():
    second_failed = threading.Event()

    def fail(index):
        if index == 0:
            assert second_failed.wait(TIMEOUT)
        second_failed.set()
        raise ValueError(f"task {index}")

    with pytest.raises(ValueError, match="task 0"):
        map_threads(fail, range(2), 2)


@pytest.mark.parametrize("outer_map", [map_jobs, map_threads])
@pytest.mark.parametrize("inner_worker_count", [1, 2])
@pytest.mark.parametrize("poll", [raise_if_canceled, lambda: None], ids=["polling", "not polling"])
def test_interrupt_cancels_nested_tasks_and_joins_workers(outer_map, inner_worker_count, poll):
    running_count = 2 * inner_worker_count
    interrupt = partial(signal.pthread_kill, threading.main_thread().ident, signal.SIGINT)
    all_running = threading.Barrier(running_count, interrupt, TIMEOUT)
    started, completed = [], []

    def run_until_canceled(task):
        started.append(task)
        all_running.wait()
        for _ in range(100 * TIMEOUT):
            poll()
            threading.Event().wait(0.01)
        completed.append(task)

    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        outer_map(
            lambda _: map_threads(run_until_canceled, range(9), inner_worker_count), range(9), 2
        )
    assert (len(started), completed) == (running_count, [])
    assert set(threading.enumerate()) <= threads
    assert map_threads(abs, [-1, -2], 2) == [1, 2]


IMPORT_SCRIPT = """
import importlib, os, pkgutil, signal, threading, tracemalloc, warnings
import cvxpy, joblib, matplotlib.pyplot, narwhals, numba, numpy, sklearn.neighbors, threadpoolctl

def get_state():
    handler, limits = signal.getsignal(signal.SIGINT), threadpoolctl.threadpool_info()
    limits = {each["filepath"]: each["num_threads"] for each in limits}
    settings = dict(os.environ), warnings.filters[:], numpy.geterr()
    return *settings, threading.enumerate(), handler, limits

expected = get_state()
tracemalloc.start()
import hullopt.arrays
assert tracemalloc.get_traced_memory()[1] < 2**23
tracemalloc.stop()
for module in pkgutil.walk_packages(hullopt.__path__, "hullopt."):
    importlib.import_module(module.name)
assert get_state() == expected, [(a, b) for a, b in zip(get_state(), expected) if a != b]
"""


def test_import_leaves_process_state_unchanged():
    process = subprocess.run([sys.executable, "-c", IMPORT_SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
