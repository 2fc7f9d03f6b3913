"""Labelled sentences, encoded one at a time."""

from __future__ import annotations

from array import array
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._data.batch import Batch, chain_edges
from skstruct._data.labelled import Labelled
from skstruct._data.odd_labels import warn_of_odd_labels
from skstruct._data.samples import split_rows, starts_of
from skstruct.crfsuite._features import Vocabulary, no_tokens
from skstruct.crfsuite._labels import check_length, each_tagging
from skstruct.crfsuite._sentences import as_dicts, each_sentence


class Chains(NamedTuple):
    """Sentences that are ready for a fit, with the names of their labels and their columns."""

    data: Labelled
    classes: list[Any]
    names: list[str]
    n_known: int  # of the classes: these first ones come from an earlier model


def _refuse_respelled(labels: list[Any], known_classes: list[Any]) -> None:
    """A model file's labels are strings, so the number 1 may be meant for a known label "1"."""
    known = {str(label): label for label in known_classes}
    for label in labels:
        if label not in known_classes and str(label) in known:
            raise ValueError(
                f"y holds the label {label!r}, but the model has {known[str(label)]!r}. Give the "
                "labels the model's type; those from a model file are strings."
            )


class Corpus:
    """Keeps four bytes for each feature of each token, and nothing of the caller's objects."""

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self.tokens = no_tokens()
        self.sizes = array("q")
        self.labels = array("i")
        self.numbers: dict[Any, int] = {None: -1}  # of the labels, in order of first appearance

    @classmethod
    def of(cls, X: Any, y: Any, X_name: str = "X", y_name: str = "y") -> Corpus:
        """Read X and y in step, so that both may be generators over one source."""
        corpus = cls()
        pairs = zip_longest(each_sentence(X, X_name), each_tagging(y, y_name))
        for index, (placed, labels) in enumerate(pairs):
            if placed is None or labels is None:
                more = index + 1 + sum(1 for _ in pairs)
                counts = (index, more) if placed is None else (more, index)
                raise ValueError(
                    f"{X_name} has {counts[0]} sentences, but {y_name} has {counts[1]}."
                )
            sentence, source = placed
            corpus.append(sentence, source, labels, f"{y_name}[{index}]")
        return corpus

    def append(self, sentence: list[Any], source: str, labels: list[Any], place: str) -> None:
        """Add a sentence and its labels, or raise an error that names the place of either."""
        check_length(len(sentence), source, labels, place)
        self.vocabulary.read(sentence, source, self.tokens)
        numbers = self.numbers
        self.labels.extend([numbers.setdefault(label, len(numbers) - 1) for label in labels])
        self.sizes.append(len(labels))

    def __len__(self) -> int:
        return len(self.sizes)

    def sentences(self, keep: np.ndarray) -> tuple[list[list[Any]], list[list[Any]]]:
        """Return the sentences of a mask as lists of flat dicts, and their labels."""
        sizes = np.array(self.sizes)
        is_kept = keep.repeat(sizes)
        features = self.vocabulary.as_matrix(self.tokens)[is_kept]
        tokens = as_dicts(features, self.vocabulary.names())
        classes = list(self.numbers)
        labels = [classes[number + 1] for number in np.array(self.labels)[is_kept].tolist()]
        starts = starts_of(sizes[keep])
        return split_rows(tokens, starts), split_rows(labels, starts)

    def chains(self, weight: np.ndarray, known_classes: list[Any]) -> Chains:
        """Return the sentences that have a label, and whose (n_sentences,) weight is above 0.

        Their classes are the known ones, and then any others in order of first appearance.
        """
        sizes, labels = np.array(self.sizes), np.array(self.labels, np.int32)
        if not len(labels):
            raise ValueError("X has no tokens, so there is nothing to learn from.")
        n_labelled = np.bincount(np.arange(len(sizes)).repeat(sizes), labels >= 0, len(sizes))
        keep = (weight > 0) & (n_labelled > 0)
        if not keep.any():
            raise ValueError(
                "No token has both a label and a weight, so there is nothing to learn."
            )
        features, is_kept = self.vocabulary.as_matrix(self.tokens), keep.repeat(sizes)
        if not is_kept.all():
            features, labels = features[is_kept], labels[is_kept]
        names = self.vocabulary.names()
        if not names:  # the solvers need a column, if only an empty one
            features, names = sp.csr_array((len(labels), 1)), [""]

        met = list(self.numbers)[1:]
        numbers, first = np.unique(labels[labels >= 0], return_index=True)
        used = [met[number] for number in numbers[np.argsort(first)].tolist()]
        _refuse_respelled(used, known_classes)
        classes = list(dict.fromkeys([*known_classes, *used]))
        warn_of_odd_labels([c for c in classes if isinstance(c, str)], "y", unless=known_classes)
        position = {label: index for index, label in enumerate(classes)}
        renumbered = np.array([position.get(label, -1) for label in met], np.int32)
        labels = np.where(labels >= 0, renumbered[labels], labels)

        starts = starts_of(sizes[keep])
        batch = Batch(features, starts, *chain_edges(starts))
        data = Labelled(batch, np.arange(len(classes)), labels, weight[keep])
        return Chains(data, classes, names, len(known_classes))
