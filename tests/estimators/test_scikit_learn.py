"""The estimators work with scikit-learn's tools, and with the ways to store a model."""

import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, random_data
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    LatentClassifier,
    MultiLabelClassifier,
    StableM3NClassifier,
    TransductiveClassifier,
)
from skstruct.inference import QPInference, SumProductInference
from skstruct.preprocessing import (
    EdgeFeatures,
    EdgeTransformer,
    NeighborFeatures,
    NodeScores,
    NodeTransformer,
)

KINDS = [StableM3NClassifier, EGTM3NClassifier, CRFClassifier]
# An iterative solver meets these only to its tolerance, and so SVC fails them too.
SVC_FAILS = {
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
}


def ragged_data():
    parts = [random_data(size, "mixed", n_nodes=size) for size in (5, 8)]
    names = np.array(["ant", "bee", "cat"])
    return parts[0][0] + parts[1][0], [names[labels] for labels in parts[0][1] + parts[1][1]]


def accuracy_on(model, X, y, test):
    train = [i for i in range(len(X)) if i not in test]
    model = clone(model).fit([X[i] for i in train], [y[i] for i in train])
    predicted = np.concatenate(model.predict([X[i] for i in test]))
    return np.mean(predicted == np.concatenate([y[i] for i in test]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [*KINDS, pytest.param(LatentClassifier, marks=pytest.mark.long)])
@pytest.mark.usual_sklearn
def test_check_estimator_passes(kind):
    results = check_estimator(kind(), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 50
    assert {name: error for name, error in failed.items() if name not in SVC_FAILS} == {}


FLAT_Y = "it expects one class for each row, or the messages of a classifier of that kind"
UNCHECKED = "a table has no edges, so it passes through unchecked"
CLIPPED = "an M³N's marginals can be exactly 0 or 1, and then tie where its scores do not"
MULTI_LABEL_FAILS = {
    "check_estimator_sparse_array": FLAT_Y,
    "check_estimator_sparse_matrix": FLAT_Y,
    "check_classifiers_one_label": FLAT_Y,
    "check_classifiers_one_label_sample_weights": FLAT_Y,
    "check_classifiers_classes": FLAT_Y,
    "check_classifiers_train": FLAT_Y,
    "check_classifiers_regression_target": FLAT_Y,
    "check_decision_proba_consistency": FLAT_Y,
    "check_classifier_not_supporting_multiclass": FLAT_Y,
    "check_classifiers_multilabel_output_format_predict_proba": CLIPPED,
    "check_classifier_multioutput": CLIPPED,
    **dict.fromkeys(SVC_FAILS, "an iterative solver meets it only to its tolerance"),
}
# fit_transform is not fit and then transform, as in TargetEncoder.
OUT_OF_FOLD = {"check_transformer_general", "check_transformer_data_not_an_array"}
EDGE_FAILS = {
    "check_n_features_in_after_fitting": UNCHECKED,
    "check_n_features_in": UNCHECKED,
    "check_complex_data": UNCHECKED,
    "check_dtype_object": UNCHECKED,
    "check_estimators_empty_data_messages": UNCHECKED,
    "check_transformer_general": UNCHECKED,
    "check_transformer_data_not_an_array": UNCHECKED,
    "check_fit1d": UNCHECKED,
    "check_fit2d_predict1d": UNCHECKED,
}


def parity(y):
    values = np.asarray(y)
    is_real = values.ndim > 0 and values.dtype.kind != "c"
    return values % 2 if is_real and np.isfinite(values.astype(float)).all() else y


class OddOrEven(MultiLabelClassifier):
    """Many checks pass a y of other classes than 0 and 1, which would end them early."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, parity(y), sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, parity(y), sample_weight)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    ("estimator", "exceptions"),
    [
        (OddOrEven(), MULTI_LABEL_FAILS),
        (NodeTransformer(StandardScaler()), {}),
        (EdgeTransformer(StandardScaler()), EDGE_FAILS),
        (TransductiveClassifier(), SVC_FAILS),
        (TransductiveClassifier(strategy="pooled"), SVC_FAILS),
        (NeighborFeatures(), {}),
        (EdgeFeatures(), {}),
        (NodeScores(GaussianNB()), OUT_OF_FOLD),
    ],
    ids=["multi-label", "nodes", "edges", "transductive", "pooled", "neighbours", "ends", "scores"],
)
@pytest.mark.usual_sklearn
def test_the_other_estimators_pass_all_checks_but_those_listed(estimator, exceptions):
    results = check_estimator(estimator, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert {name: error for name, error in failed.items() if name not in exceptions} == {}


@pytest.mark.parametrize("kind", [HalvingGridSearchCV, HalvingRandomSearchCV])
def test_halving_searches_work_as_the_manual_says(kind):
    X, y = random_data(0, "forest", n_graphs=12)
    options = {"cv": KFold(2), "min_resources": 6, "factor": 2, "error_score": "raise"}
    search = kind(CRFClassifier(), {"C": [1e-6, 1]}, **options).fit(X, y)
    assert search.n_resources_ == [6, 12] and np.isfinite(search.best_score_)


def test_a_clone_has_the_parameters_but_not_the_fit():
    model = StableM3NClassifier(2, inference=QPInference(1e-4), forbidden_pairs=[(0, 1)])
    copy = clone(model.fit(*random_data(0, "forest"))).set_params(inference__tol=1e-2)
    assert (copy.C, copy.forbidden_pairs, copy.inference.tol) == (2, [(0, 1)], 1e-2)
    assert model.inference.tol == 1e-4 and not hasattr(copy, "classes_")


def through_pickle(model, path):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


def through_skops(model, path):
    skops = pytest.importorskip("skops.io")
    skops.dump(model, path)
    trusted = [f"skstruct.{type(model).__name__}", "skstruct.inference.SumProductInference"]
    return skops.load(path, trusted=trusted)


@pytest.mark.parametrize("store", [through_pickle, through_joblib, through_skops])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_predicts_as_it_did(kind, kernel, store, tmp_path):
    X, y = ragged_data()
    options = {"inference": SumProductInference()} if kind is CRFClassifier else {}
    model = kind(0.1, kernel=kernel, warm_start=True, **options).fit(X, y)
    loaded = store(model, tmp_path / "model")
    assert_same_arrays(loaded.predict(X), model.predict(X))
    assert_same_arrays(loaded.predict_proba(X), model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_cross_val_score_on_a_plain_list_is_accuracy_over_held_out_nodes(kind):
    X, y = ragged_data()
    expected = [accuracy_on(kind(), X, y, test) for test in ([0, 1], [2, 3], [4, 5])]
    assert_allclose(cross_val_score(kind(), X, y, cv=3, error_score="raise"), expected)


def test_cross_val_score_takes_equally_long_graphs_too():
    X, y = random_data(0, "mixed", n_graphs=4)
    expected = [accuracy_on(CRFClassifier(), X, y, test) for test in ([0, 1], [2, 3])]
    assert_allclose(cross_val_score(CRFClassifier(), X, y, cv=2, error_score="raise"), expected)


def test_cross_val_predict_labels_each_graph_from_the_others():
    X, y = ragged_data()
    predicted = cross_val_predict(CRFClassifier(), X, y, cv=2)
    assert_same_arrays(predicted[3:], CRFClassifier().fit(X[:3], y[:3]).predict(X[3:]))


def test_grid_search_scores_each_candidate_and_refits_the_best():
    X, y = ragged_data()
    grid = {"C": [0.01, 1], "kappa": [0, 0.5], "inference__tol": [1e-5]}
    model = StableM3NClassifier(inference=QPInference())
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y)
    candidates = [clone(model).set_params(**params) for params in search.cv_results_["params"]]
    scores = [[accuracy_on(m, X, y, test) for test in ([0, 1, 2], [3, 4, 5])] for m in candidates]
    assert_allclose(search.cv_results_["mean_test_score"], np.mean(scores, axis=1))
    best = candidates[np.mean(scores, axis=1).argmax()].fit(X, y)
    assert_same_arrays(search.predict(X), best.predict(X))


ROWS, EDGES, EXTRA = np.eye(4, 3), np.array([(0, 1), (1, 2), (3, 2)]), np.ones((3, 2))
GOOD, LABELS = Graph(ROWS, EDGES, EXTRA), [0, 1, 2, 0]


@pytest.mark.parametrize("method", ["predict", "predict_proba", "score"])
@pytest.mark.parametrize("kind", KINDS)
def test_prediction_before_fitting_is_refused(kind, method):
    with pytest.raises(NotFittedError):
        getattr(kind(), method)([GOOD], *[[LABELS]] * (method == "score"))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize(
    "model", [LatentClassifier(CRFClassifier(0.1)), TransductiveClassifier(CRFClassifier(0.1))]
)
def test_scikit_learns_global_output_changes_no_fit(model, output):
    X, y = random_data(0, "cycles", 2, n_nodes=60)
    X = [graph.replace(edge_features=np.ones((graph.n_edges, 2))) for graph in X]
    y = [np.ma.masked_array(labels, np.arange(60) % 3 == 0) for labels in y]
    with config_context(transform_output="default"):
        expected = clone(model).fit(X, y).predict_proba(X)[0]
    with config_context(transform_output=output):
        assert_array_equal(clone(model).fit(X, y).predict_proba(X)[0], expected)
