"""Labels of any type come back as they were given, and an unseen one counts as an error."""

import numpy as np
import pandas as pd
import pytest
from oracles import random_data
from sklearn.model_selection import cross_val_score

from skstruct import CRFClassifier, StableM3NClassifier


@pytest.mark.parametrize(
    "names",
    [["a", "bb", "é"], [False, True], [-5, 7, 2**62 + 1], [1.0, 2.0], ["None", "nan"]],
    ids=str,
)
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_labels_come_back_as_they_were_given(names, wrap):
    X, y = random_data(0, "mixed", n_labels=len(names))
    model = CRFClassifier().fit(X, [wrap([names[k] for k in labels]) for labels in y])
    expected = [[names[k] for k in labels] for labels in CRFClassifier().fit(X, y).predict(X)]
    assert repr([labels.tolist() for labels in model.predict(X)]) == repr(expected)


def test_integer_labels_of_mixed_signedness_stay_distinct_integers():
    X, names = [np.eye(2)] * 2, [2**60, 2**60 + 1]
    model = CRFClassifier().fit(X, [np.array(names, np.uint64), np.array(names, np.int64)])
    assert model.classes_.tolist() == names
    names = [1, 2**63 + 1]
    assert CRFClassifier().fit(X, [names, names]).classes_.tolist() == names


def test_a_class_that_training_lacks_counts_as_an_error():
    X, y = [np.eye(3)] * 3, [np.array(list(word)) for word in ("aba", "aba", "abz")]
    assert CRFClassifier().fit(X[:2], y[:2]).score(X[2:], y[2:]) == pytest.approx(2 / 3)
    model = StableM3NClassifier(class_weight={"a": 1, "b": 1, "z": 1}, kappa=0)
    assert cross_val_score(model, X, y, cv=3, error_score="raise")[2] == pytest.approx(2 / 3)
