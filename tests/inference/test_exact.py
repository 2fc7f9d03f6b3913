"""Best labellings, marginals and partition functions on cycles, by each method."""

import itertools

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    Polytope,
    assert_feasible,
    enumerate_gibbs,
    enumerate_scores,
    flat,
    frustrated,
    random_cycles,
)
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.exceptions import ConvergenceWarning

from skstruct import Graph
from skstruct.inference import ExactInference, LPInference, SumProductInference
from skstruct.inference._exact.integer_program import search_by_highs
from skstruct.inference._exact.networks import make_network

EXACT_SUMS = SumProductInference(entropy="exact")


def awkward(seed):
    """Parallel edges, several components, ties, and labels and pairs that are forbidden."""
    rng = np.random.default_rng(seed)
    n_labels = int(rng.integers(2, 6))
    n_nodes = int(rng.integers(3, {2: 13, 3: 9, 4: 8, 5: 7}[n_labels]))
    edges = rng.integers(n_nodes, size=(rng.integers(4 * n_nodes), 2))
    edges = edges[edges[:, 0] != edges[:, 1]]
    unary = rng.normal(size=(n_nodes, n_labels))
    pairwise = rng.normal(size=(len(edges), n_labels, n_labels))
    if seed % 2:
        unary, pairwise = unary.round(), pairwise.round()
    if seed % 3 == 1:
        pairwise += 4 * np.eye(n_labels)
    if seed % 5 > 1:
        unary[:, 1:][rng.random((n_nodes, n_labels - 1)) < 0.4] = -np.inf
        unary = rng.permuted(unary, axis=1)
    if seed % 7 > 3:
        pairwise[rng.random(pairwise.shape) < 0.15] = -np.inf
    return unary, edges, pairwise


def score(unary, edges, pairwise, labels):
    tables = np.broadcast_to(pairwise, (len(edges), *np.shape(pairwise)[-2:]))
    pairs = tables[np.arange(len(edges)), labels[edges[:, 0]], labels[edges[:, 1]]]
    return unary[np.arange(len(labels)), labels].sum() + pairs.sum()


def grid(height, width, connectivity=4):
    return Graph.grid(np.zeros((height, width)), connectivity).edges


def random_field(rng, edges, n_labels):
    unary = rng.normal(size=(edges.max() + 1, n_labels))
    return unary, edges, rng.normal(size=(len(edges), n_labels, n_labels))


def by_highs(unary, edges, pairwise):
    polytope, theta = Polytope(*unary.shape, edges, "lp"), flat(unary, edges, pairwise)
    equal = LinearConstraint(polytope.matrix, polytope.right, polytope.right)
    whole, options = np.arange(len(theta)) < unary.size, {"mip_rel_gap": 0}
    return -milp(
        -theta, integrality=whole, bounds=Bounds(0, 1), constraints=equal, options=options
    ).fun


def assert_best(result, problem, best):
    assert result.converged and result.value == result.upper_bound == pytest.approx(best, abs=1e-8)
    assert score(*problem, result.labels) == pytest.approx(best, abs=1e-8)
    assert_array_equal(result.node_marginals, np.eye(problem[0].shape[1])[result.labels])
    assert_feasible(result, problem[1])


@pytest.mark.parametrize(("engine", "count"), [("auto", 300), ("highs", 60)])
def test_the_best_labelling_is_that_of_enumeration(engine, count):
    for problem in map(awkward, range(count)):
        best = enumerate_scores(*problem)[1].max()
        if best > -np.inf:
            assert_best(ExactInference(engine=engine).solve(*problem), problem, best)
        else:
            with pytest.raises(ValueError, match="No labelling is allowed"):
                ExactInference(engine=engine).solve(*problem)


@pytest.mark.parametrize("temperature", [1e-4, 1.0, 30.0])
def test_marginals_and_the_partition_function_are_those_of_enumeration(temperature):
    for problem in map(awkward, range(120)):
        if enumerate_scores(*problem)[1].max() == -np.inf:
            with pytest.raises(ValueError, match="No labelling is allowed"):
                EXACT_SUMS.solve(*problem, temperature)
            continue
        result = EXACT_SUMS.solve(*problem, temperature)
        value, nodes, tables = enumerate_gibbs(*problem, temperature)
        assert result.converged and result.value == pytest.approx(value, rel=1e-12, abs=1e-12)
        assert_allclose(result.node_marginals, nodes, atol=1e-9)
        assert_allclose(result.edge_marginals, tables, atol=1e-9)


def test_the_exact_entropy_closes_the_value_and_gives_the_best_labelling_when_cold():
    problem = frustrated(np.random.default_rng(0), 5)
    result = EXACT_SUMS.solve(*problem, 2.0)
    omega = EXACT_SUMS.regularizer(result.node_marginals, result.edge_marginals, problem[1])
    linear = flat(*problem) @ np.append(result.node_marginals, result.edge_marginals)
    assert linear - 2 * omega == pytest.approx(result.value, abs=1e-6)
    assert_best(EXACT_SUMS.solve(*problem), problem, enumerate_scores(*problem)[1].max())
    assert LPInference().solve(*problem).value > enumerate_scores(*problem)[1].max() + 0.1


