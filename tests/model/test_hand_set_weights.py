"""Fitted attributes are public, so prediction follows them, and checks them."""

import numpy as np
import pytest
from oracles import random_data

from skstruct import Graph, StableM3NClassifier
from skstruct.inference import LPInference


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("coef_", lambda w: w[:, :1], "coef_ has shape"),
        ("intercept_", lambda w: w[:1], "intercept_ has shape"),
        ("pairwise_coef_", lambda w: w[0], "pairwise_coef_ has shape"),
        ("coef_", lambda w: w * np.nan, "NaN or infinity"),
        ("pairwise_coef_", lambda w: w - np.inf, "NaN or infinity"),
    ],
)
def test_weights_of_a_wrong_shape_or_not_finite_are_refused(name, change, message):
    X, y = random_data(0, "mixed")
    model = StableM3NClassifier().fit(X, y)
    setattr(model, name, change(getattr(model, name)))
    with pytest.raises(ValueError, match=message):
        model.predict(X)


@pytest.mark.parametrize("engine", ["auto", "cvxopt", "highs"])
def test_every_engine_predicts_a_best_labelling_of_a_forest_with_ties(engine):
    X = [Graph([[1.0], [-1.0]], [(0, 1)])]
    model = StableM3NClassifier(inference=LPInference(engine=engine)).fit(X, [[0, 1]])
    model.coef_, model.intercept_ = np.zeros((2, 1)), np.zeros(2)
    model.pairwise_coef_ = -np.eye(2)[None]
    assert sorted(model.predict(X)[0]) == [0, 1]
