"""Random graphs, and slow answers worked out from the definitions with none of skstruct's maths.

Marginals are one flat vector: every node's, then every edge's table row by row.
"""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import block_diag, qr
from scipy.optimize import linprog, minimize
from scipy.special import entr, logsumexp, softmax

from skstruct import Graph


def _turned(rng, edges):
    """The edges in a random order, each in a random direction."""
    edges = rng.permutation(np.array(edges, int).reshape(-1, 2))
    return np.where(rng.random((len(edges), 1)) < 0.5, edges, edges[:, ::-1])


def random_forest(rng, n_nodes):
    edges = [(i, rng.integers(i)) for i in range(1, n_nodes) if i == 1 or rng.random() < 0.85]
    return rng.permutation(n_nodes)[_turned(rng, edges)]


def random_cycles(rng, n_nodes):
    """A triangle, and about half of the other pairs."""
    pairs = itertools.combinations(range(n_nodes), 2)
    edges = [pair for pair in pairs if max(pair) < 3 or rng.random() < 0.5]
    return rng.permutation(n_nodes)[_turned(rng, edges)]


SHAPES = {"forest": random_forest, "cycles": random_cycles}


def frustrated(rng, n_nodes=6, n_labels=3, scale=1.0):
    """Potentials under which neighbours want to differ more than they can."""
    edges = random_cycles(rng, n_nodes)
    pairwise = 0.3 * rng.normal(size=(len(edges), n_labels, n_labels)) - 2 * np.eye(n_labels)
    unary = 0.3 * rng.normal(size=(n_nodes, n_labels))
    unary[:, 2:] -= 2
    return scale * unary, edges, scale * pairwise


def random_data(seed, shape, n_graphs=3, n_nodes=5, n_labels=3, n_edge_features=0):
    """Graphs of three noisy features, with every class present. ``"mixed"`` has both shapes."""
    rng, X, y = np.random.default_rng(seed), [], []
    for index in range(n_graphs):
        labels = rng.integers(n_labels, size=n_nodes)
        labels[0] = index % n_labels
        features = 0.7 * rng.normal(size=(n_nodes, 3)) + np.eye(n_labels, 3)[labels]
        edges = SHAPES[list(SHAPES)[index % 2] if shape == "mixed" else shape](rng, n_nodes)
        extra = rng.normal(size=(len(edges), n_edge_features)) if n_edge_features else None
        X.append(Graph(features, edges, extra))
        y.append(labels)
    return X, y


def with_candidates(X, y, n_labels=3):
    """In turn, a node may take any label, two, or its true one alone."""
    choices = [None, (0, 1), (0, 2), (0,)]
    entries = [
        [
            c and [(k + step) % n_labels for step in c]
            for k, c in zip(labels, itertools.cycle(choices))
        ]
        for labels in y
    ]
    return [graph.replace(candidates=own) for graph, own in zip(X, entries)]


def observing(X, y, nodes):
    return [
        graph.replace(observed=[label if i in nodes else None for i, label in enumerate(labels)])
        for graph, labels in zip(X, y)
    ]


def potentials(model, graph):
    """(unary, edges, pairwise) from a linear model's public attributes."""
    extra = np.ones((graph.n_edges, 1)) if graph.edge_features is None else graph.edge_features
    unary = graph.features @ model.coef_.T + model.intercept_
    return unary, graph.edges, np.tensordot(extra, model.pairwise_coef_, 1)


def clamped(model, graph):
    unary, edges, pairwise = potentials(model, graph)
    for node, label in enumerate(() if graph.observed is None else graph.observed):
        if label is not None:
            unary[node, np.arange(3) != label] = -np.inf
    return unary, edges, pairwise


def _tables(unary, edges, pairwise):
    return np.broadcast_to(pairwise, (len(edges), unary.shape[1], unary.shape[1]))


def flat(unary, edges, pairwise):
    return np.append(unary, _tables(unary, edges, pairwise))


