"""The potentials that a fitted classifier's public attributes give to new graphs."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows, padding
from skstruct._compiled.algebra.rows import identity_rows, matrix_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._data.batch import Batch
from skstruct._data.features import is_moderate
from skstruct._data.labels import encode
from skstruct._data.samples import locate
from skstruct._model.weights.base import edge_rows
from skstruct._utils.threads import count_parts
from skstruct.inference._oracles.potentials import explicit


def _moderate(table: np.ndarray) -> np.ndarray:
    if not is_moderate(table):
        raise ValueError(
            "The model's weights or kernel values hold NaN or infinity, or would overflow. Scale "
            "the features as the training features were, and set weights to finite numbers only."
        )
    return table


def node_table(model: Any, coef: np.ndarray) -> np.ndarray:
    """Lay out some columns of ``coef_``, and the intercept, as compiled code reads them."""
    n_labels, n_columns = len(model.classes_), coef.shape[1]
    table = zeros(len(coef) // n_labels * (n_columns + 1), padded(n_labels))
    blocks = table.reshape(-1, n_columns + 1, padded(n_labels))[:, :, :n_labels]
    for block, first in zip(blocks, range(0, len(coef), n_labels)):
        block[:-1] = coef[first : first + n_labels].T
        block[-1] = model.intercept_[first : first + n_labels]
    return _moderate(table)


class FittedPotentials:
    """Lays a model's weights out once, for any number of batches."""

    def __init__(self, model: Any) -> None:
        self.model, self.n_labels = model, len(model.classes_)
        self._check_weights()
        self.edge_table, self.padding = (
            _moderate(pad_rows(model.pairwise_coef_)),
            padding(self.n_labels),
        )

    def _check_weights(self) -> None:
        """The attributes are public and may have been set by hand; compiled code trusts them."""
        model, n_labels = self.model, self.n_labels
        copies, n_tables = model._layout
        n_rows = n_labels * copies
        shapes = {"intercept_": (n_rows,), "pairwise_coef_": (n_tables, n_labels, n_labels)}
        if hasattr(model, "coef_"):
            shapes["coef_"] = (n_rows, model.n_features_in_)
        else:
            shapes["dual_coef_"] = (n_labels, model.support_vectors_.shape[0])
        for name, shape in shapes.items():
            if (found := np.shape(getattr(model, name))) != shape:
                raise ValueError(f"{name} has shape {found}, but this model needs {shape}.")

    @cached_property
    def _whole_table(self) -> np.ndarray:
        return node_table(self.model, self.model.coef_)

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
                    f"edge_features, but {name} was fitted with "
                    f"{model.n_edge_features_in_ or 'no'} edge features."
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
                features,
                model.support_vectors_,
                model.dual_coef_.T,
                cache_size=model.cache_size / count_parts(model.n_jobs),
            )
            return identity_rows(len(unary)), _moderate(pad_rows(unary + model.intercept_))
        if alone and sp.issparse(features) and 4 * features.nnz < features.shape[1]:
            # A few sentences should not pay for a copy of a whole vocabulary's weights.
            rows = matrix_rows(features, True, batch.copies)._replace(
                indices=np.arange(features.nnz, dtype=np.int32),
                width=features.nnz,
                stride=features.nnz + 1,
            )
            return rows, node_table(model, model.coef_[:, features.indices])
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

    def of(self, batch: Batch, alone: bool = True) -> Potentials:
        """``alone`` says that no other batch will follow."""
        if batch.n_nodes == 0:
            batch = dataclasses.replace(batch, features=np.empty((0, self.model.n_features_in_)))
        self._check_widths(batch)
        nodes, edges = self._node_part(batch, alone), (edge_rows(batch), self.edge_table)
        return self._clamp(Potentials(self.n_labels, *nodes, *edges, self.padding), batch)
