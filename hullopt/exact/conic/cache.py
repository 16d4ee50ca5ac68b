"""A cache of compiled models that threads share and pickles omit."""

import threading
from collections.abc import Callable, Hashable
from typing import Any


class ModelCache:
    """Builds each value once, whichever thread asks first. A pickled copy is empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def get_or_build[Value](self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return the value for `key`, calling `build` if there is none."""
        with self._lock:
            if key not in self._values:
                self._values[key] = build()
            return self._values[key]

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), ()
