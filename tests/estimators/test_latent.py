"""Hidden states and hidden labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    Polytope,
    assert_same_arrays,
    enumerate_scores,
    flat,
    potentials,
    random_data,
    weights,
    with_candidates,
)
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, LatentClassifier, StableM3NClassifier
from skstruct.inspection import top_features
from skstruct.plotting import ConvergenceDisplay
from skstruct.preprocessing import NodeTransformer

Stable = StableM3NClassifier
MODELS = {
    "crf": CRFClassifier(),
    "crf-l1": CRFClassifier(l1_ratio=0.3, edge_constraints="attractive"),
    "crf-exact": CRFClassifier(inference="exact"),
    "frank-wolfe": Stable(kappa=0, solver="frank-wolfe"),
    "admm": Stable(solver="admm", l1_ratio=0.2),
    "douglas-rachford": Stable(
        solver="douglas-rachford", cost_matrix=[[0, 1, 3], [1, 0, 1], [2, 1, 0]]
    ),
    "exact": Stable(inference="exact", tol=1e-2),
    "smoothed": Stable(inference="sum-product", kappa=0.5),
}


def clusters(seed, n_graphs=30, scale=1.0):
    """Class k lies at either end of axis k. The last two columns are noise."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=(n_graphs, 8))
    X = 2 * np.eye(4)[y] * rng.choice([-1, 1], (*y.shape, 1)) + rng.normal(0, 0.3, (*y.shape, 4))
    return list(X * scale), list(np.array(["a", "b"])[y])


def latent_objective(model, X, y, shares):
    """J from its definition: by enumeration, and for a QP over the local polytope."""
    inner, owner, given = model.estimator_, model.state_classes_, model.estimator
    w, is_crf = weights(inner), isinstance(inner, CRFClassifier)
    total = inner.l1_ratio * np.abs(w).sum() + (1 - inner.l1_ratio) * w @ w / 2
    costs = np.array(1 - np.eye(3) if given.cost_matrix is None else given.cost_matrix)
    for graph, labels, share in zip(X, y, shares):
        unary, edges, tables = potentials(inner, graph)
        allowed = np.array([np.isin(owner, entry or owner) for entry in graph.candidates])
        agrees = np.array([(owner == k) | (k is None) for k in labels])
        loss = np.array([0 * owner if k is None or is_crf else costs[k, owner] for k in labels])
        free = enumerate_scores(np.where(allowed, unary + loss, -np.inf), edges, tables)[1]
        known = enumerate_scores(np.where(allowed & agrees, unary, -np.inf), edges, tables)[1]
        if is_crf:
            slack = logsumexp(free) - logsumexp(known)
        elif inner.inference == "sum-product":
            slack = inner.kappa * logsumexp(free / inner.kappa) - known.max()
        elif inner.inference == "qp" and inner.kappa:
            polytope, theta = Polytope(*unary.shape, edges, "qp"), flat(unary + loss, edges, tables)
            polytope.restrict(allowed)
            mu = polytope.maximise(theta, inner.kappa)
            slack = theta @ mu - inner.kappa * (mu @ mu - len(unary) - len(edges)) - known.max()
        else:
            slack = free.max() - known.max()
        total += inner.C * share * slack
    return total


