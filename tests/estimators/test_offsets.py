"""Fixed scores for each node and class, with every other feature."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    assert_same_arrays,
    enumerate_gibbs,
    enumerate_scores,
    potentials,
    random_data,
    with_offsets,
)
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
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
from skstruct.datasets import make_linked_pages
from skstruct.inspection import explain_node, top_features
from skstruct.preprocessing import NodeScores, NodeTransformer
from skstruct.stability import collective_stability

MODELS = [StableM3NClassifier(), StableM3NClassifier(kappa=0), CRFClassifier(), EGTM3NClassifier()]
NAMES = np.array(["ant", "bee", "cat"])


def runs(seed=0, strength=1.5, n_graphs=12):
    """Chains without features, whose labels come in runs and whose offsets are noisy."""
    rng = np.random.default_rng(seed)
    y = [rng.permutation(3).repeat(5) for _ in range(n_graphs)]
    scores = [strength * np.eye(3)[labels] + rng.normal(size=(15, 3)) for labels in y]
    return [Graph.chain(offsets=table) for table in scores], y


def half_hidden(y):
    return [np.where(np.arange(len(labels)) % 3 == 1, None, labels) for labels in y]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("shape", ["forest", "cycles"])
def test_a_models_unaries_as_offsets_under_its_table_give_its_predictions(model, shape):
    X, y = random_data(0, shape, n_edge_features=2)
    model = clone(model).fit(X, y)
    scored = [g.replace(features=None, offsets=potentials(model, g)[0]) for g in X]
    twin = clone(model).set_params(fit_intercept=False).fit(scored, y)
    assert twin.coef_.shape == (3, 0)
    assert not twin.intercept_.any()
    twin.pairwise_coef_ = model.pairwise_coef_
    assert_same_arrays(twin.predict(scored), model.predict(X))
    assert_same_arrays(twin.predict_proba(scored), model.predict_proba(X), atol=1e-6)
    assert_same_arrays(twin.decision_function(scored), model.decision_function(X), atol=1e-5)


def test_probabilities_and_labellings_under_offsets_are_those_of_enumeration():
    X, y = random_data(1, "forest", n_nodes=4)
    X = with_offsets(X)
    model = CRFClassifier().fit(X, y)
    for graph, labels in zip(X, y):
        unary, edges, pairwise = potentials(model, graph)
        theta = unary + graph.offsets, edges, pairwise
        labellings, scores = enumerate_scores(*theta)
        assert_allclose(model.predict_proba([graph])[0], enumerate_gibbs(*theta, 1)[1], atol=1e-9)
        assert_allclose(model.predict_top_k([graph], 4)[1][0], np.sort(scores)[::-1][:4])
        expected = scores[(labellings == labels).all(axis=1)] - logsumexp(scores)
        assert_allclose(model.labelling_log_proba([graph], [labels]), expected)


def test_without_edges_or_weights_the_probabilities_are_the_softmax_of_the_offsets():
    X, y = runs()
    X = [graph.replace(edges=None) for graph in X]
    model = CRFClassifier(fit_intercept=False).fit(X, y)
    assert_allclose(model.predict_proba(X)[0], softmax(X[0].offsets, axis=1))


@pytest.mark.parametrize(
    "model",
    [
        *MODELS,
        StableM3NClassifier(l1_ratio=0.5),
        CRFClassifier(l1_ratio=1, class_weight="balanced"),
        StableM3NClassifier(inference="exact"),
        StableM3NClassifierCV(cv=2),
        LatentClassifier(CRFClassifier(), n_states=2),
        LatentClassifier(StableM3NClassifier(), n_states=[1, 2, 1]),
    ],
    ids=repr,
)
def test_tables_learned_over_offsets_alone_beat_the_offsets_and_can_be_stored(model):
    X, y = runs()
    new, truth = runs(1)
    model = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    alone = np.mean([g.offsets.argmax(axis=1) == labels for g, labels in zip(new, truth)])
    assert model.score(new, truth) > alone + 0.08


@pytest.mark.parametrize(
    "model",
    [
        TransductiveClassifier(),
        LatentClassifier(CRFClassifier(), n_states=1),
        LatentClassifier(StableM3NClassifier(), n_states=1),
    ],
    ids=repr,
)
def test_partly_labelled_graphs_may_have_offsets_alone(model):
    X, y = runs()
    new, truth = runs(1)
    alone = np.mean([g.offsets.argmax(axis=1) == labels for g, labels in zip(new, truth)])
    assert clone(model).fit(X, half_hidden(y)).score(new, truth) > alone + 0.08


def test_a_latent_crfs_objective_with_offsets_is_that_of_enumeration():
    X, y = random_data(2, "forest", n_nodes=4)
    X, shown = with_offsets(X), half_hidden(y)
    model = LatentClassifier(CRFClassifier(tol=1e-8), n_states=1).fit(X, shown)
    inner = model.estimator_
    parts = inner.coef_, inner.intercept_, inner.pairwise_coef_
    expected = sum(np.square(part).sum() for part in parts) / 2
    for graph, labels in zip(X, shown):
        unary, edges, pairwise = potentials(inner, graph)
        labellings, scores = enumerate_scores(unary + graph.offsets, edges, pairwise)
        agrees = ((labellings == labels) | np.equal(labels, None)).all(axis=1)
        expected += logsumexp(scores) - logsumexp(scores[agrees])
    assert model.objective_ == pytest.approx(expected, rel=1e-6)


def test_unlabelled_nodes_and_weightless_graphs_take_their_offsets_with_them():
    X, y = runs()
    shown = [np.append(labels[:9], [None] * 6) for labels in y]
    model = CRFClassifier().fit(X, shown, sample_weight=[0] + [1] * 11)
    short = [Graph.chain(offsets=graph.offsets[:9]) for graph in X[1:]]
    expected = CRFClassifier().fit(short, [labels[:9] for labels in y[1:]])
    assert model.objective_ == pytest.approx(expected.objective_)


@pytest.mark.parametrize("model", [CRFClassifier(), EGTM3NClassifier(tol=1e-3)], ids=repr)
def test_with_cliques_too_a_constant_added_to_a_nodes_offsets_changes_only_the_scores(model):
    X, y = runs(n_graphs=4)
    X = [Graph.chain(offsets=graph.offsets, order=2) for graph in X]
    shifted = [graph.replace(offsets=graph.offsets + np.arange(15)[:, None]) for graph in X]
    one, other = clone(model).fit(X, y), clone(model).fit(shifted, y)
    assert one.objective_ == pytest.approx(other.objective_, rel=2e-3)
    expected = one.labelling_score(X, y) + np.arange(15).sum()
    assert_allclose(one.labelling_score(shifted, y), expected)


@pytest.mark.parametrize(
    "model", [*MODELS, LatentClassifier(CRFClassifier(), n_states=1), LatentClassifier()], ids=repr
)
@pytest.mark.filterwarnings("error", "ignore:Only .* edges join two labelled nodes")
@pytest.mark.parametrize("strength", [60, 1e4])
@pytest.mark.parametrize("has_cycles", [False, True])
def test_offsets_that_leave_nothing_to_learn_end_the_fit_without_a_warning(
    model, strength, has_cycles
):
    X, y = runs(strength=strength)
    if has_cycles:
        X = [g.replace(features=g.offsets / strength, edges=[*g.edges, (0, 9)]) for g in X]
    model = clone(model).fit(X, half_hidden(y))
    assert model.score(X, y) == 1
    if not isinstance(model, LatentClassifier):
        assert 0 == model.dual_objective_ <= model.objective_ < 1e-6
        assert model.duality_gap_ == 0
        assert model.n_iter_ <= 100


def test_a_warm_start_on_other_offsets_keeps_its_bounds_true():
    (X, y), (other, _) = runs(), runs(strength=3)
    model = StableM3NClassifier(warm_start=True).fit(X, y).fit(other, y)
    expected = StableM3NClassifier(tol=1e-6).fit(other, y)
    assert model.dual_objective_ <= expected.objective_
    assert expected.dual_objective_ <= model.objective_


FORMS = {
    "lists": lambda table: table.tolist(),
    "sparse": sp.csr_array,
    "unnamed": pd.DataFrame,
    "named": lambda table: pd.DataFrame(table, columns=NAMES).iloc[:, [2, 0, 1]],
    "more-classes": lambda table: pd.DataFrame(table, columns=NAMES).assign(dog=9.0).iloc[:, ::-1],
    "polars": lambda table: pl.DataFrame(table[:, ::-1], schema=NAMES[::-1].tolist(), orient="row"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_offsets_gives_one_model_even_beside_other_forms(form):
    X, y = runs()
    y = [NAMES[labels] for labels in y]
    mixed = [g.replace(offsets=FORMS[form](g.offsets)) if i % 2 else g for i, g in enumerate(X)]
    expected = CRFClassifier().fit(X, y).predict_proba(X)
    assert_same_arrays(CRFClassifier().fit(mixed, y).predict_proba(mixed), expected, atol=1e-12)


def test_columns_that_spell_integer_classes_are_read_by_name():
    X, y = runs()
    model = CRFClassifier().fit(X, y)
    frame = pd.DataFrame(X[0].offsets, columns=["0", "1", "2"]).iloc[:, ::-1]
    assert_allclose(model.predict_proba([Graph.chain(offsets=frame)])[0], model.predict_proba(X)[0])


def test_a_grid_takes_offsets_in_the_shape_of_its_image():
    scores = np.arange(24.0).reshape(2, 4, 3)
    graph = Graph.grid(np.zeros((2, 4)), offsets=scores).replace(features=None)
    assert_array_equal(graph.offsets, scores.reshape(8, 3))
    assert graph.features.shape == (8, 0)
    with pytest.raises(ValueError, match=r"offsets has shape \(3, 2, 4\), but the image is 2 by 4"):
        Graph.grid(np.zeros((2, 4)), offsets=scores.transpose(2, 0, 1))


def spoiled(value):
    table = np.zeros((15, 3))
    table[4, 2] = value
    return table


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        (spoiled(np.nan), "has NaN at node 4, column 2"),
        (spoiled(np.inf), "has inf at node 4, column 2"),
        (spoiled(-np.inf), r"has -inf at node 4, column 2.*np.log\(probabilities \+ 0.001\)"),
        (np.ma.masked_equal(spoiled(1), 1), "has NaN at node 4, column 2"),
        (np.zeros((14, 3)), "has 14 rows, but the graph has 15 nodes"),
        (np.zeros((15, 4)), r"has 4 columns, but needs one for each class.*\[0, 1, 2\]"),
        (np.zeros(15), "has one score for each node"),
        (np.zeros((1, 15, 3)), r"has shape \(1, 15, 3\)"),
        (np.full((15, 3), "a"), "is not a rectangular array of numbers"),
        (pd.DataFrame(spoiled(0), columns=[0, 1, "x"]), "has the columns"),
        (pd.DataFrame(spoiled(0), columns=[0, 1, 1]), "has the columns"),
    ],
)
def test_bad_offsets_are_named_in_fitting_and_in_prediction(offsets, message):
    X, y = runs()
    model = CRFClassifier().fit(X, y)
    X[3] = X[3].replace(offsets=offsets)
    for call in (lambda: model.predict(X), lambda: clone(model).fit(X, y)):
        with pytest.raises(ValueError, match=r"X\[3\].offsets " + message):
            call()


def test_a_model_that_was_fitted_with_offsets_warns_of_a_graph_without():
    X, y = random_data(0, "forest")
    scored = with_offsets(X)
    model = pickle.loads(pickle.dumps(CRFClassifier().fit(scored, y)))
    with pytest.warns(UserWarning, match=r"fitted with offsets, but X\[1\] has none"):
        found = model.predict_proba([scored[0], X[1]])[1]
    zeros = X[1].replace(offsets=0 * scored[1].offsets)
    assert_allclose(found, model.predict_proba([zeros])[0])


def test_what_needs_features_refuses_graphs_without():
    X, y = runs()
    with pytest.raises(ValueError, match="a kernel has nothing to compare"):
        CRFClassifier(kernel="rbf").fit(X, y)
    with pytest.raises(ValueError, match=r"X has 0 features.*every graph offsets"):
        CRFClassifier().fit([*X[:-1], X[-1].replace(offsets=None)], y)


@pytest.mark.parametrize(
    "model", [CRFClassifier(), StableM3NClassifier(kernel="rbf"), LatentClassifier()], ids=repr
)
def test_an_explanation_shows_the_offset_as_a_part_of_its_own(model):
    X, y = random_data(0, "cycles")
    X = with_offsets(X)
    model = clone(model).fit(X, y)
    why = explain_node(model, X[0], 2)
    assert_allclose(why.feature_scores[why.feature_names == "(offset)"], X[0].offsets[[2]])
    assert_allclose(why.own + why.pulls.sum(axis=0), model.decision_function(X)[0][2], atol=1e-6)


def test_the_tools_take_a_model_without_features():
    X, y = runs()
    model = CRFClassifier(fit_intercept=False).fit(X, y)
    assert explain_node(model, X[0], 3).feature_names.tolist() == ["(offset)"]
    assert top_features(model) == {0: [], 1: [], 2: []}
    pair = Graph.chain(offsets=X[0].offsets[:2])
    both = Graph.chain(offsets=X[0].offsets[[1, 1]])
    expected = np.abs(np.subtract(*model.predict_proba([pair, both]))).sum()
    assert collective_stability(model, pair, nodes=[0]).max == pytest.approx(expected)


def test_offsets_pass_through_pipelines_and_searches():
    X, y = runs()
    X = [g.replace(features=np.random.default_rng(0).normal(size=(15, 2))) for g in X]
    pipeline = make_pipeline(NodeTransformer(StandardScaler()), CRFClassifier())
    assert GridSearchCV(pipeline, {"crfclassifier__C": [0.1, 1]}, cv=2).fit(X, y).best_score_ > 0.8


def test_a_prefit_classifier_is_used_as_it_is_even_in_a_search():
    X, y = make_linked_pages(n_graphs=3, random_state=0)
    classifier = LogisticRegression().fit(X[0].features, y[0])
    coef = classifier.coef_.copy()
    logs = np.log(classifier.predict_proba(X[1].features) + 1e-3)
    found = NodeScores(classifier, cv="prefit").fit_transform(X[1:])[0].features
    assert_allclose(found, logs - logs.mean(axis=1, keepdims=True))
    pipeline = make_pipeline(NodeScores(classifier, cv="prefit"), CRFClassifier())
    search = GridSearchCV(pipeline, {"crfclassifier__C": [0.1, 1]}, cv=2).fit(X[1:], y[1:])
    stored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert_array_equal(stored[0].classifier_.coef_, coef)
    assert_array_equal(classifier.coef_, coef)


def test_prefit_needs_a_fitted_classifier_and_its_own_spelling():
    X, y = make_linked_pages(n_graphs=1, random_state=0)
    with pytest.raises(ValueError, match="cv='prefit' needs a fitted classifier"):
        NodeScores(LogisticRegression(), cv="prefit").fit(X, y)
    with pytest.raises(ValueError, match=r"cv must be.*'prefit'"):
        NodeScores(LogisticRegression(), cv="prefitted").fit(X, y)
