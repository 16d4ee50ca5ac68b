"""Compilation by Numba, with the GIL released and a disk cache that cannot return stale code."""

import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher
from numba.core.sigutils import normalize_signature

_MAX_INTERPRETED_SIZE = 20
_MAX_INTERPRETED_SECONDS = 0.25
_REASSOCIATION = {"reassoc", "contract", "nsz"}


def compile_strict[Function: Callable](function: Function) -> Function:
    """Compile `function` with strict floating-point arithmetic."""
    return _create_dispatcher(function, fastmath=False)


def compile_reassociated[Function: Callable](function: Function) -> Function:
    """Compile `function` with floating-point reassociation, so that sums can be vectorized."""
    return _create_dispatcher(function, fastmath=_REASSOCIATION)


def compile_subroutine[Function: Callable](function: Function) -> Function:
    """Compile like `compile_reassociated`, for a function that only compiled code calls.

    It has no Python entry point and no cache file, and LLVM inlines it, which removes the copying
    of its tuple arguments.
    """
    options = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "forceinline": True,
        "error_model": "numpy",
    }
    return numba.njit(fastmath=_REASSOCIATION, **options)(function)


def compile_inline[Function: Callable](function: Function) -> Function:
    """Compile `function` as part of its one compiled caller.

    Each level of calls optimizes all code below it again, so this saves time near the top.
    """
    return numba.njit(inline="always")(function)


def interpret_tiny_inputs[Function: Callable](dispatcher: Function) -> Function:
    """Let a function that only Python calls run uncompiled, while that is faster than compiling.

    That holds if its first two arguments are tiny and the disk cache lacks it, up to a time limit.
    """
    if not isinstance(dispatcher, _CachingDispatcher):  # Numba's JIT is disabled
        return dispatcher
    remaining_seconds: float | None = None

    @wraps(dispatcher.py_func)
    def call(*arguments: Any) -> Any:
        nonlocal remaining_seconds
        if dispatcher.overloads or max(map(_get_size, arguments[:2])) > _MAX_INTERPRETED_SIZE:
            return dispatcher(*arguments)
        if remaining_seconds is None:
            remaining_seconds = 0 if dispatcher.is_cached(arguments) else _MAX_INTERPRETED_SECONDS
        if remaining_seconds <= 0:
            return dispatcher(*arguments)
        start = time.thread_time()
        with np.errstate(all="ignore"):
            result = _copy_uncompiled(dispatcher)(*arguments)
        remaining_seconds -= time.thread_time() - start
        return result

    return cast(Function, call)


def _get_size(argument: Any) -> int:
    return _get_size(argument[0]) if isinstance(argument, tuple) else np.size(argument)


@cache
def _copy_uncompiled(dispatcher: CPUDispatcher) -> FunctionType:
    """Return the Python function of `dispatcher`, calling those of its callees in turn."""
    function = dispatcher.py_func
    namespace = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(namespace.get(name), CPUDispatcher):
            namespace[name] = _copy_uncompiled(namespace[name])
    return FunctionType(function.__code__, namespace)


def _create_dispatcher(function: Callable, *, fastmath: bool | set[str]) -> Any:
    if numba.config.DISABLE_JIT:
        return function
    options = {"nopython": True, "nogil": True, "error_model": "numpy", "fastmath": fastmath}
    return _CachingDispatcher(function, targetoptions=options)


class _CachingDispatcher(CPUDispatcher):
    """A Numba function whose cache files are named after everything that its code depends on.

    Numba checks only the function's own source file, loads object code without a checksum, and lets
    concurrent processes write different signatures to one file. Here each signature has its own
    files, and any failure of the cache results in a compilation.
    """

    def compile(self, sig: Any) -> Any:
        """Load the signature `sig` from the cache or compile it, and return its entry point."""
        argument_types = tuple(normalize_signature(sig)[0])
        with global_compiler_lock:
            if argument_types in self.overloads:
                return super().compile(sig)
            try:
                entry = self._open_cache_entry(argument_types)
            except OSError, RuntimeError:  # Numba raises the latter if no directory is writable
                entry = None
            try:
                entry_point = super().compile(sig)
            except NumbaError:
                raise
            except Exception:
                # After a failed load this compiles. After a failed save it returns the new code.
                if entry:
                    with suppress(OSError):
                        entry.delete()
                return super().compile(sig)
            if entry and self.stats.cache_misses[sig]:
                with suppress(OSError):
                    entry.save_checksum()
                    entry.delete_other_versions()
            return entry_point

    def is_cached(self, arguments: tuple[Any, ...]) -> bool:
        """Return whether the disk cache holds the code for `arguments`."""
        with global_compiler_lock, suppress(OSError, RuntimeError):
            return self._open_cache_entry(tuple(map(numba.typeof, arguments))).is_intact()
        return False

    def _open_cache_entry(self, argument_types: tuple[Any, ...]) -> _CacheEntry:
        """Point Numba's cache at the files for `argument_types`, and delete them if corrupt."""
        function, name = self.py_func, self.py_func.__qualname__
        target = self.targetctx.codegen().magic_tuple(), numba.config.BOUNDSCHECK
        versions = numba.__version__, np.__version__, function.__code__.co_firstlineno
        prefix = f"{function.__name__}.{sys.implementation.cache_tag}"
        version = _compute_digest([versions, *_describe_value(self, (), set())])
        variant = _compute_digest([target, *map(_describe_type, argument_types)])
        function.__qualname__ = f"{prefix}.{version}.{variant}"  # Numba names the files after it
        try:
            self.enable_caching()
        finally:
            function.__qualname__ = name
        module_name = Path(inspect.getfile(function)).stem
        entry = _CacheEntry(
            Path(self.stats.cache_path), f"{module_name}.{prefix}", version, variant
        )
        if not entry.is_intact():
            entry.delete()
        return entry


