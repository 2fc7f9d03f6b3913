"""What backends accept and refuse, and a backend of the user's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    Learning,
    Polytope,
    assert_feasible,
    assert_same_arrays,
    best_marginals,
    flat,
    frustrated,
    potentials,
    random_data,
)
from sklearn.base import clone

from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier
from skstruct.inference import (
    Inference,
    InferenceResult,
    LPInference,
    QPInference,
    SumProductInference,
)

BACKENDS = [
    LPInference(),
    LPInference(engine="highs"),
    QPInference(),
    QPInference(engine="cvxopt"),
    SumProductInference(),
]
every_backend = pytest.mark.parametrize("backend", BACKENDS, ids=repr)


@every_backend
def test_self_loops_change_nothing(backend):
    unary, edges, pairwise = frustrated(np.random.default_rng(0))
    looped = np.insert(edges, [0, 2], [(1, 1), (4, 4)], axis=0)
    result = backend.solve(unary, looped, np.insert(pairwise, [0, 2], 50 * np.eye(3), axis=0), 0.5)
    plain = backend.solve(unary, edges, pairwise, 0.5)
    assert result.value == plain.value
    assert_array_equal(np.delete(result.edge_marginals, [0, 3], axis=0), plain.edge_marginals)
    assert_feasible(result, looped)
    assert backend.regularizer(result.node_marginals, result.edge_marginals, looped) == (
        backend.regularizer(plain.node_marginals, plain.edge_marginals, edges)
    )


@every_backend
@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (4, 3), (4, 1)], ids=str)
def test_without_edges_each_node_takes_its_best_label(backend, shape):
    unary = np.random.default_rng(0).normal(size=shape)
    result = backend.solve(unary, [], np.zeros((shape[1],) * 2), 0.1)
    assert_array_equal(result.labels, unary.argmax(axis=1))
    assert result.edge_marginals.shape == (0, shape[1], shape[1]) and result.converged


@every_backend
def test_read_only_and_fortran_ordered_potentials_give_the_same_result(backend):
    problem = frustrated(np.random.default_rng(0))
    awkward = [np.asfortranarray(part) for part in problem]
    for part in awkward:
        part.setflags(write=False)
    assert backend.solve(*awkward, 1).value == pytest.approx(backend.solve(*problem, 1.0).value)


@pytest.mark.parametrize("backend", [LPInference(), QPInference(), SumProductInference()], ids=repr)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"unary": [[0, 0], [0, np.nan], [0, 0]]}, r"unary\[1, 1\] is NaN"),
        ({"unary": [[0, 0], [0, 0], [np.inf, 0]]}, r"unary\[2, 0\] is inf"),
        ({"unary": [[0, 0], [-np.inf, -np.inf], [0, 0]]}, "every label of node 1"),
        ({"unary": [0, 0, 0]}, r"unary has shape \(3,\)"),
        ({"unary": [[0, 0], [0], [0, 0]]}, "unary must be a rectangular"),
        ({"pairwise": [[0, np.nan], [0, 0]]}, r"pairwise\[0, 1\] is NaN"),
        ({"pairwise": np.zeros((3, 3))}, r"pairwise has shape \(3, 3\)"),
        ({"pairwise": np.zeros((5, 2, 2))}, r"must be \(2, 2\) or \(2, 2, 2\)"),
        ({"pairwise": np.full((2, 2), -np.inf)}, "No labelling is allowed"),
        ({"edges": [(0, 1), (1, 0)], "pairwise": [[0, -np.inf], [0, 0]]}, "forests only"),
        ({"edges": [(0, 3)]}, "node 3, but the graph has 3 nodes"),
        ({"edges": [(0, -1)]}, "negative"),
        ({"edges": [(0, 1.5)]}, "1.5.*integers"),
        ({"edges": [(0, 1, 0), (1, 2, 2)]}, r"edges\.T"),
        ({"kappa": -1}, "kappa"),
        ({"kappa": np.nan}, "kappa"),
    ],
)
def test_a_bad_problem_is_refused_with_its_cause(backend, change, message):
    problem = {"unary": np.zeros((3, 2)), "edges": [(0, 1), (1, 2)], "pairwise": np.eye(2)}
    with pytest.raises(ValueError, match=message):
        backend.solve(**problem | change)


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        (LPInference(tol=-1), "tol"),
        (QPInference(tol=np.nan), "tol"),
        (QPInference(max_iter=0), "max_iter"),
        (QPInference(engine="highs"), "engine"),
        (SumProductInference(engine="cvxopt"), "engine"),
        (SumProductInference(entropy="bethe"), "entropy"),
    ],
    ids=repr,
)
def test_a_backends_bad_parameter_is_named_by_solve_and_by_fit(backend, name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        backend.solve(np.zeros((2, 2)), [(0, 1)], np.eye(2), 1.0)
    with pytest.raises(ValueError, match=f"{name} must be"):
        StableM3NClassifier(inference=backend).fit(*random_data(0, "forest"))


class OwnQP(Inference):
    def solve(self, unary, edges, pairwise, kappa=0.0):
        polytope, theta = Polytope(*unary.shape, edges, "qp"), flat(unary, edges, pairwise)
        marginals = polytope.maximise(theta, kappa)
        value = theta @ marginals - kappa * marginals @ marginals
        nodes, tables = marginals[polytope.node], marginals[polytope.edge]
        return InferenceResult(nodes, tables, nodes.argmax(axis=1), value, value + 1e-8, True)

    def regularizer(self, node_marginals, edge_marginals, edges):
        return np.square(node_marginals).sum() + np.square(edge_marginals).sum()


class DoubledQP(QPInference):
    def solve(self, unary, edges, pairwise, kappa=0.0):
        return super().solve(unary, edges, pairwise, 2 * kappa)

    def regularizer(self, node_marginals, edge_marginals, edges):
        return 2 * super().regularizer(node_marginals, edge_marginals, edges)


@pytest.mark.parametrize(("backend", "acts_as"), [(OwnQP(), 0.3), (DoubledQP(), 0.6)], ids=repr)
def test_a_users_backend_trains_to_its_own_optimum_and_predicts(backend, acts_as):
    X, y = random_data(0, "mixed", n_nodes=4, n_edge_features=2)
    model = clone(StableM3NClassifier(0.2, kappa=0.3, inference=backend)).fit(X, y)
    problem = Learning(X, y, "qp", acts_as, C=0.2)
    assert model.dual_objective_ <= problem.minimum() <= problem.at(model)
    assert_allclose(model.objective_, problem.at(model), rtol=1e-5)
    expected = [best_marginals(*potentials(model, graph), "qp", acts_as)[1] for graph in X]
    assert_same_arrays(model.predict_proba(X), expected, atol=5e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (StableM3NClassifier(inference=OwnQP(), solver="admm"), "Use 'cutting-plane'"),
        (StableM3NClassifier(solver="frank-wolfe"), r"X\[1\] has a cycle.*'admm'"),
        (StableM3NClassifier(solver="lbfgs"), "sum-product.*'admm'"),
        (StableM3NClassifier(inference="sum-product", solver="admm"), "Use 'lbfgs'"),
        (CRFClassifier(inference="qp"), "sum-product"),
        (EGTM3NClassifier(inference=LPInference()), "sum-product"),
    ],
    ids=str,
)
def test_a_solver_that_cannot_serve_says_which_can(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*random_data(0, "mixed"))


def test_a_backend_must_give_a_regularizer():
    class Half(Inference):
        solve = OwnQP.solve

    with pytest.raises(TypeError, match="regularizer"):
        Half()
