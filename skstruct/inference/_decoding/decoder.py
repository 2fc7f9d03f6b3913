"""Labels and marginals of a batch, by the method that suits its backend and constraints."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.graphs.stopping import UNCONVERGED_GAP
from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._decoding.forbidden import with_rules
from skstruct.inference._decoding.rules import Rules
from skstruct.inference._decoding.scores import Scores, below_allowed, settled, with_pulls
from skstruct.inference._decoding.ties import level_ties
from skstruct.inference._decoding.warm_up import (
    compile_decoding,
    compile_elimination,
    compile_search,
)
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.base import Oracle, require_inference
from skstruct.inference._oracles.exact import ExactOracle
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.potentials import explicit, make_sink, with_unaries

_LEAST = 1e-100  # stands in for a weight or a marginal of 0, whose logarithm is needed


class Job(NamedTuple):
    structure: Structure
    theta: Potentials
    first: int = 0  # the place in X of graph 0
    oracle: Oracle | None = None  # one that has run on this structure before
    unclamped: Potentials | None = None  # θ without the observed labels and candidates, if any


def allowed_labels(job: Job) -> np.ndarray:
    """Which labels each node may take."""
    if job.unclamped is None:
        return np.ones((job.structure.n_nodes, job.theta.n_labels), bool)
    return job.theta.node_table[:, : job.theta.n_labels] > -np.inf


class Decoder:
    """Serves one call.

    ``map_on_forests`` asks for a forest's best labelling even if κ > 0. A ``class_weight``
    multiplies each node's marginal, and labels then follow those.
    """

    def __init__(
        self,
        backend: Abilities,
        rules: Rules | None,
        map_on_forests: bool,
        class_weight: np.ndarray | None = None,
    ) -> None:
        self.backend, self.rules, self.accuracy = backend, rules, backend.accuracy
        self.class_weight = None if class_weight is None else np.maximum(class_weight, _LEAST)
        self.wants_map = backend.omega is Omega.NONE or (map_on_forests and class_weight is None)
        self.unconverged: list[int] = []  # the graphs on which inference stopped short
        self.limits, is_exact = backend.exact or Limits(), backend.exact is not None
        is_relaxed = backend.is_compiled and not is_exact
        compile_decoding(backend.omega if is_relaxed else Omega.UNKNOWN, self.wants_map)
        if rules is not None or (is_exact and self.wants_map):
            compile_search()
        if is_exact and backend.omega is Omega.ENTROPY:
            compile_elimination()

    def oracle(self, job: Job, threads: Threads) -> Oracle:
        oracle = self.backend.oracle(job.structure, job.theta.n_labels, self.backend.kappa, threads)
        oracle.first = job.first
        return oracle

    def check_search(
        self, job: Job, lower: np.ndarray, upper: np.ndarray, late: np.ndarray
    ) -> None:
        """Refuse a graph for which no labelling was found, and warn if one is not proved."""
        limit = f"time limit of {self.limits.seconds:g} s"
        for graph in np.flatnonzero(lower == -np.inf)[:1]:
            if upper[graph] > -np.inf:
                raise ValueError(
                    f"No labelling of X[{job.first + graph}] that meets forbidden_pairs was found "
                    f"within the search's {limit}. Forbid fewer pairs, or split the graph."
                )
            raise ValueError(
                f"No labelling of X[{job.first + graph}] meets forbidden_pairs and its observed "
                "labels or candidates. Forbid fewer pairs, or allow more labels."
            )
        for graph in late[:1]:
            warn(
                f"The search on X[{job.first + graph}] stopped short of a proof, under its "
                f"{limit}, so it may have missed a better labelling. Its best is within "
                f"{max(upper[graph] - lower[graph], 0):.3g} of the highest score. The limit is "
                "that of ExactInference(time_limit=...).",
                ConvergenceWarning,
            )

    def _infer(self, job: Job, oracle: Oracle) -> np.ndarray:
        theta = job.theta
        results = job.structure.n_nodes * (oracle.width + 1.2 * theta.n_labels)
        require_inference(results + oracle.n_numbers(), job.structure, theta.n_labels)
        sink = make_sink(job.structure.n_nodes, theta.n_labels, theta.edges)
        lower, upper = oracle.run(theta, sink, self.accuracy)
        allowed = max(self.accuracy.relative, UNCONVERGED_GAP) * np.maximum(np.abs(lower), 1)
        if len(oracle.late):
            self.check_search(job, lower, upper, oracle.late)
        elif self.backend.is_compiled:
            self.unconverged += (job.first + np.flatnonzero(upper - lower > allowed)).tolist()
        return level_ties(sink.marginals[:, : theta.n_labels], self.backend.kappa)

    def marginals(self, job: Job, threads: Threads) -> np.ndarray:
        marginals = self._infer(job, job.oracle or self.oracle(job, threads))
        if self.class_weight is not None:
            marginals *= self.class_weight
            marginals /= marginals.sum(axis=1, keepdims=True)
        return marginals

    def class_shift(self, n_labels: int) -> np.ndarray:
        """What the class weights add to each node's scores."""
        return np.zeros(n_labels) if self.class_weight is None else np.log(self.class_weight)

    def score_parts(self, job: Job, threads: Threads) -> tuple[Scores, np.ndarray]:
        """The scores, and the marginals of inference that they rest on."""
        structure, n_labels, oracle = job.structure, job.theta.n_labels, self.oracle(job, threads)
        require_inference(10 * structure.n_nodes * n_labels, structure, n_labels)
        marginals, theta = self._infer(job, oracle), job.unclamped or job.theta
        own, allowed = explicit(theta).node_table[:, :n_labels], allowed_labels(job)
        linked = with_pulls(own, structure, theta, marginals)
        free = (allowed.sum(axis=1) > 1) & (structure.degree > 0)
        heat = (
            1 + structure.degree
            if self.backend.omega is Omega.SQUARES
            else oracle.node_counting_numbers()
        )
        linked[free] = settled(
            linked[free], marginals[free], self.backend, heat[free], allowed[free]
        )
        final = below_allowed(linked + self.class_shift(n_labels), allowed)
        return Scores(own, linked, final), marginals

    def scores(self, job: Job, threads: Threads) -> np.ndarray:
        return self.score_parts(job, threads)[0].final

    def _log_marginals(self, job: Job, threads: Threads) -> Potentials:
        """Potentials whose best labelling has the greatest product of marginals."""
        logs = np.log(np.maximum(self.marginals(job, threads), _LEAST))
        unary = pad_rows(np.where(allowed_labels(job), logs, -np.inf), -np.inf)
        return with_unaries(job.theta, unary)._replace(edge_table=0 * job.theta.edge_table)

    def labels(self, job: Job, threads: Threads) -> np.ndarray:
        """Positions among the classes."""
        structure = job.structure
        if self.rules is not None or (self.wants_map and self.backend.exact is not None):
            theta = job.theta if self.class_weight is None else self._log_marginals(job, threads)
            oracle = ExactOracle(structure, theta.n_labels, 0.0, threads, self.limits)
            labels, bounds = oracle.label(with_rules(theta, structure, self.rules))
            self.check_search(job, *bounds, oracle.late)
            return labels
        if not self.wants_map:
            return self.marginals(job, threads).argmax(axis=1)
        labels = np.zeros(structure.n_nodes, np.int32)
        label_trees(job.theta, structure, threads, labels)
        if structure.is_forest:
            return labels
        cyclic = structure.has_cycle[structure.graph_of_node]
        return np.where(cyclic, self.marginals(job, threads).argmax(axis=1), labels)


Task = Callable[[Decoder, Job, Threads], np.ndarray]  # such as Decoder.labels
