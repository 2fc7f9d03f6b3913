"""A binary heap in arrays that the caller holds. The least key is first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.toolchain.arrays import Floats1D, Longs1D
from skstruct._compiled.toolchain.decorators import routine


class Heap(NamedTuple):
    """Items and their keys. The caller keeps count of how many there are."""

    keys: Floats1D  # (capacity,)
    items: Longs1D  # (capacity,)


def empty_heap(capacity: int) -> Heap:
    return Heap(np.empty(capacity), np.empty(capacity, np.int64))


@routine
def push(heap: Heap, size: int, key: float, item: int) -> None:
    """Add to a heap of the given size."""
    at = size
    while at > 0 and heap.keys[(at - 1) >> 1] > key:
        above = (at - 1) >> 1
        heap.keys[at], heap.items[at] = heap.keys[above], heap.items[above]
        at = above
    heap.keys[at], heap.items[at] = key, item


@routine
def replace_first(heap: Heap, size: int, key: float, item: int) -> None:
    """Replace the item of least key, in a heap of the given size."""
    at = 0
    while 2 * at + 1 < size:
        below = 2 * at + 1
        below += below + 1 < size and heap.keys[below + 1] < heap.keys[below]
        if heap.keys[below] >= key:
            break
        heap.keys[at], heap.items[at] = heap.keys[below], heap.items[below]
        at = below
    heap.keys[at], heap.items[at] = key, item
