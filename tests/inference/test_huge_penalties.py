"""A huge penalty among the potentials costs a backend no precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import enumerate_scores

from skstruct.inference import LPInference, QPInference, SumProductInference

BACKENDS = {
    "lp": (LPInference(), 0),
    "highs": (LPInference(engine="highs"), 0),
    "qp": (QPInference(), 0.5),
    "cvxopt": (QPInference(engine="cvxopt"), 0.5),
    "sum-product": (SumProductInference(), 1),
}


@pytest.mark.parametrize("n_edges", [4, 5], ids=["chain", "ring"])
@pytest.mark.parametrize("name", BACKENDS)
def test_a_huge_penalty_gives_true_bounds_and_the_marginals_of_a_moderate_one(name, n_edges):
    (backend, kappa), rng = BACKENDS[name], np.random.default_rng(0)
    edges = [(i, (i + 1) % 5) for i in range(n_edges)]
    for depth in (1e9, 1e14, 1e20, 1e30, 1e100):
        scores = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
        banned = np.arange(15).reshape(5, 3) == 4, np.isin(np.arange(9).reshape(3, 3), [1, 5])
        huge, moderate = (
            (np.where(banned[0], -size, scores[0]), edges, np.where(banned[1], -size, scores[1]))
            for size in (depth, 200)
        )
        result, near = backend.solve(*huge, kappa), backend.solve(*moderate, kappa)
        best = enumerate_scores(*huge)[1].max() - (kappa * (5 + n_edges) if kappa == 0.5 else 0)
        assert result.upper_bound >= max(best, near.value) - 1e-9
        assert result.value <= near.upper_bound + 1e-9
        assert_allclose(result.upper_bound, near.upper_bound, atol=1e-3)
        assert_allclose(result.node_marginals, near.node_marginals, atol=0.02)


def test_a_huge_penalty_that_cannot_be_avoided_is_paid():
    unary, ring = [[0, -1e25]] * 3, [(0, 1), (1, 2), (2, 0)]
    result = LPInference().solve(unary, ring, [[-1e20, 1], [1, 1]])
    assert result.value <= -3e20 * (1 - 1e-12) and result.upper_bound >= -3e20
    assert_allclose(result.upper_bound, -3e20, rtol=1e-3)
