"""Both CRFs go on from batch to batch, each batch under the prior that the earlier ones leave."""

import copy
import gc
import itertools
import pickle
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.special import logsumexp, softmax
from sklearn.feature_extraction import DictVectorizer
from tagged import corpus, train_peer

from skstruct import CRFClassifier, Graph
from skstruct.crfsuite import CRF
from skstruct.crfsuite.utils import flatten
from skstruct.datasets import read_conllu
from skstruct.kernels import Kernel

pytestmark = pytest.mark.filterwarnings("error")
EVERY_WEIGHT = {"all_possible_states": True, "all_possible_transitions": True, "min_freq": -1e9}


def chains(seed, count=20, size=4):
    rng = np.random.default_rng(seed)
    y = np.cumsum(rng.random((count, size)) < 0.3, axis=1) + np.arange(count)[:, None]
    return list(np.eye(3)[y % 3] + 0.8 * rng.normal(size=(count, size, 3))), list(y % 3)


def as_dicts(X):
    return [[dict(zip("uvw", row)) for row in rows.tolist()] for rows in X]


def vector(model):
    return np.r_[model.coef_.ravel(), model.pairwise_coef_.ravel()]


def loss_and_gradient(w, X, y):
    """The negative log likelihood of chains of 4 nodes with 3 labels, by enumeration."""
    one_hot = np.eye(3)[list(itertools.product(range(3), repeat=4))]
    pairs = np.einsum("sta,stb->sab", one_hot[:, :-1], one_hot[:, 1:]).reshape(81, 9)
    loss, gradient = 0.0, np.zeros(18)
    for rows, labels in zip(X, y):
        features = np.c_[np.einsum("stk,td->skd", one_hot, rows).reshape(81, 9), pairs]
        true = features[np.ravel_multi_index(labels, [3] * 4)]
        loss += logsumexp(features @ w) - true @ w
        gradient += softmax(features @ w) @ features - true
    return loss, gradient


@pytest.mark.parametrize("l1_ratio", [0, 0.8])
def test_the_bounds_hold_the_optimum_of_the_batchs_own_problem(l1_ratio):
    """The node weights' curvature and the pull are worked out here; that of the table is read."""
    first, second, C = chains(0), chains(1), 0.2
    model = CRFClassifier(C, l1_ratio=l1_ratio, fit_intercept=False, tol=1e-12)
    mode = vector(model.partial_fit(*first))
    assert (mode == 0).any() == (l1_ratio > 0)
    marginals = np.vstack(model.predict_proba(first[0]))
    variances = (marginals * (1 - marginals)).T @ np.vstack(first[0]) ** 2
    table = model._curvature[-9:].reshape(3, 3, order="F")
    precision = 1 - l1_ratio + C * np.r_[variances.ravel(), table.ravel()]
    pull = -C * loss_and_gradient(mode, *first)[1] - (1 - l1_ratio) * mode

    def objective(halves):
        w = halves[:18] - halves[18:]
        loss, gradient = loss_and_gradient(w, *second)
        value = precision @ (w - mode) ** 2 / 2 - pull @ w + l1_ratio * halves.sum() + C * loss
        slope = precision * (w - mode) - pull + C * gradient
        return value, np.r_[slope, -slope] + l1_ratio

    options = {"jac": True, "bounds": [(0, None)] * 36, "tol": 1e-15}
    best = optimize.minimize(objective, np.zeros(36), **options)
    found = copy.deepcopy(model).partial_fit(*second)
    assert found.objective_ == pytest.approx(best.fun, rel=1e-5)
    assert_allclose(vector(found), best.x[:18] - best.x[18:], atol=1e-4)
    with pytest.warns(UserWarning, match="stopped after 2 iterations"):
        model.set_params(max_iter=2).partial_fit(*second)
    assert 0 < model.dual_objective_ < best.fun < model.objective_


@pytest.mark.parametrize("c1", [0, 3])
def test_the_two_crfs_take_the_same_steps(c1):
    C = 1 / (c1 + 1)
    model = CRFClassifier(C, l1_ratio=c1 * C, fit_intercept=False, tol=1e-10)
    crf = CRF(c1=c1, c2=0.5, epsilon=1e-10, delta=0, **EVERY_WEIGHT)
    for X, y in map(chains, range(4)):
        weight = np.linspace(0, 2, 20)
        model.partial_fit(list(map(sparse.csr_array, X)), y, sample_weight=weight)
        crf = pickle.loads(pickle.dumps(crf.partial_fit(as_dicts(X), y, sample_weight=weight)))
        assert crf.objective_ * C == pytest.approx(model.objective_, rel=1e-4)
    found = [[crf.state_features_.get((name, k), 0) for name in "uvw"] for k in range(3)]
    assert_allclose(found, model.coef_, atol=1e-3)


