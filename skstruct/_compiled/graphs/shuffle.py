"""Random orders in which to visit nodes, edges or trees."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.toolchain.arrays import Ints1D, Longs1D, UnsignedLongs1D
from skstruct._compiled.toolchain.decorators import entry, inline

_GROUP_SIZE = 64  # neighbouring items that a shuffle keeps together, for the cache


@inline
def _draw(state: np.ndarray, count: int) -> int:
    """A random integer below ``count``, from the top of a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))  # type: ignore[return-value]


@entry
def shuffle(order: Ints1D, groups: Longs1D, state: UnsignedLongs1D) -> None:
    """Fill ``order``, of shape (items,), with a random permutation that keeps neighbours close.

    The items are cut into groups, which come in random order and are each shuffled. ``groups`` is
    scratch of shape (groups,), and ``state`` (1,) is the generator's.
    """
    for i in range(len(groups)):
        j = _draw(state, i + 1)
        groups[i] = groups[j]
        groups[j] = i
    start = 0
    for group in groups:
        first, last = group * len(order) // len(groups), (group + 1) * len(order) // len(groups)
        for i in range(last - first):
            j = _draw(state, i + 1)
            order[start + i] = order[start + j]
            order[start + j] = first + i
        start += last - first


class Shuffler:
    """Fresh random orders of a range, from a seed."""

    def __init__(self, count: int, seed: int, group_size: int = _GROUP_SIZE) -> None:
        self._order = np.zeros(count, np.int32)
        # Few groups would give few distinct orders, and small problems fit the cache anyway.
        self._groups = np.zeros(
            count // group_size if count > 64 * group_size else min(count, 1), np.int64
        )
        self._state = np.array([seed], np.uint64)

    def draw(self) -> np.ndarray:
        """Return the next order, which overwrites the one before."""
        shuffle(self._order, self._groups, self._state)
        return self._order
