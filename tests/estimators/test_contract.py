"""Every classifier has every method and fitted attribute, or a reason why not."""

import copy
import functools
import pickle
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, random_data
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skstruct
from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    LatentClassifier,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
    TransductiveClassifier,
    crfsuite,
)
from skstruct.distributed import DaskClassifier
from skstruct.inference import QPInference
from skstruct.inspection import explain_node, top_features
from skstruct.plotting import (
    ConvergenceDisplay,
    ExplanationDisplay,
    GraphDisplay,
    PairwiseDisplay,
    StabilityCurveDisplay,
)
from skstruct.stability import collective_stability, stability_curve

Stable = StableM3NClassifier
MODELS = {
    "stable": Stable(),
    "egt": EGTM3NClassifier(),
    "crf": CRFClassifier(),
    "search": StableM3NClassifierCV([0.1, 1], [0.1], cv=2),
    "transductive": TransductiveClassifier(),
    "transductive-crf": TransductiveClassifier(CRFClassifier()),
    "pooled": TransductiveClassifier(strategy="pooled"),
    "pooled-crf": TransductiveClassifier(CRFClassifier(), strategy="pooled"),
    "one-state": LatentClassifier(n_states=1),
    "one-state-crf": LatentClassifier(CRFClassifier(), 1),
    "two-states": LatentClassifier(),
    "two-states-crf": LatentClassifier(CRFClassifier()),
    "multi-label": MultiLabelClassifier(),
    "multi-label-crf": MultiLabelClassifier(CRFClassifier()),
    "dask": DaskClassifier(),
    "dask-crf": DaskClassifier(CRFClassifier()),
    "crfsuite": crfsuite.CRF(),
}
WEIGHTS = ["coef_", "intercept_", "pairwise_coef_"]
BOUNDS = ["objective_", "dual_objective_", "duality_gap_", "n_iter_", "history_"]
ATTRIBUTES = ["classes_", *WEIGHTS, *BOUNDS, "n_features_in_", "n_edge_features_in_"]
OF_NODES = ["predict", "predict_proba", "decision_function"]
OF_LABELLINGS = ["predict_top_k", "labelling_score", "labelling_log_proba"]
METHODS = [*OF_NODES, *OF_LABELLINGS, "score", "sparsify", "densify"]
OF_CRFSUITE = ["classes_", *BOUNDS, "predict", "predict_top_k", "labelling_log_proba", "score"]


def why_absent(name, member):
    """A wrapper gives the same reason in its error."""
    if name == "crfsuite":
        return None if member in OF_CRFSUITE else "It has the interface of sklearn-crfsuite"
    if "two-states" in name and member in OF_LABELLINGS:
        return "It needs n_states=1"
    if "state" in name and member in ("dual_objective_", "duality_gap_"):
        return "Its objective is not convex"
    if "multi-label" in name and member in ("sparsify", "densify"):
        return "Its coef_ has three axes"
    if "crf" not in name and member == "labelling_log_proba":
        return "Only a CRFClassifier gives labellings a probability"
    return None


def data(name):
    """Neighbours are mostly alike, so that every model uses its edges."""
    rng = np.random.default_rng(0)
    y = np.cumsum(rng.random((8, 12)) < 0.1, axis=1) + np.arange(8)[:, None]
    y = y % 3
    X = np.eye(3)[y] + 0.8 * rng.normal(size=(8, 12, 3))
    if "multi-label" in name:
        return X.reshape(-1, 3)[:40], np.eye(3, dtype=int)[y.ravel()][:40]
    if name == "crfsuite":
        return [[dict(zip("uvw", row)) for row in rows] for rows in X], y.astype(str).tolist()
    return list(map(Graph.chain, X)), list(y)


