"""Tag sentences with a sparse chain model."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows, padding
from skstruct._compiled.algebra.rows import NO_VALUES, PLAIN, Rows, identity_rows
from skstruct._compiled.algebra.vectors import TINY
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.graphs.stopping import NEVER
from skstruct._compiled.tagging.tokens import Tokens, score_tokens
from skstruct._compiled.toolchain.simd import padded
from skstruct._compiled.trees.max_product import MaxWork, max_product
from skstruct._compiled.trees.sum_product import sum_product, sum_work
from skstruct._data.batch import SHORT_CHAIN
from skstruct._data.samples import object_array, split_rows, starts_of
from skstruct._data.structure import Structure
from skstruct._estimators.base import default_backend
from skstruct._utils.threads import Threads
from skstruct.crfsuite._features import Vocabulary, as_arrays, count_tokens, no_tokens
from skstruct.crfsuite._sentences import as_sentence, each_sentence
from skstruct.crfsuite._weights import ChainWeights
from skstruct.inference import SumProductInference
from skstruct.inference._decoding.decoder import Decoder, Job
from skstruct.inference._decoding.forbidden import with_penalties, with_rules
from skstruct.inference._decoding.labellings import top_k
from skstruct.inference._decoding.rules import Rules
from skstruct.inference._oracles.potentials import make_sink

T = TypeVar("T")
_CHUNK = 2**16  # scores at a time


class Shape(NamedTuple):
    """All that depends on the lengths of some sentences alone."""

    structure: Structure
    nodes: Rows
    edges: Rows

    @classmethod
    def of(cls, sizes: list[int]) -> Shape:
        structure = Structure.of_chains(starts_of(sizes))
        edges = Rows(PLAIN, np.zeros(structure.n_edges, np.int32))
        return cls(structure, identity_rows(structure.n_nodes), edges)


@lru_cache(maxsize=SHORT_CHAIN + 1)
def _short_shape(size: int) -> Shape:
    return Shape.of([size])


class Scored(NamedTuple):
    """Some sentences, with the potentials of their tokens."""

    sizes: list[int]
    structure: Structure
    theta: Potentials
    first: int | None  # the place in X of the first, or None for a sentence on its own

    @property
    def forest(self) -> Forest:
        """The sentences that are not empty."""
        return self.structure.forest

    def dealt_out(self, values: list[T]) -> list[list[T]]:
        """Cut a list with a value for each token into one list for each sentence."""
        if len(self.sizes) == 1:
            return [values]
        return split_rows(values, self.structure.node_starts)


class ChainModel:
    """The weights as compiled code reads them. Threads may share one.

    A (K,) ``class_weight`` multiplies each token's marginal, and labels then follow those.
    """

    rules: Rules | None = None

    def __init__(self, weights: ChainWeights, class_weight: np.ndarray | None = None) -> None:
        self.weights = weights
        self.class_weight = class_weight
        self.classes = weights.classes
        self.vocabulary = Vocabulary(weights.names)
        self.width = padded(len(self.classes))
        states = weights.states
        starts = np.append(0, states.indptr).astype(np.int64)  # column 0 is the unknown feature
        self._states = starts, states.indices.astype(np.int32), states.data
        self._tables = pad_rows(weights.transitions[None]), padding(len(self.classes))

    def under(self, rules: Rules | None) -> ChainModel:
        """Return this model with other forbidden pairs."""
        model = copy.copy(self)
        model.rules = rules
        return model

    def _score(self, tokens: Tokens, sizes: list[int], first: int | None) -> Scored:
        is_short = len(sizes) == 1 and sizes[0] <= SHORT_CHAIN
        structure, nodes, edges = _short_shape(sizes[0]) if is_short else Shape.of(sizes)
        unaries = np.empty((structure.n_nodes, self.width))
        score_tokens(*as_arrays(tokens), *self._states, unaries)
        theta = Potentials(len(self.classes), nodes, unaries, edges, *self._tables)
        return Scored(sizes, structure, theta, first)

    def score_one(self, xseq: Any) -> Scored:
        sentence, tokens = as_sentence(xseq, "xseq"), no_tokens()
        self.vocabulary.read(sentence, "xseq", tokens)
        return self._score(tokens, [count_tokens(tokens)], None)

    def in_chunks(self, X: Any) -> Iterator[Scored]:
        """Score the sentences of X as they come, some at a time."""
        tokens = no_tokens()
        sizes: list[int] = []
        first = n_tokens = 0
        for sentence, place in each_sentence(X):
            self.vocabulary.read(sentence, place, tokens)
            sizes.append(count_tokens(tokens) - n_tokens)
            n_tokens += sizes[-1]
            if n_tokens * self.width >= _CHUNK:
                yield self._score(tokens, sizes, first)
                first += len(sizes)
                tokens, sizes, n_tokens = no_tokens(), [], 0
        if sizes:
            yield self._score(tokens, sizes, first)

    def _best(self, scored: Scored) -> np.ndarray:
        """Return the (n_tokens,) labels of the best taggings that the rules allow."""
        theta, forest = scored.theta, scored.forest
        if self.rules is not None:
            theta = with_rules(theta, scored.structure, self.rules)
        labels = np.empty(len(forest.node), np.int32)
        values = np.empty(len(forest.starts) - 1)
        size = max(scored.sizes)
        # Not max_work, whose aligned arrays take longer to make than one sentence takes to tag.
        scratch = np.empty((size, self.width)), np.empty(self.width), NO_VALUES
        work = MaxWork(*scratch, np.empty(size, np.int32), NEVER)
        max_product(theta, forest, (0, len(values)), work, values, labels)
        if self.rules is not None and np.isneginf(values).any():
            index = scored.structure.graph_of_tree[values.argmin()]
            place = "xseq" if scored.first is None else f"X[{scored.first + index}]"
            raise ValueError(f"No tagging of {place} meets forbidden_pairs. Forbid fewer pairs.")
        return labels

    def _decoder(self) -> Decoder:
        """Return the general decoder, which is slower to start than the methods here."""
        backend = default_backend(SumProductInference, 1.0)
        return Decoder(backend, self.rules, True, self.class_weight)

    def labels(self, scored: Scored) -> list[list[Any]]:
        if self.class_weight is not None:  # the best product of the weighted marginals
            unaries = pad_rows(np.log(np.maximum(self._marginals(scored), TINY)))
            tables = np.zeros_like(scored.theta.edge_table)
            scored = scored._replace(
                theta=scored.theta._replace(node_table=unaries, edge_table=tables)
            )
        return scored.dealt_out(list(map(self.classes.__getitem__, self._best(scored).tolist())))

    def top_k(self, scored: Scored, k: int) -> list[tuple[list[list[Any]], list[float]]]:
        """Return each sentence's k best taggings, and their scores."""
        job = Job(scored.structure, scored.theta, scored.first or 0)
        with Threads() as threads:
            found = top_k(k, object_array(self.classes), self._decoder(), job, threads)
        return [(taggings.tolist(), scores.tolist()) for taggings, scores in found]

    def _sum_product(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n_tokens, K) marginals, and log Z of each sentence that is not empty."""
        theta, forest = scored.theta, scored.forest
        sink = make_sink(len(forest.node), theta.n_labels, theta.edges)
        values = np.empty(len(forest.starts) - 1)
        work = sum_work(max(scored.sizes), theta.n_labels, self.width, True, NEVER)
        sum_product(theta, forest, (0, len(values)), work, 1.0, values, sink)
        return sink.marginals[:, : theta.n_labels], values

    def _marginals(self, scored: Scored) -> np.ndarray:
        marginals = self._sum_product(scored)[0]
        return marginals if self.class_weight is None else self._decoder().weigh_classes(marginals)

    def marginals(self, scored: Scored, constrained: bool = False) -> list[list[dict[Any, float]]]:
        if constrained and self.rules is not None:
            self._best(scored)  # a penalty would hide that no tagging is allowed
            theta = with_penalties(scored.theta, scored.structure, self.rules, 1.0)
            scored = scored._replace(theta=theta)
        rows = self._marginals(scored).tolist()
        return scored.dealt_out([dict(zip(self.classes, row)) for row in rows])

    def log_proba(self, scored: Scored, taggings: Iterable[list[Any]]) -> list[float]:
        """Take one tagging for each sentence. A label that the model lacks has no chance."""
        position = {label: index for index, label in enumerate(self.classes)}
        log_z = iter(self._sum_product(scored)[1].tolist())
        results = []
        for (start, stop), tagging in zip(pairwise(scored.structure.node_starts), taggings):
            labels = np.array([position.get(label, -1) for label in tagging], int)
            score = scored.theta.node_table[np.arange(start, stop), labels].sum()
            score += self.weights.transitions[labels[:-1], labels[1:]].sum()
            score -= next(log_z) if len(labels) else 0.0
            results.append(min(float(score), 0.0) if (labels >= 0).all() else -math.inf)
        return results
