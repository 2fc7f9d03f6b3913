"""The ways to learn from partly labelled graphs, and the choice among them."""

from __future__ import annotations

import dataclasses
import numbers
from typing import Any

import numpy as np

from skstruct._data.batch import Batch
from skstruct._data.labelled import Labelled
from skstruct._data.labels import Labels
from skstruct._model.loss import class_weights
from skstruct._tuning.guesses import Guesser
from skstruct._utils.parameters import check_integer
from skstruct._utils.types import ClassWeight
from skstruct.model_selection import _node_folds

NO_EDGES, SUBGRAPH, GUESSED = STRATEGIES = ("no-edges", "labelled-subgraph", "pseudo-labels")
_CLEARLY, _SOMEWHAT = 1.96, 1.1  # standard errors; four wins without a loss, and two
_GUESS = 0.2  # what a guess counts beside a label, in the mean weight of a node
_ALIKE = 0.05  # the share of edges, beyond chance, whose two ends get the same label
_SURELY = 3.0  # that share over its standard error, taken as 1 / √nodes since hubs tie edges


def observing(data: Labelled, labels: np.ndarray) -> Batch:
    """The graphs, with the labels other than −1 observed."""
    known = labels >= 0
    return dataclasses.replace(data.batch, observed=Labels(data.classes[labels[known]], known))


class Network:
    """Partly labelled graphs. The methods take the labels that they may see, and −1 elsewhere."""

    def __init__(self, data: Labelled, class_weight: ClassWeight) -> None:
        self.data = data
        known = data.labels >= 0
        self.weight = np.repeat(data.graph_weight, data.sizes) * known
        if not self.weight.any():
            raise ValueError("sample_weight gives every labelled node zero weight.")
        by_class = class_weights(class_weight, data.classes, data.class_counts())
        if by_class is not None:
            self.weight *= by_class[data.labels]
        self.guesser = Guesser(data.batch, data.classes) if len(data.batch.edges) else None

    def training(self, strategy: str, labels: np.ndarray) -> Labelled:
        """The fully labelled graphs on which a strategy fits its model."""
        data, known = self.data, labels >= 0
        if strategy == GUESSED and self.guesser is not None:
            weight = data.graph_weight * np.where(known, 1.0, _GUESS).mean()
            return data._replace(
                labels=self.guesser.complete(labels, self.weight), graph_weight=weight
            )
        batch = data.batch.without_edges() if strategy == NO_EDGES else data.batch
        return data._replace(batch=batch.keep_nodes(known), labels=labels[known])

    def folds(self, cv: Any, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training and test nodes of each fold. A number of folds deals out each class."""
        labels, counts = self.data.labels, self.weight > 0
        if not isinstance(cv, numbers.Number):
            return list(_node_folds(np.ma.masked_array(labels, ~counts), cv, random_state=seed))
        n_folds = check_integer("cv", cv, least=2)
        nodes = np.random.default_rng(seed).permutation(np.flatnonzero(counts))
        nodes = nodes[np.argsort(labels[nodes], kind="stable")]
        nodes = nodes[np.bincount(labels[nodes])[labels[nodes]] > 1]  # a class's only label stays
        tests = [nodes[k::n_folds] for k in range(min(n_folds, len(nodes)))]
        return [(np.setdiff1d(np.flatnonzero(labels >= 0), test), test) for test in tests]

    def lead_needed(self, labels: np.ndarray) -> float:
        """By how many standard errors guessing must beat no edges, given the latter's predictions.

        The more surely those agree along the edges, or if they say nothing, the less.
        """
        edges = self.data.batch.edges
        unseen = (self.data.labels[edges] < 0).all(axis=1)
        ends = labels[edges[unseen] if unseen.any() else edges]
        by_chance = np.sum(np.square(np.bincount(ends.ravel()) / ends.size))
        excess = np.mean(ends[:, 0] == ends[:, 1]) - by_chance
        if excess < _ALIKE and by_chance < 1:
            return _CLEARLY
        return -_SOMEWHAT if excess * np.sqrt(len(np.unique(edges))) > _SURELY else _SOMEWHAT


def choose(right: np.ndarray, weight: np.ndarray, lead_needed: float) -> str:
    """Take the most accurate strategy, but use edges only if they lead by enough.

    ``right`` says of each strategy and held-out node whether it was predicted right.
    """
    if len(weight) == 0:
        return GUESSED if lead_needed < _CLEARLY else NO_EDGES
    changes = (right.astype(np.float64) - right[0]) * weight
    gain, error = changes.sum(axis=1), np.sqrt(np.square(changes).sum(axis=1))
    passes = gain > error * [0, _CLEARLY, lead_needed]
    return STRATEGIES[int(np.where(passes, gain, -np.inf).argmax())]
