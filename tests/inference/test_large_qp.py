"""QP inference by splitting, which large graphs get."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_feasible, best_marginals, frustrated

from skstruct import StableM3NClassifier
from skstruct.datasets import make_linked_pages
from skstruct.inference import QPInference
from skstruct.inference._oracles import lp_qp


@pytest.mark.parametrize("scale", [1e-3, 1, 1e60])
@pytest.mark.parametrize("seed", range(3))
def test_inference_by_splitting_agrees_with_cvxopt(monkeypatch, seed, scale):
    monkeypatch.setattr(lp_qp, "SMALLEST_GRAPH", 1)
    unary, edges, pairwise = frustrated(np.random.default_rng(seed), n_nodes=7)
    optimum, marginals = best_marginals(unary, edges, pairwise, "qp", 0.4)
    result = QPInference(1e-9).solve(scale * unary, edges, scale * pairwise, scale * 0.4)
    assert_feasible(result, edges)
    assert result.converged
    assert result.value / scale - 1e-7 <= optimum <= result.upper_bound / scale + 1e-7
    assert_allclose(result.node_marginals, marginals, atol=1e-3)


def test_a_large_graphs_prediction_depends_on_neither_its_company_nor_threads():
    X, y = make_linked_pages(2, 2100, n_features=30, random_state=0)
    small = make_linked_pages(1, 30, n_features=30, random_state=0)[0]
    model = StableM3NClassifier(0.01, tol=0.1).fit(X[:1], y[:1])
    graph = X[1].replace(observed=np.where(np.arange(2100) < 50, y[1], None))
    alone = model.predict_proba([graph])[0]
    assert_array_equal(model.set_params(n_jobs=2).predict_proba([*small, graph])[1], alone)
    assert_array_equal(model.classes_[alone.argmax(axis=1)][:50], y[1][:50])
