"""Keeping Ctrl-C effective while a native solver runs."""

import ctypes
import signal
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from typing import Any

from hullopt.parallel import raise_if_canceled

_INTERRUPT_TESTS: dict[str, Callable[[Any], bool]] = {
    "ECOS": lambda raw: raw["info"]["exitFlag"] == -4,
    "OSQP": lambda raw: raw.info.status == "interrupted",
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
}
_HANDLER_LOCK = threading.Lock()
"""Each of these solvers saves Python's handler in a global variable, so two concurrent solves
would lose it permanently."""
_POLL_SECONDS = 1e-3


def call_interruptibly(solve: Callable[[], Any], solver: str) -> Any:
    """Return ``solve()``, the raw result of `solver`, or raise the interrupt that it caught."""
    if solver not in _INTERRUPT_TESTS:
        return solve()
    if solver == "SCS":
        raw = _call_with_python_handler(solve)
    else:
        with _HANDLER_LOCK:
            raw = solve()
    if _INTERRUPT_TESTS[solver](raw):
        raise KeyboardInterrupt
    return raw


def watch_clarabel_interrupts(solver: Any) -> list[BaseException]:
    """Make `solver` stop on Ctrl-C or cancellation; the returned list receives the exception."""
    interrupts: list[BaseException] = []

    # Clarabel discards the exceptions of its callback. A function would receive a pending signal
    # before entering its try block, whereas a generator resumes inside it.
    def poll() -> Generator[bool, Any]:
        try:
            yield False
            while True:
                raise_if_canceled()
                yield False
        except GeneratorExit:
            raise
        except BaseException as error:
            interrupts.append(error)
        yield True

    next(poller := poll())
    solver.set_termination_callback(poller.send)
    return interrupts


def _call_with_python_handler(solve: Callable[[], Any]) -> Any:
    """Run SCS on another thread, and undo the handler that discards SIGINT during its setup.

    Its iterations install a second handler, which does report the interrupt. The C API is used
    because `signal.signal` works only on the main thread.
    """
    handler_type = ctypes.c_void_p
    get_handler = ctypes.PYFUNCTYPE(handler_type, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
    set_handler = ctypes.PYFUNCTYPE(handler_type, ctypes.c_int, handler_type)(
        ("PyOS_setsig", ctypes.pythonapi)
    )
    original_handler: Future[int] = Future()
    result: Future[Any] = Future()

    def run_solve() -> None:
        with _HANDLER_LOCK:
            original_handler.set_result(get_handler(signal.SIGINT))
            try:
                result.set_result(solve())
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=run_solve, daemon=True).start()
    handler = original_handler.result()
    while not wait([result], _POLL_SECONDS).done:
        if get_handler(signal.SIGINT) != handler:
            set_handler(signal.SIGINT, handler)
            break
    return result.result()
