import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    classification_report,
    f1_score,
    log_loss,
    make_scorer,
    roc_auc_score,
)
from sklearn.model_selection import GridSearchCV, cross_validate

from skstruct import Graph
from skstruct.metrics import (
    graph_accuracy,
    node_accuracy,
    node_classification_report,
    node_scorer,
    span_f1,
)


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


def test_node_accuracy_pools_nodes_and_weighs_graphs():
    y_true, y_pred = [[0, 1, 1], [2]], [[0, 1, 0], [0]]
    assert node_accuracy(y_true, y_pred) == 2 / 4
    assert node_accuracy(y_true, y_pred, sample_weight=[1, 5]) == 2 / 8


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, "b"],
        ["a", np.nan, "b"],
        pd.array(["a", pd.NA, "b"], dtype="string"),
        np.ma.array(["a", "b", "b"], mask=[0, 1, 0]),
    ],
)
def test_unlabelled_nodes_are_skipped(labels):
    assert node_accuracy([labels], [["a", "a", "a"]]) == 0.5


def test_observed_nodes_are_skipped_when_the_graphs_are_given():
    X = [Graph(np.eye(3), observed=[0, None, None]), np.eye(1)]
    y_true, y_pred = [[0, 1, 1], [0]], [[0, 1, 0], [1]]
    assert node_accuracy(y_true, y_pred, X=X) == 1 / 3


def test_flat_labels_score_as_in_scikit_learn():
    y_true, y_pred, weights = pd.Series(["a", "b", "new"]), np.array(["a", "a", "b"]), [3, 2, 1]
    expected = accuracy_score(y_true, y_pred, sample_weight=weights)
    assert node_accuracy(y_true, y_pred, sample_weight=weights, X=np.eye(3)) == expected
    assert node_accuracy(y_true.to_frame(), y_pred, sample_weight=weights) == expected


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "message"),
    [
        ([[0, 1]], [[0]], {}, r"y_true\[0\] has 2 labels"),
        ([[0], [1]], [[0]], {}, "2 label arrays"),
        ([0, 1], [[0, 1]], {}, "one flat array"),
        ([0, 1], [0], {}, "2 labels for 1 rows"),
        ([["0"]], [[0]], {}, "strings in both"),
        ([[0, 1]], [[0, None]], {}, "swapped"),
        ([[None]], [[0]], {}, "No node is left"),
        ([[0, 1]], [[0, 1]], {"sample_weight": [1, 1]}, "one weight for each graph"),
        ([[0]], [[0]], {"X": [np.eye(1)] * 2}, "X has 2 graphs"),
    ],
)
def test_labels_that_cannot_be_compared_are_refused(y_true, y_pred, options, message):
    with pytest.raises(ValueError, match=message):
        node_accuracy(y_true, y_pred, **options)


def test_graph_accuracy_leaves_out_graphs_with_nothing_to_score():
    y_true, y_pred = [[0, None], [0, 1], [], [None]], [[0, 1], [0, 0], [], [1]]
    assert graph_accuracy(y_true, y_pred) == 1 / 2
    assert graph_accuracy(y_true, y_pred, sample_weight=[3, 1, 9, 9]) == 3 / 4


def chunks(sentences):
    """A chunk is a tag other than O and the I- tags of its type after it, if nothing owns it."""
    found = set()
    for number, tags in enumerate(sentences):
        start = 0
        while start < len(tags):
            stop = start + 1
            if tags[start] != "O":
                while stop < len(tags) and tags[stop] == "I" + tags[start][1:]:
                    stop += 1
                found.add((number, start, stop, tags[start][2:]))
            start = stop
    return found


@pytest.mark.parametrize("seed", range(5))
def test_span_f1_follows_the_definition_on_random_ill_formed_tags(seed):
    rng = np.random.default_rng(seed)
    tags = ["O", "B-NP", "I-NP", "I-NP", "B-A-1", "I-A-1", "I-A-2"]
    y_true = [rng.choice(tags, size) for size in rng.integers(0, 9, 40)]
    y_pred = [np.where(rng.random(len(t)) < 0.2, rng.choice(tags, len(t)), t) for t in y_true]
    true, found = chunks(y_true), chunks(y_pred)
    precision, recall = len(true & found) / len(found), len(true & found) / len(true)
    assert span_f1(y_true, y_pred) == pytest.approx(2 / (1 / precision + 1 / recall))


@pytest.mark.parametrize(
    "tags", ["I-X I-X B-X O I-Y", "I-X E-X I-X O I-Y", "B-X E-X S-X O S-Y", "B-X L-X U-X O U-Y"]
)
def test_tagging_schemes_that_mark_the_same_spans_agree(tags):
    assert span_f1([["B-X", "I-X", "B-X", "O", "B-Y"]], [tags.split()]) == 1


def test_span_f1_weighs_sentences_and_ends_spans_with_them():
    y_true, y_pred = [["B-X"], ["I-X"]], [["B-X"], ["O"]]
    assert span_f1(y_true, y_pred, sample_weight=[2, 1]) == 2 * 2 / (3 + 2)
    assert span_f1([["O"]], [["O"]]) == 0


def test_span_f1_refuses_labels_that_mark_no_spans():
    with pytest.raises(ValueError, match="'NN'"):
        span_f1([["NN"]], [["NN"]])
    with pytest.raises(ValueError, match="each sentence"):
        span_f1(["B-X", "I-X"], ["B-X", "I-X"])
    with pytest.raises(ValueError, match="flatten=False"):
        node_scorer(span_f1)


def test_the_report_is_that_of_the_scored_nodes():
    report = node_classification_report(
        [["a", None], ["b", "a"]], [["a", "c"], ["b", "b"]], digits=3
    )
    assert report == classification_report(["a", "b", "a"], ["a", "b", "b"], digits=3)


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
