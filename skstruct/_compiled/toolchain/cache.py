"""numba's cache on disk, made to follow callees and to survive damage."""

from __future__ import annotations

import functools
import hashlib
import inspect
import pickle
import re
import sys
from contextlib import suppress
from typing import Any

import numba

from skstruct._utils.signals import forgiving

_IMPORT = re.compile(r"^from (skstruct\._compiled[\w.]*) import ", re.MULTILINE)


@functools.cache
def source_digest(module: str) -> str:
    """Hash a module's source, and that of all the compiled modules that it imports from."""
    source = inspect.getsource(sys.modules[module])
    imported = (name for name in _IMPORT.findall(source) if name in sys.modules)
    return hashlib.sha256((source + "".join(map(source_digest, imported))).encode()).hexdigest()[
        :10
    ]


class _SealedFiles:
    """Stores machine code with a checksum: a flipped bit in it would crash, or give wrong sums."""

    def __init__(self, files: Any) -> None:
        from numba.core.serialize import dumps

        self.files, self.dumps, self.flush = files, dumps, files.flush

    def save(self, key: object, code: object) -> None:
        content = self.dumps((key, code))
        self.files.save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: object) -> object:
        checksum, content = self.files.load(key) or (None, b"")
        if checksum != hashlib.sha256(content).digest():
            return None
        stored_key, code = pickle.loads(content)
        return code if stored_key == key else None


class _ForgivingCache:
    """Takes any failure to read as a miss, and any failure to write as nothing."""

    def __init__(self, cache: Any) -> None:
        self.cache = cache
        with suppress(ImportError, AttributeError):
            cache._cache_file = _SealedFiles(cache._cache_file)

    def __getattr__(self, name: str) -> object:
        return getattr(self.cache, name)

    def load_overload(self, *arguments: object) -> object:
        with forgiving():
            return self.cache.load_overload(*arguments)
        with forgiving():
            self.cache.flush()  # or a damaged index would fail every save as well
        return None

    def save_overload(self, *arguments: object) -> None:
        with forgiving():
            self.cache.save_overload(*arguments)


def keep_on_disk(dispatcher: Any) -> None:
    """Cache a function, given its source (else OSError) and a writable folder (RuntimeError)."""
    with suppress(OSError, RuntimeError, AttributeError):
        # numba names the cache file after the function and watches that function's file alone;
        # the name must also change with callees elsewhere, and with bounds checking.
        function = dispatcher.py_func
        checked = "_checked" if numba.config.BOUNDSCHECK else ""  # type: ignore[attr-defined]
        function.__qualname__ += f"_{source_digest(function.__module__)}{checked}"
        dispatcher.enable_caching()
        dispatcher._cache = _ForgivingCache(dispatcher._cache)
