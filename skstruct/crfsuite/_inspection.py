"""A tagger as a transformer and a ``CRFClassifier``, which is what the tools of inspection take."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._data.samples import object_array
from skstruct._estimators.crf import CRFClassifier
from skstruct.crfsuite._decoding import ChainModel
from skstruct.crfsuite._features import no_tokens
from skstruct.crfsuite._sentences import as_sentence
from skstruct.graph import Graph


class SentenceReader:
    """Turns sentences into chains, with a column for each feature that has a weight."""

    def __init__(self, model: ChainModel) -> None:
        self.model = model

    def get_feature_names_out(self, input_features: Any = None) -> list[str]:
        return self.model.weights.names

    def transform(self, X: Any) -> list[Graph]:
        vocabulary, graphs = self.model.vocabulary, []
        for sentence in X:
            tokens = no_tokens()
            vocabulary.read(as_sentence(sentence, "graph"), "graph", tokens)
            graphs.append(Graph.chain(vocabulary.as_matrix(tokens)))
        return graphs


def as_classifier(model: ChainModel) -> CRFClassifier:
    """Return a classifier with the same weights, whose classes are in the tagger's order."""
    classes, names, states, transitions = model.weights
    classifier = CRFClassifier(fit_intercept=False)
    classifier.classes_ = object_array(classes)
    classifier.coef_ = sp.csr_matrix(states.T)
    classifier.intercept_ = np.zeros(len(classes))
    classifier.pairwise_coef_ = transitions[None]
    classifier.n_features_in_ = len(names)
    classifier.n_edge_features_in_ = 0
    classifier._layout = (1, 1)
    classifier._edge_feature_names = None
    if model.class_weight is not None:
        classifier.class_weight_ = model.class_weight
    return classifier
