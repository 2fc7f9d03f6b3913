"""Labels and marginals from a fitted classifier's public attributes."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from skstruct._compiled.rows import NO_INDICES, Potentials, identity_rows, matrix_rows
from skstruct._compiled.simd import padded, zeros
from skstruct._estimators.forbidden import Rules, best_allowed, read_rules
from skstruct._input.batch import Batch, pack, pack_table
from skstruct._input.labels import encode
from skstruct._input.samples import as_samples, is_table, locate, object_array, split_rows
from skstruct._oracles.base import Accuracy, Oracle, explicit, make_sink, pad_rows, padding
from skstruct._oracles.quadratic import label_trees
from skstruct._structure import Structure
from skstruct._threads import Threads
from skstruct._weights import edge_rows
from skstruct.graph import Graph
from skstruct.inference._built_in import is_compiled, make_oracle

import os

_CHUNK = int(
    os.environ.get("CK", 4096)
)  # nodes; their features stay in the CPU's cache from the door to the labels
_DOUBTFUL_GAP = 1e-3


def _graphs_per_chunk(samples: list[Any]) -> int:
    """Judged from a few graphs. Any fault in them is left for the door to report."""
    with suppress(TypeError, IndexError):
        few = samples[:: max(len(samples) // 16, 1)]
        sizes = [(s if isinstance(s, Graph) else Graph(s)).n_nodes for s in few]
        return max(_CHUNK * len(sizes) // max(sum(sizes), 1), 1)
    return len(samples)


class Predictor:
    """Serves one call, so that threads may share a model."""

    def __init__(self, model: Any, backend: Any, kappa: float) -> None:
        self.model, self.backend, self.kappa = model, backend, kappa
        self.n_labels = len(model.classes_)
        self.edge_table = pad_rows(model.pairwise_coef_)
        self.doubtful: list[int] = []

    @staticmethod
    def node_table(model: Any, coef: np.ndarray) -> np.ndarray:
        """Lay out some columns of ``coef_``, and the intercept, as compiled code reads them."""
        n_labels, n_columns = len(model.classes_), coef.shape[1]
        table = zeros(len(coef) // n_labels * (n_columns + 1), padded(n_labels))
        blocks = table.reshape(-1, n_columns + 1, padded(n_labels))[:, :, :n_labels]
        for block, first in zip(blocks, range(0, len(coef), n_labels)):
            block[:-1] = coef[first : first + n_labels].T
            block[-1] = model.intercept_[first : first + n_labels]
        return table

    @cached_property
    def _whole_table(self) -> np.ndarray:
        return self.node_table(self.model, self.model.coef_)

    @cached_property
    def rules(self) -> Rules | None:
        return read_rules(self.model.forbidden_pairs, self.model.classes_)

    def _check_widths(self, batch: Batch) -> None:
        model, name = self.model, type(self.model).__name__
        place = f"X[{batch.first + int(np.diff(batch.node_starts).astype(bool).argmax())}]"
        if batch.features.shape[1] != model.n_features_in_:
            raise ValueError(
                f"{place} has {batch.features.shape[1]} features, but {name} is expecting "
                f"{model.n_features_in_} features as input."
            )
        names = [(batch.feature_names, getattr(model, "feature_names_in_", None))]
        if len(batch.edges):
            width = 0 if batch.edge_features is None else batch.n_tables
            if width != model.n_edge_features_in_:
                raise ValueError(
                    f"X[{batch.first + locate(batch.edge_starts, 0)[0]}] has {width or 'no'} "
                    f"edge_features, but {name} was fitted with {model.n_edge_features_in_ or 'no'} "
                    "edge features."
                )
            names.append((batch.edge_feature_names, model._edge_feature_names))
        for given, fitted in names:
            if given is not None and fitted is not None and (wrong := given != fitted).any():
                raise ValueError(
                    f"{place} has the column {given[wrong][0]!r} where {name} was fitted with "
                    f"{fitted[wrong][0]!r}. Feature names must match, in the same order."
                )

    def _node_part(self, batch: Batch, alone: bool) -> tuple[Any, np.ndarray]:
        model, features = self.model, batch.features
        if not hasattr(model, "coef_"):
            unary = model._kernel(model.gamma_).dot(
                features, model.support_vectors_, model.dual_coef_.T, cache_size=model.cache_size
            )
            return identity_rows(len(unary)), pad_rows(unary + model.intercept_)
        if alone and sp.issparse(features) and 4 * features.nnz < features.shape[1]:
            # A few sentences should not pay for a copy of a whole vocabulary's weights.
            rows = matrix_rows(features, True, batch.copies)._replace(
                indices=np.arange(features.nnz, dtype=np.int32),
                width=features.nnz,
                stride=features.nnz + 1,
            )
            return rows, self.node_table(model, model.coef_[:, features.indices])
        return matrix_rows(features, True, batch.copies), self._whole_table

    def _clamp(self, theta: Potentials, batch: Batch) -> Potentials:
        if batch.observed is None or not batch.observed.known.any():
            return theta
        nodes, classes = np.flatnonzero(batch.observed.known), self.model.classes_
        labels = encode(batch.observed.values, classes)
        if (unknown := labels < 0).any():
            graph, node = locate(batch.node_starts, nodes[unknown][0])
            raise ValueError(
                f"X[{batch.first + graph}].observed[{node}] is "
                f"{batch.observed.values[unknown].tolist()[0]!r}, which is not among the model's "
                f"classes {classes.tolist()}. Use None for a node that is not observed."
            )
        theta = explicit(theta)
        theta.node_table[nodes] = -np.inf
        theta.node_table[nodes, labels] = 0.0
        return theta

    def potentials(self, batch: Batch, alone: bool = True) -> Potentials:
        self._check_widths(batch)
        nodes, edges = self._node_part(batch, alone), (edge_rows(batch), self.edge_table)
        return self._clamp(Potentials(self.n_labels, *nodes, *edges, padding(self.n_labels)), batch)

    def accuracy(self) -> Accuracy:
        if is_compiled(self.backend):
            return Accuracy(self.backend.tol, self.backend.max_iter, 1e-14)
        return Accuracy(0.0, 0)

    def infer(self, batch: Batch, theta: Potentials, oracle: Oracle, accuracy: Accuracy) -> Any:
        sink = make_sink(batch.n_nodes, self.n_labels, theta.edges)
        lower, upper = oracle.run(theta, sink, accuracy)
        if not np.isfinite(upper).all():
            raise ValueError(
                f"The potentials of X[{batch.first + np.isfinite(upper).argmin()}] overflow; scale "
                "its features as the training features were."
            )
        allowed = max(accuracy.relative, _DOUBTFUL_GAP) * np.maximum(np.abs(lower), 1)
        if is_compiled(self.backend):
            self.doubtful += (batch.first + np.flatnonzero(upper - lower > allowed)).tolist()
        return sink.marginals[:, : self.n_labels]

    def marginals(self, batch: Batch, theta: Potentials, threads: Threads) -> np.ndarray:
        structure = Structure(batch.edges, batch.node_starts, batch.edge_starts)
        oracle = make_oracle(self.backend, structure, self.n_labels, self.kappa, threads)
        return self.infer(batch, theta, oracle, self.accuracy()).copy()

    def labels(self, batch: Batch, theta: Potentials, threads: Threads) -> np.ndarray:
        structure = Structure(batch.edges, batch.node_starts, batch.edge_starts)
        if self.rules is not None:
            labels = best_allowed(batch, structure, theta, self.rules, threads)
            return self.model.classes_[labels]
        wants_map = is_compiled(self.backend) and (self.kappa == 0 or self.model._map_on_forests)
        labels = np.zeros(batch.n_nodes, np.int32) if wants_map else NO_INDICES
        if wants_map:
            label_trees(theta, structure, threads, labels)
        if not (wants_map and structure.is_forest):
            oracle = make_oracle(self.backend, structure, self.n_labels, self.kappa, threads)
            likeliest = self.infer(batch, theta, oracle, self.accuracy()).argmax(axis=1)
            cyclic = structure.has_cycle[structure.graph_of_node]
            labels = np.where(cyclic, likeliest, labels) if wants_map else likeliest
        return self.model.classes_[labels]

    def apply(self, function: Callable[..., np.ndarray], batch: Batch) -> np.ndarray:
        """Run ``labels`` or ``marginals`` on a whole batch."""
        with Threads(self.model.n_jobs) as threads:
            values = function(batch, self.potentials(batch), threads)
        self._warn()
        return values

    def _by_graph(self, function: Callable[..., np.ndarray], X: Any, empty: np.ndarray) -> Any:
        if is_table(X):
            table = validate_data(self.model, X, reset=False, accept_sparse="csr", dtype=np.float64)
            return self.apply(function, pack_table(table))
        samples = as_samples(X)
        size = _graphs_per_chunk(samples)
        alone = len(samples) <= size

        def run(first: int) -> list[np.ndarray]:
            batch = pack(samples[first : first + size], first)
            values = empty
            if batch.n_nodes:
                with Threads(self.model.n_jobs if alone else None, threads.interrupted) as inner:
                    values = function(batch, self.potentials(batch, alone), inner)
            return split_rows(values, batch.node_starts)

        # Chunks at once would multiply a kernel's memory, and a user's backend may not be safe.
        shared = hasattr(self.model, "coef_") and is_compiled(self.backend)
        with Threads(self.model.n_jobs if shared else None) as threads:
            chunks = threads.map(run, range(0, len(samples), size))
        self._warn()
        return object_array([values for chunk in chunks for values in chunk])

    def _warn(self) -> None:
        if self.doubtful:
            warnings.warn(
                f"Inference stopped short of its optimum on {len(self.doubtful)} graphs, the first "
                f"being X[{min(self.doubtful)}]. Pass a backend with a greater max_iter.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def predict(self, X: Any) -> np.ndarray:
        _ = self.rules  # read once, on the calling thread, where it may warn
        return self._by_graph(self.labels, X, self.model.classes_[:0])

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._by_graph(self.marginals, X, np.empty((0, self.n_labels)))
