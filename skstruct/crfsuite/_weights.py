"""The weights of a tagger, which a fit, a model file and a pickle all have in common."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp


class ChainWeights(NamedTuple):
    """A linear chain model over named features, which CRFsuite calls attributes."""

    classes: list[Any]  # the K labels
    names: list[str]  # the features
    states: sp.csr_array  # (n_features, K)
    transitions: np.ndarray  # (K, K), by label and next label

    def without_zeros(self) -> ChainWeights:
        """Drop the state weights that are 0, and the features that then have none."""
        states = self.states.copy()
        states.eliminate_zeros()
        used = np.flatnonzero(np.diff(states.indptr))
        return self._replace(names=[self.names[j] for j in used.tolist()], states=states[used])

    def state_features(self) -> dict[tuple[str, Any], float]:
        """Return the state weights by (feature, label)."""
        states = self.states.tocoo()
        entries = zip(states.row.tolist(), states.col.tolist(), states.data.tolist())
        return {(self.names[j], self.classes[k]): weight for j, k, weight in entries}

    def transition_features(self) -> dict[tuple[Any, Any], float]:
        """Return the transition weights that are not 0, by (label, next label)."""
        classes = self.classes
        pairs = np.argwhere(self.transitions).tolist()
        return {(classes[a], classes[b]): float(self.transitions[a, b]) for a, b in pairs}
