"""Partly labelled graphs: their folds, how alike linked nodes are, and what each strategy fits.

Labels have the shape (n,), with −1 where none may be seen.
"""

from __future__ import annotations

import dataclasses
import numbers
from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._data.batch import Batch
from skstruct._data.labelled import Labelled
from skstruct._data.labels import Labels
from skstruct._transduction.surroundings import Surroundings
from skstruct._utils.parameters import check_integer
from skstruct.model_selection import _node_folds

Split = tuple[np.ndarray, np.ndarray]  # the training nodes, and the test nodes

_GUESS = 0.2  # what a guess counts beside a label, in the mean weight of a node
_ALIKE = 0.05  # the share of links, beyond chance, whose two ends get the same label


def observing(data: Labelled, labels: np.ndarray) -> Batch:
    """Return the graphs, with the labels other than −1 observed."""
    known = labels >= 0
    return dataclasses.replace(data.batch, observed=Labels(data.classes[labels[known]], known))


def labelled_subgraph(data: Labelled, labels: np.ndarray, has_edges: bool) -> Labelled:
    batch = data.batch if has_edges else data.batch.without_edges()
    return data._replace(batch=batch, labels=labels).without_unlabelled()


def with_guesses(data: Labelled, labels: np.ndarray, guesses: np.ndarray) -> Labelled:
    """Label every node, and weigh the graphs down for the share of guesses."""
    weight = data.graph_weight * np.where(labels >= 0, 1.0, _GUESS).mean()
    return data._replace(labels=guesses, graph_weight=weight)


def split_nodes(labels: np.ndarray, counts: np.ndarray, cv: Any, seed: int) -> list[Split]:
    """Divide the nodes of the mask ``counts``. A number of folds deals out each class."""
    if not isinstance(cv, numbers.Number):
        return list(_node_folds(np.ma.masked_array(labels, ~counts), cv, random_state=seed))
    n_folds = check_integer("cv", cv, least=2)
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(counts))
    nodes = nodes[np.argsort(labels[nodes], kind="stable")]
    nodes = nodes[np.bincount(labels[nodes])[labels[nodes]] > 1]  # a class's only label stays
    tests = [nodes[k::n_folds] for k in range(min(n_folds, len(nodes)))]
    return [(np.setdiff1d(np.flatnonzero(labels >= 0), test), test) for test in tests]


def _excess_agreement(links: sp.csr_array, labels: np.ndarray) -> tuple[float, float]:
    """Return by how much linked nodes share a label more often than by chance, and its error.

    The standard error is taken as 1 / √nodes, since the links of a hub are not independent.
    """
    sources, targets, weights = sp.find(links)
    if not len(weights):
        return 0.0, 1.0
    shares = np.bincount(labels[sources], weights) / weights.sum()
    agreement = np.average(labels[sources] == labels[targets], weights=weights)
    return agreement - shares @ shares, len(np.unique(sources)) ** -0.5


def survey(
    network: Surroundings, labels: np.ndarray, predicted: np.ndarray
) -> tuple[Surroundings, bool]:
    """Find how alike each relation's nodes are, and whether the links clearly join alike nodes.

    ``predicted`` has every node's label by a fit without edges. If that gives all the unlabelled
    nodes one class, it says nothing, and links are taken to join alike nodes.
    """
    is_hidden = labels < 0
    labels = np.where(is_hidden, predicted, labels)
    says_nothing = len(np.unique(predicted[is_hidden])) == 1
    if len(network.links) > 1:
        is_evidence = sp.diags_array(1.0 - (is_hidden & says_nothing))
        judged = [is_evidence @ links @ is_evidence for links in network.links]
        likeness = np.array([max(_excess_agreement(links, labels)[0], 0) for links in judged])
        if not likeness.any():  # then go by the signs of the edge features
            likeness = 1.0 * np.isin(np.arange(len(likeness)), network.scales.relations[::2])
        network = network.with_likeness(likeness / (likeness.max() or 1))
    excess, error = _excess_agreement(network.alike_links, labels)
    are_alike = says_nothing or excess > max(_ALIKE, 2 * error)
    return network, are_alike and network.alike_links.nnz > 0
