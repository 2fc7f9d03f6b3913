"""The k best labellings, the score and probability of one, and models with exact inference."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    assert_same_arrays,
    assert_same_optimum,
    enumerate_gibbs,
    enumerate_scores,
    potentials,
    random_data,
)
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
    TransductiveClassifier,
)
from skstruct.inference import ExactInference

Stable = StableM3NClassifier


def with_weights(model, seed=0, n_labels=3, n_edge_features=0, whole=False):
    """A model of three features with random weights; whole numbers make ties."""
    rng = np.random.default_rng(seed)
    X, y = random_data(0, "forest", n_labels, n_labels=n_labels, n_edge_features=n_edge_features)
    model = clone(model).set_params(tol=1).fit(X, y)
    for name in ("coef_", "intercept_", "pairwise_coef_"):
        values = rng.normal(size=getattr(model, name).shape)
        setattr(model, name, values.round() if whole else values)
    return model


def graphs(seed, n_edge_features=0, whole=False):
    """Forests and cycles, with parallel edges, and some labels observed."""
    X, y = random_data(seed, "mixed", 8, n_nodes=6, n_edge_features=n_edge_features)
    for index, graph in enumerate(X):
        edges, features = graph.edges, graph.features.round() if whole else graph.features
        take = np.r_[0 : len(edges), 0] if index % 3 == 0 else slice(None)
        extra = graph.edge_features[take] if n_edge_features else None
        observed = [k if i in (1, 4) else None for i, k in enumerate(y[index])]
        X[index] = Graph(features, edges[take], extra, observed=observed if index > 3 else None)
    return X, y


def listing(model, graph, rules=()):
    """Every labelling and its score, which is −∞ if it is not allowed."""
    labellings, scores = enumerate_scores(*potentials(model, graph))
    for node, label in enumerate(() if graph.observed is None else graph.observed):
        if label is not None:
            scores[labellings[:, node] != label] = -np.inf
    sources, targets = labellings[:, graph.edges[:, 0]], labellings[:, graph.edges[:, 1]]
    starts = labellings[:, np.setdiff1d(np.arange(graph.n_nodes), graph.edges[:, 1])]
    for source, target in rules:
        broken = starts == target if source is None else (sources == source) & (targets == target)
        scores[broken.any(axis=1)] = -np.inf
    return labellings, scores


def place(labellings, n_labels=3):
    return labellings @ n_labels ** np.arange(labellings.shape[-1])[::-1]


def assert_top(model, X, k, rules=()):
    for graph, labellings, scores in zip(X, *model.predict_top_k(X, k), strict=True):
        every, places = listing(model, graph, rules)[1], place(labellings, len(model.classes_))
        assert_allclose(scores, np.sort(every[every > -np.inf])[::-1][:k], atol=1e-9)
        assert_allclose(every[places], scores, atol=1e-9)
        assert len(set(places)) == len(places) and (np.diff(scores) <= 0).all()


@pytest.mark.parametrize("k", [1, 2, 7, 100, 10**12])
@pytest.mark.parametrize(("n_edge_features", "whole"), [(0, False), (0, True), (2, False)])
@pytest.mark.parametrize("rules", [[], [(0, 1), (None, 2)]], ids=["free", "rules"])
def test_the_k_best_are_those_of_enumeration(k, n_edge_features, whole, rules):
    model = with_weights(Stable(forbidden_pairs=rules), k, 3, n_edge_features, whole)
    X = graphs(k, n_edge_features, whole)[0]
    assert_top(model, [g for g in X if listing(model, g, rules)[1].max() > -np.inf], k, rules)


@pytest.mark.parametrize("engine", ["auto", "highs"])
@pytest.mark.parametrize("whole", [False, True])
def test_the_k_best_of_a_search_are_those_of_enumeration(engine, whole):
    model = with_weights(Stable(inference=ExactInference(engine=engine)), 1, whole=whole)
    X, _ = random_data(1, "cycles", 2, n_nodes=11)
    X = [graph.replace(features=graph.features.round() if whole else graph.features) for graph in X]
    assert_top(model, X + graphs(2)[0][:5], 6)


@pytest.mark.parametrize("n_labels", [2, 3])
def test_the_k_best_of_a_wide_graph_are_those_of_its_few_doubtful_nodes(n_labels):
    rng, model = np.random.default_rng(0), with_weights(Stable(), n_labels=n_labels)
    model.coef_, model.intercept_ = np.eye(n_labels, 3), np.zeros(n_labels)
    model.pairwise_coef_ = 0.3 * np.eye(n_labels)[None]
    sure = rng.integers(n_labels, size=(50, 50))
    image, doubtful = 99 * np.eye(3)[sure], np.r_[0, 1, 50, 51, 777, 778, 2000]
    image.reshape(-1, 3)[doubtful] = rng.normal(size=(7, 3))
    graph, every = Graph.grid(image), np.tile(sure.ravel(), (n_labels**7, 1))
    every[:, doubtful] = np.indices((n_labels,) * 7).reshape(7, -1).T
    totals = graph.features[np.arange(2500), every].sum(axis=1)
    totals += 0.3 * (every[:, graph.edges[:, 0]] == every[:, graph.edges[:, 1]]).sum(axis=1)
    (labellings,), (scores,) = model.predict_top_k([graph], 30)
    assert_array_equal(labellings, every[np.argsort(-totals)[:30]])
    assert_allclose(scores, np.sort(totals)[::-1][:30], rtol=1e-12)


@pytest.mark.parametrize("whole", [False, True])
def test_the_first_of_the_k_best_of_a_forest_is_the_prediction(whole):
    model = with_weights(CRFClassifier(), whole=whole)
    X = [g.replace(features=g.features.round()) for g in random_data(0, "forest", 40, 9)[0]]
    for k in (1, 5):
        assert_same_arrays([rows[0] for rows in model.predict_top_k(X, k)[0]], model.predict(X))


@pytest.mark.parametrize("n_edge_features", [0, 2])
@pytest.mark.parametrize("inference", ["sum-product", "exact"])
def test_scores_and_probabilities_of_labellings_are_those_of_enumeration(
    inference, n_edge_features
):
    model = with_weights(CRFClassifier(inference=inference), 0, 3, n_edge_features)
    model.set_params(forbidden_pairs=[(0, 1)])
    X, y = graphs(1, n_edge_features)
    y[-1] = (y[-1] + 1) % 3
    every = [listing(model, graph)[1] for graph in X]
    scores = np.array([own[place(labels)] for own, labels in zip(every, y)])
    assert scores[-1] == -np.inf
    y[-2] = [None if node == 4 else label for node, label in enumerate(y[-2])]
    assert_allclose(model.labelling_score(X, y), scores)
    assert_allclose(model.labelling_log_proba(X, y), scores - logsumexp(every, axis=1))


def test_a_probability_that_is_approximate_says_so_and_errs_low():
    model, graph = with_weights(CRFClassifier()), Graph.grid(np.zeros((40, 40, 3)))
    model.intercept_, model.pairwise_coef_ = np.zeros(3), 0 * model.pairwise_coef_
    X, y = [np.zeros((2, 3)), graph], [[0, 0], np.zeros(1600, int)]
    with pytest.warns(UserWarning, match=r"X\[1\] is too wide.*approximate"):
        assert_allclose(model.labelling_log_proba(X, y), -np.log(3) * np.array([2, 1600]))
    with pytest.raises(MemoryError, match=r"X\[1\].*width of 40"):
        model.set_params(inference="exact").labelling_log_proba(X, y)
    assert not model.predict(X)[1].any()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0, 1], [0, 1]], r"y\[1\] has 2 labels, but graph 1 has 3 nodes"),
        ([[0, 1], [0, 7, 1]], r"y\[1\]\[1\] is 7, which is not among"),
        ([[0, 1], [0, 1, None]], r"y\[1\]\[2\] is missing"),
        ([[0, 1]], "X has 2 graphs, but y has 1"),
        ([0, 1], r"y\[0\] has 1 labels"),
    ],
)
def test_a_bad_labelling_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        with_weights(Stable()).labelling_score([np.ones((2, 3)), np.ones((3, 3))], y)


def test_bad_calls_are_refused():
    model, X = (
        with_weights(Stable(forbidden_pairs=[(None, k) for k in range(3)])),
        [np.ones((2, 3))],
    )
    with pytest.raises(ValueError, match="k must be an integer >= 1"):
        model.predict_top_k(X, 0)
    with pytest.raises(ValueError, match=r"No labelling of X\[0\] meets forbidden_pairs"):
        model.predict_top_k(X, 2)
    with pytest.raises(MemoryError, match="Lower k"):
        model.predict_top_k([np.ones((50, 3))], 10**12)
    for method in (Stable().predict_top_k, CRFClassifier().labelling_log_proba):
        with pytest.raises(NotFittedError):
            method(X, 1)


def test_tables_empty_graphs_kernels_and_names_of_classes_are_served():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), np.array(list("abc"))[rng.integers(3, size=30)]
    model = CRFClassifier(kernel="rbf").fit(X, y)
    labels, scores = model.predict_top_k(X, 5)
    assert_array_equal(labels, model.classes_[np.argsort(-model.predict_proba(X), axis=1)])
    assert_allclose(scores[:, 1], model.labelling_score(X, labels[:, 1]))
    assert_allclose(
        np.exp(model.labelling_log_proba(X, labels[:, 0])), model.predict_proba(X).max(1)
    )
    labellings, scores = model.predict_top_k([X[:0], X[:2]], 4)
    assert labellings[0].shape == (1, 0) and scores[0] == [0] and labellings[1].shape == (4, 2)


def test_results_depend_on_neither_threads_nor_other_graphs():
    model, (X, y) = with_weights(CRFClassifier(inference="exact")), random_data(0, "mixed", 900, 6)
    alone = [model.predict_proba(X[-3:]), *model.predict_top_k(X[-3:], 4), model.predict(X[-3:])]
    model.set_params(n_jobs=2)
    together = [model.predict_proba(X), *model.predict_top_k(X, 4), model.predict(X)]
    for one, other in zip(alone, together):
        assert_same_arrays(one, other[-3:])
    assert_array_equal(
        model.labelling_log_proba(X, y)[-3:], model.labelling_log_proba(X[-3:], y[-3:])
    )
    fits = [CRFClassifier(inference="exact", n_jobs=n).fit(X[:200], y[:200]) for n in (1, 2)]
    assert_same_optimum(*fits)


@pytest.mark.parametrize("model", [Stable(), EGTM3NClassifier(), CRFClassifier()], ids=str)
def test_a_fitted_model_switches_to_exact_inference(model):
    model, X = with_weights(model, 3, n_edge_features=2), graphs(0, 2)[0]
    model = pickle.loads(pickle.dumps(model.set_params(inference=ExactInference(time_limit=5))))
    listings = [listing(model, graph) for graph in X]
    assert_same_arrays(model.predict(X), [rows[scores.argmax()] for rows, scores in listings])
    likeliest = [part.argmax(axis=1) for part in model.predict_proba(X)]
    assert_same_arrays([part.argmax(axis=1) for part in model.decision_function(X)], likeliest)
    if isinstance(model, CRFClassifier):
        expected = [enumerate_gibbs(*potentials(model, graph), 1)[1] for graph in X[:4]]
        assert_same_arrays(model.predict_proba(X[:4]), expected, atol=1e-12)
    else:
        assert_same_arrays(likeliest, model.predict(X))


def test_a_prediction_out_of_time_warns_and_names_its_graph():
    model = with_weights(Stable(inference=ExactInference(time_limit=0)), n_edge_features=2)
    X = [random_data(0, "cycles", 1, n, n_edge_features=2)[0][0] for n in (5, 80)]
    for method in (model.predict, model.predict_proba, lambda X: model.predict_top_k(X, 2)):
        with pytest.warns(ConvergenceWarning, match=r"X\[1\].*time limit of 0 s"):
            method(X)
    with pytest.warns(ConvergenceWarning):
        assert len(np.unique(model.predict_top_k(X, 50)[0][1], axis=0)) == 50


def test_label_sets_are_ranked_and_scored():
    X, y = make_multilabel_classification(40, 5, n_classes=5, random_state=0)
    model = MultiLabelClassifier(CRFClassifier(0.1)).fit(X, y)
    (sets, scores), log_proba = model.predict_top_k(X, 3), model.labelling_log_proba(X, y)
    for row in range(40):
        unary = model.coef_ @ X[row] + model.intercept_
        rows, every = enumerate_scores(unary, model.pairs_, model.pairwise_coef_)
        assert_array_equal(sets[row], rows[np.argsort(-every)[:3]])
        assert log_proba[row] == pytest.approx(every[place(y[row], 2)] - logsumexp(every))
    assert_allclose(model.labelling_score(X, sets[:, 2]), scores[:, 2])
    assert_array_equal(model.set_params(estimator__inference="exact").predict(X), sets[:, 0])
    assert model.estimator_.inference == "exact"
    assert not hasattr(MultiLabelClassifier(), "labelling_log_proba")


def test_a_search_and_a_transductive_model_pass_the_methods_on():
    X, y = random_data(0, "cycles", 6, 6)
    search = StableM3NClassifierCV([0.1, 1], [0], 2, inference="exact").fit(X, y)
    assert search.set_params(inference="lp").best_estimator_.inference == "lp"
    filler = TransductiveClassifier(CRFClassifier(inference="exact")).fit(X, y)
    for model in (search, filler):
        labellings, scores = model.predict_top_k(X, 2)
        second = model.labelling_score(X, [rows[1] for rows in labellings])
        assert_allclose(second, [own[1] for own in scores])
    assert (filler.labelling_log_proba(X, y) < 0).all()
