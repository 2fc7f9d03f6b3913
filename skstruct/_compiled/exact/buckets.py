"""Which tables meet when each node is eliminated, and the messages that they leave.

Nodes go by their position in the order. A node's bucket holds its links to later nodes, and the
messages whose earliest node it is. If their joint table would pass a cap, they are split into
mini-buckets, each of which leaves a message of its own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.network import Links
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Longs1D
from skstruct._compiled.toolchain.decorators import inline, routine, view
from skstruct._compiled.toolchain.simd import LANES

_SORTED = 8  # messages at the head of a bucket that are kept largest first


class Buckets(NamedTuple):
    """One thread's scratch arrays, for one subproblem at a time.

    A message's *scope* is the positions that it is a function of. Its table varies slowest with the
    earliest of them.
    """

    position: Longs1D  # (n,)
    slot_taker: Longs1D  # (2m,): the message that a slot's edge goes into; −1 at its later end
    n_labels: Longs1D  # (positions,)
    first_in: Longs1D  # (positions,): the head of a linked list of the messages in its bucket
    first_out: Longs1D  # (positions + 1,): p leaves the messages up to first_out[p + 1]
    joined: Longs1D  # (positions,): the last message whose scope took this position in
    following: Longs1D  # (messages,): the next in the same bucket, or −1
    taker: Longs1D  # (messages,): the message that this one goes into
    size: Longs1D  # (messages,): the entries of its table
    start: Longs1D  # (messages,): where its table starts in ``numbers``
    scope_start: Longs1D  # (messages + 1,): where its scope starts in ``scopes``
    scopes: Longs1D  # flat: each scope's positions, rising
    places: Longs1D  # flat: where each entry of a table is found in a smaller table
    numbers: Floats1D  # flat: the messages' tables, then room for the joint tables
    interrupted: Flags1D  # (1,)


def empty_buckets(
    links: Links, max_nodes: int, n_numbers: int, largest_table: int, interrupted: np.ndarray
) -> Buckets:
    n_messages = 8 * max_nodes + 4096
    spare = (links.allowed.shape[1] + LANES) ** 2
    lengths = [len(links.n_allowed), len(links.arc), *[max_nodes + 1] * 4, *[n_messages] * 5]
    lengths += [5 * n_messages, largest_table // 2 + spare]
    integers = [np.empty(length, np.int64) for length in lengths]
    return Buckets._make([*integers, np.empty(n_numbers + spare), interrupted])


@inline
def whole_lanes(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@view
def scope(buckets: Buckets, message: int) -> np.ndarray:
    return buckets.scopes[buckets.scope_start[message] : buckets.scope_start[message + 1]]


@view
def values(buckets: Buckets, message: int) -> np.ndarray:
    start = buckets.start[message]
    return buckets.numbers[start : start + whole_lanes(buckets.size[message])]


@routine
def open_buckets(links: Links, nodes: np.ndarray, buckets: Buckets) -> None:
    for at, node in enumerate(nodes):
        buckets.position[node] = at
        buckets.n_labels[at] = links.n_allowed[node]
        buckets.first_in[at] = buckets.joined[at] = -1
        for slot in range(links.starts[node], links.starts[node + 1]):
            buckets.slot_taker[slot] = -1
    buckets.first_out[0] = buckets.scope_start[0] = 0


@routine
def _admit(buckets: Buckets, message: int, others: np.ndarray, cap: float) -> bool:
    """Add positions to a message's scope, unless it has some and would grow past the cap."""
    size = float(buckets.size[message])
    for at in others:
        size *= 1 if buckets.joined[at] == message else buckets.n_labels[at]
    if size > max(cap, buckets.size[message]) and buckets.size[message] > 1:
        return False
    buckets.size[message] = size
    for at in others:
        if buckets.joined[at] != message:
            buckets.joined[at] = message
            place = buckets.scope_start[message + 1]
            buckets.scope_start[message + 1] += 1
            while place > buckets.scope_start[message] and buckets.scopes[place - 1] > at:
                buckets.scopes[place] = buckets.scopes[place - 1]
                place -= 1
            buckets.scopes[place] = at
    return True


@routine
def _deliver(buckets: Buckets, message: int) -> None:
    """Put a message in the bucket of the earliest position in its scope."""
    at = buckets.scopes[buckets.scope_start[message]]
    last = -1
    after = buckets.first_in[at]
    for _ in range(_SORTED):
        if after >= 0 and buckets.size[after] > buckets.size[message]:
            last, after = after, buckets.following[after]
    buckets.following[message] = after
    if last < 0:
        buckets.first_in[at] = message
    else:
        buckets.following[last] = message


@routine
def share_bucket(links: Links, node: int, buckets: Buckets, cap: float) -> int:
    """Give a bucket's contents to as few messages as the cap allows.

    Returns how many items were looked at, or −1 if there is no room for the messages.
    """
    at = buckets.position[node]
    looks = 0
    is_done = False
    message = buckets.first_out[at]
    cap /= buckets.n_labels[at]
    while not is_done:
        scope_room = len(buckets.scopes) - buckets.scope_start[message]
        if message + 2 > len(buckets.size) or scope_room < 64:
            return -1
        buckets.size[message], buckets.taker[message] = 1, -1
        is_done = True
        buckets.scope_start[message + 1] = buckets.scope_start[message]
        given = buckets.first_in[at]
        while given >= 0:
            if buckets.taker[given] < 0:
                if _admit(buckets, message, scope(buckets, given)[1:], cap):
                    buckets.taker[given] = message
                else:
                    is_done = False
            given = buckets.following[given]
            looks += 1
        for slot in range(links.starts[node], links.starts[node + 1]):
            other = links.other[slot]
            if buckets.position[other] > at and buckets.slot_taker[slot] < 0:
                if _admit(buckets, message, buckets.position[other : other + 1], cap):
                    buckets.slot_taker[slot] = message
                else:
                    is_done = False
            looks += 1
        if buckets.size[message] > 1:
            _deliver(buckets, message)
        message += 1
    buckets.first_out[at + 1] = message
    return looks
