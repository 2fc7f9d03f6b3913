"""CRFsuite's set of weights and its stopping rule, around skstruct's solvers."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skstruct._data.batch import MAX_ITEMS, Batch, chain_edges
from skstruct._data.labelled import Labelled
from skstruct._data.odd_labels import warn_of_odd_labels
from skstruct._data.samples import starts_of
from skstruct._model.objective import Objective
from skstruct._model.weights.blocks import require_tables
from skstruct._model.weights.supported import SupportedKind
from skstruct._solvers.base import Step
from skstruct._solvers.lbfgs import Lbfgs
from skstruct._utils.memory import require_memory
from skstruct._utils.warn import warn
from skstruct.crfsuite._features import Vocabulary, as_sentences
from skstruct.crfsuite._labels import check_lengths, read_sentences
from skstruct.crfsuite.utils import flatten


def read_training(X: Any, y: Any) -> tuple[Labelled, list[Any], list[str]]:
    """The chains, their labels in order of first appearance, and the names of their columns."""
    sentences, taggings, vocabulary = as_sentences(X), read_sentences(y, "y"), Vocabulary()
    sizes = list(map(len, sentences))
    check_lengths(sizes, "X", taggings, "y")
    if not any(sizes):
        raise ValueError("X has no tokens, so there is nothing to learn from.")
    indptr, indices, data = vocabulary.encode(sentences, "X[{}]".format)
    names, starts = list(vocabulary.columns), starts_of(sizes)
    indptr = indptr.astype(np.int32) if indptr[-1] <= MAX_ITEMS else indptr
    features = sp.csr_array((data, indices, indptr), (starts[-1], max(len(names), 1)))
    position = {label: k for k, label in enumerate(dict.fromkeys(flatten(taggings)))}
    labels = np.fromiter(map(position.__getitem__, flatten(taggings)), np.int32)
    warn_of_odd_labels([label for label in position if isinstance(label, str)], "y")
    batch, classes = Batch(features, starts, *chain_edges(starts)), np.arange(len(position))
    return Labelled(batch, classes, labels, np.ones(len(sizes))), list(position), names


def find_support(
    data: Labelled, is_crf: bool, min_freq: float, all_states: bool, all_transitions: bool
) -> SupportedKind:
    """A weight needs its pair to occur, if only with the value 0, and to sum to ``min_freq``."""
    features = cast(sp.csr_array, data.batch.features)
    labels, n_labels = data.labels, len(data.classes)
    require_tables(n_labels, 1, has_edges=len(data.batch.edges) > 0)
    one_hot = sp.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    sums = one_hot @ features
    if all_states and min_freq <= 0:
        job = f"all_possible_states for {sums.shape[1]:,} features and {n_labels:,} labels"
        require_memory(12 * math.prod(sums.shape), job, "Leave it off, or use fewer features.")
        states = sp.csr_array(min_freq <= sums.toarray().T)
    else:
        pattern = (np.ones(features.nnz, bool), features.indices, features.indptr)
        label, column = (one_hot.astype(bool) @ sp.csr_array(pattern, features.shape)).nonzero()
        sums.sort_indices()
        found = np.ravel(sums[label, column]) if len(label) else np.empty(0)
        keep = found >= min_freq
        states = sp.csr_array((keep[keep], (column[keep], label[keep])), sums.shape[::-1])
    counts = np.zeros((n_labels, n_labels))
    np.add.at(counts, tuple(labels[data.batch.edges].T), 1)
    transitions = (counts >= min_freq) & ((counts > 0) | all_transitions)
    return SupportedKind(states, transitions, is_ragged=is_crf)


class ImpatientLbfgs(Lbfgs):
    """Also stops when J has fallen by less than a share ``delta`` in ``period`` iterations."""

    def __init__(self, period: int, delta: float) -> None:
        super().__init__()
        self.period, self.delta = period, delta

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        records = deque([math.inf], self.period + 1)
        for step in super().steps(objective, start, tol, max_iter):
            yield step
            if step.upper < records[-1]:
                records.append(step.upper)
                if self.period and records[0] - step.upper < self.delta * step.upper:
                    return


def warn_of_large_feature(data: Labelled, names: list[str]) -> None:
    """For a Frank-Wolfe fit that ended far from its optimum, if that is why."""
    features = cast(sp.csr_array, data.batch.features)
    if (sizes := np.abs(features.data)).max(initial=0) > 10:
        name = names[features.indices[sizes.argmax()]]
        warn(
            f"The fit ended far from its optimum, held back by {name!r}, which reaches "
            f"{sizes.max():.3g}. Scale that feature to about 1, or use algorithm='lbfgs'.",
            ConvergenceWarning,
        )
