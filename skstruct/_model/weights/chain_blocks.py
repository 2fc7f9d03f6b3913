"""Compact weights applied to chains, a block of chains at a time.

A common feature has a whole row in a dense table, which is filled from the weights before each
pass. The table would be mostly waste for the many rare features, so each block lists their products
with the weights one by one.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.rows import Rows, matrix_rows
from skstruct._compiled.graphs.potentials import Sink
from skstruct._compiled.tagging.blocks import add_entries, collect_block, score_block
from skstruct._compiled.toolchain.simd import zeros
from skstruct._compiled.trees.chains import GROUP
from skstruct._data.batch import MAX_ITEMS
from skstruct._data.samples import positions, starts_of
from skstruct._data.structure import Structure
from skstruct._model.weights.maps import NodeMap
from skstruct._model.weights.supported import SupportedBlock

_BLOCK_SCORES = 2**18  # so many stay in the CPU's cache from scoring to the gradient
_LEAST_BLOCK = 4096  # nodes; with fewer, preparing the table of transitions would take too long


class ChainBlock(NamedTuple):
    """Some chains of like length."""

    nodes: np.ndarray  # (n,): their nodes, chain after chain
    structure: Structure  # in which each chain is a graph
    common: Rows  # the common features, by their rows of the table
    # These three are (n_products,), for each weight of each rare feature of each node.
    cells: np.ndarray  # its place in the block's (n, padded K) scores
    places: np.ndarray  # its place in a weight vector
    values: np.ndarray  # the feature's value


def _chains_in_blocks(structure: Structure, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the first nodes and the lengths of the chains in each block of about ``size`` nodes."""
    first, length = structure.chain_spans()
    order = np.argsort(-length, kind="stable")
    # A block starts with the first chain that starts at or after each multiple of the size.
    _, cuts = np.unique(starts_of(length[order])[:-1] // size, return_index=True)
    if len(order) >= 2 * GROUP * len(cuts):  # sum-product takes short chains in whole groups
        cuts = np.unique(cuts // GROUP * GROUP)
    for start, stop in pairwise([*cuts, len(order)]):
        chains = np.sort(order[start:stop])
        yield first[chains], length[chains]


class ChainBlocks:
    """The features of chains whose nodes are consecutive, in blocks for ``n_parts`` threads."""

    def __init__(self, nodes: NodeMap, n_parts: int) -> None:
        self.states = states = cast(SupportedBlock, nodes.block).states
        self.width = width = nodes.block.row_size
        matrix = cast(sp.csr_array, nodes.matrix)
        n_weights = np.diff(states.indptr)
        n_uses = np.zeros(matrix.shape[1], np.int64)
        np.add.at(n_uses, matrix.indices, 1)
        self.is_common = n_uses * n_weights >= width  # so a row takes less room than the products
        self.n_rows = int(self.is_common.sum())
        self.common_places = np.flatnonzero(self.is_common.repeat(n_weights))
        common_rows = np.arange(self.n_rows).repeat(n_weights[self.is_common])
        self.common_cells = common_rows * width + states.indices[self.common_places]
        n_nodes = nodes.structure.n_nodes
        # Every thread gets the same number of blocks, and they are all about equally large.
        n_rounds = -(-n_nodes // (n_parts * max(_BLOCK_SCORES // width, _LEAST_BLOCK)))
        size = max(-(-n_nodes // (n_parts * n_rounds)), _LEAST_BLOCK // 4)
        self._ones = np.ones(0)
        chains = _chains_in_blocks(nodes.structure, size)
        self.blocks = [self._block(matrix, first, length) for first, length in chains]
        self.largest = max(len(block.nodes) for block in self.blocks)

    def _shared_if_ones(self, values: np.ndarray) -> np.ndarray:
        """Most features are 1, and one array of ones for all blocks stays in the CPU's cache."""
        if (values != 1).any():
            return values
        if len(self._ones) < len(values):
            self._ones = np.ones(2 * len(values))
        return self._ones[: len(values)]

    def _block(self, matrix: sp.csr_array, first: np.ndarray, length: np.ndarray) -> ChainBlock:
        nodes = positions(first, length).astype(np.int32)
        if len(nodes) * self.width > MAX_ITEMS:
            raise MemoryError(f"A chain of {length.max():,} nodes is too long; split it.")
        matrix = matrix[nodes]
        common = matrix_rows(matrix[:, np.flatnonzero(self.is_common)])
        common = common._replace(data=self._shared_if_ones(common.data))
        entries = matrix.tocoo()
        is_rare = ~self.is_common[entries.col]
        features = entries.col[is_rare]
        starts = self.states.indptr[features]
        counts = self.states.indptr[features + 1] - starts
        places = positions(starts, counts).astype(np.int32)
        cells = entries.row[is_rare].repeat(counts) * self.width + self.states.indices[places]
        values = self._shared_if_ones(entries.data[is_rare].repeat(counts))
        structure = Structure.of_chains(starts_of(length))
        return ChainBlock(nodes, structure, common, cells.astype(np.int32), places, values)

    def table(self, w: np.ndarray | None = None) -> np.ndarray:
        """Return the (rows, padded K) table of the common features' weights, or one of zeros."""
        table = zeros(self.n_rows, self.width)
        if w is not None:
            table.reshape(-1)[self.common_cells] = w[self.common_places]
        return table

    def add_table(self, out: np.ndarray, table: np.ndarray) -> None:
        """Add a table's allowed entries to a weight vector."""
        out[self.common_places] += table.reshape(-1)[self.common_cells]

    def score(self, block: ChainBlock, w: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
        """Write a block's (n, padded K) unaries, given the weights and their table."""
        score_block(block.common, table, out)
        add_entries(out.reshape(-1), block.cells, w, block.places, block.values)

    def collect(
        self, block: ChainBlock, truth: np.ndarray, sink: Sink, out: np.ndarray, table: np.ndarray
    ) -> None:
        """Add Σ weight · x ⊗ (ŷ − μ) over a block to a table or, if rare, to the vector ``out``.

        If the (n,) ``truth`` is empty, Σ weight · x² ⊗ μ(1 − μ) is added instead. The sink's
        marginals are overwritten.
        """
        rows, values = block.common, block.values
        if not len(truth):
            rows, values = rows._replace(data=np.square(rows.data)), np.square(values)
        collect_block(rows, table, truth, sink)
        add_entries(out, block.places, sink.marginals.reshape(-1), block.cells, values)
