"""Cliques are checked where they come in, and reach the model or are refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from clique_oracles import random_cliques
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, assert_same_optimum
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    LatentClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
    TransductiveClassifier,
)
from skstruct.inference import Inference, LPInference, QPInference
from skstruct.model_selection import node_split
from skstruct.preprocessing import (
    EdgeFeatures,
    EdgeTransformer,
    NeighborFeatures,
    NodeScores,
    NodeTransformer,
)
from skstruct.stability import collective_stability

FEATURES, LABELS = np.eye(4), [0, 1, 0, 1]
GOOD = Graph(FEATURES, cliques=[(0, 1, 2)])


def parity_chains(n_chains, seed):
    """Each label is the sum of the two before it, modulo 2, and only the first two show."""
    rng, X, y = np.random.default_rng(seed), [], []
    for first in rng.integers(2, size=(n_chains, 2)):
        labels = np.resize([*first, first.sum() % 2], 8)
        X.append(Graph.chain((2.0 * labels[:, None] - 1) * (np.arange(8) < 2)[:, None], order=2))
        y.append(labels)
    return X, y


@pytest.mark.parametrize(
    "model",
    [
        CRFClassifier(),
        EGTM3NClassifier(),
        StableM3NClassifierCV([1, 3], [0.1], cv=2, inference="sum-product", factor_cost=0.5),
        LatentClassifier(CRFClassifier(), n_states=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_parity_is_learned_with_cliques_and_not_without(model):
    (X, y), (X_test, y_test) = parity_chains(40, 0), parity_chains(40, 1)
    assert pickle.loads(pickle.dumps(clone(model).fit(X, y))).score(X_test, y_test) == 1
    if not isinstance(model, LatentClassifier):  # hidden states can remember a label too
        X, X_test = ([graph.features for graph in part] for part in (X, X_test))
        assert clone(model).fit(X, y).score(X_test, y_test) < 0.9


def test_a_chain_has_a_clique_on_each_window():
    assert Graph.chain(FEATURES).cliques is None
    assert Graph.chain(FEATURES, order=3).cliques.tolist() == [[0, 1, 2, 3]]
    assert [Graph.chain(FEATURES[:n], order=2).cliques.shape for n in (0, 1, 2)] == [(0, 3)] * 3
    assert repr(Graph.chain(FEATURES, order=2)) == "Graph(4 nodes, 3 edges, 2 cliques)"
    for order in (0, 1.5, "2", True):
        with pytest.raises(ValueError, match="order must be"):
            Graph.chain(FEATURES, order=order)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"cliques": [(0, 1, 2), (3, 1, 3)]},
            r"X\[1\].cliques\[1\] is \[3, 1, 3\].*repeats node 3",
        ),
        ({"cliques": [(0, 1, 2), (0, 4, 1)]}, r"X\[1\].cliques\[1\] .* node 4, .*\(0 to 3\)"),
        ({"cliques": [(0, -1, 2)]}, r"X\[1\].cliques\[0\] .* node -1"),
        ({"cliques": np.array([(0, 1, 2**63)], np.uint64)}, r"X\[1\].cliques\[0\] .* 4 nodes"),
        ({"cliques": [(0, 1, 2), (0, 1.5, 2)]}, r"X\[1\].cliques\[1\] holds 1.5"),
        ({"cliques": [(0, None, 2)]}, r"X\[1\].cliques\[0\] holds nan"),
        ({"cliques": [(0, np.inf, 2)]}, r"X\[1\].cliques\[0\] holds inf"),
        ({"cliques": [("a", "b", "c")]}, r"X\[1\].cliques holds str"),
        ({"cliques": [(0, 1)]}, r"X\[1\].cliques has shape \(1, 2\).*belong in edges"),
        ({"cliques": [0, 1, 2]}, r"X\[1\].cliques has shape \(3,\)"),
        ({"cliques": [(0, 1, 2), (0, 1, 2, 3)]}, r"X\[1\].cliques must be .* same number"),
        ({"cliques": [{0, 1, 2}]}, r"X\[1\].cliques must be .* fixed order"),
        ({"cliques": np.ma.masked_equal([(0, 1, 2)], 1)}, r"X\[1\].cliques has masked"),
        (
            {"cliques": [(0, 1, 2, 3)]},
            r"X\[0\].cliques have 3 nodes each, but X\[1\].cliques have 4",
        ),
        ({"cliques": [(0, 1, 2)], "clique_features": [[1]]}, r"X\[0\] has no clique_features"),
    ],
)
def test_a_faulty_clique_is_named_in_fit_and_in_predict(fields, message):
    X = [GOOD, Graph(FEATURES, **fields)]
    with pytest.raises(ValueError, match=message):
        CRFClassifier().fit(X, [LABELS] * 2)
    with pytest.raises(ValueError, match=message):
        CRFClassifier().fit([GOOD], [LABELS]).predict(X)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (GOOD.replace(clique_features=[[1], [2]]), "has 2 rows, but the graph has 1 cliques"),
        (Graph.chain(FEATURES, clique_features=[[1], [2]]), "but the graph has 0 cliques"),
        (GOOD.replace(clique_features=[[np.nan]]), "contains NaN at clique 0, column 0"),
        (GOOD.replace(clique_features=[["a"]]), "encode them first"),
        (GOOD.replace(clique_features=pd.DataFrame({"kind": ["a"]})), "column 'kind'"),
    ],
)
def test_faulty_clique_features_are_named(graph, message):
    with pytest.raises(ValueError, match=rf"X\[0\].clique_features.*{message}"):
        CRFClassifier().fit([graph], [LABELS])


def test_cliques_that_differ_from_those_of_the_fit_are_refused():
    named = GOOD.replace(clique_features=pd.DataFrame({"a": [1.0], "b": [2.0]}))
    swapped = named.replace(clique_features=named.clique_features[["b", "a"]])
    for fitted, given, message in [
        (Graph.chain(FEATURES), GOOD, r"X\[1\] has cliques of 3 nodes.*fitted with no cliques"),
        (GOOD, Graph.chain(FEATURES, order=3), "of 4 nodes.*fitted with cliques of 3"),
        (GOOD, named, "has 2 clique_features.*fitted with no clique features"),
        (named, GOOD, "has no clique_features.*fitted with 2"),
        (named, swapped, "column 'b' where CRFClassifier was fitted with 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            CRFClassifier().fit([fitted], [LABELS]).predict([Graph(FEATURES), given])


def test_plain_arrays_and_tables_get_a_warning_from_a_model_with_cliques():
    model = CRFClassifier().fit([GOOD], [LABELS])
    with pytest.warns(UserWarning, match=r"pass Graph.chain\(x, order=2\)"):
        model.predict([FEATURES])
    with pytest.warns(UserWarning, match="X is a plain table"):
        model.predict(FEATURES)


def test_a_fit_to_chains_too_short_for_cliques_predicts_longer_ones():
    short = [Graph.chain(FEATURES[start : start + 2], order=2) for start in (0, 2)]
    model = CRFClassifier().fit(short, [[0, 1]] * 2)
    assert model.clique_coef_.shape == (1, 2, 2, 2) and not model.clique_coef_.any()
    found = (model.predict_proba([Graph.chain(FEATURES, order=order)]) for order in (1, 2))
    assert_same_arrays(*found, atol=1e-12)


def test_tables_of_huge_cliques_are_refused():
    with pytest.raises(MemoryError, match="width of 59"):
        CRFClassifier().fit([Graph(np.ones((60, 1)), cliques=[range(60)])], [np.arange(60) % 3])


def test_any_container_of_cliques_and_their_features_gives_the_same_model():
    X, y = random_cliques(0, "mixed", n_features=2)
    others = [
        graph.replace(
            cliques=np.asfortranarray(graph.cliques, float)
            if index % 2
            else graph.cliques.tolist(),
            clique_features=sp.coo_matrix(graph.clique_features),
        )
        for index, graph in enumerate(X)
    ]
    assert_allclose(*(CRFClassifier().fit(part, y).clique_coef_ for part in (X, others)))


class Own(Inference):
    solve = LPInference().solve
    regularizer = LPInference().regularizer


@pytest.mark.parametrize(
    "model",
    [
        StableM3NClassifier(),
        StableM3NClassifier(kappa=0),
        StableM3NClassifier(inference="lp"),
        StableM3NClassifier(inference=QPInference(engine="cvxopt")),
        StableM3NClassifier(inference=Own()),
        EGTM3NClassifier(inference="qp"),
        LatentClassifier(),
    ],
    ids=repr,
)
def test_a_backend_that_knows_only_edges_names_one_that_takes_cliques(model):
    with pytest.raises(ValueError, match=r"X\[1\] has cliques, but .* Use inference='exact'"):
        model.fit([Graph(FEATURES), GOOD], [LABELS] * 2)


def test_other_refusals_name_what_takes_cliques():
    X, y = [GOOD], [LABELS]
    model = StableM3NClassifier(inference="sum-product").fit(X, y).set_params(inference="qp")
    with pytest.raises(ValueError, match=r"X\[0\] has cliques, but QPInference"):
        model.predict(X)
    for solver in ("admm", "frank-wolfe", "douglas-rachford"):
        with pytest.raises(ValueError, match=r"knows only edges.*Use 'cutting-plane'"):
            StableM3NClassifier(inference="exact", solver=solver).fit(X, y)
    with pytest.raises(ValueError, match="With cliques, l1_ratio needs inference='sum-product'"):
        StableM3NClassifier(inference="exact", l1_ratio=0.5).fit(X, y)
    with pytest.raises(ValueError, match=r"X\[0\] has cliques.*LatentClassifier"):
        TransductiveClassifier(CRFClassifier()).fit(X, y)
    without = TransductiveClassifier().fit([Graph(FEATURES)], y)
    with pytest.raises(ValueError, match="fitted with no cliques"):
        without.predict(X)


@pytest.mark.parametrize(
    "step",
    [
        NodeTransformer(StandardScaler()),
        EdgeTransformer(StandardScaler()),
        NeighborFeatures(),
        EdgeFeatures(),
        NodeScores(GaussianNB(), cv=2),
    ],
    ids=lambda step: type(step).__name__,
)
def test_transformers_keep_cliques(step):
    X, y = random_cliques(0, "chain", (9, 8, 7, 9), n_features=2)
    for before, after in zip(X * 2, step.fit_transform(X, y) + step.transform(X)):
        assert after.cliques is before.cliques and after.clique_features is before.clique_features
    assert make_pipeline(step, CRFClassifier()).fit(X, y)[-1].clique_coef_.shape == (2, 3, 3, 3)


def test_folds_of_one_graphs_nodes_keep_its_cliques():
    labels = np.resize([0, 1, 1], 90)
    graph = Graph.chain(np.ones((90, 1)), order=2)
    X, y, cv = node_split(graph, labels, 5)
    assert all(copy.cliques is graph.cliques for copy in X)
    assert_array_equal(cross_val_score(CRFClassifier(10), X, y, cv=cv), 1)


def test_a_change_reaches_other_nodes_through_cliques_alone():
    X, y = parity_chains(20, 0)
    X = [graph.replace(edges=None) for graph in X]
    assert collective_stability(CRFClassifier().fit(X, y), X[0], random_state=0).max > 2


@pytest.mark.parametrize("shape", ["chain", "mixed"])
@pytest.mark.parametrize(
    "estimator",
    [CRFClassifier(tol=1e-6), StableM3NClassifier(inference="sum-product", factor_cost=0.5)],
    ids=repr,
)
def test_hidden_labels_that_candidates_settle_give_the_plain_optimum(estimator, shape):
    X, y = random_cliques(0, shape)
    X = [
        g.replace(candidates=[[k] if i == 1 else None for i, k in enumerate(own)])
        for g, own in zip(X, y)
    ]
    hidden = [np.where(np.arange(len(own)) == 1, None, own) for own in y]
    latent = LatentClassifier(clone(estimator), n_states=1).fit(X, hidden)
    plain = clone(estimator).fit(X, y)
    if estimator.factor_cost:  # a factor with a hidden label costs nothing
        assert latent.objective_ < plain.dual_objective_
        plain.set_params(factor_cost=0).fit(X, y)
        latent.set_params(estimator__factor_cost=0).fit(X, hidden)
    assert_same_optimum(latent.estimator_, plain)
