"""Sum-product on many chains at once, in scaled probabilities, when all edges share one table.

The lanes run across a group of chains. So each entry of the table is read once for the whole group,
and entries that equal the table's commonest value are not read at all.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import sparse_sum, weighted_sum
from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.vectors import TINY, add_into, exp, fill, log, scale_into, transpose
from skstruct._compiled.graphs.potentials import Potentials, Sink, read_unary
from skstruct._compiled.toolchain.arrays import (
    Flags1D,
    Floats1D,
    Floats2D,
    Floats3D,
    Ints1D,
    Longs1D,
)
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import LANES, load, maximum, splat, store, zeros

GROUP = 32


class Chains(NamedTuple):
    """Chains of consecutive nodes, longest first. Empty ones fill up the last group."""

    first: Longs1D  # (chains,): the first node
    length: Longs1D  # (chains,)


class Transfer(NamedTuple):
    """A table of exponentials less ``base``, in CSR form, with a row for each receiving label."""

    starts: Longs1D  # (K + 1,)
    labels: Ints1D  # (stored entries,): the sending label
    factors: Floats1D  # (stored entries,)
    base: float


class ChainWork(NamedTuple):
    """One thread's scratch arrays, with a column for each chain of a group."""

    belief: Floats3D  # (positions, padded K, GROUP)
    message: Floats3D  # like belief: from the position before; going back, marginal / message
    slab: Floats2D  # (padded K, GROUP)
    by_chain: Floats2D  # (GROUP, padded K)
    lanes: Floats2D  # (3, GROUP)
    row: Floats1D  # (padded K,)
    pairs: Floats2D  # (K, padded K): the edges' weighted marginals, divided by the table
    interrupted: Flags1D  # (1,)


def chain_work(length: int, n_labels: int, width: int, interrupted: np.ndarray) -> ChainWork:
    slabs = (zeros(length, width * GROUP).reshape(length, width, GROUP) for _ in range(2))
    rest = zeros(width, GROUP), zeros(GROUP, width), zeros(3, GROUP), zeros(width)
    return ChainWork(next(slabs), next(slabs), *rest, zeros(n_labels, width), interrupted)


@inline
def _send(out: np.ndarray, slab: np.ndarray, transfer: Transfer) -> None:
    """Work out a message, but for the part that ``transfer.base`` adds to every label."""
    for label in range(len(transfer.starts) - 1):
        first, last = transfer.starts[label], transfer.starts[label + 1]
        sparse_sum(out[label], slab, transfer.factors[first:last], transfer.labels[first:last])


@inline
def _forward(
    theta: Potentials,
    group: Chains,
    forward: Transfer,
    work: ChainWork,
    temperature: float,
    values: np.ndarray,
) -> None:
    """Leave each position's belief given those before it, and add up T log Z."""
    n_labels = theta.n_labels
    log_scale = work.lanes[0]
    for k in range(group.length[0]):
        for chain in range(GROUP):
            if k < group.length[chain]:
                read_unary(theta, group.first[chain] + k, work.by_chain[chain])
            else:
                fill(work.by_chain[chain], 0.0)
        belief, message = work.belief[k], work.message[k]
        transpose(belief, work.by_chain, 1.0)
        if k:
            _send(message, work.belief[k - 1], forward)
        for j in range(0, GROUP, LANES):
            top, mass = splat(-np.inf), splat(0.0)
            for a in range(n_labels):
                top = maximum(top, load(belief[a], j))
            for a in range(n_labels):
                heard = load(message[a], j) + forward.base if k else splat(1.0)
                chance = exp((load(belief[a], j) - top) * (1 / temperature)) * heard
                store(message[a], j, heard)
                store(belief[a], j, chance)
                mass += chance
            share = 1.0 / mass
            for a in range(n_labels):
                store(belief[a], j, load(belief[a], j) * share)
            store(log_scale, j, top + temperature * log(mass))
        for chain in range(GROUP):
            values[chain] += log_scale[chain] if k < group.length[chain] else 0.0


@inline
def _add_pairs(work: ChainWork, belief: np.ndarray, ratio: np.ndarray, weight: np.ndarray) -> None:
    transpose(work.by_chain, ratio, 1.0)
    for a in range(len(work.pairs)):
        for j in range(0, GROUP, LANES):
            store(belief[a], j, load(belief[a], j) * load(weight, j))
        weighted_sum(work.row, work.by_chain, belief[a])
        add_into(work.pairs[a], 1.0, work.row)


@inline
def _backward(group: Chains, backward: Transfer, work: ChainWork, sink: Sink) -> None:
    """μ_k = belief_k ⊙ (table · ratio), where ratio = μ_{k+1} / message is 0 past a chain's end."""
    n_labels = len(work.pairs)
    marginal = work.slab
    carried, ends, weight = work.lanes[0], work.lanes[1], work.lanes[2]
    for chain in range(GROUP):
        carried[chain] = 0.0
        weight[chain] = sink.weight[group.first[chain]]
    for k in range(group.length[0] - 1, -1, -1):
        belief, ratio = work.belief[k], work.message[k]
        is_top = k == group.length[0] - 1
        for chain in range(GROUP):
            ends[chain] = k == group.length[chain] - 1
        if not is_top:
            _send(marginal, work.message[k + 1], backward)
        for j in range(0, GROUP, LANES):
            shared = backward.base * load(carried, j) + load(ends, j)
            whole = splat(0.0)
            for a in range(n_labels):
                mass = load(belief[a], j) * (shared if is_top else shared + load(marginal[a], j))
                store(marginal[a], j, mass)
                store(ratio[a], j, mass / maximum(load(ratio[a], j), TINY))
                whole += load(ratio[a], j)
            store(carried, j, whole)
        transpose(work.by_chain, marginal, 1.0)
        for chain in range(GROUP):
            if k < group.length[chain]:
                scale_into(sink.marginals[group.first[chain] + k], 1.0, work.by_chain[chain])
        if not is_top:
            _add_pairs(work, belief, work.message[k + 1], weight)


@entry
def chain_sum_product(
    theta: Potentials,
    chains: Chains,
    span: Span,
    transfers: tuple[Transfer, Transfer],
    work: ChainWork,
    temperature: float,
    values: Floats1D,
    sink: Sink,
) -> None:
    """Run sum-product on a span of groups of chains, and write their nodes' marginals.

    Each chain's T log Z is added to ``values``, of shape (chains,), and its edges' marginals to
    ``work.pairs``. ``transfers`` holds the table for the forward pass, then for the backward one.
    """
    for start in range(span[0] * GROUP, span[1] * GROUP, GROUP):
        if work.interrupted[0]:
            return
        group = Chains(chains.first[start : start + GROUP], chains.length[start : start + GROUP])
        _forward(theta, group, transfers[0], work, temperature, values[start:])
        _backward(group, transfers[1], work, sink)
