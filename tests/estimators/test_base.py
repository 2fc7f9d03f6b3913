"""What a fit reports, what it leaves alone, and how it goes on from an earlier one."""

import copy
import os
import pickle
import random
import threading
import warnings

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from oracles import assert_same_arrays, assert_same_optimum, random_data, weights
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
)

MODELS = {
    "admm": StableM3NClassifier(solver="admm"),
    "douglas-rachford": StableM3NClassifier(solver="douglas-rachford"),
    "frank-wolfe": StableM3NClassifier(solver="frank-wolfe"),
    "cutting-plane": StableM3NClassifier(solver="cutting-plane", tol=1e-2),
    "egt": EGTM3NClassifier(),
    "crf": CRFClassifier(),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def data_for(model, seed=0, **options):
    shape = "forest" if getattr(model, "solver", "") == "frank-wolfe" else "mixed"
    return random_data(seed, shape, **options)


def with_kernels(model):
    is_linear_only = getattr(model, "solver", "") == "douglas-rachford"
    return model.set_params(solver="auto") if is_linear_only else model


def test_history_runs_up_to_the_final_bounds(model):
    history = model.fit(*data_for(model)).history_
    assert len({len(values) for values in history.values()}) == 1
    assert (np.diff(history["iteration"]) > 0).all() and (np.diff(history["time"]) >= 0).all()
    assert (np.diff(history["objective"]) <= 0).all()
    assert (np.diff(history["dual_objective"]) >= 0).all()
    last = [history[name][-1] for name in ("iteration", "objective", "dual_objective")]
    assert last == [model.n_iter_, model.objective_, model.dual_objective_]
    assert model.duality_gap_ == pytest.approx(1 - model.dual_objective_ / model.objective_)


def test_a_fit_that_is_cut_short_warns_and_says_what_to_do(model):
    with pytest.warns(ConvergenceWarning, match="raise max_iter") as caught:
        model.set_params(max_iter=1).fit(*data_for(model))
    assert model.n_iter_ == 1 and model.duality_gap_ > model.tol
    assert [warning.filename for warning in caught] == [__file__]


def test_only_verbose_prints_and_it_changes_no_result(model, capsys):
    quiet = weights(model.fit(*data_for(model)))
    assert tuple(capsys.readouterr()) == ("", "")
    assert_array_equal(weights(model.set_params(verbose=1).fit(*data_for(model))), quiet)
    out, err = capsys.readouterr()
    assert not out and "gap=" in err and "100%" in err


def test_a_warm_start_goes_on_from_the_last_fit(model):
    data = data_for(model)
    cold = model.set_params(warm_start=True).fit(*data).history_["objective"]
    assert model.fit(*data).history_["objective"][0] < cold[0]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_warm_start_is_certified_after_any_change(model, kernel):
    X, y = data_for(model, n_nodes=4)
    if kernel == "rbf":
        model = with_kernels(model)
    model.set_params(C=0.3, warm_start=True, kernel=kernel).fit(X, y)
    changes = [{"C": 1}, {"C": 0.05}, {"directed": False}, {"fit_intercept": False}, {"gamma": 2}]
    changes += [{"kappa": 1}, {"kappa": 0}, {"class_weight": {0: 3}}, {"kernel": "linear"}]
    for change in changes:
        if change.keys() <= model.get_params().keys():
            model.set_params(**change).fit(X, y)
            assert_same_optimum(model, clone(model).fit(X, y))
    others = [(X, y, [1, 3, 0]), (X, [(labels + 1) % 3 for labels in y])]
    others += [data_for(model, 1), data_for(model, n_labels=2), data_for(model, n_edge_features=2)]
    for data in others:
        assert_same_optimum(model.fit(*data), clone(model).fit(*data))


def test_a_warm_start_notices_features_changed_in_place(model):
    X, y = data_for(model, n_graphs=1, n_nodes=7)
    model.set_params(warm_start=True).fit(X, y)
    X[0].features[:] *= -2
    assert_same_optimum(model.fit(X, y), clone(model).fit(X, y))


def test_a_pickle_holds_no_solver_state_and_can_warm_start(model):
    data = data_for(model)
    stored = pickle.dumps(model.set_params(warm_start=True).fit(*data))
    assert b"_solvers" not in stored and b"numba" not in stored
    assert_same_optimum(pickle.loads(stored).fit(*data), model)


def test_without_warm_start_a_refit_forgets_the_last_fit(model):
    expected = clone(with_kernels(model)).fit(*data_for(model))
    model.set_params(kernel="rbf").fit(*data_for(model, 1))
    model.set_params(kernel="linear").fit(*data_for(model))
    assert_array_equal(weights(model), weights(expected))
    assert vars(model).keys() == vars(expected).keys()


def test_a_sample_weight_counts_copies_of_a_graph(model):
    X, y = data_for(model, n_graphs=4)
    picks = [0, 0, 2, 3, 3, 3]
    copies = clone(model).fit([X[i] for i in picks], [y[i] for i in picks])
    assert_same_optimum(model.fit(X, y, [2, 0, 1, 3]), copies)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_fit_changes_no_argument_and_leaves_nothing_behind(model, kernel, tmp_path, monkeypatch):
    cvxopt = pytest.importorskip("cvxopt")

    def global_state():
        seeds = np.random.get_state(), random.getstate()  # noqa: NPY002
        settings = np.geterr(), dict(cvxopt.solvers.options), dict(os.environ)
        return joblib.hash((seeds, settings)), list(warnings.filters), threading.active_count()

    monkeypatch.chdir(tmp_path)
    X, y = data_for(model, n_edge_features=2)
    y[0] = np.append(y[0][:-1], np.nan)
    unsorted = sp.csr_matrix((np.ones(15), np.tile([2, 0, 2], 5), np.arange(0, 16, 3)))
    X[1] = X[1].replace(features=unsorted, observed=y[1])
    arguments = X, y, np.array([1.0, 2.0, 0.5])
    model = with_kernels(model) if kernel != "linear" else model
    model.set_params(kernel=kernel).fit(*copy.deepcopy(arguments))  # imports what it needs
    before = joblib.hash((arguments, model.get_params())), global_state()
    model.fit(*arguments).predict(X)
    assert (joblib.hash((arguments, model.get_params())), global_state()) == before
    assert not list(tmp_path.iterdir())


def test_a_fitted_model_shares_no_memory_with_its_data():
    X, y = np.random.default_rng(0).normal(size=(12, 3)), np.arange(12) % 3
    model = CRFClassifier(kernel="rbf").fit(X, y)
    assert not np.shares_memory(model.support_vectors_, X)


def arrays_in(value):
    if sp.issparse(value):
        return [value.data, value.indices, value.indptr]
    if isinstance(value, BaseEstimator):
        value = [item for name, item in vars(value).items() if name not in value.get_params()]
    value = vars(value) if isinstance(value, Graph) else value
    value = list(value.values()) if isinstance(value, dict) else value
    if isinstance(value, (list, tuple)):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
@pytest.mark.parametrize(
    "model",
    [
        StableM3NClassifier(warm_start=True),
        CRFClassifier(kernel="rbf"),
        StableM3NClassifierCV(np.ones(1), np.ones(1), cv=2),
        MultiLabelClassifier(structure=np.array([[0, 1], [1, 2]])),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_fitted_model_shares_no_array_with_its_caller(model, form):
    (graph,), y = random_data(0, "cycles", n_graphs=1, n_nodes=12)
    X = [graph.replace(features=form(graph.features))]
    if isinstance(model := clone(model), MultiLabelClassifier):
        X, y = X[0].features, np.eye(3, dtype=int)[y[0]]
    given = arrays_in([X, y, model.get_params(deep=False)])
    before, fitted = [array.copy() for array in given], arrays_in(model.fit(X, y))
    assert len(fitted) > 3 and not any(np.shares_memory(a, b) for a in fitted for b in given)
    assert_same_arrays(given, before)
