"""The compile cache never returns stale code, and its failures cost only a compilation."""

import errno
import importlib
import os
import shutil
import sys
import tempfile

import numba
import numpy as np
import pytest

SOURCES = {
    "constants": "FACTOR = 2.0\nOFFSET = 0.0\nUNUSED = 0\n",
    "records": (
        "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: float\n    b: float\n"
    ),
    "callee": (
        "from hullopt.compiled import compile_strict\n"
        "from cached.constants import FACTOR\n"
        "@compile_strict\n"
        "def scale(x):\n"
        "    return FACTOR * x\n"
    ),
    "caller": (
        "from hullopt.compiled import compile_strict\n"
        "from cached import constants\n"
        "from cached.callee import scale\n"
        "@compile_strict\n"
        "def evaluate(pair):\n"
        "    return scale(pair.a) + constants.OFFSET\n"
    ),
}


class Package:
    """A package of compiled functions that is imported anew for each call."""

    def __init__(self, directory):
        self.directory = directory
        directory.mkdir()
        for name, source in SOURCES.items():
            (directory / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        (self.directory / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def unload(self):
        for name in [name for name in sys.modules if name.split(".")[0] == "cached"]:
            del sys.modules[name]

    def evaluate(self, a=3.0):
        """Return the result, and whether its code came from the cache."""
        self.unload()
        importlib.invalidate_caches()
        function = importlib.import_module("cached.caller").evaluate
        result = function(importlib.import_module("cached.records").Pair(a=a, b=type(a)(5)))
        return result, bool(function.stats.cache_hits)

    def list_cache_files(self, pattern="*"):
        return sorted((self.directory / "__pycache__").glob(pattern))


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    package = Package(tmp_path / "cached")
    yield package
    package.unload()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("callee", "FACTOR * x", "FACTOR + x"), 5),
        (("constants", "2.0", "4.0"), 12),
        (("constants", "OFFSET = 0.0", "OFFSET = 1.0"), 7),
        (("records", "a: float\n    b", "b: float\n    a"), 6),
    ],
)
def test_changed_dependency_invalidates_cache(package, edit, expected):
    assert package.evaluate() == (6, False)
    package.edit(*edit)
    assert package.evaluate() == (expected, False)
    assert package.evaluate() == (expected, True)


def test_unrelated_change_keeps_cache(package):
    package.evaluate()
    package.edit("constants", "UNUSED = 0", "UNUSED = 1")
    package.edit("callee", "@compile_strict", "# a comment\n@compile_strict")
    assert package.evaluate() == (6, True)


def test_stale_files_are_deleted(package):
    package.evaluate()
    file_count = len(package.list_cache_files())
    package.edit("constants", "2.0", "4.0")
    package.evaluate()
    assert len(package.list_cache_files()) == file_count


@pytest.mark.parametrize(
    ("pattern", "corrupt"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: content[:100]),
        ("*.nbc", lambda content: content[:400] + bytes(200) + content[600:]),
        ("*.checksum", lambda content: b""),
    ],
)
def test_corrupt_file_is_replaced(package, pattern, corrupt):
    package.evaluate()
    for path in package.list_cache_files(pattern):
        path.write_bytes(corrupt(path.read_bytes()))
    assert package.evaluate() == (6, False)
    assert package.evaluate() == (6, True)


def test_signatures_never_share_a_file(package):
    package.evaluate(3.0)
    package.evaluate(np.int32(3))
    assert len(package.list_cache_files("caller*.nbi")) == 2
    shutil.copy(*package.list_cache_files("caller*.nbc"))
    assert [package.evaluate(a)[0] for a in (3.0, np.int32(3))] == [6, 6]


@pytest.mark.parametrize(
    ("module", "name", "code"),
    [(os, "replace", errno.ENOSPC), (tempfile, "TemporaryFile", errno.EROFS)],
    ids=["full", "read-only"],
)
def test_unwritable_cache_only_compiles(package, monkeypatch, module, name, code):
    def raise_os_error(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(module, name, raise_os_error)
    assert [package.evaluate(), package.evaluate()] == [(6, False), (6, False)]


def test_typing_error_is_raised(package):
    package.edit("callee", "FACTOR * x", "x.missing")
    with pytest.raises(numba.TypingError, match="missing"):
        package.evaluate()