class _CacheEntry:
    """Numba's index and data file for one signature, and a checksum file for the two."""

    def __init__(self, directory: Path, prefix: str, version: str, variant: str) -> None:
        self._directory, self._prefix, self._version = directory, prefix, version
        self._name = f"{prefix}.{version}.{variant}"
        self._checksum_path = directory / f"{self._name}.checksum"

    def is_intact(self) -> bool:
        try:
            return self._checksum_path.read_bytes() == self._compute_checksum()
        except OSError:
            return False

    def save_checksum(self) -> None:
        self._checksum_path.write_bytes(self._compute_checksum())

    def delete(self) -> None:
        for path in [*self._list_files(), self._checksum_path]:
            path.unlink(missing_ok=True)

    def delete_other_versions(self) -> None:
        for path in self._directory.glob(f"{self._prefix}.*"):
            if self._version not in path.name:
                path.unlink(missing_ok=True)

    def _list_files(self) -> list[Path]:
        return sorted(self._directory.glob(f"{self._name}-*.nb[ic]"))

    def _compute_checksum(self) -> bytes:
        return hashlib.sha256(b"".join(path.read_bytes() for path in self._list_files())).digest()


def _compute_digest(description: list[Any]) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:12]


def _describe_type(numba_type: Any) -> Any:
    """Include the field names of named tuples, which the name of the type omits."""
    member_types = numba_type.types if isinstance(numba_type, numba.types.BaseTuple) else ()
    members = [_describe_type(member_type) for member_type in member_types]
    return str(numba_type), getattr(numba_type, "fields", None), members


def _describe_value(value: Any, names: tuple[str, ...], visited: set[Any]) -> Iterator[Any]:
    """Yield what Numba compiles in for the global `value`, in a form equal across processes.

    `names` are the identifiers that the referring function uses, and so the only attributes that it
    can read from a module. `visited` ends the recursion.
    """
    if isinstance(value, CPUDispatcher):
        yield from _describe_value(sorted(value.targetoptions.items()), names, visited)
        yield from _describe_function(value.py_func, visited)
    elif isinstance(value, FunctionType):
        yield from _describe_function(value, visited)
        # Compiled code runs an overload of a Python function, which is defined beside it.
        with suppress(OSError):
            yield Path(value.__code__.co_filename).read_bytes()
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value not in (np, numba) and (value, names) not in visited:
            visited.add((value, names))
            yield from _describe_value([vars(value).get(name) for name in names], names, visited)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _describe_value(value.co_consts, names, visited)
    elif isinstance(value, type):
        yield value.__qualname__, getattr(value, "_fields", 0), getattr(value, "_field_defaults", 0)
    elif isinstance(value, tuple | list | set | frozenset):
        yield len(value), getattr(value, "_fields", None)
        for item in value if isinstance(value, tuple | list) else sorted(value, key=repr):
            yield from _describe_value(item, names, visited)
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype.str, value.shape, value.tobytes()
    elif hasattr(value, "__wrapped__"):
        yield from _describe_value(value.__wrapped__, names, visited)
    else:
        yield repr(value)


def _describe_function(function: FunctionType, visited: set[Any]) -> Iterator[Any]:
    yield function.__module__, function.__name__
    if function in visited:
        return
    visited.add(function)
    names = tuple(_list_names(function.__code__))
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    global_values = [function.__globals__.get(name) for name in names]
    parts = [function.__code__, function.__defaults__, closure, global_values]
    yield from _describe_value(parts, names, visited)


def _list_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_names(constant)
