"""Take the graphs of one call through a model's weights and its decoder, a batch at a time."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skstruct._data.batch import Batch, pack, pack_table
from skstruct._data.samples import object_array, split_rows
from skstruct._data.structure import Structure
from skstruct._model.weights.fitted import FittedWeights
from skstruct._utils.memory import fits, require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct._utils.warn import warn
from skstruct.graph import Graph
from skstruct.inference._decoding.decoder import Decoder, Job, Task
from skstruct.inference._decoding.observed import clamp
from skstruct.inference._oracles.potentials import is_long_pass

T = TypeVar("T")
_CHUNK = 4096  # nodes; their features stay in the CPU's cache from the door to the labels


def _mean_size(samples: list[object], count: int = 16) -> float:
    """Judged from some of the graphs. Any fault in them is left for the door to report."""
    with suppress(TypeError, IndexError, ZeroDivisionError):
        few = samples[:: max(len(samples) // count, 1)]
        return sum((s if isinstance(s, Graph) else Graph(s)).n_nodes for s in few) / len(few)
    return 0.0


class Predictor:
    """Serves one call, so that threads may share a model."""

    def __init__(self, weights: FittedWeights, decoder: Decoder, n_jobs: int | None) -> None:
        self.weights, self.decoder, self.n_jobs = weights, decoder, n_jobs
        self.names = weights.model.classes_  # the class that X means by each label

    def job(self, batch: Batch, alone: bool = True) -> Job:
        structure = self.weights.structure(batch)
        _ = structure.graph_of_tree, structure.largest_tree  # so that inference is all compiled
        return self.job_on(structure, batch, alone)

    def job_on(self, structure: Structure, batch: Batch, alone: bool = True) -> Job:
        theta = self.weights.potentials(batch, alone)
        clamped = clamp(theta, batch, self.names)
        return Job(structure, clamped, batch.first, unclamped=None if clamped is theta else theta)

    def _run(
        self,
        task: Task,
        read: Callable[[int], Batch],
        firsts: range,
        finish: Callable[[Batch, np.ndarray], T],
    ) -> list[T]:
        """Return ``finish(batch, labels or marginals)`` for each batch ``read(first)``.

        A lone batch is split among the threads; otherwise they take a batch each.
        """
        alone, decoder = len(firsts) <= 1, self.decoder
        # numpy gives up the GIL at every small copy, so two threads in Python would spend their
        # time passing it back and forth. They take turns, and overlap in compiled inference.
        turn = threading.Lock()
        threads = Threads(self.n_jobs if decoder.backend.is_compiled and not alone else None)

        def work(first: int) -> T:
            with turn:
                batch = read(first)
                job = self.job(batch, alone) if self.weights.holds_the_gil else None
            job = job or self.job(batch, alone)
            with Threads(self.n_jobs if alone else None, threads.interrupted) as inner:
                inner.is_long = is_long_pass(job.theta.nodes, job.theta.edges, job.theta.n_labels)
                return finish(batch, task(decoder, job, inner))

        with threads:
            results = threads.map(work, firsts)
        self._warn_if_unconverged()
        return results

    def _warn_if_unconverged(self) -> None:
        if doubtful := self.decoder.unconverged:
            warn(
                f"Inference stopped short of its optimum on {len(doubtful)} graphs, the "
                f"first being X[{min(doubtful)}]. Pass a backend with a greater max_iter.",
                ConvergenceWarning,
            )

    def on_chain(self, task: Task, structure: Structure, batch: Batch) -> np.ndarray:
        """The results for what ``one_chain`` gave."""
        with Threads() as threads:
            values = task(self.decoder, self.job_on(structure, batch), threads)
        self._warn_if_unconverged()
        return values

    def _require_results(self, task: Task, n_nodes: float, copies: int = 1) -> None:
        if getattr(task, "__name__", "") in ("marginals", "scores"):
            n_labels = self.weights.n_labels
            job = f"The {task.__name__} of {n_nodes:,.0f} nodes over {n_labels:,} classes"
            require_memory(copies * n_nodes * n_labels, job, "Pass X in parts.")

    def by_row(self, task: Task, table: Matrix, size: int, nodes_per_row: int = 1) -> np.ndarray:
        """The results for a checked table, taken ``size`` rows at a time, end to end."""
        self._require_results(task, table.shape[0] * nodes_per_row, copies=2)
        firsts = range(0, table.shape[0], size)

        def read(first: int) -> Batch:
            return pack_table(table if len(firsts) == 1 else table[first : first + size], first)

        return np.concatenate(self._run(task, read, firsts, lambda _, values: values))

    def by_graph(
        self, task: Task, samples: list[object], convert: Callable[[np.ndarray], np.ndarray] | None
    ) -> np.ndarray:
        """An object array that holds the converted results of each graph's nodes.

        Without ``convert``, the task gives one result a graph, and those are joined.
        """
        mean_size = _mean_size(samples)
        size = max(int(_CHUNK / mean_size) if mean_size else len(samples), 1)
        if not fits(mean_size * len(samples) * self.weights.n_labels):
            self._require_results(task, _mean_size(samples, len(samples)) * len(samples))
        chunks = self._run(
            task,
            lambda first: pack(samples[first : first + size], first),
            range(0, len(samples), size),
            lambda batch, out: (
                out if convert is None else split_rows(convert(out), batch.node_starts)
            ),
        )
        if convert is None:
            return np.concatenate([np.empty(0), *chunks])
        return object_array(list(itertools.chain.from_iterable(chunks)))
