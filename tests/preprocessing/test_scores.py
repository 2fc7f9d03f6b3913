"""Features from another classifier's scores, out of fold."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import random_data
from sklearn import clone, config_context, get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skstruct import CRFClassifier
from skstruct.preprocessing import NodeScores


@pytest.mark.parametrize("n_graphs", [1, 6])
def test_no_node_is_scored_by_a_model_that_saw_its_label(n_graphs):
    X = random_data(0, "forest", n_graphs, n_nodes=12)[0]
    y = [np.ma.masked_array(np.arange(12) % 3, np.arange(12) > 8) for _ in X]
    step = NodeScores(KNeighborsClassifier(1))  # which would give any label back
    scores = step.fit_transform(X, y)[0].features
    assert_array_equal(scores[9:], step.transform(X)[0].features[9:])
    assert_array_equal(step.transform(X)[0].features.argmax(axis=1)[:9], y[0][:9])
    for node in range(9):
        changed = [labels.copy() for labels in y]
        changed[0][node] = (y[0][node] + 1) % 3
        assert_array_equal(step.fit_transform(X, changed)[0].features[node], scores[node])


@pytest.mark.parametrize("cv", [KFold(4), GroupKFold(3)])
@pytest.mark.usual_sklearn
def test_the_scores_are_the_centred_logarithms_of_cross_val_predict(cv):
    X, y = random_data(0, "forest", n_nodes=20)
    rows, weights = np.vstack([graph.features for graph in X]), np.array([1.0, 2, 3])
    options = {"cv": list(GroupKFold(3).split(rows, groups=np.repeat(range(3), 20)))}
    options = {"cv": cv} if isinstance(cv, KFold) else options
    options |= {"method": "predict_proba", "params": {"sample_weight": weights.repeat(20)}}
    logs = np.log(cross_val_predict(LogisticRegression(), rows, np.hstack(y), **options) + 1e-3)
    found = NodeScores(LogisticRegression(), cv).fit_transform(X, y, weights)
    assert_allclose(np.vstack([g.features for g in found]), logs - logs.mean(axis=1)[:, None])


@pytest.mark.parametrize("classifier", [MultinomialNB(), LinearSVC()])
@pytest.mark.parametrize("labels", ["aaaaab", "aabbbc"])
def test_text_is_scored_though_a_fold_lacks_a_class(classifier, labels):
    texts = [f"word{label} " * 5 for label in labels]
    step = NodeScores(make_pipeline(CountVectorizer(), classifier), cv=6)
    scores = step.fit_transform([texts], [list(labels)])[0].features
    assert step.get_feature_names_out()[0] == "score__a"
    assert scores[0].argmax() == 0 and scores[-1, -1] == scores[-1].min()


def test_folds_that_leave_a_node_out_are_refused():
    with pytest.raises(ValueError, match=r"No fold of cv tests node \d+ of X\[0\]"):
        NodeScores(LinearSVC(), ShuffleSplit(1)).fit_transform(*random_data(0, "forest", 1, 30))


def test_the_labels_of_a_graph_of_weight_zero_change_no_score():
    X, y = random_data(0, "forest", n_graphs=5, n_nodes=20)
    step = NodeScores(LogisticRegression())
    found = step.fit_transform(X, y, [1, 0, 0, 0, 0])[0].features
    assert_allclose(found, step.fit_transform(X[:1], y[:1])[0].features)


def explicit_routing(is_enabled=True):
    """From 1.10 on, scikit-learn's estimators ask for weights unbidden, unless told not to."""
    unbidden = {"enable_metadata_auto_requests"} & set(get_config())
    return config_context(enable_metadata_routing=is_enabled, **dict.fromkeys(unbidden, False))


def scaled_regression():
    return make_pipeline(StandardScaler(), LogisticRegression())


def expected_coef(X, y, weights):
    rows = StandardScaler().fit_transform(np.vstack([graph.features for graph in X]))
    return LogisticRegression().fit(rows, np.hstack(y), np.repeat(weights, 20)).coef_


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, make_pipeline, lambda model: GridSearchCV(model, {}, cv=2)]
)
def test_weights_reach_the_last_step_of_a_pipeline(wrap, routing):
    (X, y), weights = random_data(0, "forest", n_nodes=20), [1.0, 2, 9]
    with explicit_routing(routing), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The scoring")  # a search's scores stay unweighted
        step = NodeScores(wrap(scaled_regression()), cv=2)
        step.fit_transform(X, y, sample_weight=weights)
    model = getattr(step.classifier_, "best_estimator_", step.classifier_)
    while isinstance(model, Pipeline):
        model = model[-1]
    assert_allclose(model.coef_, expected_coef(X, y, weights))


@pytest.mark.parametrize(
    ("inner", "own", "name", "is_weighted"),
    [
        (True, None, "sample_weight", True),
        ("other", None, "other", True),
        (False, None, "sample_weight", False),
        (None, True, "sample_weight", True),
        (None, "other", "other", True),
        (None, False, "sample_weight", False),
    ],
)
def test_under_routing_the_requests_decide(inner, own, name, is_weighted):
    (X, y), weights = random_data(0, "forest", n_nodes=20), np.array([1.0, 2, 9])
    with explicit_routing():
        classifier = scaled_regression()
        classifier[0].set_fit_request(sample_weight=False)
        classifier[1].set_fit_request(sample_weight=inner)
        step = NodeScores(classifier, cv=2).set_fit_request(sample_weight=own)
        model = make_pipeline(step, CRFClassifier().set_fit_request(sample_weight=name))
        model = clone(model).fit(X, y, **{name: weights})
    assert_allclose(model[0].classifier_[1].coef_, expected_coef(X, y, weights**is_weighted))


def test_under_routing_weights_that_nobody_asked_for_or_declined_are_refused():
    with explicit_routing():
        last = CRFClassifier().set_fit_request(sample_weight=True)
        with pytest.raises(UnsetMetadataPassedError, match="NodeScores"):
            model = make_pipeline(NodeScores(LogisticRegression()), last)
            model.fit(*random_data(0, "forest"), sample_weight=[1, 2, 3])


def test_a_classifier_without_weights_takes_only_zeros_and_ones():
    X, y = random_data(0, "forest", n_nodes=20)
    step = NodeScores(KNeighborsClassifier(1))
    assert step.fit(X, y, [1, 0, 1]).classifier_.n_samples_fit_ == 40
    with pytest.raises(ValueError, match=r"(?s)KNeighborsClassifier.* takes no sample_weight"):
        step.fit(X, y, [1, 2, 1])
