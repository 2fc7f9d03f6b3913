"""Labels and marginals from a fitted classifier."""

from __future__ import annotations

import itertools
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.batch import Batch, pack, pack_table
from skstruct._data.samples import as_samples, is_table, object_array, split_rows
from skstruct._data.structure import Structure
from skstruct._model.weights.fitted import FittedPotentials
from skstruct._utils.threads import Threads
from skstruct.graph import Graph
from skstruct.inference._built_in import is_built_in, is_compiled, make_oracle
from skstruct.inference._decoding.forbidden import best_allowed
from skstruct.inference._decoding.rules import Rules, read_rules
from skstruct.inference._decoding.ties import level_ties
from skstruct.inference._oracles.base import Accuracy, Oracle
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.potentials import make_sink

T = TypeVar("T")
_CHUNK = 4096  # nodes; their features stay in the CPU's cache from the door to the labels
_DOUBTFUL_GAP = 1e-3


class Job(NamedTuple):
    batch: Batch
    structure: Structure
    theta: Potentials
    oracle: Oracle | None = None  # one that has run on this structure before


Task = Callable[[Job, Threads], np.ndarray]


def _graphs_per_chunk(samples: list[Any]) -> int:
    """Judged from a few graphs. Any fault in them is left for the door to report."""
    with suppress(TypeError, IndexError):
        few = samples[:: max(len(samples) // 16, 1)]
        sizes = [(s if isinstance(s, Graph) else Graph(s)).n_nodes for s in few]
        return max(_CHUNK * len(sizes) // max(sum(sizes), 1), 1)
    return max(len(samples), 1)


class Predictor:
    """Serves one call, so that threads may share a model."""

    def __init__(self, model: Any, backend: Any, kappa: float) -> None:
        self.model, self.backend, self.kappa = model, backend, kappa
        self.potentials, self.n_labels = FittedPotentials(model), len(model.classes_)
        self.is_compiled = is_compiled(backend)
        tol, max_iter = (backend.tol, backend.max_iter) if self.is_compiled else (0.0, 0)
        self.accuracy = Accuracy(tol, max_iter, per_node=1e-14)
        self.wants_map = is_built_in(backend) and (kappa == 0 or model._map_on_forests)
        self.doubtful: list[int] = []

    @cached_property
    def rules(self) -> Rules | None:
        return read_rules(self.model.forbidden_pairs, self.model.classes_)

    def job(self, batch: Batch, alone: bool = True) -> Job:
        structure = Structure.of_batch(batch)
        _ = structure.graph_of_tree, structure.largest_tree  # so that inference is all compiled
        return Job(batch, structure, self.potentials.of(batch, alone))

    def oracle(self, structure: Structure, threads: Threads) -> Oracle:
        return make_oracle(self.backend, structure, self.n_labels, self.kappa, threads)

    def marginals(self, job: Job, threads: Threads) -> np.ndarray:
        batch, sink = job.batch, make_sink(job.batch.n_nodes, self.n_labels, job.theta.edges)
        oracle = job.oracle or self.oracle(job.structure, threads)
        lower, upper = oracle.run(job.theta, sink, self.accuracy)
        allowed = max(self.accuracy.relative, _DOUBTFUL_GAP) * np.maximum(np.abs(lower), 1)
        if self.is_compiled:
            self.doubtful += (batch.first + np.flatnonzero(upper - lower > allowed)).tolist()
        return level_ties(sink.marginals[:, : self.n_labels], self.kappa)

    def labels(self, job: Job, threads: Threads) -> np.ndarray:
        """Positions among the classes."""
        batch, structure, theta, _ = job
        if self.rules is not None:
            return best_allowed(batch, structure, theta, self.rules, threads)
        if not self.wants_map:
            return self.marginals(job, threads).argmax(axis=1)
        labels = np.zeros(batch.n_nodes, np.int32)
        label_trees(theta, structure, threads, labels)
        if structure.is_forest:
            return labels
        cyclic = structure.has_cycle[structure.graph_of_node]
        return np.where(cyclic, self.marginals(job, threads).argmax(axis=1), labels)

    def run(
        self, task: Task, read: Callable[[int], Batch], firsts: range, finish: Callable[..., T]
    ) -> list[T]:
        """Return ``finish(batch, labels or marginals)`` for each batch ``read(first)``.

        A lone batch is split among the threads; otherwise they take a batch each.
        """
        alone = len(firsts) <= 1
        # numpy gives up the GIL at every small copy, so two threads in Python would spend their
        # time passing it back and forth. They take turns, and overlap in compiled inference.
        turn = threading.Lock()
        has_named_kernel = self.model.kernel in ("poly", "rbf")

        def work(first: int) -> T:
            with turn:
                batch = read(first)
                job = None if has_named_kernel else self.job(batch, alone)
            job = job or self.job(batch, alone)
            with Threads(self.model.n_jobs if alone else None, threads.interrupted) as inner:
                return finish(job.batch, task(job, inner))

        # A user's backend may not be safe in threads.
        with Threads(self.model.n_jobs if self.is_compiled and not alone else None) as threads:
            results = threads.map(work, firsts)
        if self.doubtful:
            warnings.warn(
                f"Inference stopped short of its optimum on {len(self.doubtful)} graphs, the first "
                f"being X[{min(self.doubtful)}]. Pass a backend with a greater max_iter.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return results

    def _by_graph(self, task: Task, X: Any, convert: Callable[[np.ndarray], np.ndarray]) -> Any:
        if is_table(X):
            table = validate_data(self.model, X, reset=False, accept_sparse="csr", dtype=np.float64)
            return convert(self.run(task, lambda _: pack_table(table), range(1), lambda _, v: v)[0])
        samples = as_samples(X)
        size = _graphs_per_chunk(samples)
        chunks = self.run(
            task,
            lambda first: pack(samples[first : first + size], first),
            range(0, len(samples), size),
            lambda batch, values: split_rows(convert(values), batch.node_starts),
        )
        return object_array(list(itertools.chain.from_iterable(chunks)))

    def predict(self, X: Any) -> np.ndarray:
        _ = self.rules  # read once, on the calling thread, where it may warn
        return self._by_graph(self.labels, X, self.model.classes_.take)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._by_graph(self.marginals, X, np.asarray)
