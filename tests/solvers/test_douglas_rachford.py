"""The parts of Douglas-Rachford splitting, the choice among solvers, and what a short fit says."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    Learning,
    assert_feasible,
    assert_same_optimum,
    best_marginals,
    frustrated,
    random_data,
    weights,
)
from raw_data.problems import load
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
)
from skstruct._model.weights import ridge
from skstruct._solvers import admm, douglas_rachford, excessive_gap
from skstruct.datasets import make_digit_chains, make_linked_pages
from skstruct.inference import QPInference, SumProductInference
from skstruct.inference._oracles import lp_qp

SPLITTING = StableM3NClassifier(solver="douglas-rachford")


@pytest.fixture(params=["ByColumns", "ByRows", "ByHeaviestColumns"])
def each_linear_solve(request, monkeypatch):
    monkeypatch.setattr(douglas_rachford, "choose_ridge", lambda *_: getattr(ridge, request.param))
    monkeypatch.setattr(ridge, "_HEAD", 2)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("directed", [True, False])
def test_each_linear_solve_reaches_cvxopts_optimum(each_linear_solve, convert, directed):
    X, y = random_data(3, "mixed", n_edge_features=2)
    X = [graph.replace(features=graph.features * [30, 1, 1] + [0, 5, 0]) for graph in X]
    problem = Learning(X, y, "qp", 0.1, directed=directed, sample_weight=[1, 3, 0.5])
    model = clone(SPLITTING).set_params(directed=directed, tol=1e-6)
    model.fit([graph.replace(features=convert(graph.features)) for graph in X], y, [1, 3, 0.5])
    assert model.dual_objective_ - 1e-6 <= problem.minimum() <= problem.at(model) + 1e-6
    assert problem.at(model) <= model.objective_ + 1e-6


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("structure", ["full", "tree", []])
def test_multi_label_models_agree_with_admm(each_linear_solve, structure, directed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    y = (X @ rng.normal(size=(3, 4)) + rng.normal(size=(20, 4)) > 0).astype(int)
    models = (
        StableM3NClassifier(0.3, solver=name, directed=directed, tol=1e-6, class_weight="balanced")
        for name in ("admm", "douglas-rachford")
    )
    assert_same_optimum(*(MultiLabelClassifier(model, structure).fit(X, y) for model in models))


@pytest.mark.parametrize("kind", [StableM3NClassifier, CRFClassifier, EGTM3NClassifier])
def test_parallel_and_huge_columns_are_certified(kind):
    (graph,), y = load("iris-knn")
    features = np.column_stack([graph.features, 1e3 * graph.features[:, :2], np.full(150, 1e4)])
    assert kind().fit([graph.replace(features=features)], y).duality_gap_ <= kind().tol


def test_threads_change_the_model_only_within_tol_and_leave_blas_as_it_was():
    data, before = make_linked_pages(1, 4000, n_features=60, random_state=0), threadpool_info()
    one, two, again = (clone(SPLITTING).set_params(C=0.01, n_jobs=n).fit(*data) for n in (1, 2, 2))
    assert_same_optimum(one, two)
    assert_array_equal(weights(two), weights(again))
    assert all(pool in threadpool_info() for pool in before)


def test_a_kernel_is_refused_with_a_solver_that_takes_it():
    with pytest.raises(ValueError, match=r"needs kernel='linear'. Use 'admm'"):
        clone(SPLITTING).set_params(kernel="rbf").fit(*random_data(0, "cycles"))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e60])
@pytest.mark.parametrize("seed", range(3))
def test_inference_by_splitting_agrees_with_cvxopt(monkeypatch, seed, scale):
    monkeypatch.setattr(lp_qp, "SMALLEST_GRAPH", 1)
    unary, edges, pairwise = frustrated(np.random.default_rng(seed), n_nodes=7)
    optimum, marginals = best_marginals(unary, edges, pairwise, "qp", 0.4)
    result = QPInference(1e-9).solve(scale * unary, edges, scale * pairwise, scale * 0.4)
    assert_feasible(result, edges)
    assert result.converged
    assert result.value / scale - 1e-7 <= optimum <= result.upper_bound / scale + 1e-7
    assert_allclose(result.node_marginals, marginals, atol=1e-3)


def test_a_large_graphs_prediction_depends_on_neither_its_company_nor_threads():
    X, y = make_linked_pages(2, 2100, n_features=30, random_state=0)
    small = make_linked_pages(1, 30, n_features=30, random_state=0)[0]
    model = StableM3NClassifier(0.01, tol=0.1).fit(X[:1], y[:1])
    graph = X[1].replace(observed=np.where(np.arange(2100) < 50, y[1], None))
    alone = model.predict_proba([graph])[0]
    assert_array_equal(model.set_params(n_jobs=2).predict_proba([*small, graph])[1], alone)
    assert_array_equal(model.classes_[alone.argmax(axis=1)][:50], y[1][:50])


@pytest.mark.parametrize("entropy", ["tree-reweighted", "separable"])
def test_sum_product_on_a_hub_agrees_with_newtons_method(entropy):
    rng = np.random.default_rng(0)
    edges = np.array([(0, i) for i in range(1, 30)] + [(i, i + 1) for i in range(1, 29, 3)])
    unary, pairwise = 0.3 * rng.normal(size=(30, 2)), np.array([[0.8, -0.2], [0.1, 0.6]])
    optimum, marginals = best_marginals(unary, edges, pairwise, entropy, 1.0)
    result = SumProductInference(1e-9, entropy=entropy, max_iter=300).solve(
        unary, edges, pairwise, 1
    )
    assert result.converged and result.value - 1e-8 <= optimum <= result.upper_bound + 1e-8
    assert_allclose(result.node_marginals, marginals, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("shape", ["forest", "cycles"])
def test_egts_long_steps_have_true_bounds_and_an_excessive_gap(monkeypatch, shape, kernel):
    monkeypatch.setattr(excessive_gap, "_is_crawling", lambda passes, *_: passes >= 3)
    X, y = random_data(0, shape, n_nodes=4)
    gram = {"kernel": lambda a, b: (a @ b.T + 1) ** 2} if kernel == "poly" else {}
    minimum = Learning(X, y, "lp", 0, C=5, **gram).minimum()
    model = EGTM3NClassifier(5, kernel=kernel, gamma=1, degree=2, tol=1e-3, warm_start=True)
    for history in (model.fit(X, y).history_, model.fit(X, y).history_):
        assert (
            history["dual_objective"].max() - 1e-7 <= minimum <= history["objective"].min() + 1e-7
        )
        assert (history["smoothed_objective"] <= history["current_dual_objective"]).all()


def solver_of(data, **options):
    with pytest.warns(ConvergenceWarning) as caught:
        StableM3NClassifier(max_iter=1, tol=0, **options).fit(*data)
    return str(caught[0].message).split("(")[1].split(")")[0]


def test_auto_goes_by_the_shape_and_the_scale_of_the_data():
    chains, pages = make_digit_chains(50, random_state=0), make_linked_pages(1, random_state=0)
    assert solver_of(chains, C=0.1) == "frank-wolfe"
    assert solver_of(pages, C=100) == solver_of(load("wine-knn"), kernel="rbf") == "admm"
    assert solver_of(chains, C=1e3) == solver_of(load("wine-chains")) == "douglas-rachford"


def test_auto_hands_over_when_its_first_choice_stalls(monkeypatch):
    monkeypatch.setattr(admm.AdmmSolver, "cost", lambda *_: 0.0)
    model = StableM3NClassifier(warm_start=True).fit(*load("wine-knn"))
    assert 100 < model.n_iter_ < 400 and (np.diff(model.history_["iteration"]) > 0).all()
    assert model.fit(*load("wine-knn")).n_iter_ < 100


def test_one_long_chain_gives_no_short_one_more_slots():
    rng, peaks = np.random.default_rng(0), []
    X, y = list(rng.normal(size=(3000, 3, 2))), list(rng.integers(3, size=(3000, 3)))
    model = StableM3NClassifier(0.01, kappa=1, solver="frank-wolfe", tol=0, max_iter=70)
    for extra in (300, 3, 300):  # the first loads the compiled code
        tracemalloc.start()
        with pytest.warns(ConvergenceWarning):
            model.fit([*X, rng.normal(size=(extra, 2))], [*y, rng.integers(3, size=extra)])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_a_stalled_fit_names_the_feature_that_stalls_it():
    with pytest.warns(ConvergenceWarning, match=r"feature 12 is about 810 .*'douglas-rachford'"):
        StableM3NClassifier(solver="admm", max_iter=300).fit(*load("wine-table"))


def test_a_stalled_fit_names_large_edge_features():
    X, y = random_data(0, "cycles", n_edge_features=2)
    X = [Graph(graph.features, graph.edges, 1e5 * graph.edge_features) for graph in X]
    with pytest.warns(ConvergenceWarning, match="the edge features reach"):
        StableM3NClassifier(solver="admm", max_iter=300).fit(X, y)


def test_the_max_iter_that_a_warning_suggests_is_enough():
    data = make_linked_pages(1, random_state=0)
    with pytest.warns(ConvergenceWarning, match="still closing") as caught:
        StableM3NClassifier(max_iter=80).fit(*data)
    needed = int(str(caught[0].message).split()[-1].rstrip("."))
    assert needed < 1000 and StableM3NClassifier(max_iter=needed).fit(*data).duality_gap_ <= 1e-3


@pytest.mark.slow
def test_a_crf_takes_no_step_on_messages_that_are_far_from_settled():
    X, y = make_linked_pages(1, 1000, edges_per_node=6, random_state=1)
    assert CRFClassifier(max_iter=300).fit(X, y).duality_gap_ <= 1e-3
