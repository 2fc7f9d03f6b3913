"""Tag sentences with a sparse chain model."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows, padding
from skstruct._compiled.algebra.rows import NO_VALUES, PLAIN, Rows
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.graphs.ragged import ragged_scores, ragged_scratch
from skstruct._compiled.graphs.stopping import NEVER
from skstruct._compiled.toolchain.simd import padded
from skstruct._compiled.trees.max_product import MaxWork, max_product
from skstruct._compiled.trees.sum_product import sum_product, sum_work
from skstruct._data.samples import starts_of
from skstruct._model.weights.supported import lay_out
from skstruct.crfsuite._features import Vocabulary, as_sentence
from skstruct.crfsuite._labels import check_lengths, read_sentences
from skstruct.inference._oracles.potentials import make_sink

T = TypeVar("T")
_CHUNK = 2**18  # scores at a time
_ONE_TABLE = Rows(PLAIN, np.zeros(1, np.int32))


def _chains(sizes: Sequence[int]) -> tuple[Forest, Rows]:
    """Chains whose roots are their last tokens, and all of whose edges are edge 0."""
    lengths = np.array([size for size in sizes if size], np.int64)
    starts = starts_of(lengths)
    node = np.arange(starts[-1], dtype=np.int32)
    parent = (node + 1 - starts[:-1].repeat(lengths)).astype(np.int32)
    parent[starts[1:] - 1] -= 1
    return Forest(starts, node, parent, 0 * node, np.ones(len(node), bool)), Rows(PLAIN, node)


@lru_cache(maxsize=256)
def _short_chain(size: int) -> tuple[Forest, Rows]:
    return _chains([size])


def _place(first: int, index: int) -> str:
    return f"X[{first + index}]"


class Scored(NamedTuple):
    """Some sentences, with the potentials of their tokens."""

    sizes: list[int]
    forest: Forest
    theta: Potentials

    def dealt_out(self, values: list[T]) -> list[list[T]]:
        if len(self.sizes) == 1:
            return [values]
        starts = itertools.accumulate(self.sizes, initial=0)
        return [values[start:stop] for start, stop in pairwise(starts)]


class ChainModel:
    """The weights as compiled code reads them. Threads may share one."""

    def __init__(
        self, classes: list[Any], names: list[str], states: sp.csr_array, transitions: np.ndarray
    ) -> None:
        self.classes, self.names, self.states, self.transitions = (
            classes,
            names,
            states,
            transitions,
        )
        self.vocabulary, self.width = Vocabulary(names), padded(len(classes))
        (spans, labels), places = lay_out(states, self.width)
        self.arrays = np.vstack([spans, [0, 0]]), labels, np.zeros(len(labels))
        self.arrays[2][places] = states.data
        self.edges = _ONE_TABLE, pad_rows(transitions[None]), padding(len(classes))

    def score(self, sentences: Sequence[Sequence[Any]], place: Callable[[int], str]) -> Scored:
        sizes, tokens = list(map(len, sentences)), self.vocabulary.encode(sentences, place)
        is_short = len(sizes) == 1 and sizes[0] < 256
        forest, rows = _short_chain(sizes[0]) if is_short else _chains(sizes)
        unary = np.empty((len(rows.row), self.width))
        ragged_scores(*tokens, *self.arrays, *ragged_scratch(len(tokens.data)), unary)
        return Scored(sizes, forest, Potentials(len(self.classes), rows, unary, *self.edges))

    def in_chunks(self, sentences: list[Sequence[Any]]) -> Iterator[Scored]:
        first = count = 0
        for last, sentence in enumerate(sentences, 1):
            count += len(sentence) * self.width
            if count >= _CHUNK or last == len(sentences):
                yield self.score(sentences[first:last], partial(_place, first))
                first, count = last, 0

    def labels(self, scored: Scored) -> list[list[Any]]:
        (sizes, forest, theta), n_trees = scored, len(scored.forest.starts) - 1
        labels = np.empty(len(forest.node), np.int32)
        size = max(sizes)  # the arrays need not be aligned, for which one sentence would pay
        scratch = np.empty((size, self.width)), np.empty(self.width), NO_VALUES
        work = MaxWork(*scratch, np.empty(size, np.int32), NEVER)
        max_product(theta, forest, (0, n_trees), work, np.empty(n_trees), labels)
        return scored.dealt_out(list(map(self.classes.__getitem__, labels.tolist())))

    def _sum_product(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Each token's marginal, and log Z of each sentence that is not empty."""
        sizes, forest, theta = scored
        sink = make_sink(len(forest.node), theta.n_labels, _ONE_TABLE)
        values, work = (
            np.empty(len(forest.starts) - 1),
            sum_work(max(sizes), theta.n_labels, self.width, True, NEVER),
        )
        sum_product(theta, forest, (0, len(values)), work, 1.0, values, sink)
        return sink.marginals[:, : theta.n_labels], values

    def marginals(self, scored: Scored) -> list[list[dict[Any, float]]]:
        rows = self._sum_product(scored)[0].tolist()
        return scored.dealt_out([dict(zip(self.classes, row)) for row in rows])

    def log_proba(self, scored: Scored, taggings: Iterable[list[Any]]) -> list[float]:
        """Of one tagging for each sentence. A label that the model lacks has no chance."""
        position = {label: index for index, label in enumerate(self.classes)}
        log_z, results, first = iter(self._sum_product(scored)[1].tolist()), [], 0
        for size, tagging in zip(scored.sizes, taggings):
            labels = np.array([position.get(label, -1) for label in tagging], int)
            score = scored.theta.node_table[np.arange(first, first + size), labels].sum()
            score += self.transitions[labels[:-1], labels[1:]].sum() - (next(log_z) if size else 0)
            results.append(min(float(score), 0.0) if (labels >= 0).all() else -math.inf)
            first += size
        return results

    def state_features(self) -> dict[tuple[str, Any], float]:
        states = self.states.tocoo()
        entries = zip(states.row.tolist(), states.col.tolist(), states.data.tolist())
        return {(self.names[j], self.classes[k]): weight for j, k, weight in entries}

    def transition_features(self) -> dict[tuple[Any, Any], float]:
        classes, pairs = self.classes, np.argwhere(self.transitions).tolist()
        return {(classes[a], classes[b]): float(self.transitions[a, b]) for a, b in pairs}


