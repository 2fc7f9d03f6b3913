"""The weights of a tagger, which a fit, a model file and a pickle all have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from skstruct._data.samples import starts_of
from skstruct._utils.stored import narrowest

# As a pickle holds a CSR matrix: its values, their labels, and how many each feature has.
Packed = tuple[np.ndarray, np.ndarray, np.ndarray]


class PairValues(NamedTuple):
    """A number for each weight of a model, such as the weight itself or its curvature."""

    states: sp.csr_array  # (n_features, K)
    transitions: np.ndarray  # (K, K), by label and next label

    @classmethod
    def of_attributes(cls, attributes: Mapping[str, Any]) -> PairValues:
        """Take the values from the attributes that a classifier would have."""
        return cls(sp.csr_array(attributes["coef_"].T), attributes["pairwise_coef_"][0])

    def as_attributes(self) -> dict[str, object]:
        return {"coef_": self.states.T, "pairwise_coef_": self.transitions[None]}

    @classmethod
    def unpacked(cls, states: Packed, transitions: np.ndarray) -> PairValues:
        values, labels, counts = states
        arrays = values.astype(np.float64), labels.astype(np.int32), starts_of(counts)
        return cls(sp.csr_array(arrays, (len(counts), len(transitions))), transitions)

    def packed(self, dtype: DTypeLike) -> tuple[Packed, np.ndarray]:
        states = self.states
        counts = np.diff(states.indptr)
        arrays = states.data.astype(dtype), narrowest(states.indices), narrowest(counts)
        return arrays, self.transitions.astype(dtype)

    def any(self) -> bool:
        return bool(self.states.data.any() or self.transitions.any())

    def zeros_like(self) -> PairValues:
        return PairValues(sp.csr_array(self.states.shape), np.zeros(self.transitions.shape))

    def where_not_zero(self, value: float) -> PairValues:
        """Put one value in the place of all that are not 0."""
        return PairValues(value * self.states.astype(bool), value * (self.transitions != 0))

    def grown(self, n_features: int, n_labels: int) -> PairValues:
        """Add features and labels at the end, with the value 0."""
        states = self.states.copy()
        states.resize((n_features, n_labels))
        return PairValues(states, np.pad(self.transitions, (0, n_labels - len(self.transitions))))

    def of_features(self, rows: np.ndarray) -> PairValues:
        return self._replace(states=self.states[rows])

    def updated(self, rows: np.ndarray, new: PairValues) -> PairValues:
        """Take the transitions of ``new``, and its states for the features in some rows."""
        n_features = self.states.shape[0]
        source = np.arange(n_features)
        source[rows] = n_features + np.arange(len(rows))
        return new._replace(states=sp.vstack([self.states, new.states], format="csr")[source])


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
