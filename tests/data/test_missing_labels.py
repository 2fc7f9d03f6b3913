"""A fit leaves out unlabelled nodes, and every way to mark a label as missing means the same."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import assert_same_arrays, clamped, enumerate_gibbs, observing, random_data, weights

from skstruct import CRFClassifier, Graph

MISSING = {
    "None": lambda labels, hide: np.where(hide, None, labels).tolist(),
    "NaN": lambda labels, hide: np.where(hide, np.nan, labels),
    "NaN among strings": lambda labels, hide: [
        np.nan if h else str(k) for k, h in zip(labels, hide)
    ],
    "masked": lambda labels, hide: np.ma.array(np.where(hide, 99, labels), mask=hide),
    "pd.NA": lambda labels, hide: pd.Series(labels, dtype="Int64").mask(hide),
    "categorical": lambda labels, hide: pd.Series(labels).astype("category").mask(hide),
}


@pytest.mark.parametrize("form", MISSING)
def test_fit_learns_from_the_subgraph_of_labelled_nodes(form):
    X, y = random_data(0, "cycles", n_nodes=7, n_edge_features=2)
    hide, subgraphs = np.isin(np.arange(7), [1, 4]), []
    for graph in X:
        kept = ~hide[graph.edges].any(axis=1)
        edges = np.searchsorted(np.flatnonzero(~hide), graph.edges[kept])
        subgraphs.append(Graph(graph.features[~hide], edges, graph.edge_features[kept]))
    expected = CRFClassifier().fit(subgraphs, [labels[~hide] for labels in y])
    partial = [MISSING[form](labels, hide) for labels in y]
    model = CRFClassifier().fit([*X, X[0]], [*partial, [None] * 7])
    assert_allclose(weights(model), weights(expected), atol=1e-9)


@pytest.mark.parametrize("form", MISSING)
def test_every_form_of_observed_clamps_the_same_nodes(form):
    X, y = random_data(0, "forest")
    hide = np.arange(5) != 2
    model = CRFClassifier().fit(X, [MISSING[form](labels, ~hide) for labels in y])
    seen = [graph.replace(observed=MISSING[form](labels, hide)) for graph, labels in zip(X, y)]
    expected = [enumerate_gibbs(*clamped(model, graph), 1)[1] for graph in observing(X, y, [2])]
    assert_same_arrays(model.predict_proba(seen), expected, atol=1e-10)


def test_fit_warns_when_few_edges_join_labelled_nodes():
    labels = [i // 2 % 2 if i % 2 else None for i in range(30)]
    with pytest.warns(UserWarning, match="0 of 29 edges") as caught:
        CRFClassifier().fit([np.eye(30)], [labels])
    assert caught[0].filename == __file__


def test_fit_refuses_a_node_that_is_observed_but_unlabelled():
    X, y = random_data(0, "forest")
    with pytest.raises(ValueError, match=r"Node 4 of X\[1\].*refit=False.*StableM3NClassifierCV"):
        CRFClassifier().fit(observing(X, y, [4]), [y[0], [*y[1][:4], None], y[2]])
