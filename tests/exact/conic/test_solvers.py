"""Named solvers: selection, fallback, errors, interrupts and threads."""

import ctypes
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest

import hullopt as ho
from hullopt.exact.conic import approximate, interrupts, solvers
from tests.exact.oracles import U, V, assert_close, every_solver, needs_ecos
from tests.user_hulls import NormBall, Simplex


def test_failed_solver_is_reported_and_replaced(monkeypatch):
    monkeypatch.setattr(approximate, "run_solver", lambda *args: cp.SOLVER_ERROR)
    pair = ho.closest_pair(U, V, solver="OSQP")
    assert pair.certificate.method == "OSQP (failed) + active set"
    assert_close(pair.distance, 1)


def test_clarabel_solves_unconstrained_weights(rng):
    first, second = rng.standard_normal((2, 20, 45))
    pair = ho.closest_pair(first, second, ho.Affine(), solver="CLARABEL")
    assert pair.certificate.method == "CLARABEL + SVD"


@every_solver
def test_only_conic_solvers_solve_svm_h1(monkeypatch, solver):
    is_svm_h1 = []

    def record_problem(problem, *args):
        is_svm_h1.append("delta" in problem.var_dict)
        return solvers.run_solver(problem, *args)

    monkeypatch.setattr(approximate, "run_solver", record_problem)
    ho.max_margin(U, V, solver=solver)
    assert is_svm_h1 == {None: [], "OSQP": [False]}.get(solver, [True])


@every_solver
def test_concurrent_calls_match_sequential_calls(rng, solver):
    X, filters = rng.standard_normal((20, 4)), list(warnings.filters)
    tasks = [(3 * rng.standard_normal((3, 4)), hull) for hull in [None, Simplex()] * 4]

    def solve_task(task):
        return ho.distance(task[0], X, task[1], solver=solver)

    with ThreadPoolExecutor(4) as pool:
        concurrent = list(pool.map(solve_task, tasks))
    assert np.array_equal(concurrent, [solve_task(task) for task in tasks])
    assert warnings.filters == filters


@pytest.mark.parametrize("solver", [pytest.param("ECOS", marks=needs_ecos), "OSQP", "SCS"])
def test_interrupt_caught_by_solver_is_raised(monkeypatch, solver):
    is_interrupted = interrupts._INTERRUPT_TESTS[solver]
    monkeypatch.setitem(interrupts._INTERRUPT_TESTS, solver, lambda raw: not is_interrupted(raw))
    with pytest.raises(KeyboardInterrupt):
        ho.closest_pair(U, V, solver=solver)


@pytest.mark.parametrize("function", [ho.closest_pair, ho.max_margin, ho.contains, ho.support])
def test_missing_solver_raises_with_remedy(monkeypatch, function):
    monkeypatch.setattr(solvers, "list_installed_solvers", lambda: ["CLARABEL"])
    with pytest.raises(ho.SolverError, match=r"pip install ecos.*CLARABEL"):
        function(U, V, solver="ecos")
    with pytest.raises(ho.SolverError, match="'simplex' is not installed"):
        function(U, V, solver="simplex")


@pytest.mark.parametrize("function", [ho.closest_pair, ho.distance, ho.support])
def test_unsupported_cone_raises_and_suggests_clarabel(function):
    with pytest.raises(ho.SolverError, match=r"OSQP lacks a cone.*CLARABEL"):
        function(U, V, NormBall(), solver="OSQP")


@pytest.mark.skipif(sys.platform == "win32", reason="SCS uses a console handler on Windows")
def test_interrupt_during_scs_setup_is_raised(monkeypatch):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    set_handler = prototype(("PyOS_setsig", ctypes.pythonapi))
    finished = threading.Event()

    def discard_interrupt(*args, **kwargs):
        """Like the setup of SCS, replace the handler and never report the signal."""
        original_handler = set_handler(signal.SIGINT, int(signal.SIG_IGN))
        finished.wait(0.5)
        os.kill(os.getpid(), signal.SIGINT)
        finished.wait(2)
        set_handler(signal.SIGINT, original_handler)

    monkeypatch.setattr("scs.solve", discard_interrupt)
    python_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ho.closest_pair(U, V, solver="SCS")
    finally:
        finished.set()
        with interrupts._HANDLER_LOCK:
            signal.signal(signal.SIGINT, python_handler)


def test_interrupt_ends_a_clarabel_solve(monkeypatch):
    calls = []

    def interrupt_third_iteration():
        calls.append(None)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(
        "hullopt.exact.conic.interrupts.raise_if_canceled", interrupt_third_iteration
    )
    points = np.random.default_rng(0).normal(size=(300, 10))
    with pytest.raises(KeyboardInterrupt):
        ho.distance(np.full(10, 3), points, ho.NormBall(0.1), solver="CLARABEL")
    assert len(calls) == 3
