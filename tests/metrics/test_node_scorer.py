"""node_scorer gives its metric the scored nodes and their weights."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    f1_score,
    log_loss,
    make_scorer,
    roc_auc_score,
)
from sklearn.model_selection import GridSearchCV, cross_validate

from skstruct import Graph
from skstruct.metrics import graph_accuracy, node_scorer


class Echo(ClassifierMixin, BaseEstimator):
    """Takes each node's features for its marginals."""

    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.arange(X[0].features.shape[1])
        return self

    def predict_proba(self, X):
        return [graph.features for graph in X]

    def predict(self, X):
        return [graph.features.argmax(axis=1) for graph in X]


def echoed(*predictions):
    return [Graph(np.eye(2)[list(labels)]) for labels in predictions]


def test_a_pickled_scorer_gives_its_metric_the_scored_nodes_and_their_weights():
    X = echoed([0, 1, 1], [1, 0])
    X[1] = X[1].replace(observed=[1, None])
    y = [[0, 0, None], [1, 1]]
    scorer = pickle.loads(pickle.dumps(node_scorer(f1_score, average="macro")))
    expected = f1_score([0, 0, 1], [0, 1, 0], average="macro", sample_weight=[2, 2, 3])
    assert scorer(Echo().fit(X, y), X, y, sample_weight=[2, 3]) == expected


def test_an_unflattened_scorer_passes_one_array_and_one_weight_for_each_graph():
    X, y = echoed([0, 1], [1], [1, 1]), [[0, None], [None], [1, 0]]
    scorer = node_scorer(graph_accuracy, flatten=False)
    assert scorer(Echo().fit(X, y), X, y, sample_weight=[1, 9, 3]) == 1 / 4


def test_a_loss_on_marginals_is_negated_and_survives_a_missing_class():
    X = [Graph(np.array([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])), Graph(np.empty((0, 3)))]
    scorer = node_scorer(log_loss, response_method="predict_proba", greater_is_better=False)
    assert scorer(Echo().fit(X, None), X, [[0, 2], []]) == pytest.approx(np.log([0.5, 0.8]).mean())


@pytest.mark.parametrize(
    ("metric", "options"),
    [(roc_auc_score, {}), (log_loss, {}), (average_precision_score, {"pos_label": "a"})],
)
def test_on_a_table_a_scorer_of_marginals_is_that_of_scikit_learn(metric, options):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), rng.choice(["a", "b"], 30)
    model = LogisticRegression().fit(X, y)
    ours = node_scorer(metric, response_method="predict_proba", **options)
    theirs = make_scorer(metric, response_method="predict_proba", **options)
    assert ours(model, X, y) == pytest.approx(theirs(model, X, y))


WEIGHED_X = echoed([0, 1], [0, 1], [0, 0])
WEIGHED_Y = [np.array([0, 1])] * 3
WEIGHTS = np.array([1.0, 1.0, 3.0])
FOLD = [([0], [1, 2])]


@pytest.mark.parametrize("name", ["sample_weight", "test_weight"])
def test_routed_weights_reach_the_scorers_that_ask_for_them(name):
    with config_context(enable_metadata_routing=True):
        request = True if name == "sample_weight" else name
        scoring = {
            "weighed": node_scorer(accuracy_score).set_score_request(sample_weight=request),
            "plain": node_scorer(accuracy_score).set_score_request(sample_weight=False),
        }
        model = Echo().set_fit_request(sample_weight=False)
        params = {name: WEIGHTS}
        scores = cross_validate(
            model, WEIGHED_X, WEIGHED_Y, cv=FOLD, scoring=scoring, params=params
        )
        search = GridSearchCV(model, {"C": [1]}, cv=FOLD, scoring=scoring["weighed"])
        search.fit(WEIGHED_X, WEIGHED_Y, **params)
    assert (scores["test_weighed"], scores["test_plain"]) == (5 / 8, 3 / 4)
    assert search.best_score_ == 5 / 8


def test_routing_refuses_weights_that_a_scorer_has_not_ruled_on():
    with config_context(enable_metadata_routing=True), pytest.raises(UnsetMetadataPassedError):
        cross_validate(
            Echo().set_fit_request(sample_weight=True),
            WEIGHED_X,
            WEIGHED_Y,
            cv=FOLD,
            scoring=node_scorer(accuracy_score),
            params={"sample_weight": WEIGHTS},
        )


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.usual_sklearn
def test_without_routing_a_search_weighs_scores_as_it_does_on_a_table(several):
    def best_score(model, X, y, scorer):
        scoring, refit = ({"a": scorer, "b": scorer}, "a") if several else (scorer, True)
        search = GridSearchCV(model, {"C": [1]}, cv=FOLD, scoring=scoring, refit=refit)
        return search.fit(X, y, sample_weight=WEIGHTS).best_score_

    class Zero(Echo):
        def fit(self, X, y, sample_weight=None):
            self.classes_ = np.arange(2)
            return self

        def predict(self, X):
            return np.zeros(len(X), int)

    # Whether a search passes weights on unasked depends on the version of scikit-learn.
    weighs = best_score(Zero(), np.eye(3), [0, 0, 1], make_scorer(accuracy_score)) == 1 / 4
    score = best_score(Echo(), WEIGHED_X, WEIGHED_Y, node_scorer(accuracy_score))
    assert score == (5 / 8 if weighs else 3 / 4)
