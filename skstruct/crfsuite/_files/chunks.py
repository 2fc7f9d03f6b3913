"""Read parts of a file that may be damaged. Every number in it is little-endian."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

WORD = np.dtype("<u4")


class DamageError(ValueError):
    """The message says what is wrong, and the caller adds which file it is."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise DamageError(fault)


def as_words(values: object) -> bytes:
    """Lay out whole numbers as 32-bit words."""
    return np.asarray(values, WORD).tobytes()


class Chunk:
    """A part of a file that starts with a tag of four letters and its own size in bytes.

    Positions count from the tag, and none is used before it is checked against that size.
    """

    def __init__(self, content: bytes, start: int, tag: bytes, name: str) -> None:
        self.name = name
        require(content[start : start + 4] == tag, f"its {name} are not where its header says")
        size = int.from_bytes(content[start + 4 : start + 8], "little")
        require(12 <= size <= len(content) - start, f"its {name} have an impossible size")
        self.content = content[start : start + size]

    def require_within(self, first: int, last: int) -> None:
        require(first >= 0 and last <= len(self.content), f"its {self.name} point out of bounds")

    def array(self, start: int, count: int, dtype: DTypeLike) -> np.ndarray:
        """Return ``count`` items that lie one after another."""
        self.require_within(start, start + count * np.dtype(dtype).itemsize)
        return np.frombuffer(self.content, dtype, count, start)

    def words(self, start: int, count: int) -> np.ndarray:
        """Return ``count`` words that lie one after another, as int64."""
        return self.array(start, count, WORD).astype(np.int64)

    def words_at(self, starts: np.ndarray) -> np.ndarray:
        """Return the word at each of (n,) positions, as int64. They need not be aligned."""
        self.require_within(starts.min(initial=0), starts.max(initial=0) + 4)
        windows = sliding_window_view(np.frombuffer(self.content, np.uint8), 4)
        return windows[starts].view(WORD).ravel().astype(np.int64)
