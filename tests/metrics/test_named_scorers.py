"""Scorers by name, and metrics of scores."""

import functools
import pickle

import numpy as np
import pytest
from oracles import random_data
from sklearn import config_context, metrics
from sklearn.model_selection import GridSearchCV, cross_val_score

from skstruct import CRFClassifier, MultiLabelClassifier, StableM3NClassifier
from skstruct.metrics import node_scorer

pytestmark = pytest.mark.filterwarnings("error")
X, y = random_data(0, "mixed", n_graphs=4, n_nodes=12, n_labels=2)
RANKING = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "neg_log_loss": metrics.log_loss,
    "neg_brier_score": metrics.brier_score_loss,
}


@pytest.mark.parametrize("name", RANKING)
def test_a_metric_of_scores_gets_marginals_by_name_or_as_a_function(name):
    model, weights, metric = CRFClassifier().fit(X, y), [1, 2, 0, 3], RANKING[name]
    scores = np.concatenate(model.predict_proba(X))[:, 1]
    expected = metric(np.concatenate(y), scores, sample_weight=np.repeat(weights, 12))
    for given in (name, metrics.get_scorer(name), metric, functools.partial(metric)):
        scorer = pickle.loads(pickle.dumps(node_scorer(given)))
        assert abs(scorer(model, X, y, weights)) == pytest.approx(expected)


def test_a_named_scorer_skips_observed_and_unlabelled_nodes():
    model = CRFClassifier().fit(X, y)
    graph = X[0].replace(observed=[*y[0][:3], *[None] * 9])
    expected = metrics.f1_score(y[0][3:-1], model.predict([graph])[0][3:-1], average="macro")
    assert node_scorer("f1_macro")(model, [graph], [[*y[0][:-1], None]]) == expected


def test_a_named_scorer_takes_routed_weights_in_a_search():
    with config_context(enable_metadata_routing=True):
        scorers = {"name": node_scorer("accuracy"), "function": node_scorer(metrics.accuracy_score)}
        scoring = {key: s.set_score_request(sample_weight=True) for key, s in scorers.items()}
        model = CRFClassifier().set_fit_request(sample_weight=False)
        search = GridSearchCV(model, {"C": [1]}, scoring=scoring, cv=2, refit=False)
        results = search.fit(X, y, sample_weight=np.array([1, 9, 1, 5])).cv_results_
    assert results["mean_test_name"] == results["mean_test_function"]


def test_a_metric_of_scores_never_gets_hard_labels_in_silence():
    model = CRFClassifier().fit(X, y)
    with pytest.warns(UserWarning, match="gives hard labels"):
        node_scorer(metrics.roc_auc_score, response_method="predict")(model, X, y)
    chains = [graph.features for graph in X]
    for metric in ("neg_brier_score", metrics.brier_score_loss):
        with pytest.warns(UserWarning, match="only hard labels"):
            node_scorer(metric)(StableM3NClassifier(kappa=0).fit(chains, y), chains, y)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_metric_that_ranks_gets_unclipped_scores(pos_label):
    chains, labels = [graph.features for graph in X], np.concatenate(y)
    model = StableM3NClassifier(kappa=0).fit(chains, y)
    margins = np.concatenate(model.decision_function(chains)) @ [-1, 1]
    for metric in ("roc_auc", metrics.roc_auc_score):
        assert node_scorer(metric)(model, chains, y) == metrics.roc_auc_score(labels, margins)
    scorer = node_scorer(metrics.average_precision_score, pos_label=pos_label)
    expected = metrics.average_precision_score(labels == pos_label, (2 * pos_label - 1) * margins)
    assert scorer(model, chains, y) == expected


def test_a_wrong_name_or_a_setting_beside_a_name_is_refused_at_once():
    with pytest.raises(ValueError, match="not a valid scoring"):
        node_scorer("auroc")
    with pytest.raises(ValueError, match="its own settings"):
        node_scorer("f1", average="macro")


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_sets_of_two_labels_are_ranked_like_any_others(name, n_labels):
    table = np.random.default_rng(0).normal(size=(40, 4))
    sets = (table[:, :n_labels] + table[:, 3:] > 0).astype(int)
    model, train, test = MultiLabelClassifier(CRFClassifier()), np.arange(20), np.arange(20, 40)
    [score] = cross_val_score(model, table[:, :3], sets, scoring=name, cv=[(train, test)])
    scores = model.fit(table[train, :3], sets[train]).predict_proba(table[test, :3])
    assert score == pytest.approx(RANKING[name](sets[test], scores))
