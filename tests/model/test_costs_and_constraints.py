"""Cost matrices and edge constraints; solvers/test_certificates.py checks their bounds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    ExactLearning,
    Learning,
    assert_same_arrays,
    assert_same_optimum,
    random_data,
    weights,
)
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
)
from skstruct.datasets import make_linked_pages
from skstruct.inference import ExactInference

Stable = StableM3NClassifier
COSTS = np.array([[0, 1, 5], [2, 0, 1], [3, 1, 0]])
KINDS = ["attractive", "symmetric", "antisymmetric"]


def with_positive_features(n_tables, shape="mixed", n_labels=3):
    X, y = random_data(0, shape, 4, 4, n_labels, n_tables)
    return [graph.replace(edge_features=np.abs(graph.edge_features)) for graph in X], y


def test_costs_of_one_are_the_default():
    X, y = random_data(0, "mixed")
    assert_array_equal(*(weights(Stable(cost_matrix=c).fit(X, y)) for c in (None, 1 - np.eye(3))))


def test_a_costly_mistake_is_made_less_often():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=3000)
    X, costs = np.eye(3)[y] + rng.normal(size=(3000, 3)), [[0, 1, 6], [1, 0, 1], [1, 1, 0]]
    plain, careful = (Stable(cost_matrix=c).fit(X, y).predict(X) for c in (None, costs))
    assert np.sum(careful[y == 0] == 2) < 0.5 * np.sum(plain[y == 0] == 2)


def test_a_frame_of_costs_is_read_by_its_names():
    (X, y), names = random_data(0, "mixed"), np.array(["low", "mid", "high"])
    frame = pd.DataFrame(np.pad(COSTS, (0, 1)), [*names, "unseen"], [*names, "unseen"]).iloc[::-1]
    named, plain = (
        Stable(cost_matrix=frame).fit(X, [names[k] for k in y]),
        Stable(cost_matrix=COSTS),
    )
    assert_same_optimum(named, plain.fit(X, y))
    with pytest.raises(ValueError, match=r"rows.*the classes are \[0, 1, 2\]"):
        named.fit(X, y)


@pytest.mark.parametrize("kind", [Stable, EGTM3NClassifier, StableM3NClassifierCV])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost_matrix": np.ones((2, 2))}, r"shape \(2, 2\).*\[0, 1, 2\]"),
        ({"cost_matrix": COSTS + np.eye(3)}, r"cost_matrix\[0, 0\] is 1.0.*diagonal"),
        ({"cost_matrix": -COSTS}, r"cost_matrix\[0, 1\] is -1"),
        ({"cost_matrix": np.where(COSTS == 5, np.nan, COSTS)}, r"cost_matrix\[0, 2\] is nan"),
        ({"cost_matrix": 0 * COSTS}, "all zeros"),
        ({"cost_matrix": "ordinal"}, "square array of numbers"),
        ({"edge_constraints": "potts"}, "edge_constraints must be one of"),
        ({"edge_constraints": {0: "symmetric"}}, "must list None or one of"),
        ({"edge_constraints": [None, 1]}, r"edge_constraints\[1\] must be one of"),
        ({"edge_constraints": KINDS}, "3 entries.*the graphs have 2"),
    ],
)
def test_bad_parameters_are_named(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options).fit(*with_positive_features(2))


@pytest.mark.parametrize(
    "model", [Stable(), Stable(kappa=0), EGTM3NClassifier(), CRFClassifier()], ids=str
)
def test_reversing_edges_with_their_antisymmetric_features_negated_changes_nothing(model):
    (X, y), rng, turned = with_positive_features(3), np.random.default_rng(0), []
    for graph in X:
        flip = rng.random((graph.n_edges, 1)) < 0.5
        edges = np.where(flip, graph.edges[:, ::-1], graph.edges)
        turned.append(
            Graph(graph.features, edges, graph.edge_features * np.where(flip, [1, 1, -1], 1))
        )
    model = clone(model).set_params(edge_constraints=KINDS).fit(X, y)
    assert model.pairwise_coef_.any(axis=(1, 2)).all()
    assert_same_arrays(model.predict(turned), model.predict(X))
    assert_same_arrays(model.predict_proba(turned), model.predict_proba(X), atol=1e-2)
    assert_allclose(model.labelling_score(turned, y), model.labelling_score(X, y))
    assert_same_optimum(clone(model).fit(turned, y), model)


def test_an_undirected_model_is_symmetric_but_for_its_antisymmetric_features():
    X, y = with_positive_features(2)
    listed = Stable(edge_constraints=["symmetric", "antisymmetric"]).fit(X, y)
    rest = Stable(edge_constraints=[None, "antisymmetric"], directed=False).fit(X, y)
    assert_array_equal(weights(listed), weights(rest))


@pytest.mark.parametrize("solver", ["admm", "douglas-rachford", "frank-wolfe"])
def test_constraints_and_l1_together_hold_the_optimum_of_cvxopt(solver):
    (X, y), options = (
        with_positive_features(3, "forest"),
        {"l1_ratio": 0.3, "edge_constraints": KINDS},
    )
    problem = Learning(X, y, "qp", 0.1, **options)
    model = Stable(solver=solver, tol=1e-5, **options).fit(X, y)
    assert model.dual_objective_ - 1e-6 <= problem.minimum() <= problem.at(model) + 1e-6
    assert problem.at(model) <= model.objective_ + 1e-6


@pytest.mark.parametrize("l1_ratio", [0.3, 1.0])
def test_an_attractive_crf_under_l1_meets_the_conditions_of_its_optimum(l1_ratio):
    (X, y), options = with_positive_features(3, "forest"), {"edge_constraints": KINDS, "C": 3}
    model = CRFClassifier(l1_ratio=l1_ratio, tol=1e-7, **options).fit(X, y)
    problem = ExactLearning(X, y, "exact", 1, loss=False, **options)
    w = np.append(np.vstack([model.coef_.T, model.intercept_]), model.pairwise_coef_)
    pull = l1_ratio * w - problem._smooth(w)[1]
    pull[(w == 0) & (pull * problem.signs < 0)] = 0
    assert (w * problem.signs >= 0).all() and np.abs(pull).max() <= l1_ratio + 5e-3
    assert_allclose(pull[w != 0], l1_ratio * np.sign(w[w != 0]), atol=5e-3)


@pytest.mark.parametrize(
    "options", [{"edge_constraints": "attractive"}, {"directed": False, "l1_ratio": 0.5}]
)
def test_long_strides_leave_the_tables_exactly_symmetric(options):
    X, y = make_linked_pages(1, 300, edges_per_node=3, random_state=0)
    [table] = Stable(solver="douglas-rachford", **options).fit(X, y).pairwise_coef_
    assert_array_equal(table, table.T)


def test_an_attractive_binary_model_is_trained_exactly_and_decoded_without_a_search():
    (X, y), hurried = with_positive_features(2, "cycles", 2), ExactInference(time_limit=0)
    model = Stable(inference=hurried, edge_constraints="attractive", tol=1e-6).fit(X, y)
    minimum = ExactLearning(X, y, "exact", 0, edge_constraints=["attractive"] * 2).minimum()
    assert model.dual_objective_ - 1e-6 <= minimum <= model.objective_ + 1e-6
    image = Graph.grid(
        np.random.default_rng(0).normal(size=(80, 80, 3)), 8, edge_features="contrast"
    )
    best, rounded = model.predict([image]), model.set_params(inference="lp").predict([image])
    assert model.labelling_score([image], best) >= model.labelling_score([image], rounded)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "cutting-plane"}, "attractive.*'admm'"),
        ({"inference": "exact"}, "attractive.*set_params"),
    ],
)
def test_what_cannot_keep_a_table_attractive_says_what_can(options, message):
    with pytest.raises(ValueError, match=message):
        Stable(edge_constraints="attractive", **options).fit(*with_positive_features(1))


def test_a_negative_attractive_feature_gets_a_warning():
    with pytest.warns(UserWarning, match=r"Edge feature 1 is attractive.*X\[0\]") as caught:
        Stable(edge_constraints=[None, "attractive"]).fit(
            *random_data(0, "cycles", n_edge_features=2)
        )
    assert caught[0].filename == __file__


@pytest.mark.parametrize("kind", [Stable, CRFClassifier])
def test_label_sets_take_one_constraint_for_all_pairs(kind):
    X, y = make_multilabel_classification(40, 5, n_classes=4, random_state=0)
    tables = MultiLabelClassifier(kind(0.1, edge_constraints="attractive")).fit(X, y).pairwise_coef_
    assert (tables * (2 * np.eye(2) - 1) >= 0).all() and tables.any()


@pytest.mark.parametrize(
    "model", [Stable(solver="admm"), Stable(solver="douglas-rachford"), CRFClassifier()], ids=str
)
def test_a_warm_start_takes_up_new_constraints_and_costs(model):
    (X, y), options = with_positive_features(3), {"edge_constraints": KINDS}
    options |= {"cost_matrix": COSTS} if isinstance(model, Stable) else {}
    warm = clone(model).set_params(warm_start=True).fit(X, y).set_params(**options).fit(X, y)
    assert_same_optimum(warm.set_params(C=2).fit(X, y), clone(warm).fit(X, y))
    assert (warm.pairwise_coef_[0] * (2 * np.eye(3) - 1) >= 0).all()
