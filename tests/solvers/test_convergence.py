"""Default settings converge on data as it comes. Any ConvergenceWarning fails a test."""

import json
from pathlib import Path

import numpy as np
import pytest
from raw_data.problems import NAMES, load
from scipy import sparse
from sklearn.base import clone

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.datasets import make_linked_pages
from skstruct.inference import SumProductInference

OPTIMA = json.loads((Path(__file__).parents[1] / "raw_data" / "optima.json").read_text())
MODELS = {
    "stable": (StableM3NClassifier, {}, "qp"),
    "stable-lp": (StableM3NClassifier, {"kappa": 0}, "lp"),
    "stable-C100": (StableM3NClassifier, {"C": 100}, "qp-C100"),
    "stable-lp-C100": (StableM3NClassifier, {"C": 100, "kappa": 0}, "lp-C100"),
    "egt": (EGTM3NClassifier, {}, "lp"),
    "crf": (CRFClassifier, {}, "crf"),
}


@pytest.mark.long
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] * n.startswith(("digits", "image"))) for n in NAMES],
)
def test_the_bounds_hold_an_interior_point_solvers_optimum(name, kind):
    estimator, options, objective = MODELS[kind]
    model = estimator(**options).fit(*load(name, objective))
    optimum = OPTIMA[name][objective]
    error = 5e-5 if kind == "crf" else 1e-6  # the reference's own
    assert model.dual_objective_ <= optimum * (1 + error)
    assert model.objective_ >= optimum * (1 - error)
    assert model.duality_gap_ <= model.tol
    if kind == "egt":
        history = model.history_
        assert (history["smoothed_objective"] <= history["current_dual_objective"]).all()


@pytest.mark.long
@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "stable-lp"])
def test_the_graph_of_all_digits_is_certified(kind):
    (estimator, options, _), data = MODELS[kind], load("digits-knn")
    model = estimator(**options).fit(*data)
    assert model.duality_gap_ <= model.tol
    if kind == "egt":
        other = StableM3NClassifier(kappa=0).fit(*data)
        assert other.dual_objective_ <= model.objective_
        assert model.dual_objective_ <= other.objective_


def network(data_dir, name):
    arrays = np.load(data_dir / "networks" / f"{name}.npz")
    entries = np.ones(len(arrays["indices"])), arrays["indices"], arrays["indptr"]
    return Graph(sparse.csr_array(entries, tuple(arrays["shape"])), arrays["edges"]), arrays["y"]


@pytest.mark.filterwarnings("ignore:Only .* edges")
@pytest.mark.parametrize("seed", [2, 4])
def test_a_crf_from_few_labels_settles_on_actors_hubs_in_200_sweeps(data_dir, seed):
    (graph, labels), rng = network(data_dir, "actor"), np.random.default_rng(seed)
    known = np.ma.masked_all(len(labels), int)
    for label in range(5):
        known[rng.choice(np.flatnonzero(labels == label), 20, replace=False)] = label
    model, X = CRFClassifier().fit([graph], [known]), [graph.replace(observed=known)]
    capped = model.set_params(inference=SumProductInference(max_iter=200)).predict_proba(X)[0]
    tight = model.set_params(inference=SumProductInference(1e-9, max_iter=500)).predict_proba(X)[0]
    assert np.abs(capped - tight).max() < 0.01


def test_a_crf_converges_on_the_hubs_of_facebook(data_dir):
    """On the 3,000 pages with the most links; the benchmarks fit them all."""
    graph, labels = network(data_dir, "facebook")
    keep = np.bincount(graph.edges.ravel()).argsort(kind="stable")[-3000:]
    known = np.ma.array(labels, mask=~np.isin(np.arange(len(labels)), keep))
    assert CRFClassifier(tol=1e-2, max_iter=100).fit([graph], [known]).duality_gap_ <= 1e-2


@pytest.mark.parametrize("kind", [StableM3NClassifier, CRFClassifier, EGTM3NClassifier])
def test_parallel_and_huge_columns_are_certified(kind):
    (graph,), y = load("iris-knn")
    features = np.column_stack([graph.features, 1e3 * graph.features[:, :2], np.full(150, 1e4)])
    assert kind().fit([graph.replace(features=features)], y).duality_gap_ <= kind().tol


@pytest.mark.slow
def test_a_crf_takes_no_step_on_messages_that_are_far_from_settled():
    X, y = make_linked_pages(1, 1000, edges_per_node=6, random_state=1)
    assert CRFClassifier(max_iter=300).fit(X, y).duality_gap_ <= 1e-3


@pytest.mark.slow
def test_the_smoothed_m3n_converges_on_hubs():
    X, y = make_linked_pages(1, 1000, edges_per_node=6, random_state=1)
    model = StableM3NClassifier(inference="sum-product", max_iter=200).fit(X, y)
    assert model.duality_gap_ <= 1e-3


def unscaled_chains(seed):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random((30, 8)) < 0.7, 1, rng.integers(3, size=(30, 8))).cumsum(axis=1) % 3
    X = 0.5 * rng.normal(size=(3, 6))[y] + rng.normal(size=(30, 8, 6))
    return list(X * [1, 12, 2e4, 0.01, 300, 1e3] + [0, 40, 5e4, 0, 2e3, 1e4]), list(y)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "model",
    [
        StableM3NClassifier(l1_ratio=0.5, max_iter=1000),
        StableM3NClassifier(l1_ratio=0.9, kappa=0),
        CRFClassifier(l1_ratio=0.5, max_iter=1000),
        CRFClassifier(l1_ratio=1.0),
    ],
    ids=repr,
)
def test_l1_converges_on_unscaled_features(model, seed):
    assert clone(model).fit(*unscaled_chains(seed)).duality_gap_ <= 1e-3