@pytest.mark.parametrize("n_states", [1, [2, 1, 2]], ids=str)
@pytest.mark.parametrize("name", MODELS)
def test_the_objective_never_rises_and_bounds_the_true_one_closely(name, n_states):
    is_cyclic = name in ("crf-exact", "exact", "admm", "douglas-rachford")
    X, y = random_data(3, "mixed" if is_cyclic else "forest", 5, 4)
    X, shares = with_candidates(X, y), np.array([1, 2, 0.5, 1, 0])
    y = [[None if i == 1 + g % 3 else int(k) for i, k in enumerate(own)] for g, own in enumerate(y)]
    model = LatentClassifier(MODELS[name], n_states).fit(X, y, shares)
    history, tol = model.history_, model.estimator.tol
    assert (np.diff(history["objective"]) <= 0).all() and history["objective"][
        -1
    ] == model.objective_
    assert (history["inner_dual_objective"] <= history["objective"] * (1 + 1e-9)).all()
    assert model.estimator_.duality_gap_ <= tol and not hasattr(model, "duality_gap_")
    true = latent_objective(model, X, y, shares)
    assert true - 1e-6 <= model.objective_ <= true * (1 + 5 * tol)
    for graph, labels in zip(X, model.predict(X)):
        assert all(entry is None or k in entry for k, entry in zip(labels, graph.candidates))


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", "forbidden_pairs": [(0, 1)]}])
@pytest.mark.parametrize("kind", [Stable, CRFClassifier])
def test_with_one_state_and_every_label_it_is_the_plain_model(kind, options):
    X, y = random_data(0, "mixed", 6, n_edge_features=2)
    plain, latent = kind(**options).fit(X, y), LatentClassifier(kind(**options), 1).fit(X, y)
    assert_array_equal(weights(latent.estimator_), weights(plain))
    assert latent.objective_ == plain.objective_ and latent.n_iter_ == 1
    for method in ("predict", "predict_proba", "decision_function"):
        assert_same_arrays(getattr(latent, method)(X), getattr(plain, method)(X))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["plain", "unscaled", "sparse", "table"])
@pytest.mark.parametrize("estimator", [Stable(), Stable(kappa=0), CRFClassifier()], ids=str)
def test_states_tell_opposite_clusters_apart(estimator, form, seed):
    scale = np.array([1, 5, 100, 0.01]) if form == "unscaled" else 1.0
    train, test = clusters(seed, scale=scale), clusters(9, scale=scale)
    if form == "sparse":
        train = [sp.csr_array(part) for part in train[0]], train[1]
    if form == "table":
        train, test = ([np.concatenate(part) for part in data] for data in (train, test))
    assert LatentClassifier(estimator, random_state=seed).fit(*train).score(*test) >= 0.95
    assert clone(estimator).fit(*train).score(*test) < 0.85


@pytest.mark.parametrize("kind", [Stable, CRFClassifier])
def test_kernels_and_class_weights_work_with_hidden_labels(kind):
    X, y = clusters(0, 12)
    y = [np.where(np.arange(8) % 3 == 0, None, labels) for labels in y[:-1]] + [[None] * 8]
    model = LatentClassifier(kind(kernel="rbf", class_weight={"a": 2})).fit(X, y)
    assert model.score(*clusters(1)) >= 0.95 and (np.diff(model.history_["objective"]) <= 0).all()


def test_a_crf_adds_up_the_states_of_a_class_and_heeds_what_is_observed():
    X, y = random_data(0, "forest", 6)
    model = LatentClassifier(CRFClassifier(), {0: 2, 2: 2}).fit(X, y)
    owner, graph = model.state_classes_, X[0].replace(observed=[None, 2, None, None, None])
    assert owner.tolist() == [0, 0, 1, 2, 2]
    states, scores = enumerate_scores(*potentials(model.estimator_, graph))
    chance = softmax(np.where(owner[states[:, 1]] == 2, scores, -np.inf))
    expected = np.array([np.bincount(column, chance, 3) for column in owner[states].T])
    assert_allclose(model.predict_proba([graph])[0], expected, atol=1e-12)
    assert_allclose(softmax(model.decision_function([graph])[0], 1)[2:], expected[2:], atol=1e-9)
    assert_array_equal(model.predict([graph])[0], expected.argmax(axis=1))
    assert_array_equal(owner[model.predict_states([graph])[0]], expected.argmax(axis=1))
    with pytest.raises(ValueError, match=r"observed\[1\] is 4.*classes \[0, 1, 2\]"):
        model.predict([graph.replace(observed=[None, 4, None, None, None])])


