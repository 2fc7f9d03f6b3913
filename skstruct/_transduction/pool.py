"""Pool the views of a network in two stages, of which the second adds the neighbours' pull.

Labels have the shape (n,), with −1 where none is known.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from skstruct._transduction.guesses import Guesser, spread, with_known
from skstruct._transduction.stacking import Evidence, join, stack
from skstruct._transduction.surroundings import Surroundings
from skstruct._transduction.views import AS_LOGITS, Arrays, Views

BOLDER = 4.0  # a fit to few labels has timid scores; this factor makes 1 a usual weight for them
_LEAST_PROBABILITY = 1e-3
_REACH = 0.9  # of label spreading; other views have the near neighbours, so it can go far
_N_PARTS = 3  # of the held-out nodes, each of which is scored under weights fitted to the others


class Pool(NamedTuple):
    """A fitted pool. It holds only arrays, so that a stored model can hold it as a dict."""

    basis: Arrays  # of the views
    views: Arrays  # their fitted weights
    shares: np.ndarray  # (K,), of the classes among the labels
    degrees: np.ndarray  # (R,): each relation's mean degree
    first: Arrays  # the weights of the first stage
    second: Arrays


class Fold(NamedTuple):
    """The first stage's evidence on all nodes, when the labels of ``test`` are hidden."""

    network: Surroundings
    labels: np.ndarray
    test: np.ndarray
    evidence: Evidence


def first_evidence(
    views: Views, guesser: Guesser, fitted: Arrays, labels: np.ndarray, own: np.ndarray
) -> Evidence:
    """Return the views' scores, beside the guesses and the estimator's ``own`` of shape (n, K)."""
    guesses = guesser.probabilities(fitted["guesses"], labels, _REACH)
    scores = views.scores(fitted)
    scores |= {"guesses": np.log(guesses + _LEAST_PROBABILITY), "estimator": BOLDER * own}
    return Evidence(scores, {"intercept": np.ones((len(own), 1))})


def find_beliefs(
    network: Surroundings, pool: Pool, evidence: Evidence, labels: np.ndarray
) -> np.ndarray:
    """Return the (n, K) probabilities of the first stage, in which known labels are certain."""
    logits = evidence.scores(pool.first)
    if network.allowed is not None:
        logits = np.where(network.allowed, logits, -np.inf)
    return with_known(softmax(logits, axis=1), labels)


def _pulling(network: Surroundings, pool: Pool) -> Iterator[tuple[str, sp.csr_array, float]]:
    """Yield a name, an (n, n) matrix and a factor, for a mean or a sum over some neighbours."""
    for number, (links, mean) in enumerate(zip(network.links, network.means)):
        yield f"mean {number}", mean, 1.0
        yield f"sum {number}", links, max(pool.degrees[number], 1) ** -0.5


def second_evidence(
    network: Surroundings, pool: Pool, evidence: Evidence, beliefs: np.ndarray
) -> Evidence:
    """Add the (n, K) beliefs about the other nodes to the first stage's evidence."""
    excess = beliefs - pool.shares
    smooth = spread(network, beliefs, _REACH)
    views = evidence.views | {"spread": np.log(smooth + _LEAST_PROBABILITY)}
    columns = dict(evidence.columns)
    for name, matrix, factor in _pulling(network, pool):
        columns[name] = factor * (matrix @ excess)
    for number, (mean, returning) in enumerate(zip(network.means, network.returning)):
        near = columns[f"mean {number}"]
        far = mean @ near - returning[:, None] * excess
        columns[f"two hops {number}"] = 3 * far
        views[f"agreement {number}"] = AS_LOGITS * near
        views[f"far agreement {number}"] = AS_LOGITS * far
    return Evidence(views, columns)


def pulls_on(
    node: int, network: Surroundings, pool: Pool, beliefs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a node's neighbours, and the (n_neighbours, K) scores that each gives it directly."""
    rows = {
        name: factor * matrix[[node]].toarray().T
        for name, matrix, factor in _pulling(network, pool)
    }
    neighbours = np.flatnonzero(sum(rows.values()))
    excess = beliefs[neighbours] - pool.shares
    weights = pool.second
    pulls = np.zeros_like(excess)
    for name, row in rows.items():
        pulls += row[neighbours] * (excess @ weights[name])
    for number in range(len(network.means)):
        name = f"neighbours {number}"
        by_features = weights[name] * (network.features[neighbours] @ pool.views[name])
        by_agreement = weights[f"agreement {number}"] * AS_LOGITS * excess
        pulls += rows[f"mean {number}"][neighbours] * (by_features + by_agreement)
    return neighbours, pulls


class Stages:
    """Fits both stages to the nodes that some folds hold out. ``weight`` is (n,)."""

    def __init__(
        self,
        views: Views,
        folds: Sequence[Fold],
        labels: np.ndarray,
        weight: np.ndarray,
        trusted: str,
    ) -> None:
        self.network = network = views.network
        self.folds = folds
        self.trusted = trusted
        self.nodes = np.concatenate([fold.test for fold in folds])
        self.labels = labels[self.nodes]
        # A node that several folds hold out is no more evidence than one that a single fold does.
        self.weight = weight[self.nodes] / weight[weight > 0].mean()
        self.weight /= np.bincount(self.nodes)[self.nodes]
        counts = np.bincount(labels + 1, weight, network.n_labels + 1)[1:]
        degrees = np.array([links.sum() / len(labels) for links in network.links])
        everyone = np.arange(len(self.nodes))

        first = self._stack(join([fold.evidence.among(fold.test) for fold in folds]), everyone)
        self._unfinished = Pool(views.basis, {}, counts / counts.sum(), degrees, first, {})
        self.evidence = self._second_evidence(withheld=np.empty(0, np.intp))

    def _second_evidence(self, withheld: np.ndarray) -> Evidence:
        """Return the evidence on the held-out nodes, to which some nodes give no label."""
        pool = self._unfinished
        parts = []
        for network, labels, test, evidence in self.folds:
            beliefs = find_beliefs(network, pool, evidence, labels)
            beliefs[withheld[labels[withheld] >= 0]] = pool.shares
            parts.append(second_evidence(network, pool, evidence, beliefs).among(test))
        return join(parts)

    def _stack(self, evidence: Evidence, rows: np.ndarray) -> Arrays:
        allowed = self.network.allowed
        allowed = None if allowed is None else allowed[self.nodes[rows]]
        labels, weight = self.labels[rows], self.weight[rows]
        return stack(evidence.among(rows), labels, weight, allowed, self.trusted)

    def held_out_scores(self) -> np.ndarray:
        """Return (n_held_out, K) logits, fold after fold, under weights fitted to other nodes."""
        _, first_rows, number = np.unique(self.nodes, return_index=True, return_inverse=True)
        by_class = np.lexsort([first_rows, self.labels[first_rows]])
        part = np.argsort(by_class)[number] % _N_PARTS
        scores = np.empty((len(part), self.network.n_labels))
        for held_out in range(_N_PARTS):
            rows = np.flatnonzero(part == held_out)
            # A table could learn a link's two labels at one end, and repeat them at the other.
            evidence = self._second_evidence(withheld=self.nodes[rows])
            weights = self._stack(evidence, np.flatnonzero(part != held_out))
            scores[rows] = self.evidence.among(rows).scores(weights)
        return scores

    def pool(self, fitted_views: Arrays) -> Pool:
        """Return the pool, given the views as fitted to all the labels."""
        second = self._stack(self.evidence, np.arange(len(self.nodes)))
        return self._unfinished._replace(views=fitted_views, second=second)
