"""Take the graphs of one call through a model's weights and its decoder, a batch at a time."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.batch import Batch, pack, pack_table
from skstruct._data.samples import as_samples, is_table, object_array, split_rows
from skstruct._data.structure import Structure
from skstruct._data.table import read_table
from skstruct._model.weights.fitted import FittedWeights
from skstruct._utils.memory import fits, require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct._utils.warn import warn
from skstruct.graph import Graph
from skstruct.inference._decoding.decoder import Decoder, Job, Task
from skstruct.inference._decoding.observed import clamp
from skstruct.inference._oracles.potentials import explicit, is_long_pass

_CHUNK = 4096  # nodes; their features stay in the CPU's cache from validation to the labels
_TABLE_CHUNK = 2**20  # marginals of a table's rows that are worked out at a time


def _mean_size(samples: list[object], count: int = 16) -> float:
    """Judge the mean size from some of the graphs. Any fault in them is left for ``pack``."""
    with suppress(TypeError, IndexError, ZeroDivisionError):
        few = samples[:: max(len(samples) // count, 1)]
        return sum((s if isinstance(s, Graph) else Graph(s)).n_nodes for s in few) / len(few)
    return 0.0


def _as_they_are(task: Task, batch: Batch, results: np.ndarray) -> np.ndarray:
    return results


def _by_graph(task: Task, batch: Batch, results: np.ndarray) -> np.ndarray:
    return results if task.is_per_graph else object_array(split_rows(results, batch.node_starts))


@dataclasses.dataclass(eq=False)
class Predictor:
    """Serves one call, so that threads may share a model."""

    weights: FittedWeights
    decoder: Decoder
    n_jobs: int | None
    names: np.ndarray  # (K,): the class that X means by each label; hidden states share theirs

    @property
    def has_links(self) -> bool:
        """Whether a node's prediction can depend on other nodes."""
        return self.weights.has_links

    def _with_offsets(self, theta: Potentials, batch: Batch) -> Potentials:
        """Add the graphs' offsets to the unaries, and warn if they lack those that the fit had."""
        self.weights.warn_of_missing_offsets(batch)
        offsets = batch.offset_table(self.names)
        if offsets is None:
            return theta
        theta = explicit(theta)
        theta.node_table[:, : theta.n_labels] += offsets
        return theta

    def job(self, batch: Batch, alone: bool = True, structure: Structure | None = None) -> Job:
        """Score a batch, whose structure may be known. ``alone`` says that no other follows."""
        structure = structure or self.weights.structure(batch)
        _ = structure.graph_of_tree, structure.largest_tree  # so that inference is all compiled
        theta = self._with_offsets(self.weights.potentials(batch, alone), batch)
        if structure.n_cliques:
            self.decoder.backend.require_cliques(batch.clique_place)
        clamped = clamp(theta, batch, self.names)
        return Job(structure, clamped, batch.first, unclamped=None if clamped is theta else theta)

    def _infer(self, task: Task, job: Job, threads: Threads) -> np.ndarray:
        with threads:
            threads.is_long = is_long_pass(job.theta.nodes, job.theta.edges, job.theta.n_labels)
            return task.run(self.decoder, job, threads)

    def _in_batches(
        self,
        task: Task,
        read: Callable[[int], Batch],
        firsts: range,
        finish: Callable[[Task, Batch, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Run a task on each batch ``read(first)``, and join the finished results.

        A lone batch is split among the threads; otherwise they take a batch each.
        """
        if len(firsts) == 1:
            batch = read(0)
            results = finish(task, batch, self._infer(task, self.job(batch), Threads(self.n_jobs)))
        else:
            # numpy gives up the GIL at every small copy, so two threads in Python would spend their
            # time passing it back and forth. They take turns, and overlap in compiled inference.
            turn = threading.Lock()

            def work(first: int) -> np.ndarray:
                with turn:
                    batch = read(first)
                    job = self.job(batch, False) if self.weights.holds_the_gil else None
                job = job or self.job(batch, False)
                return finish(task, batch, self._infer(task, job, Threads(None, outer.interrupted)))

            with Threads(self.n_jobs if self.decoder.backend.is_compiled else None) as outer:
                results = np.concatenate(outer.map(work, firsts))
        if unconverged := self.decoder.unconverged:
            warn(
                f"Inference stopped short of its optimum on {len(unconverged)} graphs, the "
                f"first being X[{min(unconverged)}]. Pass a backend with a greater max_iter.",
                ConvergenceWarning,
            )
        return results

    def _require_results(self, task: Task, n_nodes: float, copies: int = 1) -> None:
        if task.per_class:
            n_labels = self.weights.n_labels
            job = f"The {task.per_class} of {n_nodes:,.0f} nodes over {n_labels:,} classes"
            require_memory(copies * n_nodes * n_labels, job, "Pass X in parts.")

    def by_row(self, task: Task, table: Matrix, size: int, nodes_per_row: int = 1) -> np.ndarray:
        """Return the results for a checked table, taken ``size`` rows at a time, end to end."""
        self._require_results(task, table.shape[0] * nodes_per_row, copies=2)
        firsts = range(0, table.shape[0], size)

        def read(first: int) -> Batch:
            return pack_table(table if len(firsts) == 1 else table[first : first + size], first)

        return self._in_batches(task, read, firsts, _as_they_are)

    def by_graph(self, task: Task, samples: list[object]) -> np.ndarray:
        """Return an array that holds each graph's results."""
        size = len(samples)
        if size == 0:
            return np.empty(0, float if task.is_per_graph else object)
        if size > 1 and (mean_size := _mean_size(samples)):
            size = max(int(_CHUNK / mean_size), 1)
            if not fits(mean_size * len(samples) * self.weights.n_labels):
                self._require_results(task, _mean_size(samples, len(samples)) * len(samples))

        def read(first: int) -> Batch:
            return pack(samples[first : first + size], first)

        return self._in_batches(task, read, range(0, len(samples), size), _by_graph)

    def run(self, task: Task, X: object) -> np.ndarray:
        """Return the results for X in any form: graph by graph, or for a table row by row."""
        if not is_table(X):
            samples = as_samples(X)
            if self.weights.has_cliques and not all(isinstance(s, Graph) for s in samples):
                warn(
                    "This model was fitted with cliques, but X holds plain arrays, which are "
                    "chains without any. For each, pass "
                    f"Graph.chain(x, order={self.weights.clique_size - 1})."
                )
            return self.by_graph(task, samples)
        model = self.weights.model
        table = read_table(model, X)
        if self.has_links:
            warn(
                "This model was fitted on linked nodes, but X is a plain table, whose rows have no "
                "links. For one sentence or chain, pass [X]; for nodes without links, [Graph(X)]."
            )
        return self.by_row(task, table, max(_TABLE_CHUNK // self.weights.n_labels, 1))
