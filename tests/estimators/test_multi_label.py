"""MultiLabelClassifier is an ordinary model on graphs of binary nodes that share their row of X."""

import pickle
import tracemalloc
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_optimum
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, mutual_info_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
)

ESTIMATORS = {
    "lp": StableM3NClassifier(0.1, kappa=0, tol=1e-4),
    "qp": StableM3NClassifier(0.1, kappa=0.5, tol=1e-4),
    "undirected": StableM3NClassifier(0.1, kappa=0.5, tol=1e-4, directed=False),
    "egt": EGTM3NClassifier(0.1),
    "crf": CRFClassifier(0.1, tol=1e-4),
}


def table(seed=0, n_rows=30, n_labels=4, n_features=3):
    """Labels that depend on the features and, through shared noise, on each other."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    noise = rng.normal(size=(n_rows, n_labels)) @ rng.normal(size=(n_labels, n_labels))
    return X, (X @ rng.normal(size=(n_features, n_labels)) + 0.5 * noise > 0).astype(int)


def block_graphs(X, n_labels, pairs):
    """Each label has its own copy of the row and of the constant, and each pair its own table."""
    blocks = [np.kron(np.eye(n_labels), np.append(row, 1)) for row in X]
    return [Graph(features, pairs, np.eye(len(pairs))) for features in blocks]


@pytest.mark.parametrize("structure", ["full", "tree", [(2, 0), (1, 2)]], ids=str)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_optimum_is_that_of_explicit_block_feature_graphs(name, structure):
    X, y = table()
    model = MultiLabelClassifier(ESTIMATORS[name], structure).fit(X, y)
    explicit = clone(ESTIMATORS[name]).set_params(fit_intercept=False)
    explicit.fit(block_graphs(X, 4, model.pairs_), list(y))
    assert_same_optimum(model, explicit)
    # J is 1-strongly convex, so each fit is within √(2 · gap) of the one optimum.
    reach = sum(np.sqrt(2 * abs(m.objective_ - m.dual_objective_)) for m in (model, explicit))
    nodes = np.dstack([model.coef_, model.intercept_]).transpose(1, 0, 2).reshape(2, -1)
    assert np.linalg.norm(nodes - explicit.coef_) <= reach + 1e-9
    assert np.linalg.norm(model.pairwise_coef_ - explicit.pairwise_coef_) <= reach + 1e-9


def test_a_crf_on_a_tree_predicts_as_enumeration_of_label_sets_does():
    X, y = table()
    model = MultiLabelClassifier(CRFClassifier(), "tree").fit(X, y)
    sets = np.array(list(product([0, 1], repeat=4)))
    unary = np.einsum("rd,lad->rla", X, model.coef_) + model.intercept_
    scores = unary[:, np.arange(4), sets].sum(axis=2)
    for (i, j), pairwise in zip(model.pairs_, model.pairwise_coef_):
        scores += pairwise[sets[:, i], sets[:, j]]
    odds = np.exp(scores)
    assert_array_equal(model.predict(X), sets[scores.argmax(axis=1)])
    assert_allclose(model.predict_proba(X), odds @ sets / odds.sum(axis=1, keepdims=True))


def test_with_no_pairs_each_label_has_its_own_classifier():
    X, y = table()
    model = MultiLabelClassifier(CRFClassifier(tol=1e-10), []).fit(X, y)
    separate = [CRFClassifier(tol=1e-10).fit(X, column).predict_proba(X)[:, 1] for column in y.T]
    assert_allclose(model.predict_proba(X), np.transpose(separate), atol=1e-3)
    assert model.pairwise_coef_.shape == (0, 2, 2)


def is_spanning(pairs, n_labels):
    incidence = [np.eye(n_labels)[i] - np.eye(n_labels)[j] for i, j in pairs]
    return np.linalg.matrix_rank(incidence) == len(pairs) == n_labels - 1


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_has_the_most_mutual_information_of_all_spanning_trees(seed):
    X, y = table(seed, n_labels=5)
    y[:, 4] *= seed > 0  # a constant label must be joined too
    weight = np.random.default_rng(seed).integers(1, 5, len(y))
    rows = y.repeat(weight, axis=0)
    information = {pair: mutual_info_score(*rows.T[[*pair]]) for pair in combinations(range(5), 2)}
    trees = [tree for tree in combinations(information, 4) if is_spanning(tree, 5)]
    pairs = MultiLabelClassifier(CRFClassifier(), "tree").fit(X, y, weight).pairs_.tolist()
    assert is_spanning(pairs, 5)
    best = max(sum(map(information.get, tree)) for tree in trees)
    assert sum(information[i, j] for i, j in pairs) == pytest.approx(best)


@pytest.mark.parametrize("name", ["lp", "egt", "crf"])
def test_x_is_not_copied_for_each_label(name):
    X, y = table(n_rows=400, n_labels=20, n_features=500)
    X /= np.sqrt(500)
    model = MultiLabelClassifier(clone(ESTIMATORS[name]).set_params(tol=0.1), "tree")
    model.fit(X, y).predict(X)  # compiling takes memory too
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * X.nbytes / 2


@pytest.mark.parametrize("name", ["qp", "egt", "crf"])
def test_sparse_input_gives_the_dense_model(name):
    X, y = table()
    X[np.abs(X) < 0.7] = 0
    dense = MultiLabelClassifier(ESTIMATORS[name]).fit(X, y)
    assert_same_optimum(dense, clone(dense).fit(sp.coo_array(X), sp.csr_matrix(y)))
    assert_allclose(dense.predict_proba(sp.csc_matrix(X)), dense.predict_proba(X), atol=1e-3)


def test_a_weight_counts_as_repeated_rows():
    (X, y), weight = table(), np.arange(30) % 3
    model = MultiLabelClassifier(ESTIMATORS["qp"])
    repeated = clone(model).fit(X.repeat(weight, axis=0), y.repeat(weight, axis=0))
    assert_same_optimum(model.fit(X, y, weight), repeated)
    expected = accuracy_score(y, model.predict(X), sample_weight=weight)
    assert model.score(X, y, weight) == pytest.approx(expected)


def test_a_long_table_is_predicted_as_its_rows_are_alone():
    X, y = table()
    model = MultiLabelClassifier(structure="tree").fit(X, y)
    assert_array_equal(model.predict(np.tile(X, (200, 1))), np.tile(model.predict(X), (200, 1)))


def test_a_stored_model_keeps_its_column_names_and_boolean_labels():
    X, y = table()
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = MultiLabelClassifier().fit(frame, y == 1)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert loaded.predict(frame).dtype == bool


def test_a_pipeline_is_searched_by_subset_accuracy():
    X, y = table()
    pipeline = make_pipeline(StandardScaler(), MultiLabelClassifier(CRFClassifier()))
    grid = {"multilabelclassifier__estimator__C": [0.01, 1]}
    grid["multilabelclassifier__structure"] = ["full", "tree"]
    results = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y).cv_results_
    expected = [
        cross_val_score(pipeline.set_params(**params), X, y, cv=2, scoring="accuracy").mean()
        for params in results["params"]
    ]
    assert_allclose(results["mean_test_score"], expected)
    assert len(set(expected)) > 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"estimator": LinearSVC()}, TypeError, "must be a StableM3NClassifier"),
        ({"estimator": CRFClassifier(kernel="rbf")}, ValueError, "Nystroem"),
        ({"estimator": CRFClassifier(-1)}, ValueError, "C must"),
        ({"structure": "chain"}, ValueError, "structure.*'full'"),
        ({"structure": [(0, 4)]}, ValueError, "structure.*4"),
        ({"structure": [(0, 1), (2, 2)]}, ValueError, r"structure\[1\] joins a label to itself"),
    ],
)
def test_a_bad_parameter_is_named(options, error, message):
    with pytest.raises(error, match=message):
        MultiLabelClassifier(**options).fit(*table())


def test_bad_data_is_named():
    (X, y), model = table(), MultiLabelClassifier()
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        model.fit(X, y[:, 0])
    with pytest.raises(ValueError, match=r"y\[0, \d\] is -1"):
        model.fit(X, 2 * y - 1)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    with pytest.raises(ValueError, match="2 features"):
        model.fit(X, y).predict(X[:, :2])
    with pytest.raises(ValueError, match=r"shape \(30, 3\)"):
        model.score(X, y[:, :3])
