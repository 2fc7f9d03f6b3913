"""Random graphs with cliques, and answers from listing all their labellings."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from skstruct import Graph

N_LABELS = 3


def _mixed(rng, n_nodes, size):
    """Some edges and cliques anywhere. A clique may lack edges, and may be listed twice."""
    pairs = [pair for pair in itertools.permutations(range(n_nodes), 2) if rng.random() < 0.12]
    cliques = [rng.permutation(n_nodes)[:size] for _ in range(rng.integers(1, 4))]
    return {"edges": pairs, "cliques": np.array(cliques)}


def _chain(rng, n_nodes, size):
    graph = Graph.chain(np.zeros((n_nodes, 1)), order=size - 1)
    return {"edges": graph.edges, "cliques": graph.cliques}


def random_cliques(seed, shape, n_nodes=(5, 4, 2, 5), size=3, n_features=0):
    """Graphs of the shape "chain" or "mixed", with labels in which every class is present."""
    rng, X, y = np.random.default_rng(seed), [], []
    for index, count in enumerate(n_nodes):
        labels = rng.integers(N_LABELS, size=count)
        labels[0] = index % N_LABELS
        features = 0.7 * rng.normal(size=(count, 3)) + np.eye(3)[labels]
        build = _mixed if shape == "mixed" and count >= size else _chain
        graph = Graph(features, **build(rng, count, size))
        if n_features:
            graph = graph.replace(
                edge_features=rng.normal(size=(graph.n_edges, n_features)),
                clique_features=rng.normal(size=(graph.n_cliques, n_features)),
            )
        X.append(graph)
        y.append(labels)
    return X, y


def _factors(graph):
    """The nodes and the features of the edges, and then of the cliques."""
    kinds = [(graph.edges, graph.edge_features), (np.asarray(graph.cliques), graph.clique_features)]
    return [(nodes, np.ones((len(nodes), 1)) if z is None else z) for nodes, z in kinds]


def labellings_of(graph):
    """All that the graph's observed labels and candidates allow."""
    choices = [range(N_LABELS)] * graph.n_nodes
    for node in range(graph.n_nodes):
        if graph.candidates is not None and graph.candidates[node] is not None:
            choices[node] = graph.candidates[node]
        if graph.observed is not None and graph.observed[node] is not None:
            choices[node] = [graph.observed[node]]
    return np.array(list(itertools.product(*choices)))


def joint_features(graph, labellings, scale=None):
    """f(x, y) of each labelling, laid out as ``weights_of`` lays out a model."""
    scale = np.ones(graph.n_nodes) if scale is None else scale
    rows = np.c_[graph.features, np.ones(graph.n_nodes)] * scale[:, None]
    parts = [np.einsum("yia,id->yad", np.eye(N_LABELS)[labellings], rows)]
    for nodes, features in _factors(graph):
        size = nodes.shape[1]
        entry = labellings[:, nodes] @ N_LABELS ** np.arange(size)[::-1]
        scaled = features * scale[nodes].max(axis=1, keepdims=True)
        parts.append(np.einsum("yfe,fd->yde", np.eye(N_LABELS**size)[entry], scaled))
    return np.hstack([part.reshape(len(labellings), -1) for part in parts])


def weights_of(model):
    parts = np.c_[model.coef_, model.intercept_], model.pairwise_coef_, model.clique_coef_
    return np.concatenate([part.ravel() for part in parts])


def enumerate_graph(model, graph):
    """The allowed labellings, and their scores."""
    labellings = labellings_of(graph)
    return labellings, joint_features(graph, labellings) @ weights_of(model)


def node_marginals(labellings, scores, temperature=1.0):
    return np.einsum("y,yia->ia", softmax(scores / temperature), np.eye(N_LABELS)[labellings])


class CliqueLearning:
    """J and min J of a linear model, with the true entropy if κ is above 0."""

    def __init__(self, X, y, kappa, *, C, loss=True, sample_weight=None, **options):
        self.kappa, self.moves, self.losses, self.shares = kappa, [], [], []
        costs = np.array(options.get("cost_matrix", 1 - np.eye(N_LABELS)))
        for graph, truth, share in zip(X, y, sample_weight or [1] * len(X)):
            weight = np.array([options.get("class_weight", {}).get(k, 1.0) for k in truth])
            scale, labellings = weight / weight.mean(), labellings_of(graph)
            features = joint_features(graph, np.vstack([truth, labellings]), scale)
            losses = costs[truth, labellings] @ scale
            for nodes, _ in _factors(graph):
                is_wrong = (labellings != truth)[:, nodes].any(axis=2)
                losses += options.get("factor_cost", 0) * is_wrong @ scale[nodes].max(axis=1)
            self.moves.append(features[1:] - features[0])
            self.losses.append(loss * losses)
            self.shares.append(C * share * weight.mean())

    def _value(self, w):
        gains, kappa = [m @ w + loss for m, loss in zip(self.moves, self.losses)], self.kappa
        slacks = [kappa * logsumexp(g / kappa) if kappa else g.max() for g in gains]
        return w @ w / 2 + np.dot(self.shares, slacks)

    def _gradient(self, w):
        parts = zip(self.moves, self.losses, self.shares)
        return w + sum(s * softmax((m @ w + loss) / self.kappa) @ m for m, loss, s in parts)

    def at(self, model):
        return self._value(weights_of(model))

    def minimum(self):
        moves = np.vstack(self.moves)
        n_weights, n_graphs = moves.shape[1], len(self.moves)
        if self.kappa:
            return minimize(self._value, np.zeros(n_weights), jac=self._gradient, tol=1e-12).fun
        cvxopt = pytest.importorskip("cvxopt")
        slacks = np.eye(n_graphs).repeat(list(map(len, self.moves)), axis=0)
        hessian = np.diag(np.pad(np.ones(n_weights), (0, n_graphs)))
        linear = np.pad(self.shares, (n_weights, 0))
        limits = np.hstack([moves, -slacks]), -np.concatenate(self.losses)
        options = {"show_progress": False, "abstol": 1e-9, "reltol": 1e-9, "feastol": 1e-8}
        problem = map(cvxopt.matrix, (hessian, linear, *limits))
        return cvxopt.solvers.qp(*problem, options=options)["primal objective"]