def enumerate_scores(unary, edges, pairwise):
    """Every labelling, and its score."""
    n_nodes, n_labels = unary.shape
    labellings = np.indices((n_labels,) * n_nodes).reshape(n_nodes, -1).T
    scores = unary[np.arange(n_nodes), labellings].sum(axis=1)
    for (source, target), table in zip(edges, _tables(unary, edges, pairwise)):
        scores += table[labellings[:, source], labellings[:, target]]
    return labellings, scores


def enumerate_gibbs(unary, edges, pairwise, temperature):
    """T log Z, the node marginals and the edge marginals."""
    labellings, scores = enumerate_scores(unary, edges, pairwise)
    shifted = (scores - scores.max()) / temperature
    chance, n_labels = softmax(shifted), unary.shape[1]
    nodes = [np.bincount(column, chance, n_labels) for column in labellings.T]
    pairs = [labellings[:, i] * n_labels + labellings[:, j] for i, j in edges]
    tables = np.reshape([np.bincount(p, chance, n_labels**2) for p in pairs], (-1, *[n_labels] * 2))
    return scores.max() + temperature * logsumexp(shifted), np.array(nodes), tables


def assert_feasible(result, edges):
    nodes, tables, edges = result.node_marginals, result.edge_marginals, np.asarray(edges)
    assert nodes.min() >= 0 and tables.min(initial=0) >= 0
    np.testing.assert_allclose(nodes.sum(axis=1), 1, rtol=0, atol=1e-9)
    np.testing.assert_allclose(tables.sum(axis=2), nodes[edges[:, 0]], rtol=0, atol=1e-9)
    np.testing.assert_allclose(tables.sum(axis=1), nodes[edges[:, 1]], rtol=0, atol=1e-9)