def test_the_first_batch_is_a_plain_fit_and_a_fit_starts_afresh():
    (X, y), other = chains(0), chains(1)
    model, crf = CRFClassifier().partial_fit(X, y), CRF().partial_fit(as_dicts(X), y)
    assert_array_equal(model.coef_, CRFClassifier().fit(X, y).coef_)
    assert crf.state_features_ == CRF().fit(as_dicts(X), y).state_features_
    went_on = CRFClassifier().fit(X, y).partial_fit(*other)
    assert_array_equal(model.partial_fit(*other).coef_, went_on.coef_)
    assert_array_equal(model.fit(X, y).coef_, CRFClassifier().fit(X, y).coef_)


def ring(rows):
    edges = np.c_[np.arange(4), (np.arange(4) + 1) % 4]
    return Graph(rows, edges, np.c_[np.ones(4), np.arange(4) % 2])


@pytest.mark.parametrize(
    ("options", "as_graph"),
    [
        ({}, lambda rows: 100 * rows + 300),
        ({"l1_ratio": 0.9}, sparse.csr_array),
        ({"directed": False, "n_jobs": 2}, ring),
        ({"edge_constraints": ["attractive", "antisymmetric"]}, ring),
        ({"inference": "exact", "class_weight": {0: 2}}, ring),
        ({}, lambda rows: Graph.chain(rows, order=2)),
        ({}, lambda rows: Graph.chain(rows, offsets=rows)),
    ],
)
def test_five_batches_come_close_to_one_fit_with_each_option(options, as_graph):
    (X, y), (X_test, y_test) = chains(0, 400), chains(1, 200)
    X, X_test = list(map(as_graph, X)), list(map(as_graph, X_test))
    model, whole = CRFClassifier(**options), CRFClassifier(**options).fit(X, y)
    for first in range(5):
        model.partial_fit(X[first::5], y[first::5])
        assert 0 <= model.dual_objective_ <= model.objective_ and model.duality_gap_ <= 1e-3
    found, expected = (-m.labelling_log_proba(X_test, y_test).mean() for m in (model, whole))
    assert found < 1.03 * expected
    if "edge_constraints" in options:
        attractive, antisymmetric = model.pairwise_coef_
        assert (attractive * (2 * np.eye(3) - 1) >= 0).all()
        assert_allclose(antisymmetric, -antisymmetric.T, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_from_the_start", [True, False])
@pytest.mark.parametrize("constraint", ["attractive", "symmetric", "antisymmetric"])
def test_tables_keep_a_constraint_that_the_data_is_against(constraint, is_from_the_start, seed):
    model = CRFClassifier(edge_constraints=constraint if is_from_the_start else None, tol=1e-6)
    for batch in range(4):
        model.partial_fit(*chains(4 * seed + batch, 6)).set_params(edge_constraints=constraint)
    [table] = model.pairwise_coef_
    assert_allclose(table, -table.T if constraint == "antisymmetric" else table.T, atol=1e-12)
    assert constraint != "attractive" or (table * (2 * np.eye(3) - 1) >= 0).all()
    assert model.dual_objective_ <= model.objective_


@pytest.mark.parametrize("kind", [CRF, CRFClassifier])
def test_a_few_examples_of_a_new_label_do_not_let_it_take_over(kind):
    """They share a constant feature, and one more, with the old labels."""
    (X, y), (X_test, y_test) = corpus(0, "names", 600), corpus(1, "names", 200)
    X_new, y_new = [[[f"new{i}", "big"]] * 3 for i in range(20)], [["NEW"] * 3] * 20
    parts = [[[dict.fromkeys([*t, "bias"], 1) for t in s] for s in p] for p in (X, X_new, X_test)]
    if kind is CRFClassifier:
        vectorizer = DictVectorizer().set_output(transform="default").fit(flatten(flatten(parts)))
        parts = [list(map(vectorizer.transform, part)) for part in parts]
    X, X_new, X_test = parts
    model, whole = kind().fit(X, y).partial_fit(X_new, y_new), kind().fit(X + X_new, y + y_new)
    assert model.score(X_test, y_test) > whole.score(X_test, y_test) - 0.02
    assert model.score(X_new, y_new) == 1


def test_empty_sparse_columns_change_nothing():
    model, plain = CRFClassifier(tol=1e-10), CRFClassifier(tol=1e-10)
    for X, y in map(chains, range(3)):
        model.partial_fit([sparse.csr_array(np.insert(x, [0, 2, 2], 0, axis=1)) for x in X], y)
        plain.partial_fit(X, y)
    assert_allclose(model.coef_, np.insert(plain.coef_, [0, 2, 2], 0, axis=1), atol=1e-4)


def test_a_model_keeps_the_type_of_its_classes_and_its_need_of_offsets():
    X, y = chains(0)
    model = CRFClassifier().fit([Graph.chain(rows, offsets=rows) for rows in X], y)
    with pytest.warns(UserWarning, match="fitted with offsets"):
        model.partial_fit(X[:1], [np.array([1, 2, 0, np.nan])])
    assert model.classes_.dtype == y[0].dtype
    with pytest.warns(UserWarning, match="fitted with offsets"):
        model.predict(X)


def test_a_feature_far_from_0_is_named():
    X, y = chains(0)
    with pytest.warns(UserWarning, match="Feature 2 has a mean far larger"):
        CRFClassifier().partial_fit([np.c_[np.full(4, 9), x + np.array([0, 9, 0])] for x in X], y)


def test_a_new_class_and_a_new_feature_are_like_ones_that_were_never_used():
    (X, y), (X_new, y_new) = chains(0), chains(1)
    names = np.array(["b", "c", "longer"])
    model = CRFClassifier(tol=1e-9).fit(X, [names[labels] for labels in y])
    wide = [np.c_[rows, labels == 0] for rows, labels in zip(X_new, y_new)]
    y_new = [np.array(["a", "c", "longer"])[labels] for labels in y_new]
    padded = CRFClassifier(tol=1e-9).fit([np.c_[x, np.zeros(4)] for x in X], [names[t] for t in y])
    with pytest.warns(UserWarning, match="takes its first columns for the old ones"):
        model.partial_fit(wide, y_new)
    assert model.classes_.tolist() == ["a", "b", "c", "longer"] and model.n_features_in_ == 4
    assert_allclose(model.coef_, padded.partial_fit(wide, y_new).coef_, atol=1e-3)
    assert model.score(wide, y_new) > 0.8 and "a" in np.concatenate(model.predict(wide))


def test_named_columns_may_grow_and_must_keep_their_order():
    X, y = chains(0)
    frames = [pd.DataFrame(rows, columns=list("uvw")) for rows in X]
    model = CRFClassifier().partial_fit([frame[["u", "v"]] for frame in frames], y)
    assert model.partial_fit(frames, y).feature_names_in_.tolist() == list("uvw")
    before = pickle.dumps(model)
    for columns, cause in [("vuw", "column 'v'"), ("uv", "has 2 features"), ("xuvw", "column 'x'")]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit([frame.assign(x=1)[list(columns)] for frame in frames], y)
    with pytest.raises(ValueError, match="has 2 edge_features"):
        model.partial_fit(list(map(ring, X)), y)
    with pytest.raises(ValueError, match="all strings or all numbers"):
        model.partial_fit(frames, [labels.astype(str) for labels in y])
    assert pickle.dumps(model) == before


def test_a_batch_may_have_one_class_and_no_edges():
    X, y = chains(0)
    graphs = [Graph.chain(rows, order=2) for rows in X]
    model = CRFClassifier().partial_fit(graphs[:1], [[1] * 4], classes=range(3))
    before = copy.deepcopy(model.partial_fit(graphs, y).sparsify())
    model.partial_fit([Graph(X[0])], [[2, 2, None, 2]])
    assert_array_equal(model.pairwise_coef_, before.pairwise_coef_)
    assert_array_equal(model.clique_coef_, before.clique_coef_)
    assert model.intercept_[2] > before.intercept_[2] and model.score(graphs, y) > 0.6


def test_a_tagger_learns_new_words_and_labels_and_keeps_the_old(tmp_path):
    (X, y), (X_test, y_test) = corpus(0, "names", 300), corpus(1, "names", 200)
    train_peer(X, y, tmp_path / "shipped", c1=0.1, c2=0.1)
    shipped = (tmp_path / "shipped").read_bytes()
    joblib.dump(CRF(c1=0.1, c2=0.1).fit(X, y), tmp_path / "stored")
    opened = CRF(c1=0.1, c2=0.1, model_filename=tmp_path / "shipped")
    X_new, y_new = [[X[0][0], ["2031"], ["june"]]] * 4, [[y[0][0], "DATE", "DATE"]] * 4
    for crf in (opened, joblib.load(tmp_path / "stored", mmap_mode="r")):
        classes, accuracy = crf.classes_, crf.score(X_test, y_test)
        crf.partial_fit(X_new + X[:3], y_new + [[None, *tags[1:]] for tags in y[:3]])
        assert crf.classes_ == [*classes, "DATE"] and crf.predict(X_new) == y_new
        assert crf.score(X_test, y_test) > accuracy - 0.01
    assert (tmp_path / "shipped").read_bytes() == shipped


def test_models_of_an_earlier_format_go_on():
    X, y = chains(0, 200)
    state = CRFClassifier().fit(X, y).__getstate__() | {"_skstruct_format": 2}
    del state["_curvature"]
    model = CRFClassifier.__new__(CRFClassifier)
    model.__setstate__(state)
    accuracy = model.score(X, y)
    assert model.partial_fit(*chains(1, 3)).score(X, y) > accuracy - 0.03
    crf = joblib.load(next(Path(__file__).parents[1].glob("stored_models/format_2/crfsuite*")))
    assert "new" in crf.partial_fit([[{"x": 1.0}, {"y": 1.0}]], [["new", "new"]]).classes_


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (CRFClassifier(l1_ratio=1), "l1_ratio below 1"),
        (CRFClassifier(class_weight="balanced"), "counts of all the labels"),
        (CRF(class_weight="balanced"), "counts of all the labels"),
        (CRF(c1=1, c2=0), "c2 above 0"),
        (CRF("pa"), "needs algorithm='lbfgs'"),
    ],
)
def test_what_has_no_gaussian_prior_or_needs_all_the_data_is_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(*chains(0))


