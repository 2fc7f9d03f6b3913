"""The labels that each node may take."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    assert_same_arrays,
    assert_same_optimum,
    best_marginals,
    enumerate_gibbs,
    enumerate_scores,
    potentials,
    random_data,
    weights,
    with_candidates,
)
from scipy.special import softmax
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    StableM3NClassifier,
    StableM3NClassifierCV,
    TransductiveClassifier,
)
from skstruct.datasets import make_linked_pages
from skstruct.inspection import explain_node
from skstruct.model_selection import node_split
from skstruct.preprocessing import EdgeFeatures, NeighborFeatures, NodeScores, NodeTransformer

Stable = StableM3NClassifier
ROWS, LABELS = np.eye(3), ["a", "b", "c"]


def allowed(graph):
    return np.array([[entry is None or k in entry for k in range(3)] for entry in graph.candidates])


def restricted(model, graph, depth=np.inf):
    unary, edges, pairwise = potentials(model, graph)
    return np.where(allowed(graph), unary, -depth), edges, pairwise


def misleading(shape):
    """Candidates that mostly leave the likeliest label out."""
    X, y = random_data(1, shape, 6)
    return with_candidates(X, (np.array(y) + 1) % 3)


@pytest.mark.parametrize("shape", ["forest", "cycles"])
def test_predictions_are_those_of_enumeration_over_the_candidates(shape):
    model, X = CRFClassifier(inference="exact").fit(*random_data(0, "mixed")), misleading(shape)
    listings = [enumerate_scores(*restricted(model, graph)) for graph in X]
    assert_same_arrays(model.predict(X), [rows[scores.argmax()] for rows, scores in listings])
    expected = [enumerate_gibbs(*restricted(model, graph), 1)[1] for graph in X]
    assert_same_arrays(model.predict_proba(X), expected, atol=1e-12)
    assert_same_arrays(model.predict_top_k(X, 3)[1], [-np.sort(-s)[:3] for _, s in listings], 1e-9)
    scores = [np.where(allowed(g), s, -np.inf) for g, s in zip(X, model.decision_function(X))]
    assert_same_arrays([softmax(part, axis=1) for part in scores], expected, atol=1e-9)


@pytest.mark.parametrize("shape", ["forest", "cycles"])
def test_a_qp_keeps_to_the_candidates(shape):
    model, X = Stable(kappa=1).fit(*random_data(0, "mixed")), misleading(shape)
    expected = [best_marginals(*restricted(model, graph, 100), "qp", 1)[1] for graph in X]
    assert_same_arrays(model.predict_proba(X), expected, atol=5e-3)
    assert_same_arrays([part.argmax(1) for part in model.decision_function(X)], model.predict(X))
    why = explain_node(model, X[0], 3)
    assert why.label == X[0].candidates[3][0]
    assert_allclose(why.own + why.pulls.sum(axis=0), why.scores)


def test_many_short_chains_train_as_they_do_alone():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=(64, 4))
    X = with_candidates([Graph.chain(rng.normal(size=(4, 2)) + k[:, None]) for k in y], y)
    turned = [graph.replace(edges=graph.edges[::-1]) for graph in X]
    assert_same_optimum(*(CRFClassifier(tol=1e-8).fit(graphs, list(y)) for graphs in (X, turned)))


FORMS = {
    "lists": [["a", "b"], None, ["c"]],
    "sets, NaN and a bare label": [{"a", "b"}, np.nan, "c"],
    "arrays": np.array([np.array(["b", "a"]), None, np.array(["c", "c"])], object),
    "pandas": pd.Series([("a", "b"), pd.NA, ["c"]], index=[7, 8, 9]),
    "polars": pl.Series([["a", "b"], None, ["c"]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_says_the_same(form):
    X, expected = (
        [Graph.chain(ROWS, candidates=FORMS[form]), ROWS],
        [[1, 1, 0], [1, 1, 1], [0, 0, 1]],
    )
    first, second = CRFClassifier().fit(X, [LABELS] * 2).predict_proba(X)
    assert_array_equal(first > 0, expected)
    assert second.all()
    assert_array_equal(CRFClassifier().fit([ROWS], [LABELS]).predict_proba(X[:1])[0] > 0, expected)


def test_every_constructor_takes_them():
    entries, network = FORMS["lists"], nx.path_graph(3)
    nx.set_node_attributes(network, {0: entries[0], 2: entries[2]}, "may")
    nodes, links = (
        pd.DataFrame({"x": [1, 2, 3], "may": entries}),
        pd.DataFrame({"source": [0], "target": [1]}),
    )
    graphs = [
        Graph.grid(np.ones((1, 3)), candidates=entries),
        Graph.from_adjacency(np.ones((3, 1)), np.eye(3), candidates=entries),
        Graph.from_networkx(network, candidates="may"),
        Graph.from_pandas(nodes, links, candidates="may"),
    ]
    for graph in pickle.loads(pickle.dumps(graphs)):
        assert list(graph.candidates) == entries and graph.features.shape == (3, 1)
    with pytest.raises(ValueError, match="No node has the attribute 'mya'"):
        Graph.from_networkx(network, [], candidates="mya")


@pytest.mark.parametrize("kind", [Stable, EGTM3NClassifier, CRFClassifier, TransductiveClassifier])
def test_a_true_label_outside_its_candidates_is_named(kind):
    X = [ROWS, Graph.chain(ROWS, candidates=[None, None, ["a", "b"]])]
    with pytest.raises(
        ValueError, match=r"y\[1\]\[2\] is 'c', but X\[1\].candidates\[2\] is \['a', 'b'\]"
    ):
        kind().fit(X, [LABELS, [None, "b", "c"]])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"candidates": [None, None]}, r"X\[1\].candidates has 2 entries, but the graph has 3"),
        ({"candidates": {0: [1]}}, r"X\[1\].candidates is a dict"),
        ({"candidates": [None, [], None]}, r"X\[1\].candidates\[1\] is \[\].*none of the classes"),
        ({"candidates": [None, ["0"], None]}, r"X\[1\].candidates\[1\] is \['0'\].*none of"),
        ({"candidates": [None, None, [[0, 1]]]}, r"X\[1\].candidates\[2\] is \[\[0, 1\]\]"),
        ({"candidates": np.eye(3, dtype=bool)}, r"X\[1\].candidates\[0\].*looks like a mask"),
        ({"candidates": [{0: False, 1: True}] * 3}, r"X\[1\].candidates\[0\] is .0: False"),
        ({"candidates": np.eye(3)}, r"X\[1\].candidates\[0\].*looks like a mask"),
        (
            {"candidates": [None, None, [0]], "observed": [None, 1, 2]},
            r"observed\[2\] is 2.*its candidates",
        ),
    ],
)
def test_bad_candidates_are_named(fields, message):
    with pytest.raises(ValueError, match=message):
        CRFClassifier().fit([ROWS], [[0, 1, 2]]).predict(
            [ROWS, Graph.chain(ROWS).replace(**fields)]
        )


def test_a_candidate_that_fit_never_saw_is_ignored_with_a_warning():
    X = [Graph.chain(ROWS, candidates=[["a", "z"], None, None])]
    model = CRFClassifier().fit(X, [LABELS])
    with pytest.warns(UserWarning, match=r"X\[0\].candidates\[0\] is \['a', 'z'\]"):
        assert model.predict_proba(X)[0][0].tolist() == [1, 0, 0]


def test_unlabelled_nodes_take_their_candidates_with_them():
    X, y = random_data(0, "forest", 4)
    X = [graph.replace(edges=None) for graph in with_candidates(X, y)]
    rest = [Graph(graph.features[1:], candidates=graph.candidates[1:]) for graph in X]
    model = CRFClassifier().fit(X, [[None, *labels[1:]] for labels in y])
    assert_allclose(weights(model), weights(CRFClassifier().fit(rest, [k[1:] for k in y])))


def test_transformers_splitters_and_wrappers_keep_them():
    [graph], [labels] = make_linked_pages(1, 80, random_state=0)
    classes, wrong = np.unique(labels), np.roll(labels, 1)
    graph = graph.replace(candidates=[{k, other} for k, other in zip(labels, wrong)])
    steps = NodeScores(BernoulliNB(), 2), NodeTransformer(StandardScaler()), NeighborFeatures(1)
    assert (
        make_pipeline(*steps, EdgeFeatures()).fit_transform([graph], [labels])[0].candidates
        is graph.candidates
    )
    assert all(copy.candidates is graph.candidates for copy in node_split(graph, labels, 2)[0])
    search = StableM3NClassifierCV([0.1], [0.1], 2).fit([graph], [labels])
    known = np.where(np.arange(80) < 40, labels, None)
    known[[np.flatnonzero(labels == k)[0] for k in classes]] = classes
    for found in (
        search.predict([graph])[0],
        TransductiveClassifier().fit([graph], [known]).transduction_[0],
    ):
        assert ((found == labels) | (found == wrong)).all()
