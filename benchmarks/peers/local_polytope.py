"""Write MAP inference over the local polytope as a linear program for scipy's ``linprog``."""

from typing import Any

import numpy as np
from scipy import sparse


def linear_program(unary: np.ndarray, edges: np.ndarray, pairwise: np.ndarray) -> dict[str, Any]:
    """Return the arguments of ``linprog`` whose minimum is minus the best score.

    The variables are the node marginals and then the edge tables. A table's last column sum
    follows from its other sums, so that constraint is left out.
    """
    n_nodes, n_labels = unary.shape
    labels = np.eye(n_labels)
    ones = np.ones((1, n_labels))
    nodes = sparse.identity(n_nodes, format="csr")
    tables = sparse.identity(len(edges))
    row_sums, column_sums = np.kron(labels, ones), np.kron(ones, labels)
    blocks = [
        [(nodes, ones), None],
        [(nodes[edges[:, 0]], -labels), (tables, row_sums)],
        [(nodes[edges[:, 1]], -labels[:-1]), (tables, column_sums[:-1])],
    ]
    matrix = sparse.bmat(
        [[pair and sparse.kron(*pair, format="csr") for pair in row] for row in blocks], "csc"
    )
    totals = (np.arange(matrix.shape[0]) < n_nodes).astype(float)
    scores = np.concatenate([unary.ravel(), np.tile(pairwise.ravel(), len(edges))])
    return {"c": -scores, "A_eq": matrix, "b_eq": totals}
