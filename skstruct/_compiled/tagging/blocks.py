"""Products of the features of a block of nodes with weights of which only some are allowed."""

from __future__ import annotations

from skstruct._compiled.algebra.products import add_sparse_outer, sparse_sum
from skstruct._compiled.algebra.rows import Rows
from skstruct._compiled.algebra.vectors import scale_into, total
from skstruct._compiled.graphs.potentials import Sink
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D
from skstruct._compiled.toolchain.decorators import entry
from skstruct._compiled.toolchain.simd import LANES, load, store


@entry
def add_entries(
    out: Floats1D, rows: Ints1D, vector: Floats1D, columns: Ints1D, values: Floats1D
) -> None:
    """Add matrix · vector to ``out``, for a matrix given as (entries,) rows, columns and values.

    Unlike a CSR product it has no inner loops, whose short and uneven lengths a CPU mispredicts.
    """
    for t in range(len(values)):
        out[rows[t]] += values[t] * vector[columns[t]]


@entry
def score_block(rows: Rows, table: Floats2D, out: Floats2D) -> None:
    """Set out = features · table, for sparse rows. ``out`` is (nodes, padded K)."""
    for node in range(len(out)):
        first, last = rows.indptr[node], rows.indptr[node + 1]
        sparse_sum(out[node], table, rows.data[first:last], rows.indices[first:last])


@entry
def collect_block(rows: Rows, table: Floats2D, truth: Ints1D, sink: Sink) -> None:
    """Turn the sink's marginals into weight · (ŷ − μ), and add features ⊗ those to the table.

    ``truth`` is (nodes,). If it is empty, they become the variances weight · μ(1 − μ) instead.
    """
    # Each step has a loop of its own, since a CPU stalls at a vector just after one lane is set.
    marginals = sink.marginals
    for node in range(len(truth)):
        marginals[node, truth[node]] = 0.0
    for node in range(len(marginals)):
        marginal = marginals[node]
        if len(truth):
            scale_into(marginal, -sink.weight[node], marginal)
            marginal[truth[node]] = -total(marginal)  # 1 − μ would round a small residual away
        else:
            for k in range(0, len(marginal), LANES):
                mass = load(marginal, k)
                store(marginal, k, sink.weight[node] * mass * (1.0 - mass))
    for node in range(len(marginals)):
        first, last = rows.indptr[node], rows.indptr[node + 1]
        add_sparse_outer(table, rows.data[first:last], rows.indices[first:last], marginals[node])