def test_forbidden_pairs_name_classes():
    X, y = clusters(0)
    model = LatentClassifier(CRFClassifier(forbidden_pairs=[("a", "a"), (None, "b")])).fit(X, y)
    for labels in pickle.loads(pickle.dumps(model)).predict(X):
        assert labels[0] == "a" and "aa" not in "".join(labels)
    model.set_params(estimator__forbidden_pairs=[("b", "b")])
    assert not any("bb" in "".join(labels) for labels in model.predict(X))


def test_a_series_of_states_is_read_by_its_names():
    model = LatentClassifier(CRFClassifier(), pd.Series({"b": 3, "a": 1})).fit(*clusters(0, 5))
    assert model.state_classes_.tolist() == list("abbb")
    upper, _ = ConvergenceDisplay.from_estimator(model, kind="bounds").lines_
    assert_array_equal(upper.get_ydata(), model.estimator_.history_["objective"])


@pytest.mark.parametrize("kind", [Stable, CRFClassifier])
def test_a_hidden_node_without_features_learns_to_pool_its_neighbours(kind):
    def stars(seed):
        rng = np.random.default_rng(seed)
        classes, edges = rng.integers(2, size=60), [(8, leaf) for leaf in range(8)]
        rows = [np.append(k - 0.5 + rng.normal(size=8), 0)[:, None] for k in classes]
        return [Graph(x, edges) for x in rows], [[k] * 8 + [None] for k in classes]

    with pytest.warns(UserWarning, match="0 of 480 edges"):
        assert kind().fit(*stars(0)).score(*stars(1)) < 0.75
    assert LatentClassifier(kind(), 1).fit(*stars(0)).score(*stars(1)) > 0.85


def test_it_works_in_a_pipeline_and_a_search_and_repeats_itself():
    X, y = clusters(0, 12)
    pipeline = make_pipeline(NodeTransformer(StandardScaler()), LatentClassifier(CRFClassifier()))
    search = GridSearchCV(pipeline, {"latentclassifier__n_states": [1, 2]}, cv=KFold(2)).fit(X, y)
    assert search.best_params_ == {"latentclassifier__n_states": 2}
    again = clone(search.best_estimator_).fit(X, y)
    assert_array_equal(
        weights(again[-1].estimator_), weights(search.best_estimator_[-1].estimator_)
    )
    assert [pairs[0][0] for pairs in top_features(search).values()] == ["x0", "x1"]


def test_more_states_than_distinct_nodes_do_no_harm():
    model = LatentClassifier(CRFClassifier(), 4).fit([[0.0], [0.0], [5.0]], ["a", "a", "b"])
    assert model.predict([[0.0], [5.0]]).tolist() == ["a", "b"]


def test_a_fit_that_runs_out_of_rounds_says_so():
    with pytest.warns(ConvergenceWarning, match="max_iter=2 rounds") as caught:
        model = LatentClassifier(CRFClassifier(), 3, max_iter=2).fit(*random_data(0, "forest", 9))
    assert model.n_iter_ == 2 and caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"n_states": 0}, ValueError, "n_states must be an integer >= 1"),
        ({"n_states": [2, 2, 2]}, ValueError, r"3 entries.*\['a', 'b'\]"),
        ({"n_states": [2, 1.5]}, ValueError, r"n_states\[1\]"),
        ({"n_states": {"c": 2}}, ValueError, r"n_states names \['c'\]"),
        ({"max_iter": 0}, ValueError, "max_iter"),
        ({"estimator": EGTM3NClassifier()}, TypeError, "kappa=0"),
        ({"estimator": Stable(cost_matrix=1 - np.eye(4))}, ValueError, r"\['a', 'b'\]"),
    ],
)
def test_bad_parameters_are_named(options, kind, message):
    with pytest.raises(kind, match=message):
        LatentClassifier(**options).fit(*clusters(0, 3))
    with pytest.raises(NotFittedError):
        LatentClassifier(**options).predict_states([np.eye(4)])
