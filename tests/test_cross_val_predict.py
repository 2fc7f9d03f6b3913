"""Out-of-fold outputs over graphs and over nodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import random_data
from sklearn import config_context, model_selection
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skstruct import CRFClassifier, Graph
from skstruct.model_selection import cross_val_predict, node_split
from skstruct.preprocessing import NodeTransformer

METHODS = ["predict", "predict_proba", "decision_function"]


@pytest.mark.parametrize("method", METHODS)
def test_without_edges_it_agrees_with_scikit_learns_on_the_table(method):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(60, 3)), rng.choice(list("abc"), 60)
    model = CRFClassifier(tol=1e-12)
    expected = model_selection.cross_val_predict(model, rows, labels, cv=KFold(3), method=method)
    X, y = [Graph(part) for part in np.split(rows, 6)], np.split(labels, 6)
    assert_equal = assert_array_equal if method == "predict" else assert_allclose
    close = {} if method == "predict" else {"atol": 1e-5}
    assert_equal(
        np.concatenate(cross_val_predict(model, X, y, cv=3, method=method)), expected, **close
    )
    [by_node] = cross_val_predict(model, [Graph(rows)], [labels], cv=KFold(3), method=method)
    assert_equal(by_node, expected, **close)
    assert_array_equal(cross_val_predict(model, rows, labels, cv=KFold(3), method=method), expected)


@pytest.mark.parametrize("method", [*METHODS, "labelling_log_proba"])
@pytest.mark.parametrize("routing", [False, True])
def test_each_graph_gets_the_output_of_its_own_fold(method, routing):
    X, y = random_data(0, "forest", 6, n_nodes=12)
    groups, weights = np.array([0, 1, 2] * 2), np.arange(1.0, 7)
    with config_context(enable_metadata_routing=routing):
        model, options = CRFClassifier(), {"params": {"sample_weight": weights}, "groups": groups}
        if routing:
            model.set_fit_request(sample_weight=True)
            options["params"]["groups"] = options.pop("groups")
        found = cross_val_predict(model, X, y, cv=GroupKFold(3), method=method, **options)
    for index in range(6):
        train = np.flatnonzero(groups != groups[index])
        model.fit([X[i] for i in train], [y[i] for i in train], weights[train])
        arguments = ([X[index]], [y[index]])[: 1 + method.startswith("labelling")]
        assert_allclose(found[index], getattr(model, method)(*arguments)[0])


def test_a_class_that_a_fold_lacks_keeps_its_column():
    X, y = [np.eye(3)] * 3, [list("bcc"), list("bcc"), list("abc")]
    with pytest.warns(UserWarning, match=r"Fold 2 trains on no node of the classes \['a'\]"):
        found = cross_val_predict(CRFClassifier(), X, y, cv=3, method="predict_proba")
    expected = CRFClassifier().fit(X[:2], y[:2]).predict_proba(X[2:])[0]
    assert_array_equal(found[2], np.c_[np.zeros(3), expected])


@pytest.mark.parametrize("observe", [True, False])
def test_over_node_splits_folds_no_node_sees_its_own_label(observe):
    [graph], [labels] = random_data(0, "cycles", 1, n_nodes=40)
    labels = np.where(np.arange(40) < 36, labels, None)
    model = make_pipeline(NodeTransformer(StandardScaler()), CRFClassifier())

    def out_of_fold(labels, method="predict_proba"):
        X, y, cv = node_split(graph, labels, 4, observe=observe)
        return cross_val_predict(model, X, y, cv=cv, method=method)

    [found] = out_of_fold(labels)
    assert_allclose(found[:36].sum(axis=1), 1)
    assert np.isnan(found[36:]).all()
    assert out_of_fold(labels, "predict")[0][36:].tolist() == [None] * 4
    labels[7] = (labels[7] + 1) % 3
    [changed] = out_of_fold(labels)
    assert_array_equal(changed[7], found[7])
    assert not np.allclose(changed[:36], found[:36])


@pytest.mark.parametrize(
    ("n_graphs", "options", "message"),
    [
        (4, {"cv": ShuffleSplit(1, random_state=0)}, r"0 folds of cv test X\[\d\]"),
        (2, {"cv": [([0], [1])]}, r"0 folds of cv test X\[0\]"),
        (1, {"cv": ShuffleSplit(1, random_state=0)}, "0 folds of cv test node"),
        (4, {"cv": 2, "method": "score"}, "one result for each graph"),
    ],
)
def test_folds_and_methods_that_do_not_suit_are_refused(n_graphs, options, message):
    X, y = [np.eye(20)] * n_graphs, [np.arange(20) % 2] * n_graphs
    with pytest.raises(ValueError, match=message):
        cross_val_predict(CRFClassifier(), X, y, **options)