def test_marginals_that_no_distribution_has_are_refused():
    seldom_equal = np.tile([[0.01, 0.49], [0.49, 0.01]], (3, 1, 1))
    with pytest.raises(ValueError, match="No distribution"):
        EXACT_SUMS.regularizer(np.full((3, 2), 0.5), seldom_equal, [(0, 1), (1, 2), (2, 0)])


@pytest.mark.parametrize(("n_nodes", "n_labels"), [(19, 2), (12, 3), (8, 5)])
def test_a_search_with_split_buckets_finds_the_best_labelling(n_nodes, n_labels):
    for seed in range(3):
        edges = np.array(list(itertools.combinations(range(n_nodes), 2)))
        problem = random_field(np.random.default_rng(seed), edges, n_labels)
        problem[2][np.random.default_rng(seed).random(problem[2].shape) < 0.01 * seed] = -np.inf
        assert_best(ExactInference().solve(*problem), problem, enumerate_scores(*problem)[1].max())


@pytest.mark.parametrize("seed", range(3))
def test_a_grid_beyond_enumeration_gets_the_optimum_of_an_integer_program(seed):
    problem = random_field(np.random.default_rng(seed), grid(7, 7), 4)
    problem[0][...] *= 2
    assert_best(ExactInference().solve(*problem), problem, by_highs(*problem))


@pytest.mark.parametrize("shape", ["grid", "hubs"])
@pytest.mark.parametrize("seed", range(4))
def test_two_attractive_labels_get_the_minimum_cut(seed, shape):
    rng = np.random.default_rng(seed)
    edges = (
        grid(25, 25, 8)
        if shape == "grid"
        else np.array(nx.barabasi_albert_graph(600, 4, seed).edges)
    )
    gain = rng.integers(-30, 31, edges.max() + 1) * (rng.random(edges.max() + 1) < 0.8)
    costs = rng.integers(0, 4 + 3 * seed, (len(edges), 2))
    network = nx.DiGraph()
    for (i, j), (forth, back) in zip(edges.tolist(), costs.tolist()):
        network.add_weighted_edges_from([(i, j, forth), (j, i, back)], "capacity")
    for node, size in enumerate(gain.tolist()):
        network.add_edge(*(("source", node) if size > 0 else (node, "sink")), capacity=abs(size))
    best = gain[gain > 0].sum() - nx.maximum_flow_value(network, "source", "sink")
    pairwise, shifts = np.zeros((len(edges), 2, 2)), rng.integers(-9, 9, len(edges))
    pairwise[:, 1, 0], pairwise[:, 0, 1] = -costs.T
    pairwise[:, 1] += shifts[:, None]  # the same scores, with some of each unary on its edges
    unary = np.column_stack([0 * gain, gain - np.bincount(edges[:, 0], shifts, len(gain))])
    assert_best(
        ExactInference(time_limit=0).solve(unary, edges, pairwise), (unary, edges, pairwise), best
    )


def planted(seed, side=40, n_labels=5):
    """A wide smooth grid with frustrated clusters that hang on it by edges that score nothing."""
    rng, edges = np.random.default_rng(seed), grid(side, side, 8)
    unary = rng.normal(size=(side**2, n_labels))
    pairwise = np.tile(0.25 * np.eye(n_labels), (len(edges), 1, 1))
    relaxed = LPInference(tol=1e-9).solve(unary, edges, pairwise)
    least, most = score(unary, edges, pairwise, relaxed.labels), relaxed.upper_bound
    for anchor in rng.integers(side**2, size=4):
        own, ends, tables = frustrated(rng, 5, n_labels)
        best = enumerate_scores(own, ends, tables)[1].max()
        edges = np.vstack([edges, ends + len(unary), [(anchor, len(unary))]])
        unary, pairwise = np.vstack([unary, own]), np.vstack([pairwise, tables, 0 * tables[:1]])
        least, most = least + best, most + best
    return (unary, edges, pairwise), least, most


@pytest.mark.parametrize("engine", ["auto", "highs"])
def test_a_wide_graph_is_proved_where_its_relaxation_fails_in_a_few_places(engine):
    problem, least, most = planted(0)
    result = ExactInference(engine=engine).solve(*problem)
    assert result.converged and least - 1e-6 <= result.value <= most + 1e-6 and most - least < 0.5
    assert score(*problem, result.labels) == pytest.approx(result.value)


@pytest.mark.parametrize("seconds", [0, 0.5])
def test_a_search_out_of_time_warns_and_gives_a_true_bound(seconds):
    rng = np.random.default_rng(0)
    problem = random_field(rng, random_cycles(rng, 70), 4)
    with pytest.warns(ConvergenceWarning, match=f"time_limit={seconds:g} s") as caught:
        result = ExactInference(time_limit=seconds).solve(*problem)
    assert caught[0].filename == __file__ and not result.converged
    assert score(*problem, result.labels) == pytest.approx(result.value)
    for node, label in itertools.product(range(70), range(4)):
        moved = np.where(np.arange(70) == node, label, result.labels)
        assert score(*problem, moved) <= result.value + 1e-9 < result.upper_bound


