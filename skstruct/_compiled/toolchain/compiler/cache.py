"""numba's cache on disk, made to follow callees and to survive damage."""

from __future__ import annotations

import hashlib
import pickle
from contextlib import suppress
from typing import Any

import numba

from skstruct._compiled.toolchain.digest import digest_of
from skstruct._utils.signals import forgiving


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
        digest = digest_of(function.__module__.removeprefix("skstruct._compiled."))
        function.__qualname__ += f"_{digest}{checked}"
        dispatcher.enable_caching()
        dispatcher._cache = _ForgivingCache(dispatcher._cache)