class Polytope:
    """The local polytope, with Ω named "lp", "qp", "tree-reweighted" or "separable"."""

    def __init__(self, n_nodes, n_labels, edges, omega):
        self.omega, self.shape, self.edges = omega, (n_nodes, n_labels), np.asarray(edges)
        self.node = np.arange(n_nodes * n_labels).reshape(n_nodes, n_labels)
        self.edge = self.node.size + np.arange(len(edges) * n_labels**2)
        self.edge = self.edge.reshape(-1, n_labels, n_labels)
        self.size = self.node.size + self.edge.size
        self.even = np.where(np.arange(self.size) < self.node.size, 1, 1 / n_labels) / n_labels
        unit = np.eye(self.size)
        rows = list(unit[self.node].sum(axis=1))
        for (source, target), table in zip(edges, self.edge):
            rows += list(unit[table].sum(axis=1) - unit[self.node[source]])
            rows += list(unit[table].sum(axis=0) - unit[self.node[target]])[:-1]
        self.matrix, self.right = np.array(rows), 1.0 * (np.arange(len(rows)) < n_nodes)
        self.counts, self.free = self._entropy_counts(), np.ones(self.size, bool)

    def restrict(self, allowed):
        """Drop the entries of the labels that nodes may not take."""
        source, target = allowed[self.edges.T]
        self.free = np.append(allowed, source[:, :, None] & target[:, None])
        _, triangle, order = qr(self.matrix[:, self.free].T, pivoting=True)
        rows = order[: np.sum(np.abs(triangle.diagonal()) > 1e-9)]
        self.matrix, self.right = self.matrix[np.ix_(rows, self.free)], self.right[rows]
        node = allowed / allowed.sum(axis=1, keepdims=True)
        self.even = np.append(node, node[self.edges[:, 0], :, None] * node[self.edges[:, 1], None])

    def _entropy_counts(self):
        """How many times each entry's −μ log μ counts in the entropy."""
        network, counts = nx.MultiGraph(self.edges.tolist()), np.ones(self.size)
        for nodes in nx.connected_components(network):
            part, degeneracy = network.subgraph(nodes).copy(), 0
            while part:
                node, degree = min(part.degree, key=lambda item: item[1])
                degeneracy = max(degeneracy, degree)
                part.remove_node(node)
            if self.omega == "tree-reweighted" or degeneracy == 1:
                counts[self.edge[np.isin(self.edges[:, 0], list(nodes))]] = 1 / degeneracy
                for node in nodes:
                    counts[self.node[node]] -= network.degree[node] / degeneracy
        return counts

    def vertex(self, labels):
        marginals, ends = np.zeros(self.size), labels[self.edges]
        marginals[self.node[np.arange(len(labels)), labels]] = 1
        marginals[self.edge[np.arange(len(ends)), ends[:, 0], ends[:, 1]]] = 1
        return marginals

    def regularizer(self, marginals):
        if self.omega in ("lp", "qp"):
            return marginals @ marginals * (self.omega == "qp")
        return -self.counts @ entr(marginals)

    def maximise(self, theta, kappa, weight=None, hessian=None):
        """The μ that maximises θ·μ − κΩ(μ) − ½ μ·hessian·μ, with Ω weighted entry by entry."""
        kappa = kappa * (np.ones(self.size) if weight is None else weight) * (self.omega != "lp")
        free, marginals = self.free, np.zeros(self.size)
        if hessian is None and not kappa.any():
            costs = -theta[free] / np.abs(theta).max()
            marginals[free] = linprog(costs, A_eq=self.matrix, b_eq=self.right, method="highs").x
            return marginals
        hessian = (np.zeros((self.size, self.size)) if hessian is None else hessian)[free][:, free]
        if self.omega == "qp" or not kappa.any():
            marginals[free] = self._by_cvxopt(theta[free], hessian + np.diag(2 * kappa[free]))
        else:
            marginals[free] = self._by_newton(theta[free], hessian, (kappa * self.counts)[free])
        return marginals

    def _by_cvxopt(self, theta, hessian):
        cvxopt = pytest.importorskip("cvxopt")
        signs = (-np.eye(len(theta)), np.zeros(len(theta)))
        problem = map(cvxopt.matrix, (hessian, -theta, *signs, self.matrix, self.right))
        options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-9}
        solution = cvxopt.solvers.qp(*problem, kktsolver="ldl", options=options)
        assert solution["gap"] < 1e-8 * max(abs(solution["primal objective"]), 1)
        return np.array(solution["x"]).ravel()

    def _by_newton(self, theta, hessian, counts):
        def value(mu):
            return theta @ mu + counts @ entr(mu) - mu @ hessian @ mu / 2

        mu = self.even[self.free]
        blank = np.zeros((len(self.right),) * 2)
        for _ in range(200):
            gradient = theta - counts * (np.log(mu) + 1) - hessian @ mu
            curvature = hessian + np.diag(counts / mu)
            system = np.block([[curvature, self.matrix.T], [self.matrix, blank]])
            step = np.linalg.solve(system, np.append(gradient, 0 * self.right))[: len(mu)]
            if step @ curvature @ step < 1e-12:
                return mu
            size = min(1, 0.9 / max((-step / mu).max(), 1e-9))
            while value(mu + size * step) < value(mu) - 1e-13:
                size /= 2
            mu = mu + size * step
        raise AssertionError("The oracle's Newton method did not converge.")


def best_marginals(unary, edges, pairwise, omega, kappa):
    """The optimum of inference, and its node marginals."""
    polytope, theta = Polytope(*unary.shape, edges, omega), flat(unary, edges, pairwise)
    marginals = polytope.maximise(theta, kappa)
    return theta @ marginals - kappa * polytope.regularizer(marginals), marginals[polytope.node]


def with_offsets(X, n_labels=3, scale=1.5):
    rng = np.random.default_rng(0)
    return [g.replace(offsets=rng.normal(5, scale, (g.n_nodes, n_labels))) for g in X]


