"""Parameters refuse values out of range, and take numpy's scalars."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import assert_same_arrays, random_data
from sklearn.base import clone

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.inference import LPInference, QPInference, SumProductInference

KINDS = [StableM3NClassifier, EGTM3NClassifier, CRFClassifier]
ROWS, EDGES, EXTRA = np.eye(4, 3), np.array([(0, 1), (1, 2), (3, 2)]), np.ones((3, 2))
GOOD, LABELS = Graph(ROWS, EDGES, EXTRA), [0, 1, 2, 0]


OUT_OF_RANGE = {
    "C": [0, -1, np.inf, "1", None],
    "kappa": [-0.1, np.inf],
    "tol": [-1],
    "l1_ratio": [-0.1, 1.1, None],
    "inference": ["ad3", None],
    "solver": ["sgd"],
    "step": ["fixed"],
    "class_weight": ["even", {0: -1}, {0: np.nan}, {7: 1}, {0: 0, 1: 0, 2: 0}],
    "fit_intercept": ["yes"],
    "directed": [None],
    "cost_matrix": [1, [[0, 1], [1, 0]]],
    "edge_constraints": ["potts", [], [None]],
    "forbidden_pairs": ["ab", (0, 1), [(0, 1, 2)], [(None, None)], ["ab"], {0: 1}],
    "kernel": ["sigmoid"],
    "gamma": [-1, "large"],
    "degree": [-1, 2.5],
    "coef0": [np.inf],
    "factor_cost": [-1, 1e60, "high"],
    "edge_kernel": ["rbf", len],
    "cache_size": [0],
    "max_iter": [0, 1.5],
    "warm_start": ["no"],
    "n_jobs": [0, 1.5],
    "random_state": [-1, "seed"],
    "verbose": [-1],
}


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in KINDS for name in kind().get_params()]
)
def test_every_parameter_refuses_nan_and_values_out_of_range(kind, name):
    for value in [np.nan, *OUT_OF_RANGE[name]]:
        with pytest.raises(ValueError, match=name):
            kind(**{name: value}).fit([GOOD], [LABELS])


BACKENDS = {
    "lp": (LPInference(), 0),
    "highs": (LPInference(engine="highs"), 0),
    "qp": (QPInference(), 0.5),
    "cvxopt": (QPInference(engine="cvxopt"), 0.5),
    "sum-product": (SumProductInference(), 1),
}


def narrowed(value):
    kinds = {bool: np.bool_, int: np.int8, float: np.float32, str: np.str_}
    return kinds[type(value)](value) if type(value) in kinds else value


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("kind", [StableM3NClassifier, EGTM3NClassifier, CRFClassifier])
def test_numpy_scalars_work_as_any_parameter_of_a_classifier(kind, kernel):
    X, y = random_data(0, "mixed")
    model = kind(kernel=kernel, cache_size=100, max_iter=127, n_jobs=2, random_state=3, gamma=0.5)
    scalars = {name: narrowed(value) for name, value in model.get_params().items()}
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in scalars.items()}
    assert_same_arrays(*(kind(**p).fit(X, y).predict_proba(X) for p in (scalars, plain)))


@pytest.mark.parametrize("name", BACKENDS)
def test_numpy_scalars_work_as_any_parameter_of_a_backend(name):
    backend, kappa = BACKENDS[name]
    plain = clone(backend).set_params(tol=2**-14, max_iter=127)
    scalars = clone(plain).set_params(**{k: narrowed(v) for k, v in plain.get_params().items()})
    problem = np.eye(3), [(0, 1), (1, 2), (2, 0)], -np.eye(3)
    results = scalars.solve(*problem, narrowed(kappa)), plain.solve(*problem, kappa)
    assert_array_equal(*(result.node_marginals for result in results))
