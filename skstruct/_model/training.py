"""Labelled data, made ready for any C and κ."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import joblib
import numpy as np

from skstruct._data.labelled import Labelled
from skstruct._data.samples import locate
from skstruct._data.summary import DataSummary, summarize
from skstruct._model.chain_term import ChainTerm
from skstruct._model.criteria import Criterion
from skstruct._model.data_term import DataTerm, LocalTerm
from skstruct._model.loss import apply_weights, make_factor_costs, make_loss
from skstruct._model.weights.blocks import Weights
from skstruct._model.weights.form import Form
from skstruct._model.workspace import Truth, Workspace
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._oracles.abilities import Abilities


class TrainingData(ABC):
    """The parts of the objective that depend on neither C nor κ, wherever the graphs are."""

    summary: DataSummary
    weights: Weights

    @abstractmethod
    def term(self, C: float, unit: float, backend: Abilities, threads: Threads) -> DataTerm:
        """Return the data term for the user's C, divided by the unit of a penalty."""

    @abstractmethod
    def place_of_negative(self, column: int) -> str:
        """Say where an edge feature is first below 0."""

    @cached_property
    def fingerprint(self) -> object:
        """Equal for two data sets only if one fit can go on from the dual variables of another."""
        return object()

    def warn_of_repulsion(self) -> None:
        """Warn of an attractive table whose feature is negative somewhere."""
        is_attractive = self.weights.edges.is_attractive
        if is_attractive.any() and self.summary.n_edge_features:
            for column in np.flatnonzero(is_attractive & self.summary.is_negative)[:1]:
                warn(
                    f"Edge feature {column} is attractive, but is negative in "
                    f"{self.place_of_negative(column)}, where it will therefore repel."
                )


class LocalData(TrainingData):
    """Graphs in this process. If they are a part of a larger data set, ``whole`` describes that."""

    def __init__(
        self, data: Labelled, criterion: Criterion, form: Form, whole: DataSummary | None = None
    ) -> None:
        counts = data.class_counts() if whole is None else whole.class_counts
        data, scale = apply_weights(data, criterion.class_weights(data.classes, counts)[0])
        structure = form.kind.structure(data.batch)
        self.summary = whole or summarize(data, structure, counts)
        self.features = form.feature_map(data.batch, structure, scale, self.summary)
        self.weights = self.features.weights
        self.graph_weight = data.graph_weight  # s_g; positive unless the graph is empty
        self.loss = make_loss(data, criterion.costs(data.classes), scale)
        self.factor_costs = make_factor_costs(data, structure, criterion.factor_cost, self.loss)
        self.clique_place = data.batch.clique_place if structure.n_cliques else None

    def term(
        self,
        C: float,
        unit: float,
        backend: Abilities,
        threads: Threads,
        memory: dict[object, np.ndarray] | None = None,
    ) -> LocalTerm:
        if self.clique_place is not None:
            backend.require_cliques(self.clique_place)
        graph_weight = C / unit * self.graph_weight
        workspace = Workspace(self.features, graph_weight, backend, threads, memory)
        workspace.check_scale(C)
        truth = Truth.of(self.loss, self.factor_costs, workspace)
        oracle = backend.oracle(workspace.scope)
        kind = ChainTerm if self.features.nodes.is_compact else LocalTerm
        return kind(self.summary, workspace, truth, backend.kappa, oracle)

    def place_of_negative(self, column: int) -> str:
        edges, _ = (self.features.edges.matrix()[:, [column]] < 0).nonzero()
        first = int(edges[0]) if len(edges) else 0  # a class weight of 0 can hide it
        return f"X[{locate(self.features.structure.edge_starts, first)[0]}]"

    @cached_property
    def fingerprint(self) -> object:
        structure, _, nodes, edges, cliques = self.features
        graphs = structure.node_starts, structure.edges, structure.cliques, self.graph_weight
        tables = edges.rows, edges.block.mirror, edges.block.is_attractive, cliques.rows
        return joblib.hash((graphs, self.loss, self.factor_costs, nodes.identity(), tables))
