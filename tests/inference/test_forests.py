"""On forests, the backends agree with enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_feasible, enumerate_gibbs, enumerate_scores, random_forest

from skstruct.inference import LPInference, QPInference, SumProductInference

SIZES = [(7, 2), (6, 3), (4, 9), (3, 33)]


def problems(n_nodes, n_labels, scale=1.0, count=2):
    """Forests whose tables are shared and per-edge in turn."""
    for seed in range(count):
        rng = np.random.default_rng([seed, n_labels])
        edges = random_forest(rng, n_nodes)
        shape = (len(edges),) * (seed % 2) + (n_labels, n_labels)
        yield scale * rng.normal(size=(n_nodes, n_labels)), edges, scale * rng.normal(size=shape)


def with_bans(n_nodes, n_labels, count=6):
    """Ban about 40% of the labels and pairs, but spare one labelling."""
    for seed, (unary, edges, pairwise) in enumerate(problems(n_nodes, n_labels, count=count)):
        rng = np.random.default_rng(seed)
        spared = rng.integers(n_labels, size=n_nodes)
        labels, pairs = rng.random(unary.shape) < 0.4, rng.random(pairwise.shape) < 0.4
        labels[np.arange(n_nodes), spared] = False
        pairs[(np.arange(len(edges)),) * (seed % 2) + tuple(spared[edges].T)] = False
        yield np.where(labels, -np.inf, unary), edges, np.where(pairs, -np.inf, pairwise)


def assert_finds_the_best_labelling(backend, problem):
    labellings, scores = enumerate_scores(*problem)
    result = backend.solve(*problem)
    assert_array_equal(result.labels, labellings[scores.argmax()])
    assert_allclose([result.value, result.upper_bound], scores.max(), rtol=1e-6)
    assert result.converged
    assert_feasible(result, problem[1])


def assert_is_gibbs(backend, problem, temperature):
    value, nodes, tables = enumerate_gibbs(*problem, temperature)
    result = backend.solve(*problem, kappa=temperature)
    assert_allclose([result.value, result.upper_bound], value, rtol=1e-10)
    assert_allclose(result.node_marginals, nodes, rtol=0, atol=1e-9)
    assert_allclose(result.edge_marginals, tables, rtol=0, atol=1e-9)
    assert result.converged


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("backend", [LPInference, QPInference, SumProductInference])
def test_every_backend_finds_the_best_labelling_at_kappa_zero(backend, size, scale):
    for problem in problems(*size, scale):
        assert_finds_the_best_labelling(backend(), problem)


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize("engine", ["cvxopt", "highs"])
def test_the_reference_engines_find_the_best_labelling(engine, scale):
    for problem in problems(6, 3, scale):
        assert_finds_the_best_labelling(LPInference(engine=engine), problem)


@pytest.mark.parametrize("temperature", [1e3, 1, 0.1, 1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_sum_product_gives_the_gibbs_marginals_and_log_partition(size, temperature):
    for scale in (0.01, 1, 100):
        for problem in problems(*size, scale):
            assert_is_gibbs(SumProductInference(), problem, temperature)


def test_the_separable_entropy_is_exact_on_forests():
    for problem in problems(6, 3):
        assert_is_gibbs(SumProductInference(entropy="separable"), problem, 0.7)


@pytest.mark.parametrize("strength", [10, 300, 700, 750, 1e4])
def test_sum_product_is_exact_when_huge_nodes_and_edges_cancel(strength):
    unary = strength * np.array([[1.0, 0], [0, 0], [0, 1], [1, 0], [0, 1]])
    edges = np.array([(0, 1), (2, 1), (1, 3), (4, 1)])
    assert_is_gibbs(SumProductInference(), (unary, edges, strength * np.eye(2)), 1.0)


def test_sum_product_shares_a_tie_at_the_lowest_temperature():
    result = SumProductInference().solve(np.zeros((3, 2)), [(0, 1), (2, 1)], np.eye(2), 1e-8)
    assert_allclose(result.node_marginals, 0.5, atol=1e-7)


@pytest.mark.parametrize("size", SIZES[1:], ids=str)
def test_the_best_labelling_avoids_banned_labels_and_pairs(size):
    for problem in with_bans(*size):
        assert_finds_the_best_labelling(LPInference(), problem)


@pytest.mark.parametrize("engine", ["cvxopt", "highs"])
def test_the_reference_engines_avoid_banned_labels_and_pairs(engine):
    for problem in with_bans(5, 3):
        assert_finds_the_best_labelling(LPInference(engine=engine), problem)


@pytest.mark.parametrize("temperature", [1e3, 1, 1e-8])
@pytest.mark.parametrize("size", SIZES[1:], ids=str)
def test_sum_product_counts_only_allowed_labellings(size, temperature):
    for problem in with_bans(*size):
        assert_is_gibbs(SumProductInference(), problem, temperature)


@pytest.mark.parametrize("engine", ["compiled", "cvxopt"])
def test_qp_marginals_are_the_best_mixture_of_allowed_labellings(engine):
    """At the optimum of a concave function, no vertex has a better linearised score."""
    for unary, edges, pairwise in with_bans(5, 3):
        result = QPInference(1e-9, engine=engine).solve(unary, edges, pairwise, kappa=0.5)
        nodes, tables = result.node_marginals, result.edge_marginals
        assert_feasible(result, edges)
        slopes = unary - nodes, pairwise - tables
        here = slopes[0][nodes > 0] @ nodes[nodes > 0] + slopes[1][tables > 0] @ tables[tables > 0]
        assert enumerate_scores(slopes[0], edges, slopes[1])[1].max() <= here + 1e-3


@pytest.mark.parametrize("kappa", [0, 0.5])
@pytest.mark.parametrize("backend", [LPInference, QPInference, SumProductInference])
def test_reversing_an_edge_transposes_its_table(backend, kappa):
    unary, edges, pairwise = list(problems(6, 3))[1]
    result = backend(1e-10).solve(unary, edges, pairwise, kappa)
    turned = backend(1e-10).solve(unary, edges[:, ::-1], pairwise.transpose(0, 2, 1), kappa)
    assert_allclose(turned.edge_marginals, result.edge_marginals.transpose(0, 2, 1), atol=1e-4)


@pytest.mark.parametrize("backend", [LPInference, QPInference, SumProductInference])
def test_ties_go_to_the_first_label(backend):
    result = backend().solve(np.zeros((3, 4)), [(0, 1), (2, 1)], np.zeros((4, 4)), 1.0)
    assert result.labels.tolist() == [0, 0, 0]


def test_a_tie_between_labellings_gives_one_of_them_and_not_a_blend():
    result = LPInference().solve(np.zeros((4, 2)), [(0, 1), (2, 1), (2, 3)], -np.eye(2))
    assert result.labels.tolist() in ([0, 1, 0, 1], [1, 0, 1, 0])
