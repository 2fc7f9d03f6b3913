"""Compile at a model's first prediction all that any later input could need."""

from __future__ import annotations

from functools import cache

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows, padding
from skstruct._compiled.algebra.rows import PLAIN, Rows, identity_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.samples import offsets
from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.abilities import Omega
from skstruct.inference._oracles.base import Accuracy, Scope
from skstruct.inference._oracles.entropic import EntropicOracle
from skstruct.inference._oracles.exact import ExactEntropyOracle, ExactOracle
from skstruct.inference._oracles.large_qp import LargeQp
from skstruct.inference._oracles.lp_qp import LpQpOracle, label_trees
from skstruct.inference._oracles.potentials import explicit, make_sink


def _sample() -> tuple[Structure, Potentials]:
    """A lone node, a chain and a triangle, each of which takes loops of its own."""
    edges = np.array([(1, 2), (3, 4), (4, 5), (5, 3)])
    structure = Structure(edges, offsets([1, 2, 3]), offsets([0, 1, 3]))
    shared = Rows(PLAIN, np.zeros(len(edges), np.int32))
    nodes = identity_rows(structure.n_nodes), pad_rows(np.tile([1.0, 0.0], (structure.n_nodes, 1)))
    return structure, explicit(
        Potentials(2, *nodes, shared, pad_rows(-np.eye(2)[None]), padding(2))
    )


@cache
def compile_decoding(omega: Omega, wants_map: bool) -> None:
    structure, theta = _sample()
    with Threads() as threads:
        scope = Scope(structure, 2, threads)
        sink = make_sink(structure.n_nodes, 2, theta.edges)
        if omega is Omega.ENTROPY:
            EntropicOracle(scope, "tree-reweighted").run(theta, 1.0, sink, Accuracy(1e-3, 10))
        elif omega is not Omega.UNKNOWN:
            LpQpOracle(scope).run(theta, float(omega is Omega.SQUARES), sink, Accuracy(1e-3, 10))
        if omega is Omega.SQUARES:
            LargeQp(structure, 2).run(theta, 1.0, sink, Accuracy(-1.0, 1), threads.interrupted)
        if wants_map:
            label_trees(theta, structure, threads)


@cache
def compile_search() -> None:
    """No cut can solve the triangle. The second search has time for the relaxation alone."""
    compile_decoding(Omega.NONE, True)
    structure, theta = _sample()
    theta.node_table[1, 0] = -np.inf
    with Threads() as threads:
        for limits in (Limits(), Limits(0.0, "highs")):
            ExactOracle(Scope(structure, 2, threads), limits).label(theta)


@cache
def compile_elimination() -> None:
    structure, theta = _sample()
    theta.node_table[1, 0] = -np.inf
    with Threads() as threads:
        sink = make_sink(structure.n_nodes, 2, theta.edges, 1)
        oracle = ExactEntropyOracle(Scope(structure, 2, threads), Limits())
        oracle.run(theta, 1.0, sink, Accuracy(0.0, 1))
