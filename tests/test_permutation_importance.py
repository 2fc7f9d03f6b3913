"""The fall in a score when one column is shuffled over all nodes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skstruct import CRFClassifier, Graph
from skstruct.inspection import permutation_importance
from skstruct.metrics import node_scorer
from skstruct.preprocessing import NodeTransformer

ROWS = np.random.default_rng(0).normal(size=(200, 3)).clip(0)
LABELS = (ROWS @ [2, 1, 0] > 1).astype(int)
X, Y = np.split(ROWS, 20), np.split(LABELS, 20)


def test_without_edges_it_estimates_what_scikit_learns_does_on_the_table():
    model = CRFClassifier(10).fit(ROWS, LABELS)
    options = {"scoring": ["accuracy", "roc_auc"], "n_repeats": 100, "random_state": 0}
    expected = inspection.permutation_importance(model, ROWS, LABELS, **options)
    found = permutation_importance(model, [Graph(part) for part in X], Y, **options)
    on_the_table = permutation_importance(model, ROWS, LABELS, **options)
    for name, result in expected.items():
        assert_allclose(found[name].importances_mean, result.importances_mean, atol=0.015)
        assert_allclose(found[name].importances_std, result.importances_std, atol=0.01)
        assert_array_equal(on_the_table[name].importances, result.importances)


@pytest.mark.parametrize(
    "form",
    [
        sp.csr_array,
        sp.coo_matrix,
        np.ndarray.tolist,
        lambda rows: pd.DataFrame(rows, index=np.arange(10)[::-1]),
        lambda rows: pl.DataFrame(rows),
    ],
)
def test_every_form_of_features_gives_the_same_result_and_is_left_as_it_was(form):
    model, graphs = CRFClassifier().fit(X, Y), [Graph.chain(form(part)) for part in X]
    before = model.predict_proba(graphs)[0]
    found = permutation_importance(model, graphs, Y, n_repeats=2)
    assert_array_equal(
        found.importances, permutation_importance(model, X, Y, n_repeats=2).importances
    )
    assert_array_equal(model.predict_proba(graphs)[0], before)


def test_a_column_that_is_constant_within_each_graph_is_shuffled_among_them():
    frames = [pd.DataFrame({"kind": ["uv"[i % 2]] * 4, "one": 1.0}) for i in range(20)]
    y = [frame["kind"] for frame in frames]
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["kind"]))
    model = make_pipeline(NodeTransformer(encoder), CRFClassifier()).fit(frames, y)
    options = {"scoring": node_scorer("balanced_accuracy"), "sample_weight": np.arange(20)}
    kind, one = permutation_importance(model, frames, y, **options).importances_mean
    assert kind > 0.25 and one == 0


def test_texts_are_refused_with_the_way_round():
    texts, y = [["red apple", "blue sea"]], [["fruit", "water"]]
    model = make_pipeline(NodeTransformer(CountVectorizer()), CRFClassifier()).fit(texts, y)
    with pytest.raises(ValueError, match=r"model\[:-1\].transform\(X\)"):
        permutation_importance(model, texts, y)
    assert permutation_importance(model[-1], model[:-1].transform(texts), y).importances.shape == (
        4,
        5,
    )
