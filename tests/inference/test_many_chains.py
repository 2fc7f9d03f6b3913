"""The short cuts for chains give what the general loops give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import assert_same_arrays, enumerate_gibbs, enumerate_scores, potentials, weights
from scipy import sparse

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct._data.batch import pack
from skstruct._data.structure import Structure
from skstruct.inference import SumProductInference
from skstruct.inference._oracles.many_chains import ManyChains


def chains(n_labels, count=100):
    """Each label is mostly followed by the next."""
    rng = np.random.default_rng(n_labels)
    y = [np.cumsum(rng.choice([1, 1, 1, 2], size)) for size in rng.integers(1, 5, count)]
    y = [(labels + rng.integers(n_labels)) % n_labels for labels in y]
    return [np.eye(n_labels)[labels] + rng.normal(size=(len(labels), n_labels)) for labels in y], y


@pytest.mark.parametrize("l1_ratio", [0, 0.9])
@pytest.mark.parametrize("n_labels", [2, 5, 9])
def test_chains_in_groups_have_the_likelihood_that_enumeration_gives(
    n_labels, l1_ratio, monkeypatch
):
    (X, y), used, run = chains(n_labels), [], ManyChains.run
    monkeypatch.setattr(ManyChains, "run", lambda *a: used.append(run(*a)) or used[-1])
    shares = np.random.default_rng(0).random(len(X))
    model = CRFClassifier(l1_ratio=l1_ratio, tol=1e-6).fit([*X, X[0][:0]], [*y, []], [*shares, 1])
    w = weights(model)
    expected = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * w @ w / 2
    for rows, labels, share in zip(X, y, shares):
        theta = potentials(model, Graph.chain(rows))
        labellings, scores = enumerate_scores(*theta)
        true = scores[(labellings == labels).all(axis=1)][0]
        expected += share * (enumerate_gibbs(*theta, 1)[0] - true)
    assert used[-1] is not None and model.objective_ == pytest.approx(expected, rel=1e-11)
    assert model.dual_objective_ <= expected


@pytest.mark.parametrize(
    "model", [StableM3NClassifier(inference="sum-product", kappa=0.05), EGTM3NClassifier()]
)
def test_listing_the_edges_backwards_changes_the_loop_but_not_the_steps(model):
    X, y = chains(5)
    graphs = [Graph(rows, Graph.chain(rows).edges[::-1]) for rows in X]
    first, second = (model.fit(form, y).history_ for form in (X, graphs))
    for key in ("objective", "dual_objective"):
        assert_allclose(first[key][:10], second[key][:10], rtol=1e-8)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csr_matrix, Graph.chain])
@pytest.mark.parametrize(
    "model", [CRFClassifier(), StableM3NClassifier(), StableM3NClassifier(kappa=0, kernel="rbf")]
)
def test_one_sentence_gets_what_it_gets_among_others(model, form):
    X, y = chains(5, 20)
    model, X = model.fit(X, y), list(map(form, X))
    assert all(Structure.of_batch(pack([x])) is Structure.of_batch(pack([x])) for x in X)
    assert_same_arrays([model.predict([x])[0] for x in X], model.predict(X))
    for method in (model.predict_proba, model.decision_function):
        assert_same_arrays([method([x])[0] for x in X], method(X), atol=1e-12)


def test_one_faulty_sentence_gets_the_usual_error():
    model, broken = CRFClassifier().fit(*chains(2)), sparse.csr_array(np.eye(2))
    broken.indices[0] = 7
    cases = {"NaN": np.full((2, 2), np.nan), "has 3 features": np.eye(3), "corrupt": broken}
    for message, rows in cases.items():
        with pytest.raises(ValueError, match=rf"X\[0\].*{message}"):
            model.predict([rows])


def test_one_graph_of_many_chains_gives_each_edge_its_own_marginals():
    rng, edges = np.random.default_rng(0), np.arange(64).reshape(32, 2)
    unary, table = rng.normal(size=(64, 3)), rng.normal(size=(3, 3))
    result = SumProductInference().solve(unary, edges, table, 1.0)
    for ends, found in zip(edges, result.edge_marginals):
        assert_allclose(found, enumerate_gibbs(unary[ends], [(0, 1)], table, 1)[2][0], atol=1e-12)