def test_a_model_with_a_kernel_has_no_partial_fit():
    assert not hasattr(CRFClassifier(edge_kernel=Kernel("rbf")), "partial_fit")
    model = CRFClassifier(kernel="rbf").fit(*chains(0))
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match="was fitted with a kernel"):
        model.set_params(kernel="linear").partial_fit(*chains(1))


@pytest.mark.extension  # under numba 0.60, each call of a loop leaves some small objects behind
@pytest.mark.parametrize("model", [CRF(c1=0.1), CRFClassifier()], ids=["crfsuite", "classifier"])
def test_ten_times_as_many_batches_hold_no_more_memory(model):
    """Python's cache of attributes keeps some thousands of short names, which are not counted."""
    X, y = chains(0, 200)
    X = as_dicts(X) if isinstance(model, CRF) else X
    model.partial_fit(X, y).partial_fit(X, y)
    tracemalloc.start()
    held = []
    for count in (2, 20):
        for _ in range(count):
            model.partial_fit(X, y)
        gc.collect()
        held.append(sum(t.size for t in tracemalloc.take_snapshot().traces if t.size > 80))
    tracemalloc.stop()
    assert held[1] - held[0] < 800 * 3 * 8  # the features of one batch


@pytest.mark.long
def test_ten_batches_of_a_treebank_score_within_a_hundredth_of_one_fit(data_dir):
    def read(part):
        X, y = read_conllu(data_dir / "ud_ewt" / f"en_ewt-ud-{part}.conllu.gz")
        padded = (["^", *graph.features[:, 0].tolist(), "$"] for graph in X)
        return [list(map(describe, words, words[1:], words[2:])) for words in padded], list(y)

    def describe(before, word, after):
        own = {"bias": 1, "word": word.lower(), "3": word[-3:], "2": word[-2:]}
        return own | {"title": word.istitle(), "before": before.lower(), "after": after.lower()}

    (X, y), (X_test, y_test) = read("dev"), read("test")
    vectorizer = DictVectorizer().set_output(transform="default").fit(flatten(X))
    rows = [list(map(vectorizer.transform, part)) for part in (X, X_test)]
    for model, (train, test) in [(CRF(c2=1 / 6), (X, X_test)), (CRFClassifier(3), rows)]:
        for batch in np.array_split(np.arange(len(y)), 10):
            model.partial_fit([train[i] for i in batch], [y[i] for i in batch])
        streamed = model.score(test, y_test)
        assert streamed > model.fit(train, y).score(test, y_test) - 0.01 > 0.89