class Learning:
    """J and min J for graphs whose labels are 0 to K − 1, taken as one disjoint union.

    A kernel is replaced by explicit features, a square root of its Gram matrix.
    """

    def __init__(self, X, y, omega, kappa, *, C=1.0, loss=True, sample_weight=None, **options):
        self.kappa, self.kernel, self.labels = kappa, options.get("kernel"), np.concatenate(y)
        self.intercept = float(options.get("fit_intercept", True))
        self.l1_ratio = options.get("l1_ratio", 0.0)
        n_nodes, n_labels = len(self.labels), self.labels.max() + 1
        self.starts = starts = np.cumsum([0, *map(len, y)])
        edges = np.vstack([graph.edges + start for graph, start in zip(X, starts)])
        self.polytope = polytope = Polytope(n_nodes, n_labels, edges, omega)
        self.truth = polytope.vertex(self.labels)
        entries = [entry for graph in X for entry in graph.candidates or [None] * graph.n_nodes]
        if any(entry is not None for entry in entries):
            polytope.restrict(
                np.array([[e is None or k in e for k in range(n_labels)] for e in entries])
            )

        costs = [
            np.array([options.get("class_weight", {}).get(k, 1.0) for k in part]) for part in y
        ]
        shares = np.ones(len(X)) if sample_weight is None else sample_weight
        node_weight = np.repeat([C * s * c.mean() for s, c in zip(shares, costs)], np.diff(starts))
        self.weight = np.append(
            node_weight.repeat(n_labels), node_weight[edges[:, 0]].repeat(n_labels**2)
        )
        scale = np.concatenate([cost / cost.mean() for cost in costs])
        node_loss = scale.repeat(n_labels)
        self.scale = np.append(node_loss, scale[edges].max(axis=1).repeat(n_labels**2))
        wrong = np.array(options.get("cost_matrix", 1 - np.eye(n_labels)))[self.labels].ravel()
        wrong_pairs = options.get("factor_cost", 0) * (1 - self.truth[polytope.edge])
        self.loss = loss * self.scale * np.append(wrong, wrong_pairs)
        if X[0].offsets is not None:
            offsets = np.vstack([graph.offsets for graph in X])
            offsets = offsets - offsets[np.arange(n_nodes), self.labels, None]
            self.loss += self.scale * np.append(offsets, 0 * wrong_pairs)

        self.features = rows = np.vstack([graph.features for graph in X])
        if self.kernel:
            values, vectors = np.linalg.eigh(self.kernel(rows, rows))
            rows = vectors * np.sqrt(np.maximum(values, 0))
        self.rows = np.column_stack([rows, np.full(n_nodes, self.intercept)])
        self.extra = np.ones((len(edges), 1))
        if X[0].edge_features is not None:
            self.extra = np.vstack([graph.edge_features for graph in X])
        self.edge_features, self.edge_kernel = self.extra, options.get("edge_kernel")
        if self.edge_kernel:
            values, vectors = np.linalg.eigh(self.edge_kernel(self.extra, self.extra))
            self.extra = vectors * np.sqrt(np.maximum(values, 0))
        kinds = options.get("edge_constraints", [None] * self.extra.shape[1])
        kinds = [kind or (None if options.get("directed", True) else "symmetric") for kind in kinds]
        pairs = np.eye(n_labels**2)
        turned = pairs[np.arange(n_labels**2).reshape(n_labels, -1).T.ravel()]
        halves = {None: pairs, "antisymmetric": -turned}
        spaces = block_diag(*[(pairs + halves.get(kind, turned)) / 2 for kind in kinds])
        nodes, tables = np.kron(self.rows, np.eye(n_labels)), np.kron(self.extra, pairs) @ spaces
        signs = np.outer([kind == "attractive" for kind in kinds], 2 * np.eye(n_labels) - 1)
        self.signs = np.append(np.zeros(nodes.shape[1]), signs)
        self.design = self.scale[:, None] * np.block(  # θ = design · w
            [
                [nodes, np.zeros((len(nodes), tables.shape[1]))],
                [np.zeros((len(tables), nodes.shape[1])), tables],
            ]
        )

    def _penalty(self, marginals):
        """C Σ s_g κ Ω(μ_g)."""
        if self.polytope.omega in ("lp", "qp"):
            return self.kappa * (self.polytope.omega == "qp") * self.weight @ marginals**2
        return -self.kappa * (self.weight * self.polytope.counts) @ entr(marginals)

    def _gain(self, marginals):
        """C Σ s_g [ℓ(μ) − κΩ(μ) + κΩ(ŷ)]."""
        loss = (self.weight * self.loss) @ marginals
        return loss - self._penalty(marginals) + self._penalty(self.truth)

    def minimum(self):
        """min J, as the maximum of its dual. Weights are held at 0 until their signs all agree."""
        lift = self.design.T * self.weight
        if self.l1_ratio:
            return self._elastic_minimum(lift)
        is_held = np.zeros(len(lift), bool)
        for _ in range(20):
            hessian = lift[~is_held].T @ lift[~is_held]
            linear = self.weight * self.loss + hessian @ self.truth
            marginals = self.polytope.maximise(linear, self.kappa, self.weight, hessian)
            pull = lift @ (self.truth - marginals)
            if not (is_wrong := self.signs * pull * np.where(is_held, -1, 1) < -1e-6).any():
                return self._gain(marginals) - np.square(pull[~is_held]).sum() / 2
            is_held ^= is_wrong
        raise AssertionError("The oracle found no set of weights to hold at 0.")

    def _elastic_minimum(self, lift):
        """For LP and QP: the most of gain(μ) − ‖v(μ) − u‖² / (2(1 − r)), over |u| ≤ r."""
        cvxopt, polytope, ratio = pytest.importorskip("cvxopt"), self.polytope, self.l1_ratio
        size, n_weights = polytope.size, len(lift)
        both, target = np.hstack([lift, np.eye(n_weights)]), lift @ self.truth
        squares = np.pad(2 * self.kappa * (polytope.omega == "qp") * self.weight, (0, n_weights))
        hessian = both.T @ both / (1 - ratio) + np.diag(squares)
        linear = np.pad(self.weight * self.loss, (0, n_weights)) + both.T @ target / (1 - ratio)
        unit = np.eye(size + n_weights)
        limits = np.vstack([-unit, unit[size:]]), np.pad(np.full(2 * n_weights, ratio), (size, 0))
        kept = np.r_[np.ones(size, bool), self.signs <= 0, self.signs >= 0]
        limits = [part[kept] for part in limits]
        equal = np.pad(polytope.matrix, [(0, 0), (0, n_weights)]), polytope.right
        options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-11, "feastol": 1e-9}
        problem = map(cvxopt.matrix, (hessian, -linear, *limits, *equal))
        x = np.ravel(cvxopt.solvers.qp(*problem, kktsolver="ldl", options=options)["x"])
        return self._gain(x[:size]) - np.square(target - both @ x).sum() / (2 * (1 - ratio))

    def at(self, model):
        """J at a fitted model's weights."""
        if self.kernel:
            support, beta = model.support_vectors_, model.dual_coef_.T
            unary = (
                self.kernel(self.features, support) @ beta if len(beta) else 0 * self.rows[:, :1]
            )
            norm = np.sum(beta * (self.kernel(support, support) @ beta)) if len(beta) else 0
        else:
            unary, norm = self.features @ model.coef_.T, np.square(model.coef_).sum()
        if self.edge_kernel:
            support, beta = model.edge_support_vectors_, model.edge_dual_coef_
            tables = np.tensordot(self.edge_kernel(self.edge_features, support), beta, 1)
            norm += np.sum(beta * np.tensordot(self.edge_kernel(support, support), beta, 1))
        else:
            tables = np.tensordot(self.extra, model.pairwise_coef_, 1)
            norm += np.square(model.pairwise_coef_).sum()
        norm += np.square(model.intercept_).sum()
        if self.l1_ratio:
            norm += self.l1_ratio * (2 * np.abs(weights(model)).sum() - norm)
        theta = self.scale * np.append(unary + model.intercept_, tables)
        return norm / 2 + self._slack(theta)

    def _slack(self, theta):
        marginals = self.polytope.maximise(theta + self.loss, self.kappa)
        return (self.weight * theta) @ (marginals - self.truth) + self._gain(marginals)


