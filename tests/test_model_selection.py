import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.metrics import accuracy_score
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    PredefinedSplit,
    StratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline

from skstruct import Graph, StableM3NClassifier
from skstruct.datasets import make_linked_pages
from skstruct.metrics import node_scorer
from skstruct.model_selection import TrainOnOneGroup, node_split
from skstruct.preprocessing import NodeTransformer

CHAIN = Graph.chain(np.eye(8))
LABELS = ["a", "b", None, "a", "b", "a", None, "b"]


@pytest.fixture(scope="module")
def schools():
    return make_linked_pages(4, 40, n_classes=3, n_features=30, words_per_node=6, random_state=0)


def model():
    return StableM3NClassifier(C=0.1, kappa=0.5, random_state=0)


def labelled(labels):
    return [node for node, label in enumerate(labels) if label is not None]


def folds(*args, **kwargs):
    _, y, cv = node_split(CHAIN, LABELS, *args, **kwargs)
    return [(labelled(y[train[0]]), labelled(y[test[0]])) for train, test in cv]


def test_training_on_one_group_mirrors_leaving_one_out():
    X, groups = [CHAIN] * 5, ["b", "a", "b", "c", "a"]
    ours = [(a.tolist(), b.tolist()) for a, b in TrainOnOneGroup().split(X, groups=groups)]
    assert ours == [(b.tolist(), a.tolist()) for a, b in LeaveOneGroupOut().split(X, None, groups)]
    assert TrainOnOneGroup().get_n_splits(groups=groups) == 3
    assert TrainOnOneGroup().get_n_splits(X) == 5


@pytest.mark.parametrize(
    ("count", "groups", "message"),
    [(1, None, "node_split"), (2, [0, 0], "2 groups"), (2, [0, 1, 2], "one group for each")],
)
def test_groups_that_give_no_folds_are_refused(count, groups, message):
    with pytest.raises(ValueError, match=message):
        list(TrainOnOneGroup().split([CHAIN] * count, groups=groups))


def test_integer_folds_test_each_labelled_node_once_and_repeat():
    assert sorted(node for _, test in folds(3) for node in test) == labelled(LABELS)
    assert all(sorted(train + test) == labelled(LABELS) for train, test in folds(3))
    assert folds(3) == folds(3) != folds(3, random_state=1)


def test_a_splitter_divides_the_labelled_nodes():
    for _, test in folds(StratifiedKFold(3)):
        assert sorted(LABELS[node] for node in test) == ["a", "b"]
    assert folds(LeaveOneGroupOut(), groups=[0, 0, 0, 0, 1, 1, 1, 1])[0] == ([4, 5, 7], [0, 1, 3])


def test_explicit_folds_use_the_numbers_of_the_graph():
    mask = np.arange(8) >= 5
    for cv in (iter([(range(5), [5, 6, 7])]), [(~mask, mask)], PredefinedSplit(mask - 1)):
        assert folds(cv) == [([0, 1, 3, 4], [5, 7])]


@pytest.mark.parametrize("observe", [True, False])
def test_a_test_graph_observes_the_training_labels_and_no_others(observe):
    X, y, _ = node_split(CHAIN.replace(observed=LABELS), LABELS, 2, observe=observe)
    assert X[0].observed is None
    assert X[1].features is CHAIN.features
    assert_array_equal(X[1].observed, y[0] if observe else None)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "cv must be an integer >= 2"),
        (7, "only 6 nodes are labelled"),
        ([([0, 1], [1, 3])], "both trains and tests on node 1"),
        ([([0, 1], [-1])], "from 0 to 7"),
        ([([0, 1], [2])], "no labelled node"),
        ([], "no folds"),
    ],
)
def test_unusable_folds_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        folds(cv)


def test_node_split_takes_one_graph_and_not_a_list():
    with pytest.raises(TypeError, match=r"X\[0\]"):
        node_split([CHAIN], [LABELS], 2)


@pytest.mark.usual_sklearn
def test_changing_the_test_labels_changes_no_prediction(schools):
    def predict(labels):
        X, y, cv = node_split(schools[0][0].replace(observed=labels), labels, 3)
        pipeline = make_pipeline(NodeTransformer(SelectKBest(chi2, k=15)), model())
        fitted = cross_validate(pipeline, X, y, cv=cv[:1], return_estimator=True)["estimator"][0]
        return fitted.predict_proba([X[1]])[0], labelled(y[1])

    labels = schools[1][0].astype(object)
    before, test = predict(labels)
    labels[test] = "something else"
    assert_array_equal(predict(labels)[0], before)


def test_a_search_over_node_folds_cannot_refit_on_the_copies(schools):
    X, y, cv = node_split(schools[0][0], schools[1][0], 2)
    with pytest.raises(ValueError, match="refit=False"):
        GridSearchCV(model(), {"kappa": [1]}, cv=cv).fit(X, y)


def test_nested_search_across_schools_matches_plain_loops(schools):
    X, y = schools[0][:3], schools[1][:3]

    def score(kappa, train, test):
        fitted = model().set_params(kappa=kappa).fit([X[i] for i in train], [y[i] for i in train])
        return np.mean(fitted.predict([X[test]])[0] == y[test])

    expected = []
    for test, (a, b) in enumerate([(1, 2), (0, 2), (0, 1)]):
        kappa = max([0.2, 3], key=lambda kappa: score(kappa, [a], b) + score(kappa, [b], a))
        expected.append(score(kappa, [a, b], test))
    search = GridSearchCV(model(), {"kappa": [0.2, 3]}, cv=TrainOnOneGroup())
    assert_allclose(cross_val_score(search, X, y, cv=3), expected)


@pytest.mark.parametrize("own_scorer", [False, True])
def test_groups_and_weights_are_routed_to_the_splitter_the_fit_and_the_score(schools, own_scorer):
    (X, y), weights = schools, np.array([0.1, 3.0, 1.0, 4.0])
    fitted = model().fit(X[:2], y[:2], sample_weight=weights[:2])
    accuracies = [np.mean(p == t) for p, t in zip(fitted.predict(X[2:]), y[2:])]
    with config_context(enable_metadata_routing=True):
        scorer = node_scorer(accuracy_score).set_score_request(sample_weight=True)
        scores = cross_val_score(
            model().set_fit_request(sample_weight=True).set_score_request(sample_weight=True),
            X,
            y,
            cv=TrainOnOneGroup(),
            scoring=scorer if own_scorer else None,
            params={"groups": ["east", "east", "west", "west"], "sample_weight": weights},
        )
    assert len(scores) == 2
    assert scores[0] == pytest.approx(np.average(accuracies, weights=weights[2:]))
