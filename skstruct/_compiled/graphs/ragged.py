"""Node weights of which each feature has only some: those of the labels that it lists.

Features with many labels have whole padded rows, which come first and are read as a table.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import add_sparse_outer, sparse_sum
from skstruct._compiled.algebra.rows import Rows, Span
from skstruct._compiled.algebra.vectors import scale_into
from skstruct._compiled.graphs.potentials import Sink, residual
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D, Ints2D, Longs1D, Longs2D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import LANES, load, store


class Ragged(NamedTuple):
    """Where each feature's weights lie in a flat vector.

    A feature with a whole row has the span (that row, −1). Any other has the start and the stop of
    its weights.
    """

    spans: Longs2D  # (features, 2)
    labels: Ints1D  # (weights,): the label of each weight that is not in a whole row


@inline
def _sort_out(
    indices: np.ndarray, data: np.ndarray, spans: np.ndarray, places: np.ndarray, values: np.ndarray
) -> tuple[int, int]:
    """List an item's whole rows in row 0 of the scratch arrays, and its other features in 1."""
    n_whole = n_rest = 0
    for t in range(len(indices)):
        start, stop = spans[indices[t], 0], spans[indices[t], 1]
        places[0, n_whole], values[0, n_whole] = start, data[t]
        places[1, n_rest], values[1, n_rest] = indices[t], data[t]
        n_whole += (stop < 0) & (data[t] != 0)
        n_rest += (stop > start) & (data[t] != 0)
    return n_whole, n_rest


@entry
def ragged_scores(
    indptr: Longs1D,
    indices: Ints1D,
    data: Floats1D,
    spans: Longs2D,
    labels: Ints1D,
    weights: Floats1D,
    places: Ints2D,
    values: Floats2D,
    out: Floats2D,
) -> None:
    """Set out = features · weights, for the n nodes of a CSR matrix; ``out`` is (n, padded K).

    ``indptr`` (n + 1,), ``indices`` and ``data`` are the matrix. ``spans`` and ``labels`` are those
    of ``Ragged``, ``weights`` is flat, and ``places`` and ``values`` come from ``ragged_scratch``.
    The arrays are passed one by one because that makes a short call quicker.
    """
    for node in range(len(out)):
        first, last = indptr[node], indptr[node + 1]
        scores = out[node]
        n_whole, n_rest = _sort_out(indices[first:last], data[first:last], spans, places, values)
        sparse_sum(scores, weights, values[0, :n_whole], places[0, :n_whole])
        for t in range(n_rest):
            for at in range(spans[places[1, t], 0], spans[places[1, t], 1]):
                scores[labels[at]] += values[1, t] * weights[at]


@entry
def ragged_collect(
    rows: Rows,
    ragged: Ragged,
    out: Floats1D,
    truth: Ints1D,
    sink: Sink,
    span: Span,
    scratch: tuple[Ints2D, Floats2D, Floats1D],
) -> None:
    """Add Σ_i weight_i · x_i ⊗ (ŷ_i − μ_i) over a span of nodes to the flat weights ``out``.

    ``truth`` is (n,). If it is empty, the variances Σ_i weight_i · x_i² ⊗ μ_i(1 − μ_i) are added
    instead. ``scratch`` is the two arrays of ``ragged_scratch`` and a (padded K,) vector.
    """
    places, values, change = scratch
    spans = ragged.spans
    for node in range(span[0], span[1]):
        first, last = rows.indptr[node], rows.indptr[node + 1]
        marginal = sink.marginals[node]
        indices, data = rows.indices[first:last], rows.data[first:last]
        n_whole, n_rest = _sort_out(indices, data, spans, places, values)
        if len(truth):
            residual(change, marginal, truth[node])
        else:
            for k in range(0, len(change), LANES):
                store(change, k, load(marginal, k) * (1.0 - load(marginal, k)))
            for t in range(last - first):
                values[0, t], values[1, t] = values[0, t] ** 2, values[1, t] ** 2
        scale_into(change, sink.weight[node], change)
        add_sparse_outer(out, values[0, :n_whole], places[0, :n_whole], change)
        for t in range(n_rest):
            for at in range(spans[places[1, t], 0], spans[places[1, t], 1]):
                out[at] += values[1, t] * change[ragged.labels[at]]


def ragged_scratch(longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return two (2, longest + 1) scratch arrays, for nodes of up to ``longest`` features."""
    return np.empty((2, longest + 1), np.int32), np.zeros((2, longest + 1))
