"""Labels and marginals of a batch, by the method that suits its backend and constraints."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.graphs.stopping import UNCONVERGED_GAP
from skstruct._data.structure import Structure
from skstruct._utils.parameters import check_flag
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._decoding.forbidden import with_penalties, with_rules
from skstruct.inference._decoding.rules import Rules
from skstruct.inference._decoding.scores import Scores, below_allowed, settled, with_pulls
from skstruct.inference._decoding.ties import level_ties
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.base import Accuracy, Bounds, Oracle, Scope, require_inference
from skstruct.inference._oracles.cliques import CliqueComponents
from skstruct.inference._oracles.exact import ExactOracle
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.potentials import explicit, make_sink, with_unaries

_LEAST = 1e-100  # stands in for a weight or a marginal of 0, whose logarithm is needed


class Job(NamedTuple):
    """A batch of graphs with their potentials."""

    structure: Structure
    theta: Potentials
    first: int = 0  # the place in X of graph 0
    oracle: Oracle | None = None  # one that has run on this structure before
    unclamped: Potentials | None = None  # θ without the observed labels and candidates, if any

    def scope(self, threads: Threads) -> Scope:
        return Scope(self.structure, self.theta.n_labels, threads, self.first)


def allowed_labels(job: Job) -> np.ndarray:
    """Return an (n_nodes, K) mask of the labels that each node may take."""
    if job.unclamped is None:
        return np.ones((job.structure.n_nodes, job.theta.n_labels), bool)
    return job.theta.node_table[:, : job.theta.n_labels] > -np.inf


def _only_unaries(job: Job, unaries: np.ndarray | float) -> Potentials:
    """Return potentials that give the allowed labels some (n_nodes, K) scores, and nothing else."""
    theta = with_unaries(
        job.theta, pad_rows(np.where(allowed_labels(job), unaries, -np.inf), -np.inf)
    )
    cliques = theta.cliques._replace(table=0 * theta.cliques.table)
    return theta._replace(edge_table=0 * theta.edge_table, cliques=cliques)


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
        self.backend = backend
        self.rules = rules
        self.class_weight = None if class_weight is None else np.maximum(class_weight, _LEAST)
        self.wants_map = backend.omega is Omega.NONE or (map_on_forests and class_weight is None)
        self.unconverged: list[int] = []  # the graphs on which inference stopped short
        self.limits = backend.exact or Limits()

    def oracle(self, job: Job, threads: Threads) -> Oracle:
        return job.oracle or self.backend.oracle(job.scope(threads))

    def check_search(self, job: Job, bounds: Bounds) -> None:
        """Refuse a graph for which no labelling was found, and warn if one is not proved."""
        lower, upper, late = bounds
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

    def _infer(self, job: Job, oracle: Oracle, accuracy: Accuracy) -> np.ndarray:
        theta, structure, backend = job.theta, job.structure, self.backend
        results = structure.n_nodes * (oracle.width + 1.2 * theta.n_labels)
        require_inference(results + oracle.n_numbers(backend.kappa), structure, theta.n_labels)
        sink = make_sink(structure.n_nodes, theta.n_labels, theta.edges)
        bounds = oracle.run(theta, backend.kappa, sink, accuracy)
        if len(bounds.late):
            self.check_search(job, bounds)
        elif backend.is_compiled:
            share = max(accuracy.relative, UNCONVERGED_GAP)
            is_open = bounds.upper - bounds.lower > share * np.maximum(np.abs(bounds.lower), 1)
            self.unconverged += (job.first + np.flatnonzero(is_open)).tolist()
        return level_ties(sink.marginals[:, : theta.n_labels], backend.kappa)

    def marginals(self, job: Job, threads: Threads) -> np.ndarray:
        """Return the (n_nodes, K) marginals, under the class weights."""
        marginals = self._infer(job, self.oracle(job, threads), self.backend.accuracy)
        return self.weigh_classes(marginals)

    def weigh_classes(self, marginals: np.ndarray) -> np.ndarray:
        """Multiply (n_nodes, K) marginals by the class weights and normalise them, in place."""
        if self.class_weight is not None:
            marginals *= self.class_weight
        marginals /= marginals.sum(axis=1, keepdims=True)  # rounding could leave one above 1
        return marginals

    def class_shift(self, n_labels: int) -> np.ndarray:
        """What the class weights add to each node's scores."""
        return np.zeros(n_labels) if self.class_weight is None else np.log(self.class_weight)

    def score_parts(self, job: Job, threads: Threads) -> tuple[Scores, np.ndarray]:
        """Return the scores, and the (n_nodes, K) marginals of inference that they rest on."""
        structure, n_labels = job.structure, job.theta.n_labels
        require_inference(10 * structure.n_nodes * n_labels, structure, n_labels)
        oracle = self.oracle(job, threads)
        marginals = self._infer(job, oracle, self.backend.accuracy)
        theta = job.unclamped or job.theta
        own = explicit(theta).node_table[:, :n_labels]
        allowed = allowed_labels(job)
        linked = with_pulls(own, structure, theta, marginals)
        free = (allowed.sum(axis=1) > 1) & structure.is_linked
        if self.backend.omega is Omega.SQUARES:
            counts = 1 + structure.degree
        else:
            counts = oracle.node_counting_numbers()
        linked[free] = settled(
            linked[free], marginals[free], self.backend, counts[free], allowed[free]
        )
        final = below_allowed(linked + self.class_shift(n_labels), allowed)
        return Scores(own, linked, final), marginals

    def scores(self, job: Job, threads: Threads) -> np.ndarray:
        return self.score_parts(job, threads)[0].final

    def _log_marginals(self, job: Job, threads: Threads) -> Potentials:
        """Potentials whose best labelling has the greatest product of marginals."""
        return _only_unaries(job, np.log(np.maximum(self.marginals(job, threads), _LEAST)))

    def _best_allowed(self, job: Job, theta: Potentials, threads: Threads) -> np.ndarray:
        """Return the labelling of highest score under θ that meets the rules, or raise."""
        oracle = ExactOracle(job.scope(threads), self.limits)
        labels, bounds = oracle.label(with_rules(theta, job.structure, self.rules))
        self.check_search(job, bounds)
        return labels

    def constrained(self, job: Job, threads: Threads) -> Job:
        """Return a job whose marginals put no mass on what the rules forbid."""
        if self.rules is None:
            return job
        # A penalty would hide that no labelling is allowed, so first look for any that is.
        self._best_allowed(job, _only_unaries(job, 0.0), threads)
        theta = with_penalties(job.theta, job.structure, self.rules, self.backend.kappa)
        return job._replace(theta=theta, oracle=None)

    def _likeliest_labels(self, job: Job, threads: Threads) -> np.ndarray:
        """Return the label of each node's largest marginal, for which a QP may stop early."""
        if self.backend.omega is not Omega.SQUARES or self.class_weight is not None:
            return self.marginals(job, threads).argmax(axis=1)
        accuracy = self.backend.accuracy
        accuracy = accuracy._replace(label_gap=min(math.sqrt(accuracy.relative), UNCONVERGED_GAP))
        return self._infer(job, self.oracle(job, threads), accuracy).argmax(axis=1)

    def labels(self, job: Job, threads: Threads) -> np.ndarray:
        """Return each node's label, as its position among the classes."""
        structure = job.structure
        if self.rules is not None or (self.wants_map and self.backend.exact is not None):
            theta = job.theta if self.class_weight is None else self._log_marginals(job, threads)
            return self._best_allowed(job, theta, threads)
        if not self.wants_map:
            return self._likeliest_labels(job, threads)
        labels = np.zeros(structure.n_nodes, np.int32)
        label_trees(job.theta, structure, threads, labels)
        if structure.n_cliques:
            CliqueComponents(job.scope(threads)).best(job.theta, labels)
        if structure.is_forest:
            return labels
        cyclic = structure.has_cycle[structure.graph_of_node]
        return np.where(cyclic, self.marginals(job, threads).argmax(axis=1), labels)


class Task(NamedTuple):
    """Something that a user asks of each batch, such as its labels."""

    run: Callable[[Decoder, Job, Threads], np.ndarray]  # gives a row for each node, by default
    is_per_graph: bool = False  # if it gives one item for each graph instead
    per_class: str | None = None  # the name of its results, if they have a column for each class


def named(
    names: np.ndarray, labels: Callable[[Decoder, Job, Threads], np.ndarray] = Decoder.labels
) -> Task:
    """Return the task of giving each node the name of its label."""
    return Task(lambda decoder, job, threads: names.take(labels(decoder, job, threads)))


def marginals_task(
    constrained: bool, find: Callable[[Decoder, Job, Threads], np.ndarray] = Decoder.marginals
) -> Task:
    """Return the task of finding the marginals, under ``forbidden_pairs`` if that is asked for."""

    def find_constrained(decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
        return find(decoder, decoder.constrained(job, threads), threads)

    run = find_constrained if check_flag("constrained", constrained) else find
    return Task(run, per_class="marginals")


SCORES = Task(Decoder.scores, per_class="scores")