class Tagger:
    """What scripts use of python-crfsuite's tagger: ``set`` a sentence, then ask about it."""

    def __init__(self, model: ChainModel) -> None:
        self._model = model
        self.set([])

    def set(self, xseq: Any) -> Scored:
        self._scored = scored = self._model.score([as_sentence(xseq, "xseq")], lambda _: "xseq")
        self._marginals: list[dict[Any, float]] | None = None
        return scored

    def tag(self, xseq: Any = None) -> list[Any]:
        return self._model.labels(self._scored if xseq is None else self.set(xseq))[0]

    def probability(self, yseq: Any) -> float:
        taggings = read_sentences([yseq], "[yseq]")
        check_lengths(self._scored.sizes, "[xseq]", taggings, "[yseq]")
        return math.exp(self._model.log_proba(self._scored, taggings)[0])

    def marginal(self, y: Any, pos: int) -> float:
        self._marginals = self._marginals or self._model.marginals(self._scored)[0]
        return self._marginals[pos][y]

    def labels(self) -> list[Any]:
        return list(self._model.classes)

    def info(self) -> SimpleNamespace:
        model = self._model
        return SimpleNamespace(
            labels={label: str(index) for index, label in enumerate(model.classes)},
            attributes={name: str(index) for index, name in enumerate(model.names)},
            transitions=model.transition_features(),
            state_features=model.state_features(),
        )