class ExactLearning(Learning):
    """The same over true labellings, all of them listed; with their entropy if κ is above 0."""

    def __init__(self, X, y, omega, kappa, **options):
        super().__init__(X, y, "lp", kappa, **options)
        self.moves, self.shares = [], self.weight[self.starts[:-1] * self.polytope.shape[1]]
        for start, stop in itertools.pairwise(self.starts):
            others = itertools.product(range(self.polytope.shape[1]), repeat=stop - start)
            rows = [np.r_[self.labels[:start], own, self.labels[stop:]] for own in others]
            vertices = np.array([self.polytope.vertex(row) for row in rows])
            self.moves.append(vertices[vertices @ ~self.polytope.free == 0] - self.truth)

    def _slack(self, theta):
        gains, kappa = [moves @ (theta + self.loss) for moves in self.moves], self.kappa
        return self.shares @ [kappa * logsumexp(g / kappa) if kappa else g.max() for g in gains]

    def _smooth(self, w):
        theta = self.design @ w
        pulls = [softmax(m @ (theta + self.loss) / self.kappa) @ m for m in self.moves]
        return w @ w / 2 + self._slack(theta), w + self.shares @ np.array(pulls) @ self.design

    def minimum(self):
        n_weights, n_graphs = self.design.shape[1], len(self.moves)
        if self.kappa:
            sides = [(0 if s > 0 else None, 0 if s < 0 else None) for s in self.signs]
            return minimize(self._smooth, 0 * self.signs, jac=True, bounds=sides, tol=1e-14).fun
        cvxopt, moves = pytest.importorskip("cvxopt"), np.vstack(self.moves)
        slacks = np.eye(n_graphs).repeat(list(map(len, self.moves)), axis=0)
        hessian = np.diag(np.pad(np.ones(n_weights), (0, n_graphs)))
        signs = -np.diag(np.pad(self.signs, (0, n_graphs)))[np.flatnonzero(self.signs)]
        rows = np.vstack([np.hstack([moves @ self.design, -slacks]), signs])
        limits = rows, np.pad(-moves @ self.loss, (0, len(signs)))
        problem = map(cvxopt.matrix, (hessian, np.pad(self.shares, (n_weights, 0)), *limits))
        options = {"show_progress": False, "abstol": 1e-9, "reltol": 1e-9, "feastol": 1e-8}
        return cvxopt.solvers.qp(*problem, options=options)["primal objective"]


def assert_same_arrays(left, right, atol=0.0):
    """Compare two results of predict or predict_proba graph by graph."""
    assert len(left) == len(right)
    for one, other in zip(left, right):
        if atol:
            np.testing.assert_allclose(one, other, rtol=0, atol=atol)
        else:
            np.testing.assert_array_equal(one, other)


def assert_same_optimum(model, other):
    """Two certificates of one problem must overlap."""
    assert model.dual_objective_ <= other.objective_ * (1 + 1e-12)
    assert other.dual_objective_ <= model.objective_ * (1 + 1e-12)


def weights(model):
    nodes = model.coef_ if hasattr(model, "coef_") else model.dual_coef_
    return np.concatenate([nodes.ravel(), model.intercept_, model.pairwise_coef_.ravel()])
