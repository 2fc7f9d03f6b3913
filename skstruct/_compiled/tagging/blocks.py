"""Products of the features of a block of nodes with weights of which only some are allowed."""

from __future__ import annotations

from skstruct._compiled.algebra.rows import Rows, gather, scatter
from skstruct._compiled.graphs.potentials import Sink, residual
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
        gather(rows, table, node, out[node])


@entry
def collect_block(rows: Rows, table: Floats2D, truth: Ints1D, sink: Sink) -> None:
    """Turn the sink's marginals into weight · (ŷ − μ), and add features ⊗ those to the table.

    ``truth`` is (nodes,). If it is empty, they become the variances weight · μ(1 − μ) instead.
    """
    for node in range(len(sink.marginals)):
        marginal = sink.marginals[node]
        if len(truth):
            residual(marginal, marginal, truth[node])
        else:
            for k in range(0, len(marginal), LANES):
                store(marginal, k, load(marginal, k) * (1.0 - load(marginal, k)))
        scatter(rows, table, node, sink.weight[node], marginal)
