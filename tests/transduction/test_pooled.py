"""The pooled strategy, typed edges, and the score that guides the choice."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from skstruct import CRFClassifier, Graph, StableM3NClassifier, TransductiveClassifier
from skstruct._data.batch import pack
from skstruct._transduction.choice import Outcome, default_merit
from skstruct._transduction.stacking import Evidence, stack
from skstruct._transduction.surroundings import Surroundings, find_scales
from skstruct._transduction.views import AS_LOGITS, Views
from skstruct.inspection import explain_node, top_features
from skstruct.metrics import node_scorer

pytestmark = pytest.mark.filterwarnings("error")
STRATEGIES = ["no-edges", "labelled-subgraph", "pseudo-labels", "pooled"]


def pooled(estimator=None, **options):
    return TransductiveClassifier(estimator, strategy="pooled", **options)


def ring_of_fraud(seed, n_nodes=1000, rate=0.2, closeness=3):
    """A rare class with one weak feature, whose members link to each other more than others do."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_nodes) < rate).astype(int)
    edges = rng.integers(n_nodes, size=(6 * closeness * n_nodes, 2))
    edges = edges[y[edges].all(axis=1) | (rng.random(len(edges)) < 1 / closeness)]
    known = np.ma.masked_array(y, rng.random(n_nodes) < 0.5)
    return Graph(y[:, None] + rng.normal(size=(n_nodes, 1)), edges, observed=known), y, known


