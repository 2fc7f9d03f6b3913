"""One network, filled in from a few labels."""

import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    StableM3NClassifier,
    TransductiveClassifier,
)
from skstruct.datasets import read_linqs
from skstruct.preprocessing import NeighborFeatures, NodeTransformer

pytestmark = pytest.mark.filterwarnings("error")


def network(seed, alike=0.9, n_nodes=240, n_known=30, shares=(1 / 3,) * 3):
    """Weak features, two links a node, all labels, and those that are known."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_nodes, p=shares)
    edges = [
        (i, rng.choice(np.flatnonzero((y == y[i]) == (rng.random() < alike))))
        for i in np.arange(n_nodes).repeat(2)
    ]
    features = rng.normal(size=(n_nodes, 6)) + 1.3 * np.eye(6)[y]
    return Graph(features, edges), y, np.ma.masked_array(y, np.arange(n_nodes) >= n_known)


def without_edges(graph, known):
    model = StableM3NClassifier().fit(graph.features[~known.mask], known.compressed())
    return model.predict(graph.features)


@pytest.mark.parametrize(
    "estimator",
    [None, CRFClassifier(), EGTM3NClassifier(C=0.1, tol=0.1), StableM3NClassifier(kernel="rbf")],
    ids=["default", "crf", "egt", "kernel"],
)
@pytest.mark.parametrize("strategy", ["auto", "pooled"])
def test_links_between_alike_nodes_help_here_and_on_a_new_graph(estimator, strategy):
    (graph, y, known), (new, new_y, _) = network(0), network(1)
    model = TransductiveClassifier(estimator, strategy=strategy).fit([graph], [known])
    baseline = np.mean(without_edges(graph, known) == y)
    assert model.strategy_ == ("pseudo-labels" if strategy == "auto" else strategy)
    assert np.mean(model.transduction_[0] == y) > baseline + 0.1
    assert model.score([new], [new_y]) > baseline + 0.05
    assert_same_arrays(model.transduction_, model.predict([graph.replace(observed=known)]))
    assert model.estimator_.duality_gap_ <= model.estimator_.tol


@pytest.mark.parametrize("seed", range(4))
def test_links_at_random_are_ignored(seed):
    graph, _, known = network(seed, alike=1 / 3)
    model = TransductiveClassifier().fit([graph], [known])
    assert model.strategy_ == "no-edges"
    assert_array_equal(model.predict([graph])[0], without_edges(graph, known))


def test_without_edges_the_labels_are_those_of_a_fit_to_the_table():
    graph, _, known = network(0)
    model = TransductiveClassifier(strategy="no-edges").fit([graph], [known])
    assert_array_equal(model.predict([graph])[0], without_edges(graph, known))
    assert np.isnan(model.cv_results_["mean_test_score"]).all()


def test_links_between_unlike_nodes_are_learned_from_enough_labels():
    graph, y, known = network(0, alike=0.02, n_nodes=400, n_known=250, shares=(0.5, 0.5))
    model = TransductiveClassifier().fit([graph], [known])
    assert model.strategy_ == "labelled-subgraph"
    assert np.mean((model.transduction_[0] == y)[known.mask]) > 0.95


@pytest.mark.parametrize("strategy", ["auto", "pooled"])
def test_neither_hidden_labels_nor_threads_nor_observed_change_a_prediction(strategy):
    graph, y, known = network(0)
    model = TransductiveClassifier(strategy=strategy).fit([graph], [known])
    changed = np.ma.masked_array(np.where(known.mask, (y + 1) % 3, y), known.mask)
    other = TransductiveClassifier(strategy=strategy, n_jobs=2)
    other.fit([graph.replace(observed=known)], [changed])
    assert_same_arrays(other.decision_function([graph]), model.decision_function([graph]))
    assert_same_arrays(other.transduction_, model.transduction_)
    assert_array_equal(other.cv_results_["mean_test_score"], model.cv_results_["mean_test_score"])


def test_a_folds_score_is_that_of_a_model_that_never_saw_its_test_labels():
    graph, y, known = network(0, n_known=90)
    model = TransductiveClassifier(scoring="accuracy", cv=[(range(60), range(60, 90))])
    model.fit([graph], [known])
    shown = np.ma.masked_array(y, np.arange(len(y)) >= 60)
    refit = TransductiveClassifier(strategy="pseudo-labels").fit([graph], [shown])
    assert refit.strategy_ == model.cv_results_["strategy"][2]
    found = [without_edges(graph, shown), refit.transduction_[0]]
    expected = [np.mean((labels == y)[60:90]) for labels in found]
    assert_allclose(model.cv_results_["split0_test_score"][[0, 2]], expected, atol=1.01 / 30)


@pytest.mark.usual_sklearn
def test_several_graphs_go_through_a_pipeline_and_a_pickle():
    (first, _, known), (second, y, _) = network(0), network(1, n_nodes=100)
    X, names = [first, Graph(np.empty((0, 6))), second], np.array(["a", "b", "c"])
    labels = [np.where(known.mask, None, names[known.data]), [], [None] * 100]
    model = make_pipeline(
        NodeTransformer(MaxAbsScaler()), TransductiveClassifier(cv=StratifiedKFold(2))
    )
    model.fit(X, labels, transductiveclassifier__sample_weight=[2, 1, 1])
    filled = model[-1].transduction_
    assert list(map(len, filled)) == [240, 0, 100] and np.mean(filled[2] == names[y]) > 0.8
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict([second])[0], filled[2])


def test_the_scale_and_the_form_of_the_features_do_not_spoil_the_guesses():
    graph, y, known = network(0)
    features = sparse.csr_matrix(graph.features * [1, 1, 1, 1000, 1, 1] + 50)
    model = TransductiveClassifier().fit([graph.replace(features=features)], [known])
    assert np.mean(model.transduction_[0] == y) > np.mean(without_edges(graph, known) == y) + 0.1


def test_class_weights_reach_the_guesses():
    graph, y, known = network(0, alike=0.8, n_nodes=800, n_known=240, shares=(0.93, 0.07))
    models = (StableM3NClassifier(class_weight=weight) for weight in (None, "balanced"))
    fillers = (TransductiveClassifier(model, strategy="pseudo-labels") for model in models)
    found = (filler.fit([graph], [known]).transduction_[0] for filler in fillers)
    plain, weighted = (balanced_accuracy_score(y[240:], labels[240:]) for labels in found)
    assert weighted > max(plain, 0.75)


def test_forbidden_pairs_hold_even_if_the_fit_ignores_the_edges():
    graph, _, known = network(0, alike=1 / 3)
    known[known == 2] = np.ma.masked
    model = TransductiveClassifier().fit([Graph(graph.features)], [known])
    model.estimator_.set_params(forbidden_pairs=[(1, 1)])
    labels = model.predict([graph.features])[0]
    assert model.strategy_ == "no-edges" and labels.any() and not (labels[1:] & labels[:-1]).any()


def test_one_label_a_class_splits_the_karate_club():
    club = nx.karate_club_graph()
    y = np.array([club.nodes[member]["club"] for member in club])
    graph, known = Graph.from_networkx(club, []), [y[0], *[None] * 32, y[33]]
    with pytest.warns(UserWarning, match="All nodes have the same features"):
        TransductiveClassifier().fit([graph], [known])
    model = TransductiveClassifier().fit([graph.replace(features=sparse.identity(34))], [known])
    assert np.mean(model.transduction_[0] == y) > 0.9
    assert np.isnan(model.cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "best"},
        {"scoring": "f2"},
        {"cv": 1},
        {"cv": "3"},
        {"n_jobs": 0},
        {"random_state": "a"},
        {"estimator": MaxAbsScaler()},
    ],
)
def test_a_wrong_parameter_is_named(options):
    graph, _, known = network(0)
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        TransductiveClassifier(**options).fit([graph], [known])


def published(data_dir, name):
    arrays = np.load(data_dir / "networks" / f"{name}.npz")
    entries = np.ones(len(arrays["indices"])), arrays["indices"], arrays["indptr"]
    features = TfidfTransformer().fit_transform(sparse.csr_matrix(entries, tuple(arrays["shape"])))
    known = np.ma.masked_array(arrays["y"], ~np.isin(range(len(arrays["y"])), arrays["train"]))
    return Graph(features, arrays["edges"], observed=known), arrays["y"], arrays["test"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "floor"), [("cora_planetoid", 0.835), ("facebook", 0.935), ("squirrel", 0.4)]
)
def test_accuracy_on_a_published_split(data_dir, name, floor):
    graph, y, test = published(data_dir, name)
    [found] = TransductiveClassifier().fit([graph], [graph.observed]).transduction_
    assert np.mean(found[test] == y[test]) >= floor


@pytest.mark.long
def test_the_default_finds_the_mines(data_dir):
    graph, y, test = published(data_dir, "minesweeper")
    model = TransductiveClassifier().fit([graph], [graph.observed])
    assert roc_auc_score(y[test], model.predict_proba([graph])[0][test, 1]) >= 0.89


@pytest.mark.long
def test_neighbours_features_find_the_mines(data_dir):
    graph, y, test = published(data_dir, "minesweeper")
    with pytest.warns(UserWarning, match="edges join two labelled nodes"):
        model = make_pipeline(NeighborFeatures(), CRFClassifier()).fit([graph], [graph.observed])
    assert roc_auc_score(y[test], model.predict_proba([graph])[0][test, 1]) >= 0.89


@pytest.mark.long
@pytest.mark.parametrize("school", ["cornell", "texas", "washington", "wisconsin"])
@pytest.mark.parametrize("share", [0.15, 0.6])
def test_a_school_is_no_worse_than_without_edges(data_dir, school, share):
    stem, gains = data_dir / "webkb" / school, []
    graph, y = read_linqs(f"{stem}.content.gz", f"{stem}.cites")
    graph = graph.replace(features=TfidfTransformer().fit_transform(graph.features))
    for seed in range(5):
        known = np.ma.masked_array(y, np.random.default_rng(seed).random(len(y)) > share)
        [found] = TransductiveClassifier().fit([graph], [known]).transduction_
        gains.append(np.mean((1 * (found == y) - (without_edges(graph, known) == y))[known.mask]))
    assert np.mean(gains) >= -0.01


def test_a_graph_of_weight_zero_is_filled_in_and_changes_nothing():
    (graph, _, known), (other, y, _) = network(0), network(1)
    alone = TransductiveClassifier().fit([graph], [known])
    both = TransductiveClassifier().fit([other, graph], [(y + 1) % 3, known], [0, 1])
    assert_allclose(both.estimator_.coef_, alone.estimator_.coef_)
    assert_same_arrays(both.transduction_, [(y + 1) % 3, *alone.transduction_])
