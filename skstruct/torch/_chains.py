"""Exact inference on chains that share one table, in which pairs may be forbidden."""

from __future__ import annotations

import math

import numpy as np

from skstruct._data.structure import Structure
from skstruct.inference._decoding.decoder import Decoder, Job
from skstruct.inference._decoding.labellings import top_k
from skstruct.inference._map import ExactInference
from skstruct.inference._oracles.base import Accuracy, Scope
from skstruct.inference._oracles.entropic import EntropicOracle
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.torch._problem import Maximum, Problem

_DEPTH = 150.0  # below a table's top; with no entry deeper, sum-product takes no logarithms
_NO_MASS = 1e-15
_NEGLIGIBLE = 50.0  # a probability of exp(−50) is lost in rounding beside 1


class Chains(Problem):
    """``starts`` is (n_chains + 1,), ``unary`` (n, padded K) and ``table`` (K, K)."""

    def __init__(self, starts: np.ndarray, unary: np.ndarray, table: np.ndarray) -> None:
        structure = Structure.of_chains(starts)
        super().__init__(structure, unary, table[None], np.zeros(structure.n_edges, np.int32))

    def _refuse_impossible(self, values: np.ndarray) -> None:
        if not values.min(initial=0) > -np.inf:
            raise ValueError(
                f"No tagging of sequence {(values > -np.inf).argmin()} is allowed: each meets "
                "forbidden_pairs or a score of -inf, or goes against the given tags."
            )

    def best(self, unary: np.ndarray) -> np.ndarray:
        """Return the (n,) labels of greatest score, under (n, padded K) unaries."""
        labels = np.empty(len(unary), np.int32)
        with self.threads() as threads:
            theta = self.potentials(unary, self.tables)
            self._refuse_impossible(label_trees(theta, self.structure, threads, labels))
        return labels

    def several(self, k: int) -> np.ndarray:
        """For each chain, its (≤ k, length) best labellings, and their scores."""
        decoder = Decoder(ExactInference()._abilities(0.0), None, True)
        job = Job(self.structure, self.potentials(self.unary, self.tables))
        with self.threads() as threads:
            return top_k(k, np.arange(self.n_labels), decoder, job, threads)

    def _sum_product(
        self, unary: np.ndarray, tables: np.ndarray, weight: np.ndarray | None
    ) -> Maximum:
        sink = self.new_sink(weight)
        with self.threads() as threads:
            scope = Scope(self.structure, self.n_labels, threads, first=None)
            oracle = EntropicOracle(scope, "tree-reweighted")
            values = oracle.run(self.potentials(unary, tables), 1.0, sink, Accuracy(0.0, 1)).upper
        return self.read_sink(sink, values)

    def _softened(self, unary: np.ndarray) -> np.ndarray:
        """Return the tables with −∞ replaced by a loss that no chain could make up for."""
        finite = self.tables[self.tables > -np.inf]
        bottom, top = finite.min(initial=0), finite.max(initial=0)
        ranges = np.ptp(np.where(unary > -np.inf, unary, 0.0), axis=1)
        gains = np.bincount(
            self.structure.graph_of_node, ranges + top - bottom + math.log(self.n_labels)
        )
        return np.maximum(self.tables, bottom - 2 * gains.max(initial=0) - _NEGLIGIBLE)

    def maximise(self, unary: np.ndarray, weight: np.ndarray | None = None) -> Maximum:
        """Raise the table's deepest entries for speed, which is exact if they then get no mass."""
        floor = self.tables.max() - _DEPTH
        is_deep = self.tables < floor
        if floor > -np.inf:
            tables = np.maximum(self.tables, floor)
            has_deep = is_deep.any()
            # Weights of both signs could hide the mass.
            found = self._sum_product(unary, tables, None if has_deep else weight)
            is_exact = not has_deep or found.tables[is_deep].sum() < _NO_MASS
            if is_exact and np.isfinite(found.values).all():
                is_weighted = weight is None or not has_deep
                return found if is_weighted else self._sum_product(unary, tables, weight)
        self.best(unary)  # a finite loss would hide that nothing is allowed
        return self._sum_product(unary, self._softened(unary), weight)
