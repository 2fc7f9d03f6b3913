"""On graphs with cycles, the backends agree with general solvers and their bounds are true."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import (
    Polytope,
    assert_feasible,
    best_marginals,
    enumerate_gibbs,
    enumerate_scores,
    flat,
    frustrated,
    random_forest,
)

from skstruct.inference import LPInference, QPInference, SumProductInference

ENTROPIES = ["tree-reweighted", "separable"]
OMEGAS = ["lp", "qp", *ENTROPIES]


def backend_for(omega, **options):
    if omega in ENTROPIES:
        return SumProductInference(entropy=omega, **options)
    return {"lp": LPInference, "qp": QPInference}[omega](**options)


def assert_certified(result, problem, omega, kappa, optimum):
    """The marginals are feasible, the value is theirs, and the optimum is between the bounds."""
    assert_feasible(result, problem[1])
    marginals = np.append(result.node_marginals, result.edge_marginals)
    penalty = Polytope(*problem[0].shape, problem[1], omega).regularizer(marginals)
    slack = 1e-8 * max(abs(optimum), 1)
    assert result.value == pytest.approx(flat(*problem) @ marginals - kappa * penalty, abs=slack)
    assert result.value - slack <= optimum <= result.upper_bound + slack


def assert_solves(backend, problem, omega, kappa):
    optimum, _ = best_marginals(*problem, omega, kappa)
    result = backend.solve(*problem, kappa)
    assert_certified(result, problem, omega, kappa, optimum)
    assert result.converged
    assert result.upper_bound - result.value <= 1e-6 * abs(result.value)


def test_the_frustrated_graphs_have_a_loose_relaxation():
    for seed in range(3):
        problem = frustrated(np.random.default_rng(seed))
        assert best_marginals(*problem, "lp", 0)[0] > enumerate_scores(*problem)[1].max() + 0.1


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize(
    ("omega", "engine"),
    [("lp", "compiled"), ("lp", "cvxopt"), ("lp", "highs"), ("qp", "compiled"), ("qp", "cvxopt")],
)
def test_every_engine_reaches_the_optimum_of_a_frustrated_graph(omega, engine, scale):
    for seed, kappa in enumerate([0.01, 0.5, 10]):
        unary, edges, pairwise = frustrated(np.random.default_rng(seed), scale=scale)
        problem = unary, edges, pairwise if seed else pairwise[0]
        assert_solves(backend_for(omega, engine=engine), problem, omega, kappa)


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_qp_inference_reaches_the_optimum_of_a_forest(scale):
    rng = np.random.default_rng(0)
    edges = random_forest(rng, 8)
    problem = scale * rng.normal(size=(8, 3)), edges, scale * rng.normal(size=(3, 3))
    assert_solves(QPInference(), problem, "qp", 0.5)


@pytest.mark.parametrize(("omega", "engine"), [("lp", "highs"), ("qp", "cvxopt")])
def test_the_compiled_engine_agrees_with_the_reference_on_many_labels(omega, engine):
    problem = frustrated(np.random.default_rng(0), 4, 35)
    compiled = backend_for(omega).solve(*problem, 0.5)
    reference = backend_for(omega, engine=engine).solve(*problem, 0.5)
    assert_feasible(compiled, problem[1])
    assert compiled.value == pytest.approx(reference.value, rel=2e-6)


@pytest.mark.parametrize("temperature", [0.5, 1, 1e3])
@pytest.mark.parametrize("entropy", ENTROPIES)
def test_both_entropies_agree_with_newtons_method(entropy, temperature):
    for seed in range(3):
        problem = frustrated(np.random.default_rng(seed))
        assert_solves(backend_for(entropy), problem, entropy, temperature)
        result = backend_for(entropy, tol=1e-11).solve(*problem, temperature)
        expected = best_marginals(*problem, entropy, temperature)[1]
        assert_allclose(result.node_marginals, expected, atol=1e-4)


@pytest.mark.parametrize("omega", OMEGAS)
def test_each_component_is_treated_by_its_own_shape(omega):
    clique = [(0, 1), (2, 0), (0, 3), (1, 2), (3, 1), (2, 3), (3, 4)]
    doubled, tree = [(5, 6), (6, 5)], [(7, 8), (9, 8)]
    rng, edges = np.random.default_rng(0), np.array(clique + doubled + tree)
    problem = rng.normal(size=(11, 3)), rng.permutation(edges), rng.normal(size=(len(edges), 3, 3))
    assert_solves(backend_for(omega), problem, omega, 0.8)


@pytest.mark.parametrize("omega", OMEGAS)
def test_bounds_are_true_and_marginals_feasible_when_cut_short(omega):
    for seed in range(3):
        problem = frustrated(np.random.default_rng(seed))
        optimum, _ = best_marginals(*problem, omega, 0.5)
        for max_iter in (1, 2, 3, 5, 11, 30):
            result = backend_for(omega, max_iter=max_iter).solve(*problem, 0.5)
            assert_certified(result, problem, omega, 0.5, optimum)
            gap = result.upper_bound - result.value
            assert result.converged == (gap <= 1e-6 * abs(result.value))


@pytest.mark.parametrize("omega", ["lp", "qp"])
def test_cvxopts_bounds_are_true_when_cut_short(omega):
    problem = frustrated(np.random.default_rng(0))
    optimum, _ = best_marginals(*problem, omega, 0.5)
    for max_iter in (1, 2, 3):
        result = backend_for(omega, engine="cvxopt", max_iter=max_iter).solve(*problem, 0.5)
        assert_certified(result, problem, omega, 0.5, optimum)
        assert not result.converged


@pytest.mark.parametrize("temperature", [1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize("entropy", ENTROPIES)
def test_a_cold_entropy_has_bounds_around_the_lp_optimum(entropy, temperature):
    problem = frustrated(np.random.default_rng(0))
    optimum, _ = best_marginals(*problem, "lp", 0)
    most = temperature * (len(problem[0]) + 2 * len(problem[1])) * np.log(3)
    result = backend_for(entropy, max_iter=300).solve(*problem, temperature)
    assert_feasible(result, problem[1])
    assert result.value <= optimum + most and optimum <= result.upper_bound


@pytest.mark.parametrize("scale", [0.01, 1, 10, 100])
@pytest.mark.parametrize("entropy", ENTROPIES)
def test_sum_product_converges_on_frustrated_graphs(entropy, scale):
    for seed in range(3):
        problem = frustrated(np.random.default_rng(seed), scale=scale)
        assert backend_for(entropy).solve(*problem, 1.0).converged


@pytest.mark.parametrize("scale", [0.01, 1, 10])
def test_the_tree_reweighted_value_is_never_below_the_log_partition(scale):
    for seed in range(6):
        unary, edges, pairwise = frustrated(np.random.default_rng(seed), scale=scale)
        problem = unary, edges, pairwise * (-1) ** seed
        result = SumProductInference(1e-9).solve(*problem, 1.0)
        assert result.value >= enumerate_gibbs(*problem, 1.0)[0] - 1e-8 * abs(result.value)


def test_the_tree_reweighted_entropy_is_exact_when_pairwise_potentials_are_zero():
    unary, edges, pairwise = frustrated(np.random.default_rng(0))
    value, nodes, _ = enumerate_gibbs(unary, edges, 0 * pairwise, 0.7)
    result = SumProductInference(1e-12).solve(unary, edges, 0 * pairwise, 0.7)
    assert result.value == pytest.approx(value, rel=1e-10)
    assert_allclose(result.node_marginals, nodes, atol=1e-5)


@pytest.mark.parametrize("omega", OMEGAS)
def test_the_regularizer_is_omega(omega):
    unary, edges, pairwise = frustrated(np.random.default_rng(0))
    _, nodes, tables = enumerate_gibbs(unary, edges, pairwise, 1.0)
    expected = Polytope(*unary.shape, edges, omega).regularizer(np.append(nodes, tables))
    assert backend_for(omega).regularizer(nodes, tables, edges) == pytest.approx(expected)


@pytest.mark.parametrize("omega", OMEGAS)
def test_a_label_banned_everywhere_is_as_good_as_absent(omega):
    unary, edges, pairwise = frustrated(np.random.default_rng(0), n_labels=4)
    optimum, _ = best_marginals(unary[:, 1:], edges, pairwise[:, 1:, 1:], omega, 0.5)
    unary[:, 0] = -np.inf
    result = backend_for(omega).solve(unary, edges, pairwise, 0.5)
    assert_feasible(result, edges)
    assert not result.node_marginals[:, 0].any()
    assert_allclose([result.value, result.upper_bound], optimum, rtol=2e-6)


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
