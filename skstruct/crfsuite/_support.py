"""Which pairs have a weight, by CRFsuite's rules."""

from __future__ import annotations

import math
from typing import NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from skstruct._data.labelled import Labelled
from skstruct._model.weights.blocks import require_tables
from skstruct._utils.memory import require_memory


class SupportRules(NamedTuple):
    """A pair has a weight if it occurs, if only with the value 0, and sums to ``min_freq``.

    Each occurrence counts with its sentence's weight. The two flags waive the first condition.
    """

    min_freq: float
    all_states: bool
    all_transitions: bool

    def states(self, data: Labelled) -> sp.csr_array:
        """Return an (n_features, K) mask. Only labelled tokens count."""
        features = cast(sp.csr_array, data.batch.features)
        known = np.flatnonzero(data.labels >= 0).astype(features.indices.dtype)
        weight = data.graph_weight.repeat(data.sizes)[known]
        shape = len(data.classes), len(data.labels)
        by_label = sp.csr_array((weight, (data.labels[known], known)), shape)
        sums = by_label @ features
        if self.all_states and self.min_freq <= 0:
            job = f"all_possible_states for {sums.shape[1]:,} features and {shape[0]:,} labels"
            require_memory(12 * math.prod(sums.shape), job, "Leave it off, or use fewer features.")
            return sp.csr_array(self.min_freq <= sums.toarray().T)
        pattern = (np.ones(features.nnz, bool), features.indices, features.indptr)
        label, column = (by_label.astype(bool) @ sp.csr_array(pattern, features.shape)).nonzero()
        sums.sort_indices()
        found = np.ravel(sums[label, column]) if len(label) else np.empty(0)
        keep = found >= self.min_freq
        return sp.csr_array((keep[keep], (column[keep], label[keep])), sums.shape[::-1])

    def transitions(self, data: Labelled) -> np.ndarray:
        """Return a (K, K) mask. If some token has no label, any pair may have occurred."""
        n_labels, edges = len(data.classes), data.batch.edges
        require_tables(n_labels, 1, has_edges=len(edges) > 0)
        pairs = data.labels[edges]
        is_known = (pairs >= 0).all(axis=1)
        weight = data.graph_weight.repeat(np.diff(data.batch.edge_starts))
        counts = np.zeros((n_labels, n_labels))
        np.add.at(counts, tuple(pairs[is_known].T), weight[is_known])
        may_occur = (counts > 0) | self.all_transitions | (not is_known.all())
        return may_occur & (counts >= self.min_freq)
