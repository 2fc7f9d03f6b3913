"""A rough inverse Hessian of the entropy objectives, from which L-BFGS starts.

The Hessian is I + Σ weight · x xᵀ ⊗ (covariance of the label). Taking that covariance as a small
multiple of the identity leaves a matrix over features alone. It changes the speed, never the
optimum.
"""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.rows import multiply
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.weights.base import Moments, Preconditioner, Weights
from skstruct._model.weights.design import column_squares, with_scale
from skstruct._utils.types import Matrix
from skstruct.inference._oracles.potentials import edge_matrix

_ROWS_PER_COLUMN = 20  # enough to estimate it
_NODE_DOUBT, _EDGE_DOUBT = 0.05, 0.5  # typical variances, summed over labels, of a fitted model


def estimate_moments(weights: Weights, features: Matrix, weight: np.ndarray) -> Moments:
    n_blocks, n_labels = weights.n_blocks, weights.n_labels
    n_rows, n_columns = features.shape
    edges = edge_matrix(weights.edge_rows, slice(None), weights.n_tables)
    edge_mass = column_squares(edges, weight[weights.structure.edges[:, 0]])
    weight = with_scale(weights.node_rows, weight).reshape(-1, n_blocks).mean(axis=1)
    weight = weight * _NODE_DOUBT / n_labels
    stride = max(n_rows // (_ROWS_PER_COLUMN * (n_columns + 1)), 1)
    sample = features[::stride]
    sample = sample if isinstance(sample, np.ndarray) else sample.toarray()
    sample = np.column_stack([sample, np.full(len(sample), float(weights.intercept))])
    moments = (sample.T * (stride * weight[::stride])) @ sample
    # The sample may miss a rare feature, so the diagonal is checked against all rows.
    diagonal, least = np.arange(n_columns), 0.5 * column_squares(features, weight)
    moments[diagonal, diagonal] = np.maximum(moments.diagonal()[:-1], least)
    return moments, _EDGE_DOUBT / n_labels**2 * edge_mass


def make_preconditioner(weights: Weights, moments: np.ndarray, edges: np.ndarray) -> Preconditioner:
    """Return a function that applies the inverse to a weight vector, in place."""
    edge_scale = 1 / (1 + edges[:, None])
    values, vectors = np.linalg.eigh(moments)
    inverse = (vectors / (1 + np.maximum(values, 1e-13 * values[-1]))) @ vectors.T
    inverse[-1] *= weights.intercept
    inverse[:, -1] *= weights.intercept
    before = zeros(len(moments), weights.width)

    def apply(vector: np.ndarray) -> None:
        for block in weights.node_part(vector).reshape(weights.n_blocks, *before.shape):
            before[...] = block
            multiply(block, inverse, before)
        weights.edge_part(vector)[...] *= edge_scale

    return apply
