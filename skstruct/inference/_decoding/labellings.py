"""Tasks about whole labellings: the k best, and the score and the probability of a given one."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.network import MarkovNetwork
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.samples import locate, object_array
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._decoding.decoder import Decoder, Job, allowed_labels
from skstruct.inference._decoding.forbidden import with_rules
from skstruct.inference._exact.best import find_best
from skstruct.inference._exact.components import as_network, refuse_wide_cliques
from skstruct.inference._exact.plan import Plan
from skstruct.inference._oracles.base import Bounds
from skstruct.inference._oracles.exact import ExactEntropyOracle
from skstruct.inference._oracles.potentials import make_sink


def _by_graph(theta: Potentials, structure: Structure) -> tuple[Plan, MarkovNetwork]:
    network = as_network(theta, structure)
    plan = Plan(network, starts=structure.node_starts, with_cliques=structure.with_cliques)
    return plan, plan.fold(network)


def graph_scores(theta: Potentials, structure: Structure, labels: np.ndarray) -> np.ndarray:
    """(graphs, k), for k rows of labels."""
    plan, network = _by_graph(theta, structure)
    return plan.scores(network, labels)


def top_k(k: int, classes: np.ndarray, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
    """For each graph, a pair: its best labellings, and their scores."""
    structure, graphs = job.structure, np.arange(job.structure.n_graphs)
    plan, network = _by_graph(with_rules(job.theta, structure, decoder.rules), structure)
    k = min(k, plan.n_labels ** min(plan.longest, 64))
    size = k * (3 * structure.n_nodes + 4 * structure.n_graphs + 4)
    require_memory(size, f"The {k:,} best labellings of {structure.n_nodes:,} nodes", "Lower k.")
    refuse_wide_cliques(plan, graphs, job.scope(threads))
    found = find_best(plan, network, k, graphs, decoder.limits, threads)
    decoder.check_search(job, Bounds(found.scores.max(axis=1), found.upper, graphs[~found.proved]))
    if job.unclamped is not None:
        plan, network = _by_graph(job.unclamped, structure)
    is_found = found.scores > -np.inf
    scores = np.where(is_found, plan.scores(network, found.labels), -np.inf)
    order = np.argsort(-scores, axis=1, kind="stable")
    scores = np.take_along_axis(scores, order, axis=1)
    labels = classes.take(np.take_along_axis(found.labels, order[structure.graph_of_node].T, 0))
    parts = zip(is_found.sum(axis=1).tolist(), pairwise(structure.node_starts.tolist()), scores)
    return object_array([(labels[:n, start:stop], own[:n]) for n, (start, stop), own in parts])


class Given(NamedTuple):
    """A labelling of each graph of X, as positions among the classes; −1 where it has none."""

    labels: np.ndarray
    starts: np.ndarray

    def of_job(self, job: Job) -> np.ndarray:
        """One row of labels, with those that are observed filled in."""
        structure = job.structure
        starts = self.starts[job.first : job.first + structure.n_graphs + 1]
        given, wanted = np.diff(starts), np.diff(structure.node_starts)
        for graph in np.flatnonzero(given != wanted)[:1]:
            raise ValueError(
                f"y[{job.first + graph}] has {given[graph]} labels, but graph "
                f"{job.first + graph} has {wanted[graph]} nodes. Give one for each node."
            )
        labels, allowed = self.labels[starts[0] : starts[-1]], allowed_labels(job)
        for at in np.flatnonzero((labels < 0) & (allowed.sum(axis=1) > 1))[:1]:
            graph, node = locate(structure.node_starts, at)
            raise ValueError(
                f"y[{job.first + graph}][{node}] is missing, but a labelling needs a label for "
                "each node that is not observed."
            )
        return np.where(labels < 0, allowed.argmax(axis=1), labels).astype(np.int32)[None]


def labelling_score(given: Given, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
    """θ·y of each graph, or −∞ if y goes against what is observed."""
    labels = given.of_job(job)
    scores = graph_scores(job.theta, job.structure, labels)[:, 0]
    if job.unclamped is None:
        return scores
    return np.where(
        scores > -np.inf, graph_scores(job.unclamped, job.structure, labels)[:, 0], scores
    )


def _log_partition(decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
    """Exact where that is quick, or where the backend is; otherwise the backend's bound."""
    structure, n_labels = job.structure, job.theta.n_labels
    skips_wide = decoder.backend.exact is None
    oracle = ExactEntropyOracle(job.scope(threads), decoder.limits, skips_wide)
    sink = make_sink(structure.n_nodes, n_labels, job.theta.edges)
    values = oracle.run(job.theta, 1.0, sink, decoder.backend.accuracy).upper
    if not (is_wide := np.isnan(values)).any():
        return values
    warn(
        f"X[{job.first + is_wide.argmax()}] is too wide for its partition function to be found "
        "quickly, so its log probability is approximate: a lower bound, which may be far off.",
    )
    bounds = decoder.oracle(job, threads).run(job.theta, 1.0, sink, decoder.backend.accuracy)
    return np.where(is_wide, bounds.upper, values)


def labelling_log_proba(given: Given, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
    """log p(y) of each graph, given what is observed."""
    scores = graph_scores(job.theta, job.structure, given.of_job(job))[:, 0]
    return np.minimum(scores - _log_partition(decoder, job, threads), 0.0)