def test_the_bound_of_a_hurried_search_is_above_the_optimum():
    for problem in (frustrated(np.random.default_rng(seed), 8) for seed in range(10)):
        with pytest.warns(ConvergenceWarning):
            result = ExactInference(0, "highs").solve(*problem)
        assert result.value - 1e-9 <= enumerate_scores(*problem)[1].max() <= result.upper_bound


@pytest.mark.parametrize("engine", ["auto", "highs"])
@pytest.mark.parametrize("penalty", [1e6, 1e20, 1e100])
def test_huge_penalties_do_not_drown_the_other_potentials(engine, penalty):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        problem = random_field(rng, np.array(list(itertools.combinations(range(10), 2))), 3)
        problem[2][rng.random(problem[2].shape) < 0.05] = -penalty
        problem[0][rng.integers(10), rng.integers(3)] = -penalty
        best = enumerate_scores(*problem)[1].max()
        assert_best(ExactInference(engine=engine).solve(*problem), problem, best)


def test_ties_go_to_the_first_label_and_loops_are_ignored():
    for n_labels in (1, 2, 3):
        edges = np.vstack([grid(4, 4), [(3, 3)]])
        result = ExactInference().solve(np.zeros((16, n_labels)), edges, np.eye(n_labels), kappa=1)
        assert (
            not result.labels.any() and result.value == 24 and result.edge_marginals[-1, 0, 0] == 1
        )
    assert ExactInference().solve(np.zeros((0, 2)), [], np.eye(2)).value == 0


def narrow_graphs():
    rng, chain = np.random.default_rng(0), np.column_stack([np.arange(1999), np.arange(1, 2000)])
    yield "ladder", grid(2, 1000)
    yield "strip in any order", rng.permutation(1400)[grid(7, 200)]
    yield "skip chain", np.vstack([chain, [(i, i + 37) for i in range(0, 1900, 19)]])
    yield "wheel", np.vstack([chain[1:], [(0, i) for i in range(1, 2000)]])


@pytest.mark.parametrize("edges", [pytest.param(e, id=name) for name, e in narrow_graphs()])
def test_long_graphs_of_small_width_need_no_search(edges):
    problem = random_field(np.random.default_rng(0), edges, 3)
    best, cold = ExactInference(time_limit=0).solve(*problem), EXACT_SUMS.solve(*problem, 1e-9)
    assert best.converged and best.value == pytest.approx(cold.value, abs=1e-6)
    assert_array_equal(best.labels, cold.labels)
    relaxed = LPInference(tol=1e-3).solve(*problem)
    assert score(*problem, relaxed.labels) <= best.value <= relaxed.upper_bound


@pytest.mark.parametrize(("side", "n_labels"), [(40, 2), (20, 10), (500, 5)])
def test_a_wide_graph_is_refused_with_its_width_and_its_memory(side, n_labels):
    unary, table = np.zeros((side**2, n_labels)), np.eye(n_labels)
    with pytest.raises(MemoryError, match=rf"this graph.*width of {side} .*about [\d.,e+]+ GB"):
        EXACT_SUMS.solve(unary, grid(side, side), table, 1.0)


def test_observed_nodes_make_a_wide_graph_narrow():
    unary = np.zeros((40, 40, 2))
    unary[::2, :, 1] = -np.inf  # each other row is then a chain, pulled on from both sides
    row = np.tile([2.0, 0.0], (40, 1)), grid(1, 40), np.eye(2)
    result = EXACT_SUMS.solve(unary.reshape(-1, 2), grid(40, 40), np.eye(2), 1.0)
    expected = SumProductInference().solve(*row, 1.0).node_marginals
    assert_allclose(result.node_marginals[40:80], expected, atol=1e-12)


@pytest.mark.parametrize("options", [{"time_limit": -1}, {"time_limit": "1"}, {"engine": "ad3"}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"ExactInference's {next(iter(options))}"):
        ExactInference(**options).solve([[0, 1]], [], np.eye(2))


def test_nothing_is_called_proved_where_a_huge_penalty_that_must_be_paid_blurs_the_rest():
    edges = np.array(list(itertools.combinations(range(16), 2)))
    for seed in range(3):
        problem = random_field(np.random.default_rng(seed), edges, 2)
        problem[2][(edges < 3).all(axis=1)] -= 1e12 * np.eye(2)
        with pytest.warns(ConvergenceWarning):
            result = ExactInference(engine="highs").solve(*problem)
        assert result.value - 1e-2 <= enumerate_scores(*problem)[1].max() <= result.upper_bound


def test_highs_ranks_labellings_beside_a_huge_penalty():
    edges = np.array(list(itertools.combinations(range(6), 2)))
    unary, _, pairwise = problem = random_field(np.random.default_rng(0), edges, 3)
    pairwise[0, 0, 0] = -1e12
    searched = search_by_highs(make_network(unary, edges, pairwise), 3, 20.0)
    found = sorted({score(*problem, labels) for labels in searched.labellings})
    assert searched.proved
    assert_allclose(found[-3:], np.sort(enumerate_scores(*problem)[1])[-3:])