@functools.cache
def _fitted(name):
    if "dask" not in name:
        return clone(MODELS[name]).fit(*data(name))
    distributed, bag = pytest.importorskip("distributed"), pytest.importorskip("dask.bag")
    options = {"processes": False, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.Client(n_workers=1, threads_per_worker=1, protocol="tcp://", **options):
        return clone(MODELS[name]).fit(bag.from_sequence(zip(*data(name)), npartitions=2))


def fitted(name):
    return copy.deepcopy(_fitted(name))


def inner_of(model):
    return vars(model).get("estimator_", vars(model).get("best_estimator_"))


def as_plain_model(name, model):
    """A plain model with the same weights, and a way to turn the samples into its graphs."""
    inner = inner_of(model)
    if "multi-label" not in name:
        return inner, lambda X: X
    plain = clone(inner).fit([Graph(np.ones((3, 12)), model.pairs_, np.eye(3))], [[0, 1, 0]])
    blocks = np.dstack([model.coef_, model.intercept_])
    plain.coef_, plain.intercept_ = np.hstack(list(blocks)), np.zeros(2)
    plain.pairwise_coef_ = model.pairwise_coef_
    return plain, lambda X: [Graph(np.kron(np.eye(3), [*x, 1]), model.pairs_, np.eye(3)) for x in X]


def call(model, method, X, y):
    arguments = {"predict_top_k": (3,), "score": (y,)}.get(method, ())
    return getattr(model, method)(X, *((y,) if method.startswith("labelling") else arguments))


def assert_method_agrees(name, model, method):
    X, y = data(name)
    plain, as_graphs = as_plain_model(name, model)
    found = call(model, method, X, y)
    if method == "score":
        right = np.array(list(model.predict(X))) == np.array(y)
        assert found == pytest.approx((right.all(axis=1) if "multi" in name else right).mean())
        return
    if "pooled" in name:  # its nodes are independent, given the pool's scores
        plain = CRFClassifier(fit_intercept=False)
        plain.fit([Graph(offsets=np.zeros((3, 3)))], [[0, 1, 2]])
        X = [Graph(offsets=scores) for scores in model.decision_function(X)]
    if "two-states" in name:
        by_class = np.array(list(plain.predict_proba(X))).reshape(8, 12, 3, 2).sum(axis=3)
        found = np.array(list(found))
        if method == "predict_proba":
            assert_allclose(found, by_class)
        else:
            assert_array_equal(
                found if method == "predict" else found.argmax(2), by_class.argmax(2)
            )
        return
    expected = call(plain, method, as_graphs(X), list(y))
    if "multi-label" in name and method == "predict_proba":
        expected = [rows[:, 1] for rows in expected]
    if "multi-label" in name and method == "decision_function":
        expected = [rows[:, 1] - rows[:, 0] for rows in expected]
    for one, other in zip(found, expected) if method == "predict_top_k" else [(found, expected)]:
        assert_same_arrays(one, other, atol=1e-6)


def assert_attribute_agrees(name, model, attribute):
    found, expected = getattr(model, attribute), getattr(inner_of(model), attribute)
    if "state" in name and attribute in ("n_iter_", "history_"):  # they tell of the rounds
        assert model.history_["inner_n_iter"][model.n_iter_ - 1] == model.estimator_.n_iter_
    elif attribute == "classes_":
        assert found.tolist() == [0, 1, 2]
    elif attribute == "history_":
        assert found is expected
    else:
        assert_array_equal(np.ravel(found), np.ravel(expected))


def test_the_contract_names_every_public_classifier():
    public = {getattr(skstruct, name) for name in skstruct.__all__ if "Classifier" in name}
    assert set(map(type, MODELS.values())) == public | {DaskClassifier, crfsuite.CRF}


@pytest.mark.parametrize("member", METHODS + ATTRIBUTES)
@pytest.mark.parametrize("name", MODELS)
def test_a_member_agrees_with_the_inner_model_or_is_absent_for_a_reason(name, member):
    model, reason = fitted(name), why_absent(name, member)
    assert hasattr(model, member) == (reason is None)
    if member in METHODS:  # so that a pipeline knows before the fit
        assert hasattr(MODELS[name], member) == (reason is None)
    if inner_of(model) is None:
        return
    if reason is not None:
        with pytest.raises(AttributeError, match=re.escape(reason)):
            getattr(model, member)
    elif member in ("sparsify", "densify"):
        assert getattr(model.sparsify(), member)() is model
        assert sparse.issparse(model.coef_) == (member == "sparsify")
    elif member in METHODS:
        assert_method_agrees(name, model, member)
    else:
        assert_attribute_agrees(name, model, member)


OWN = [name for name in MODELS if name != "crfsuite"]
WRAPPERS = [name for name in OWN if name not in ("stable", "egt", "crf")]


@pytest.mark.parametrize("name", OWN)
def test_every_method_of_an_unfitted_model_says_that_it_is_not_fitted(name):
    for method in (method for method in METHODS if not why_absent(name, method)):
        with pytest.raises(NotFittedError):
            if method in ("sparsify", "densify"):
                getattr(MODELS[name], method)()
            call(MODELS[name], method, *data(name))


CHANGES = {
    "inference": "exact",
    "kappa": 5.0,
    "forbidden_pairs": [(0, 0), (1, 1)],
    "cache_size": 7,
    "n_jobs": 2,
}


@pytest.mark.parametrize("parameter", CHANGES)
@pytest.mark.parametrize("name", WRAPPERS)
def test_a_parameter_of_prediction_reaches_a_fitted_wrapper(name, parameter):
    model, value = fitted(name), CHANGES[parameter]
    key = parameter if name == "search" else f"estimator__{parameter}"
    if parameter == "kappa" and (name == "search" or "crf" in name):
        with pytest.raises(ValueError, match="kappa"):
            model.set_params(**{key: value})
        return
    if parameter == "forbidden_pairs" and "multi-label" in name:
        value = [(0, 0)]
    model = pickle.loads(pickle.dumps(model.set_params(**{key: value})))
    if parameter != "forbidden_pairs":
        assert getattr(inner_of(model), parameter) == value
        return
    labels = np.array(list(model.predict(data(name)[0])))
    assert not ((labels[:, :-1] == 0) & (labels[:, 1:] == 0)).any()


def test_a_search_heeds_an_assignment_and_a_backends_own_parameter():
    model = StableM3NClassifierCV([1], [0.1], cv=2, inference=QPInference()).fit(*data("search"))
    model.forbidden_pairs = [(None, 0), (None, 1)]
    assert {labels[0] for labels in model.predict(data("search")[0])} == {2}
    assert model.set_params(inference__tol=0.5).best_estimator_.inference.tol == 0.5


def test_a_search_that_was_changed_before_it_was_stored_in_format_2_keeps_its_rules():
    state = fitted("search").__getstate__() | {"_skstruct_format": 2}
    model = StableM3NClassifierCV.__new__(StableM3NClassifierCV)
    model.__setstate__(state | {"forbidden_pairs": [(None, 0), (None, 1)]})
    assert {labels[0] for labels in model.predict(data("search")[0])} == {2}


def _in_search(model, X, y):
    steps = make_pipeline(FrozenEstimator(model))
    search = GridSearchCV(steps, {}, cv=KFold(2), scoring=lambda *_: 0.0)
    return search.fit(X, y)


CONTAINERS = {
    "bare": lambda model, X, y: model,
    "frozen": lambda model, X, y: FrozenEstimator(model),
    "pipeline": lambda model, X, y: Pipeline([("none", "passthrough"), ("model", model)]),
    "frozen-pipeline": lambda model, X, y: FrozenEstimator(
        make_pipeline(FunctionTransformer().fit(X), FrozenEstimator(model))
    ),
    "search": _in_search,
}


DISPLAYS = [ConvergenceDisplay, PairwiseDisplay, ExplanationDisplay, GraphDisplay]


def undrawn(kind):
    """Drawing is slow, and does not depend on where the model was found."""
    return type(kind.__name__, (kind,), {"plot": lambda display: display})


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", OWN)
def test_inspection_the_displays_and_stability_take_any_model(name, container):
    model, (X, y) = fitted(name), data(name)
    outer = CONTAINERS[container](model, X, y)
    assert [pairs[0][0] for pairs in top_features(outer).values()] == ["x0", "x1", "x2"]
    why, scores = explain_node(outer, X[0], 1), model.decision_function(X[:1])[0][1]
    assert_allclose(np.diff(why.scores) if "multi-label" in name else why.scores, scores)
    assert_allclose(why.own + why.pulls.sum(axis=0), why.scores, atol=1e-12)
    assert why.neighbors.tolist() == [0, 2]
    draw = {kind: kind if container == "bare" else undrawn(kind) for kind in DISPLAYS}
    history = (inner_of(model) or model).history_
    assert draw[ConvergenceDisplay].from_estimator(outer).history is history
    assert_array_equal(draw[PairwiseDisplay].from_estimator(outer).table, model.pairwise_coef_[0])
    assert draw[ExplanationDisplay].from_estimator(outer, X[0], 1).explanation.label == why.label
    if "multi-label" in name:
        for tool in (collective_stability, GraphDisplay.from_estimator):
            with pytest.raises(TypeError, match="labels rows, not the nodes of a graph"):
                tool(outer, X[0])
    else:
        drawn = draw[GraphDisplay].from_estimator(outer, X[0])
        assert_array_equal(drawn.y_pred, model.predict(X[:1])[0])
        found = collective_stability(outer, X[0], nodes=[2], replacements=X[1].features[:1])
        changed = X[0].replace(features=np.where(np.c_[:12] == 2, X[1].features[0], X[0].features))
        before, after = model.predict_proba([X[0], changed])
        assert found.max == pytest.approx(np.abs(after - before).sum())
    plt.close("all")


@pytest.mark.parametrize("name", ["search", "dask", "one-state", "transductive"])
def test_a_stability_curve_varies_the_estimator_within_a_wrapper(name):
    X, y = data(name)
    options = {"Cs": [0.5], "kappas": [0, 2], "cv": KFold(2), "n_trials": 2, "random_state": 0}
    wrapped = make_pipeline(FunctionTransformer(), FrozenEstimator(fitted(name)))
    curve = StabilityCurveDisplay.from_estimator(wrapped, X, y, **options).curve
    plt.close("all")
    if name == "transductive":
        model = TransductiveClassifier(Stable(0.5, kappa=2, directed=False)).fit(X[4:], y[4:])
        assert curve.fold_test_error[0, 1, 0] == pytest.approx(1 - model.score(X[:4], y[:4]))
    else:
        expected = stability_curve(Stable(), X, y, **options)
        assert_array_equal(curve.fold_test_error, expected.fold_test_error)
        assert_array_equal(curve.stability, expected.stability)


def test_a_class_with_states_has_their_greatest_weights_and_a_part_for_the_rest():
    model, (X, _) = fitted("two-states-crf"), data("")
    assert top_features(model, 1)[2] == [("x2", model.coef_[4:, 2].max())]
    why = explain_node(model, X[0], 1)
    by_state = explain_node(model.estimator_, X[0], 1).scores.reshape(3, 2)
    assert why.feature_names[-1] == "(other states)"
    assert_allclose(why.feature_scores[-1], np.logaddexp(*by_state.T) - by_state.max(axis=1))


@pytest.mark.parametrize("constraints", [["attractive"], ["symmetric", None], [None] * 4])
def test_a_list_of_constraints_is_neither_recycled_nor_cut(constraints):
    estimator = CRFClassifier(edge_constraints=constraints)
    with pytest.raises(ValueError, match=f"{len(constraints)} entries.*pair of labels.*are 3"):
        MultiLabelClassifier(estimator).fit(*data("multi-label"))
    for model in (estimator, TransductiveClassifier(estimator), LatentClassifier(estimator)):
        with pytest.raises(ValueError, match=f"{len(constraints)} entries.*the graphs have 3"):
            model.fit(*random_data(0, "mixed", n_edge_features=3))


def test_each_pair_of_labels_may_have_its_own_constraint():
    estimator = CRFClassifier(edge_constraints=["antisymmetric", None, "symmetric"])
    first, second, third = MultiLabelClassifier(estimator).fit(*data("multi-label")).pairwise_coef_
    assert_allclose(first, -first.T, atol=1e-12)
    assert_allclose(third, third.T, atol=1e-12)
    assert not np.allclose(second, second.T) and not np.allclose(second, -second.T)
