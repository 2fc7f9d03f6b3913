"""Write optima.json: min J of each problem, by an interior-point solver on the whole dual.

It needs cvxpy and Clarabel, takes an hour, and uses none of skstruct's maths.
"""

import json
from contextlib import suppress
from pathlib import Path

import cvxpy as cp
import networkx as nx
import numpy as np
import pycrfsuite
from problems import NAMES, OBJECTIVES, load
from scipy import sparse


def union(X, y):
    if isinstance(X, np.ndarray):
        return X, np.empty((0, 2), int), y
    starts = np.cumsum([0, *map(len, y)])
    edges = np.vstack([graph.edges + start for graph, start in zip(X, starts)])
    return np.vstack([graph.features for graph in X]).astype(float), edges, np.concatenate(y)


def orient(n_nodes, edges):
    """Each edge's end of least degree as nodes are peeled, and its component's degeneracy."""
    network, rank, degeneracy = nx.MultiGraph(edges.tolist()), np.zeros(n_nodes), np.ones(n_nodes)
    for nodes in nx.connected_components(network):
        part, most = network.subgraph(nodes).copy(), 1
        while part:
            node, degree = min(part.degree, key=lambda item: item[1])
            rank[node], most = -len(part), max(most, degree)
            part.remove_node(node)
        degeneracy[list(nodes)] = most
    return rank[edges].argmin(axis=1), degeneracy


def entropy(nodes, tables, edges, sums):
    """Σ H(node) − Σ I(edge) / d, as conditional entropies so that it is seen to be concave."""
    side, degeneracy = orient(nodes.shape[0], edges)
    earlier = edges[np.arange(len(edges)), side]
    own = 1 - np.bincount(earlier, minlength=nodes.shape[0]) / degeneracy
    result = np.maximum(own, 0) @ cp.sum(cp.entr(nodes), axis=1)
    for later in (0, 1):
        if len(some := np.flatnonzero(side != later)):
            given = nodes[edges[some, later]] @ sums[later].T
            result -= (
                1 / degeneracy[earlier[some]] @ cp.sum(cp.rel_entr(tables[some], given), axis=1)
            )
    return result


def minimum(features, edges, labels, omega, kappa, C):
    n_labels, rows = labels.max() + 1, np.column_stack([features, np.ones(len(labels))])
    unit, ones = np.eye(n_labels), np.ones((n_labels, 1))
    sums = sparse.csr_matrix(np.kron(unit, ones)), sparse.csr_matrix(np.kron(ones, unit))
    truths = [unit[labels], np.eye(n_labels**2)[labels[edges] @ [n_labels, 1]]][
        : 1 + (len(edges) > 0)
    ]
    moves = [cp.Variable(truth.shape) for truth in truths]  # C (μ − ŷ)
    marginals = [truth + move / C for truth, move in zip(truths, moves)]
    coef = cp.Variable((rows.shape[1], n_labels))
    rules = [move >= -C * truth for truth, move in zip(truths, moves)]
    rules += [cp.sum(moves[0], axis=1) == 0, coef == -rows.T @ moves[0]]
    dual = -cp.sum_squares(coef) / 2
    if len(edges):
        table = cp.Variable(n_labels**2)
        rules += [table == -cp.sum(moves[1], axis=0), moves[1] @ sums[0] == moves[0][edges[:, 0]]]
        rules += [moves[1] @ sums[1][:, :-1] == moves[0][edges[:, 1]][:, :-1]]
        dual -= cp.sum_squares(table) / 2
    if omega == "entropy":
        dual += C * entropy(marginals[0], marginals[-1], edges, sums)
    else:
        dual += cp.sum(cp.multiply(1 - truths[0], moves[0]))
    for truth, move in zip(truths, moves) if omega == "qp" else ():
        dual -= kappa * (2 * cp.sum(cp.multiply(truth, move)) + cp.sum_squares(move) / C)
    problem = cp.Problem(cp.Maximize(dual), rules)
    # Exponential cones often end at Clarabel's reduced accuracy, of 5e-5, and need short steps.
    for step in (0.99, 0.8, 0.5):
        with suppress(cp.SolverError):
            problem.solve(
                cp.CLARABEL,
                max_iter=1000,
                max_step_fraction=step,
                direct_solve_method="faer",
                max_threads=1,
            )
            if problem.status == cp.OPTIMAL or (omega == "entropy" and "optimal" in problem.status):
                return float(problem.solution.opt_val)
    raise RuntimeError(problem.status)


def crfsuite_minimum(X, y):
    """With a constant attribute and every weight allowed, the loss at c2 = ½ is J at C = 1."""
    flags = {"feature.possible_states": True, "feature.possible_transitions": True}
    flags |= {
        "feature.minfreq": -1e9,
        "c2": 0.5,
        "epsilon": 1e-9,
        "delta": 1e-12,
        "num_memories": 200,
    }
    trainer = pycrfsuite.Trainer("lbfgs", flags | {"max_linesearch": 100}, verbose=False)
    for graph, labels in zip(X, y):
        items = [
            {str(j): value for j, value in enumerate([*row, 1.0])}
            for row in graph.features.tolist()
        ]
        trainer.append(items, list(map(str, labels)))
    trainer.train("")
    return trainer.logparser.last_iteration["loss"]


def main():
    path = Path(__file__).with_name("optima.json")
    optima = json.loads(path.read_text()) if path.exists() else {}
    for name in NAMES:
        for key, objective in OBJECTIVES.items():
            if key in optima.setdefault(name, {}):
                continue
            if key == "crf" and name in ("iris-chains", "digits-chains"):
                optima[name][key] = crfsuite_minimum(*load(name))
            else:
                optima[name][key] = minimum(*union(*load(name, key)), *objective)
            path.write_text(json.dumps(optima, indent=1) + "\n")


if __name__ == "__main__":
    main()