def friends_and_foes(seed, share=0.3, n_nodes=400):
    """Links at random, of which a feature says whether they join equal classes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_nodes)
    edges = rng.integers(n_nodes, size=(3 * n_nodes, 2))
    is_friend = (y[edges[:, 0]] == y[edges[:, 1]]) ^ (rng.random(len(edges)) < 0.05)
    known = np.ma.masked_array(y, rng.random(n_nodes) > share)
    features = np.eye(2)[y] + rng.normal(size=(n_nodes, 2))
    return Graph(features, edges, np.c_[is_friend, ~is_friend] * 1.0, observed=known), y, known


@pytest.mark.parametrize("is_new", [False, True])
def test_pooled_probabilities_are_calibrated_here_and_on_a_new_graph(is_new):
    graph, y, known = ring_of_fraud(0, n_nodes=3000)
    model = pooled().fit([graph], [known])
    if is_new:
        graph, y, known = ring_of_fraud(1, n_nodes=3000)
    chances, y = model.predict_proba([graph])[0][known.mask, 1], y[known.mask]
    assert roc_auc_score(y, chances) > 0.9
    for group in np.array_split(np.argsort(chances), 4):
        assert chances[group].mean() == pytest.approx(y[group].mean(), abs=0.06)


def test_the_default_sees_a_rare_class_that_nobody_predicts():
    graph, y, known = ring_of_fraud(0, n_nodes=2000, rate=0.04, closeness=12)
    graph = graph.replace(features=np.random.default_rng(0).normal(size=(2000, 1)))
    model = TransductiveClassifier().fit([graph], [known])
    assert roc_auc_score(y[known.mask], model.predict_proba([graph])[0][known.mask, 1]) > 0.75


def test_class_weights_multiply_the_pooled_probabilities():
    graph, y, known = ring_of_fraud(0)
    model = pooled(StableM3NClassifier(class_weight={1: 4})).fit([graph], [known])
    chances, plain = model.predict_proba([graph])[0], pooled().fit([graph], [known])
    assert_allclose(
        chances[known.mask], softmax(model.decision_function([graph])[0], 1)[known.mask]
    )
    unweighted = chances[known.mask] / [1, 4]
    rate = np.mean(unweighted[:, 1] / unweighted.sum(axis=1))
    assert rate == pytest.approx(y[known.mask].mean(), abs=0.03)
    assert recall_score(y, model.transduction_[0]) > recall_score(y, plain.transduction_[0])


def test_a_graphs_prediction_depends_on_no_other_graph_and_survives_a_pickle():
    (graph, _, known), (other, _, _) = friends_and_foes(0), friends_and_foes(1, n_nodes=50)
    model = pooled().fit([graph], [known])
    stored = pickle.dumps(model)
    assert b"_transduction" not in stored
    X = [other, Graph(np.empty((0, 2))), graph, Graph([[9.0, 0.0]])]
    together = pickle.loads(stored).predict_proba(X)
    assert_same_arrays(together, [model.predict_proba([one])[0] for one in X], atol=1e-12)


def test_new_nodes_without_any_evidence_of_their_own_follow_their_links():
    graph, y, known = friends_and_foes(0)
    model = pooled().fit([graph], [known])
    ones = np.flatnonzero(~known.mask & (y == 1))[:4]
    grown = Graph(
        np.vstack([graph.features, np.full((2, 2), 0.5)]),
        [*graph.edges, *((400, node) for node in ones), *((401, node) for node in ones)],
        np.vstack([graph.edge_features, np.eye(2).repeat(4, axis=0)]),
        observed=np.ma.concatenate([known, np.ma.masked_all(2, int)]),
    )
    assert model.predict([grown])[0][400:].tolist() == [1, 0]


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("estimator", [None, CRFClassifier(kernel="rbf", class_weight={1: 2})])
def test_an_explanation_adds_up_and_shows_friends_and_foes(estimator, form):
    graph, y, known = friends_and_foes(0, share=0.6)
    offsets = np.random.default_rng(0).normal(0, 0.1, (400, 2))
    graph = graph.replace(features=form(graph.features), offsets=offsets)
    model = pooled(estimator).fit([graph], [known])
    scores = model.decision_function([graph])[0]
    agree = []
    for node in range(12):
        why = explain_node(model, graph, node)
        assert_allclose(why.own + why.pulls.sum(axis=0), scores[node], atol=1e-9)
        ends = graph.edges[(graph.edges == node).sum(axis=1) == 1]
        assert why.neighbors.tolist() == sorted(set(ends.ravel().tolist()) - {node})
        agree += list(why.pulls.argmax(axis=1) == y[node])
    assert np.mean(agree) > 0.8
    if estimator is None:
        assert [pairs[0][0] for pairs in top_features(model, 1).values()] == ["x0", "x1"]


def test_candidates_and_forbidden_pairs_hold_in_a_pool():
    graph, _, known = ring_of_fraud(0, n_nodes=300)
    is_barred = known.mask & (np.arange(300) % 2 == 0)
    graph = graph.replace(candidates=[[0] if barred else None for barred in is_barred])
    model = pooled().fit([graph], [known])
    assert not model.predict_proba([graph])[0][is_barred, 1].any()
    model.set_params(estimator__forbidden_pairs=[(1, 1)])
    [labels] = model.predict([Graph.chain(np.full((6, 1), 9.0))])
    assert not (labels[1:] & labels[:-1]).any()


FORMS = {
    "one-hot": lambda z: z,
    "swapped": lambda z: sparse.csr_matrix(z[:, ::-1]),
    "signed": lambda z: z @ [[1], [-1]],
    "signed the other way": lambda z: z @ [[-3], [3]],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("strategy", ["auto", "pseudo-labels", "pooled"])
def test_friends_are_not_averaged_with_foes(strategy, form):
    graph, y, known = friends_and_foes(0, share=0.15)
    graph = graph.replace(edge_features=FORMS[form](graph.edge_features))
    linked = TransductiveClassifier(strategy=strategy).fit([graph], [known])
    alone = TransductiveClassifier(strategy="no-edges").fit([graph], [known])
    assert linked.score([graph], [y]) > alone.score([graph], [y]) + 0.12


@pytest.mark.parametrize("strategy", ["auto", *STRATEGIES])
def test_an_edge_of_weight_0_is_no_edge(strategy):
    graph, _, known = friends_and_foes(0)
    weights = graph.edge_features[:, :1]
    padded = graph.replace(edge_features=weights)
    plain = graph.replace(edges=graph.edges[weights[:, 0] > 0], edge_features=None)
    one, other = (
        TransductiveClassifier(strategy=strategy).fit([g], [known]).predict_proba([g])
        for g in (padded, plain)
    )
    assert_same_arrays(one, other, atol=1e-6)


@pytest.mark.parametrize("strategy", ["pseudo-labels", "pooled"])
def test_heavy_edges_count_for_more_than_light_ones(strategy):
    graph, y, known = friends_and_foes(0, share=0.15)
    weighted = graph.replace(edge_features=graph.edge_features @ [[1.0], [0.05]])
    scores = [
        TransductiveClassifier(strategy=strategy).fit([g], [known]).score([g], [y])
        for g in (weighted, graph.replace(edge_features=None))
    ]
    assert scores[0] > scores[1] + 0.1


def test_other_edge_features_than_the_fits_are_refused():
    graph, _, known = friends_and_foes(0)
    with pytest.raises(ValueError, match=r"X\[0\] has no edge_features"):
        pooled().fit([graph], [known]).predict([graph.replace(edge_features=None)])


@pytest.mark.parametrize(
    "scoring", ["f1", "roc_auc", "neg_log_loss", make_scorer(f1_score), node_scorer(roc_auc_score)]
)
def test_a_scorer_gives_the_folds_scores_and_its_best_mean_wins(scoring):
    graph, y, known = ring_of_fraud(0, n_nodes=400)
    train, test = np.array_split(np.flatnonzero(~known.mask), 2)
    model = TransductiveClassifier(CRFClassifier(), scoring=scoring, cv=[(train, test)])
    results = model.fit([graph], [known]).cv_results_
    alone = CRFClassifier().fit(graph.features[train], y[train])
    expected = get_scorer(scoring)(alone, graph.features[test], y[test])
    assert results["strategy"] == STRATEGIES
    assert results["split0_test_score"][0] == pytest.approx(expected, abs=0.02)
    assert model.strategy_ == STRATEGIES[results["mean_test_score"].argmax()]


def test_many_types_of_link_at_random_raise_no_strategys_score():
    scores = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        kinds = np.eye(30)[rng.integers(30, size=900)]
        graph = Graph(rng.normal(size=(300, 4)), rng.integers(300, size=(900, 2)), kinds)
        known = np.ma.masked_array(rng.integers(2, size=300), rng.random(300) > 0.9)
        scores.append(TransductiveClassifier().fit([graph], [known]).cv_results_["mean_test_score"])
    assert np.mean(scores, axis=0).max() < 0.54


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "f1_macro"])
@pytest.mark.parametrize("has_third_class", [False, True])
def test_a_scorer_copes_with_a_class_that_some_folds_lack(scoring, has_third_class):
    graph, _, known = ring_of_fraud(0, n_nodes=200)
    if has_third_class:
        known[np.flatnonzero(~known.mask)[0]] = 2
    else:
        known[np.flatnonzero(known.filled(0))[2:]] = np.ma.masked
    model = TransductiveClassifier(CRFClassifier(), scoring=scoring)
    scores = model.fit([graph.replace(observed=None)], [known]).cv_results_["mean_test_score"]
    assert scores[STRATEGIES.index(model.strategy_)] == scores.max()


def test_a_model_of_format_2_keeps_its_edges_of_weight_0():
    graph, _, known = friends_and_foes(0)
    graph = graph.replace(edge_features=graph.edge_features[:, :1])
    model = TransductiveClassifier(strategy="pseudo-labels").fit([graph], [known])
    state = model.__getstate__() | {"_skstruct_format": 2}
    del state["_pool"], state["_uses_weightless_edges"], state["strategy"], state["scoring"]
    model = TransductiveClassifier.__new__(TransductiveClassifier)
    model.__setstate__(state)
    assert_same_arrays(model.predict_proba([graph]), model.estimator_.predict_proba([graph]))


def test_a_pool_is_not_scored_on_the_labels_that_weighed_it():
    """With labels at random, no honest score is far above chance."""
    scores = []
    for seed in range(6):
        graph, _, _ = friends_and_foes(seed, n_nodes=150)
        noise = np.random.default_rng(seed + 100).integers(6, size=150)
        model = TransductiveClassifier(
            scoring="accuracy", cv=RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
        )
        scores.append(model.fit([graph.replace(observed=None)], [noise]).cv_results_)
    assert np.mean([results["mean_test_score"][-1] for results in scores]) < 1 / 6 + 0.04


@pytest.mark.parametrize("seed", range(3))
def test_the_default_score_is_the_mean_of_scikit_learns_accuracy_and_auc(seed):
    rng = np.random.default_rng(seed)
    y, weight = rng.integers(3, size=60), rng.random(60)
    chances = softmax(np.eye(3)[y] + rng.normal(size=(60, 3)), axis=1)
    chances[::2] = chances[0]  # ties
    merit = default_merit(Outcome(chances.argmax(axis=1), chances, np.log(chances)), y, weight)
    area = roc_auc_score(np.eye(3)[y], chances, sample_weight=weight)
    assert merit.value == pytest.approx((area + np.average(chances.argmax(1) == y, 0, weight)) / 2)


def test_the_default_scores_standard_error_is_its_spread_over_samples():
    rng = np.random.default_rng(0)
    merits = []
    for _ in range(300):
        y = (rng.random(200) < 0.2).astype(int)
        scores = np.eye(2)[y] + rng.normal(size=(200, 2)) + [1, 0]
        merits.append(default_merit(Outcome(scores.argmax(1), scores, scores), y, np.ones(200)))
    errors = [np.linalg.norm(merit.influence) for merit in merits]
    assert np.mean(errors) == pytest.approx(np.std([merit.value for merit in merits]), rel=0.15)


def test_a_view_of_the_neighbours_is_scikit_learns_ridge_on_their_mean_features():
    graph, y, known = friends_and_foes(0)
    batch = pack([graph.replace(features=np.random.default_rng(0).normal(size=(400, 9)))])
    network = Surroundings(batch, np.arange(2), find_scales(batch))
    views, labels, weight = Views(network), known.filled(-1), 1.0 + y
    found = views.scores(views.fit(labels, weight))["neighbours 1"]
    rows, train = network.means[1] @ network.features, ~known.mask
    ridge = Ridge(float(views.basis["square_length"]))
    ridge.fit(rows[train], AS_LOGITS * np.eye(2)[y[train]], weight[train] / weight[train].mean())
    expected = ridge.predict(rows) - AS_LOGITS * np.average(np.eye(2)[y[train]], 0, weight[train])
    assert_allclose(found, expected, atol=0.05)


def test_stacking_finds_scikit_learns_table_and_gives_a_misleading_view_no_weight():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    columns = np.eye(3)[y] + rng.normal(size=(300, 3))
    weights = stack(Evidence({"wrong": -np.eye(3)[y]}, {"x": columns}), y, np.ones(300), None, "")
    expected = LogisticRegression(fit_intercept=False, tol=1e-8).fit(columns, y, np.full(300, 0.1))
    assert weights["wrong"] == 0
    assert_allclose(weights["x"], expected.coef_.T, atol=5e-3)


def test_a_refit_by_another_strategy_forgets_the_pool():
    graph, _, known = friends_and_foes(0)
    model = pooled().fit([graph], [known]).set_params(strategy="no-edges").fit([graph], [known])
    assert_array_equal(
        model.predict([graph])[0], clone(model).fit([graph], [known]).transduction_[0]
    )
