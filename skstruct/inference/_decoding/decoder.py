"""Labels and marginals of a batch, by the method that suits its backend and constraints."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.graphs.stopping import DOUBTFUL_GAP
from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct.inference._decoding.forbidden import best_allowed
from skstruct.inference._decoding.rules import Rules
from skstruct.inference._decoding.ties import level_ties
from skstruct.inference._decoding.warm_up import compile_decoding
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.base import Oracle, require_inference
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.potentials import make_sink


class Job(NamedTuple):
    structure: Structure
    theta: Potentials
    first: int = 0  # the place in X of graph 0
    oracle: Oracle | None = None  # one that has run on this structure before


class Decoder:
    """Serves one call. ``map_on_forests`` asks for a forest's best labelling even if κ > 0."""

    def __init__(self, backend: Abilities, rules: Rules | None, map_on_forests: bool) -> None:
        self.backend, self.rules, self.accuracy = backend, rules, backend.accuracy
        self.wants_map = backend.omega is Omega.NONE or map_on_forests
        self.doubtful: list[int] = []  # the graphs on which inference stopped short
        compile_decoding(backend.omega if backend.is_compiled else Omega.UNKNOWN, self.wants_map)
        if rules is not None:
            compile_decoding(Omega.NONE, True)

    def oracle(self, job: Job, threads: Threads) -> Oracle:
        return self.backend.oracle(job.structure, job.theta.n_labels, self.backend.kappa, threads)

    def marginals(self, job: Job, threads: Threads) -> np.ndarray:
        theta, oracle = job.theta, job.oracle or self.oracle(job, threads)
        results = job.structure.n_nodes * (oracle.width + 1.2 * theta.n_labels)
        require_inference(results + oracle.n_numbers(), job.structure, theta.n_labels)
        sink = make_sink(job.structure.n_nodes, theta.n_labels, theta.edges)
        lower, upper = oracle.run(theta, sink, self.accuracy)
        allowed = max(self.accuracy.relative, DOUBTFUL_GAP) * np.maximum(np.abs(lower), 1)
        if self.backend.is_compiled:
            self.doubtful += (job.first + np.flatnonzero(upper - lower > allowed)).tolist()
        return level_ties(sink.marginals[:, : theta.n_labels], self.backend.kappa)

    def labels(self, job: Job, threads: Threads) -> np.ndarray:
        """Positions among the classes."""
        structure = job.structure
        if self.rules is not None:
            return best_allowed(structure, job.theta, self.rules, threads, job.first)
        if not self.wants_map:
            return self.marginals(job, threads).argmax(axis=1)
        labels = np.zeros(structure.n_nodes, np.int32)
        label_trees(job.theta, structure, threads, labels)
        if structure.is_forest:
            return labels
        cyclic = structure.has_cycle[structure.graph_of_node]
        return np.where(cyclic, self.marginals(job, threads).argmax(axis=1), labels)


Task = Callable[[Decoder, Job, Threads], np.ndarray]  # Decoder.labels or Decoder.marginals
