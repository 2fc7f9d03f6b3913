"""A loss on edges. Its certificates on small graphs are tested with those of each solver."""

import numpy as np
import pytest
from oracles import Learning, assert_same_optimum, random_data
from sklearn.base import clone

from skstruct import (
    EGTM3NClassifier,
    Graph,
    LatentClassifier,
    MultiLabelClassifier,
    StableM3NClassifier,
)
from skstruct.datasets import make_digit_chains, make_linked_pages
from skstruct.inference import SumProductInference

Stable = StableM3NClassifier


def test_all_solvers_agree_on_many_chains_in_threads():
    X, y = make_digit_chains(70, random_state=0)
    options = {"C": 0.05, "factor_cost": 1.0, "class_weight": {0: 2.0}, "n_jobs": 2, "tol": 1e-3}
    first = Stable(kappa=0, solver="frank-wolfe", **options).fit(X, y)
    for model in [
        Stable(kappa=0, solver="douglas-rachford", **options),
        EGTM3NClassifier(**options),
        EGTM3NClassifier(inference="qp", **options),
    ]:
        assert_same_optimum(first, model.fit(X, y))
    assert first.dual_objective_ > clone(first).set_params(factor_cost=0).fit(X, y).objective_


@pytest.mark.parametrize("kappa", [1.0, 0.003])
def test_sum_product_on_chains_agrees_with_elimination_at_any_temperature(kappa):
    """A second edge of weight 0 on each link makes cycles, and doubles the cost."""
    X, y = random_data(0, "forest", n_graphs=40, n_edge_features=1)
    doubled = [
        Graph(
            g.features, np.vstack([g.edges] * 2), np.vstack([g.edge_features * k for k in (1, 0)])
        )
        for g in X
    ]
    model = Stable(0.1, kappa=kappa, inference=SumProductInference(entropy="exact"), tol=1e-5)
    once = clone(model).set_params(factor_cost=1.0).fit(X, y)
    assert_same_optimum(once, model.set_params(factor_cost=0.5).fit(doubled, y))


@pytest.mark.slow
def test_cutting_planes_count_it_on_a_graph_large_enough_for_splitting():
    X, y = make_linked_pages(1, 2100, n_features=5, random_state=0)
    model = Stable(1e-3, kappa=1.0, factor_cost=1.0, tol=1e-2)
    assert_same_optimum(clone(model).fit(X, y), model.set_params(solver="cutting-plane").fit(X, y))


def test_a_multi_label_model_pays_it_for_each_pair_of_labels():
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(5, 2)),
        np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0], [0, 0, 0], [1, 1, 1]]),
    )
    model = MultiLabelClassifier(Stable(factor_cost=0.8, tol=1e-6)).fit(X, y)
    graphs = [Graph(np.kron(np.eye(3), [*row, 1]), model.pairs_, np.eye(3)) for row in X]
    minimum = Learning(graphs, list(y), "qp", 0.1, fit_intercept=False, factor_cost=0.8).minimum()
    assert model.dual_objective_ - 1e-7 <= minimum <= model.objective_ + 1e-7


@pytest.mark.parametrize("model", [Stable(), EGTM3NClassifier()], ids=repr)
@pytest.mark.parametrize("shape", ["forest", "cycles"])
def test_a_warm_start_notices_another_cost(model, shape):
    X, y = random_data(0, shape)
    warm = clone(model).set_params(warm_start=True)
    for cost in (2.0, 0.5, 0.0):
        assert_same_optimum(warm.set_params(factor_cost=cost).fit(X, y), clone(warm).fit(X, y))


def test_hidden_states_refuse_it():
    with pytest.raises(ValueError, match="factor_cost needs n_states=1"):
        LatentClassifier(Stable(factor_cost=1.0)).fit(*random_data(0, "forest"))
