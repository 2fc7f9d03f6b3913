"""Bob Jenkins's hash function lookup3, by which CRFsuite finds a name, for many keys at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skstruct._data.samples import starts_of
from skstruct.crfsuite._files.chunks import WORD

_BLOCK = 12  # bytes; they are added to the three words of the state
_SEED = 0xDEADBEEF
_MIX_ROTATIONS = (4, 6, 8, 16, 19, 4)
_FINAL_ROTATIONS = (14, 11, 25, 16, 4, 14, 24)


def _rotated(words: np.ndarray, bits: int) -> np.ndarray:
    return (words << np.uint32(bits)) | (words >> np.uint32(32 - bits))


def _mix(state: np.ndarray) -> None:
    """Stir a (3, n) state between two blocks. Each step changes the next word in turn."""
    for step, bits in enumerate(_MIX_ROTATIONS):
        word, following, previous = (state[(step + shift) % 3] for shift in range(3))
        word -= previous
        word ^= _rotated(previous, bits)
        previous += following


def _finish(state: np.ndarray) -> None:
    """Stir a (3, n) state after the last block, starting with its last word."""
    for step, bits in enumerate(_FINAL_ROTATIONS, 2):
        word, previous = state[step % 3], state[(step - 1) % 3]
        word ^= previous
        word -= _rotated(previous, bits)


def lookup3(keys: Sequence[bytes]) -> np.ndarray:
    """Return the (n,) 32-bit hashes of some keys, none of which is empty."""
    sizes = np.fromiter(map(len, keys), np.int64, len(keys))
    n_blocks = -(-sizes // _BLOCK)
    padded = b"".join(map(bytes.ljust, keys, (_BLOCK * n_blocks).tolist(), [b"\0"] * len(keys)))
    blocks = np.frombuffer(padded, WORD).reshape(-1, 3)
    first_block = starts_of(n_blocks)
    state = np.tile((_SEED + sizes).astype(np.uint32), (3, 1))
    unfinished = np.arange(len(keys))
    for block in range(n_blocks.max(initial=0)):
        state[:, unfinished] += blocks[first_block[unfinished] + block].T
        unfinished = unfinished[n_blocks[unfinished] > block + 1]
        part = state[:, unfinished]
        _mix(part)
        state[:, unfinished] = part
    _finish(state)
    return state[2].astype(np.int64)
