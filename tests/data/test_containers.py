"""Unusual graphs, containers, labels and scales just work."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Learning, assert_same_arrays, assert_same_optimum, random_data, weights
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier

MODELS = {
    "admm": StableM3NClassifier(solver="admm"),
    "douglas-rachford": StableM3NClassifier(solver="douglas-rachford"),
    "frank-wolfe": StableM3NClassifier(solver="frank-wolfe", kappa=0),
    "cutting-plane": StableM3NClassifier(solver="cutting-plane", tol=1e-2),
    "egt": EGTM3NClassifier(),
    "crf": CRFClassifier(),
}
OBJECTIVES = {"frank-wolfe": ("lp", 0), "egt": ("lp", 0), "crf": ("tree-reweighted", 1)}
every_solver = pytest.mark.parametrize("name", MODELS)


def assert_holds_the_minimum(name, X, y):
    model = clone(MODELS[name]).fit(X, y)
    kept = [[part for part, labels in zip(parts, y) if len(labels)] for parts in (X, y)]
    minimum = Learning(*kept, *OBJECTIVES.get(name, ("qp", 0.1)), loss=name != "crf").minimum()
    assert model.dual_objective_ - 1e-7 <= minimum <= model.objective_ + 1e-7
    return model


@every_solver
def test_graphs_with_no_nodes_one_node_or_no_edges_mix_with_others(name):
    X, y = random_data(0, "forest")
    empty = Graph(np.empty((0, 3)))
    X = [empty, *X, Graph(np.ones((1, 3))), empty, Graph(np.eye(3)), empty]
    model = assert_holds_the_minimum(name, X, [[], *y, [1], [], [2, 1, 0], []])
    assert [len(labels) for labels in model.predict(X)] == [graph.n_nodes for graph in X]
    assert [part.shape for part in model.predict_proba(X)] == [(g.n_nodes, 3) for g in X]
    assert model.predict([empty])[0].shape == (0,)


@every_solver
def test_a_model_fitted_without_edges_ignores_them(name):
    X, y = random_data(0, "forest")
    bare = [Graph(graph.features) for graph in X]
    model = assert_holds_the_minimum(name, bare, y)
    assert model.pairwise_coef_.shape == (1, 3, 3) and not model.pairwise_coef_.any()
    if name in OBJECTIVES:
        assert_same_arrays(model.predict(X), model.predict(bare))


@every_solver
def test_features_that_are_all_zero_are_fitted(name):
    X, y = random_data(0, "forest", n_edge_features=1)
    X = [Graph(0 * graph.features, graph.edges, 0 * graph.edge_features) for graph in X]
    assert not assert_holds_the_minimum(name, X, y).coef_.any()
    assert not weights(clone(MODELS[name]).set_params(fit_intercept=False).fit(X, y)).any()


@pytest.mark.parametrize("name", [name for name in MODELS if name != "frank-wolfe"])
def test_each_duplicate_edge_is_a_factor_of_its_own(name):
    X, y = random_data(0, "forest", n_nodes=4)
    X = [g.replace(edges=np.vstack([g.edges, g.edges[:1], g.edges[:1, ::-1]])) for g in X]
    assert_holds_the_minimum(name, X, y)


def test_self_loops_are_dropped_with_their_features():
    X, y = random_data(0, "mixed", n_edge_features=2)
    looped = [
        Graph(g.features, np.insert(g.edges, 1, (2, 2), 0), np.insert(g.edge_features, 1, 9, 0))
        for g in X
    ]
    model, expected = CRFClassifier().fit(looped, y), CRFClassifier().fit(X, y)
    assert_array_equal(weights(model), weights(expected))
    assert_same_arrays(model.predict_proba(looped), expected.predict_proba(X))


@pytest.mark.parametrize(
    "model", [StableM3NClassifier(), EGTM3NClassifier(), CRFClassifier()], ids=repr
)
def test_a_hub_with_100_000_neighbours_is_fitted_and_labelled(model):
    n_nodes, rng = 100_001, np.random.default_rng(0)
    labels = rng.integers(2, size=n_nodes)
    features = (2 * labels - 1 + 0.1 * rng.normal(size=n_nodes))[:, None]
    X = [Graph(features, np.column_stack([np.arange(1, n_nodes), np.zeros(n_nodes - 1, int)]))]
    model = clone(model).set_params(C=1e-5, tol=1e-2).fit(X, [labels])
    assert model.duality_gap_ <= 1e-2
    assert_array_equal(model.predict(X)[0][1:], labels[1:])


def test_a_chain_of_a_million_nodes_is_fitted_and_labelled():
    labels = np.arange(10**6) // 10 % 2
    X = [(2.0 * labels - 1)[:, None]]
    model = CRFClassifier(C=1e-6, tol=1e-2).fit(X, [labels])
    assert_array_equal(model.predict(X)[0], labels)
    assert_allclose(model.predict_proba(X)[0].sum(axis=1), 1)


def read_only(matrix):
    matrix = matrix.astype(float)
    matrix.setflags(write=False)
    return matrix


def with_wide_indices(matrix):
    matrix = sp.csr_array(matrix)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    f"{layout}_{kind}": getattr(sp, f"{layout}_{kind}")
    for layout in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
    for kind in ("matrix", "array")
} | {
    "float32": lambda matrix: matrix.astype(np.float32),
    "int8": lambda matrix: matrix.astype(np.int8),
    "bool": lambda matrix: matrix.astype(bool),
    "object": lambda matrix: matrix.astype(object),
    "big-endian": lambda matrix: matrix.astype(">f8"),
    "sparse bool": lambda matrix: sp.csr_array(matrix.astype(bool)),
    "int64 indices": with_wide_indices,
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda matrix: matrix.repeat(2, axis=1)[:, ::2],
    "nested lists": np.ndarray.tolist,
    "DataFrame": pd.DataFrame,
    "sparse DataFrame": lambda matrix: pd.DataFrame(matrix).astype(pd.SparseDtype(float, 0)),
}


def binary_data(n_graphs):
    X, y = random_data(0, "mixed", n_graphs, n_nodes=7, n_edge_features=2)
    return [Graph(1.0 * (g.features > 0.5), g.edges, 1.0 * (g.edge_features > 0)) for g in X], y


def assert_acts_like(X, y, plain_X, plain_y):
    model = CRFClassifier(0.3, tol=1e-9).fit(X, y)
    expected = clone(model).fit(plain_X, plain_y)
    assert_allclose(weights(model), weights(expected), atol=2e-4)
    assert_same_arrays(model.predict_proba(X), model.predict_proba(plain_X), atol=1e-9)


@pytest.mark.parametrize("n_graphs", [1, 3])
@pytest.mark.parametrize("form", FORMS)
def test_every_container_of_features_gives_the_same_model(form, n_graphs):
    (X, y), convert = binary_data(n_graphs), FORMS[form]
    assert_acts_like(
        [Graph(convert(g.features), g.edges, convert(g.edge_features)) for g in X], y, X, y
    )


@pytest.mark.parametrize("n_graphs", [1, 3])
def test_memory_mapped_graphs_give_the_same_model(n_graphs, tmp_path):
    def mapped(array):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    X, y = binary_data(n_graphs)
    graphs = [Graph(*map(mapped, (g.features, g.edges, g.edge_features))) for g in X]
    assert_acts_like(graphs, list(map(mapped, y)), X, y)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, float, object])
def test_edges_may_have_any_type_that_holds_whole_numbers(dtype):
    X, y = binary_data(3)
    assert_acts_like([graph.replace(edges=graph.edges.astype(dtype)) for graph in X], y, X, y)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda X, y: (tuple(X), tuple(y)),
        lambda X, y: (np.array(X), np.array(y)),
        lambda X, y: (pd.Series(X, index=[7, 0, 3]), pd.Series(y, index=[7, 0, 3])),
        lambda X, y: ([(g.features, g.edges, g.edge_features) for g in X], y),
        lambda X, y: ([(g.features.tolist(), g.edges.tolist(), g.edge_features) for g in X], y),
        lambda X, y: ([X[0].replace(features=sp.csr_array(X[0].features)), *X[1:]], y),
    ],
    ids=["tuple", "array", "Series", "tuples", "tuples of lists", "sparse beside dense"],
)
def test_every_container_of_graphs_gives_the_same_model(wrap):
    assert_acts_like(*wrap(*binary_data(3)), *binary_data(3))


@pytest.mark.parametrize("n_nodes", [1, 2, 3, 5])
@pytest.mark.parametrize("wrap", [list, np.array, np.ndarray.tolist])
def test_bare_matrices_are_chains(wrap, n_nodes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4, n_nodes, 2)), np.arange(4 * n_nodes).reshape(4, -1) % 3
    chains = [Graph(rows, [(i, i + 1) for i in range(n_nodes - 1)]) for rows in X]
    assert_acts_like(wrap(X), wrap(y), chains, list(y))


@pytest.mark.parametrize(
    "names",
    [["a", "bb", "é"], [False, True], [-5, 7, 2**62 + 1], [1.0, 2.0], ["None", "nan"]],
    ids=str,
)
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_labels_come_back_as_they_were_given(names, wrap):
    X, y = random_data(0, "mixed", n_labels=len(names))
    model = CRFClassifier().fit(X, [wrap([names[k] for k in labels]) for labels in y])
    expected = [[names[k] for k in labels] for labels in CRFClassifier().fit(X, y).predict(X)]
    assert repr([labels.tolist() for labels in model.predict(X)]) == repr(expected)


def test_integer_labels_of_mixed_signedness_stay_distinct_integers():
    X, names = [np.eye(2)] * 2, [2**60, 2**60 + 1]
    model = CRFClassifier().fit(X, [np.array(names, np.uint64), np.array(names, np.int64)])
    assert model.classes_.tolist() == names
    names = [1, 2**63 + 1]
    assert CRFClassifier().fit(X, [names, names]).classes_.tolist() == names


def test_a_class_that_training_lacks_counts_as_an_error():
    X, y = [np.eye(3)] * 3, [np.array(list(word)) for word in ("aba", "aba", "abz")]
    assert CRFClassifier().fit(X[:2], y[:2]).score(X[2:], y[2:]) == pytest.approx(2 / 3)
    model = StableM3NClassifier(class_weight={"a": 1, "b": 1, "z": 1}, kappa=0)
    assert cross_val_score(model, X, y, cv=3, error_score="raise")[2] == pytest.approx(2 / 3)


def test_a_class_weight_may_name_a_class_that_a_fold_lacks_if_it_names_the_rest():
    X, y = random_data(0, "forest")
    model = StableM3NClassifier(class_weight={0: 2, 1: 1, 2: 1, 9: 5}).fit(X, y)
    assert_same_optimum(model, StableM3NClassifier(class_weight={0: 2}).fit(X, y))


@pytest.mark.parametrize(
    ("scale", "C"), [(1e-6, 1), (1e6, 1), (1, 1e-6), (1, 1e6), (1e-6, 1e6), (1e6, 1e-6), (1e6, 1e6)]
)
@every_solver
def test_extreme_scales_are_certified_or_warned_about_and_never_nan(name, scale, C):
    X, y = random_data(0, "forest" if name == "frank-wolfe" else "mixed")
    X = [graph.replace(features=scale * graph.features) for graph in X]
    model = clone(MODELS[name]).set_params(C=C, max_iter=20 if name == "cutting-plane" else 200)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    cause = r"feature \d is about .*e\+0[56]" if scale > 1 else r"C is 1e\+06"
    advice = [bool(re.search(f"{cause}|still closing", str(warning.message))) for warning in caught]
    assert advice == [True] * (model.duality_gap_ > model.tol)
    assert np.isfinite(weights(model)).all()
    assert 0 <= model.dual_objective_ <= model.objective_ < np.inf
    assert_allclose(np.vstack(model.predict_proba(X)).sum(axis=1), 1)
