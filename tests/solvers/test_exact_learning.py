"""Learning with exact inference on cycles, and what cannot do it."""

import numpy as np
import pytest
from oracles import ExactLearning, Learning, random_data

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.inference import SumProductInference

Stable = StableM3NClassifier


def test_the_exact_objective_lies_below_the_relaxed_one_where_the_relaxation_is_loose():
    triangle, y = [(0, 1), (1, 2), (2, 0)], [np.array([0, 0, 1]), np.array([1, 1, 0])]
    X = [Graph(np.ones((3, 1)), triangle)] * 2
    options = {"C": 9, "directed": False}
    exact, relaxed = (
        kind(X, y, "lp", 0, **options).minimum() for kind in (ExactLearning, Learning)
    )
    model = Stable(inference="exact", **options).fit(X, y)
    assert model.dual_objective_ - 1e-6 <= exact <= model.objective_ + 1e-6 <= relaxed + 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"solver": "admm"}, "relaxed model.*'cutting-plane'"), ({"l1_ratio": 0.5}, "set_params")],
)
def test_what_cannot_learn_the_exact_model_says_what_can(options, message):
    with pytest.raises(ValueError, match=message):
        Stable(inference="exact", **options).fit(*random_data(0, "cycles"))
    assert Stable(inference="exact", **options).fit(*random_data(0, "forest")).duality_gap_ <= 1e-3


@pytest.mark.parametrize("model", [CRFClassifier, EGTM3NClassifier])
def test_a_fit_on_a_wide_graph_is_refused(model):
    X, y = [np.ones((2, 1)), Graph.grid(np.ones((60, 60)))], [[0, 1], np.arange(3600) % 2]
    with pytest.raises(MemoryError, match=r"X\[1\].*width of 60"):
        model(inference=SumProductInference(entropy="exact")).fit(X, y)
