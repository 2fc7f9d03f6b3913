"""Losses and inference on graphs, against enumeration, cvxopt and the estimators."""

import itertools
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from oracles import Learning, potentials, random_data
from sklearn.exceptions import ConvergenceWarning

from skstruct import CRFClassifier, StableM3NClassifier
from skstruct.inference import QPInference

torch = pytest.importorskip("torch")

from skstruct.torch import CRF, crf_loss, infer, m3n_loss  # noqa: E402

close = torch.testing.assert_close
TREE = [(1, 0), (1, 2), (3, 1), (4, 5)]
EDGES = {
    "none": [],
    "forest": TREE,
    "both-ways": [*TREE, *(pair[::-1] for pair in TREE), (2, 2)],
    "cycles": [(4, 5), (0, 1), (2, 1), (2, 0), (3, 0), (3, 2)],
    "interleaved": [(0, 2), (1, 3), (2, 4), (3, 5), (4, 0)],
}
LOSSES = {
    "crf": crf_loss,
    "crf-bound": partial(crf_loss, inference="sum-product"),
    "m3n": m3n_loss,
    "m3n-smoother": partial(m3n_loss, kappa=1.0),
    "softmax-margin": partial(m3n_loss, kappa=0.5, inference="sum-product"),
}
LABELLINGS = torch.tensor(list(itertools.product(range(3), repeat=6)))


def sample(name, is_shared=True, is_partial=False, seed=0):
    torch.manual_seed(seed)
    edge_index = torch.tensor(EDGES[name], dtype=torch.long).reshape(-1, 2).T
    unary = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    shape = (3, 3) if is_shared else (len(EDGES[name]), 3, 3)
    pairwise = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    y = torch.randint(3, (6,))
    y[[1, 2] * is_partial] = -100
    return unary, edge_index, pairwise, y


def enumerate_scores(unary, edge_index, pairwise):
    tables = pairwise.expand(edge_index.shape[1], 3, 3)
    scores = unary[torch.arange(6), LABELLINGS].sum(1) + 0 * pairwise.sum()
    for table, (source, target) in zip(tables, edge_index.T):
        if source != target:
            scores = scores + table[LABELLINGS[:, source], LABELLINGS[:, target]]
    return scores


def agrees(y):
    return ((y == LABELLINGS) | (y == -100)).all(1)


def assert_same_loss(ours, expected, *inputs):
    close(ours, expected)
    close(torch.autograd.grad(ours, inputs), torch.autograd.grad(expected, inputs))


every_form = pytest.mark.parametrize(
    ("name", "is_shared", "is_partial"), list(itertools.product(EDGES, *[[True, False]] * 2))
)


@every_form
def test_the_crf_loss_and_its_gradient_are_those_of_enumeration(name, is_shared, is_partial):
    unary, edge_index, pairwise, y = sample(name, is_shared, is_partial)
    scores = enumerate_scores(unary, edge_index, pairwise)
    expected = (scores.logsumexp(0) - scores[agrees(y)].logsumexp(0)) / (y >= 0).sum()
    assert_same_loss(crf_loss(unary, edge_index, pairwise, y), expected, unary, pairwise)


@every_form
def test_the_hinge_at_kappa_0_is_that_of_enumeration(name, is_shared, is_partial):
    unary, edge_index, pairwise, y = sample(name, is_shared, is_partial)
    scores = enumerate_scores(unary, edge_index, pairwise)
    expected = (scores + ((y != LABELLINGS) & (y >= 0)).sum(1)).max() - scores[agrees(y)].max()
    inference = "qp" if name in ("none", "forest") else "exact"
    ours = m3n_loss(unary, edge_index, pairwise, y, kappa=0, reduction="sum", inference=inference)
    assert_same_loss(ours, expected, unary, pairwise)


@every_form
def test_inference_is_that_of_enumeration(name, is_shared, is_partial):
    *theta, y = sample(name, is_shared)
    observed = y.masked_fill(torch.arange(6) > 1, -100) if is_partial else None
    scores = enumerate_scores(*theta).detach()
    scores = scores.masked_fill(~agrees(observed), -torch.inf) if is_partial else scores
    expected = torch.einsum("y,yik->ik", (scores / 2).softmax(0), torch.eye(3).double()[LABELLINGS])
    for inference in ("auto", "exact"):
        marginals, labels = infer(*theta, inference=inference, kappa=2, observed=observed)
        close(marginals, expected)
        close(labels, expected.argmax(1))
    best = infer(*theta, inference="exact", kappa=0, observed=observed)[1]
    close(best, LABELLINGS[scores.argmax()])


@every_form
@pytest.mark.parametrize("loss", LOSSES)
def test_gradcheck_passes(loss, name, is_shared, is_partial):
    unary, edge_index, pairwise, y = sample(name, is_shared, is_partial, seed=1)
    inputs = unary, edge_index, pairwise, y
    assert torch.autograd.gradcheck(LOSSES[loss], inputs)


def test_without_edges_the_crf_loss_is_the_cross_entropy():
    unary, edge_index, pairwise, y = sample("none", is_partial=True)
    unary = unary.masked_fill(
        torch.eye(6, 3, dtype=torch.bool) & (y[:, None] != torch.arange(3)), -torch.inf
    )
    expected = torch.nn.functional.cross_entropy(unary, y)
    assert_same_loss(crf_loss(unary, edge_index, pairwise, y), expected, unary)


def as_tensors(X, y):
    starts = np.cumsum([0, *map(len, y)])
    edges = np.vstack([graph.edges + start for graph, start in zip(X, starts)])
    features = np.vstack([graph.features for graph in X])
    return torch.tensor(features), torch.tensor(edges.T), torch.tensor(np.concatenate(y))


@pytest.mark.parametrize("shape", ["forest", "cycles"])
@pytest.mark.parametrize(
    ("loss", "model", "omega", "kappa"),
    [
        (m3n_loss, StableM3NClassifier(0.5, tol=1e-8), "qp", 0.1),
        (LOSSES["crf-bound"], CRFClassifier(0.5, tol=1e-8), "tree-reweighted", 1),
    ],
    ids=["m3n", "crf"],
)
def test_a_linear_layer_under_an_l2_penalty_reaches_the_estimators_optimum(
    shape, loss, model, omega, kappa
):
    X, y = random_data(0, shape)
    features, edge_index, labels = as_tensors(X, y)
    torch.manual_seed(0)
    linear = torch.nn.Linear(features.shape[1], 3).double()
    table = torch.zeros(3, 3, dtype=torch.float64, requires_grad=True)
    parameters = [*linear.parameters(), table]
    optimizer = torch.optim.LBFGS(parameters, max_iter=300, line_search_fn="strong_wolfe")

    def objective():
        optimizer.zero_grad()
        slack = loss(linear(features), edge_index, table, labels, reduction="sum")
        total = 0.5 * slack + sum(parameter.square().sum() for parameter in parameters) / 2
        total.backward()
        return total

    optimizer.step(objective)
    model.fit(X, y)
    minimum = Learning(X, y, omega, kappa, C=0.5, loss=omega == "qp").minimum()
    assert objective().item() == pytest.approx(minimum, rel=1e-6)
    assert objective().item() == pytest.approx(model.objective_, rel=1e-6)
    close(table.detach(), torch.tensor(model.pairwise_coef_[0]), atol=2e-3, rtol=0)


@pytest.mark.parametrize("inference", ["qp", "lp", "sum-product", QPInference(engine="cvxopt")])
def test_inference_gives_the_estimators_predictions(inference):
    X, y = random_data(0, "cycles", n_edge_features=2)
    model = StableM3NClassifier().fit(X, y).set_params(inference=inference, kappa=0.3)
    unary, edges, pairwise = map(torch.tensor, potentials(model, X[0]))
    marginals, labels = infer(unary, edges.T, pairwise, inference=inference, kappa=0.3)
    close(marginals, torch.tensor(model.predict_proba(X)[0]), atol=3e-3, rtol=0)
    assert labels.tolist() == model.predict(X)[0].tolist()


def dense_graph(n_nodes=16):
    edge_index = torch.combinations(torch.arange(n_nodes)).T
    return torch.randn(n_nodes, 3).double(), edge_index, torch.randint(3, (n_nodes,))


def test_a_wide_graph_takes_the_bound_and_leaves_a_narrow_one_exact():
    unary, edge_index, pairwise, y = sample("cycles", is_partial=True)
    wide_unary, wide_edges, wide_y = dense_graph()
    wide_y[2:] = -100
    expected = crf_loss(unary, edge_index, pairwise, y, reduction="sum", inference="exact")
    expected = expected + LOSSES["crf-bound"](
        wide_unary, wide_edges, pairwise, wide_y, reduction="sum"
    )
    both = torch.cat([unary, wide_unary]), torch.cat([wide_edges + 6, edge_index], 1), pairwise
    assert_same_loss(
        crf_loss(*both, torch.cat([y, wide_y]), reduction="sum"), expected, unary, pairwise
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_batch_of_pyg_gives_each_graph_its_own_loss(loss, is_shared):
    pyg = pytest.importorskip("torch_geometric.data")
    samples = [sample(name, False, at % 2, at) for at, name in enumerate(EDGES)]
    shared = sample("none")[2]
    items = [pyg.Data(x, edge_index, tables, y) for x, edge_index, tables, y in samples]
    batch = pyg.Batch.from_data_list(items)

    def of(data, **options):
        pairwise = shared if is_shared else data.edge_attr
        return LOSSES[loss](data.x, data.edge_index, pairwise, data.y, **options)

    expected = torch.stack([of(data, reduction="sum") for data in items])
    found = of(batch, reduction="none", batch=batch.batch)
    close(found, expected)
    close(of(batch), expected.sum() / (batch.y >= 0).sum())
    weight = torch.arange(-1.0, 4).double()
    assert_same_loss(
        weight @ found, weight @ expected, items[3].x, shared if is_shared else items[3].edge_attr
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", ["forest", "cycles"])
@pytest.mark.parametrize("depth", [1e4, 1e9])
def test_a_huge_penalty_acts_as_a_large_one_does(loss, name, depth):
    unary, edge_index, pairwise, y = sample(name, is_partial=True)
    y = y.clamp(max=0)
    found = []
    for value in (-100.0, -depth):
        scores, table = unary.detach().clone(), pairwise.detach().clone()
        scores[1, 1] = table[0, 2] = table[2, 1] = value
        total = LOSSES[loss](scores.requires_grad_(), edge_index, table.requires_grad_(), y)
        found.append((total, torch.autograd.grad(total, [scores, table])))
    close(*found, atol=1e-4, rtol=0)


@pytest.mark.parametrize("loss", [crf_loss, m3n_loss])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_results_have_the_dtype_of_their_inputs(loss, dtype):
    unary, edge_index, pairwise, y = sample("cycles")
    unary, pairwise = (part.detach().to(dtype).requires_grad_() for part in (unary, pairwise))
    value = loss(unary, edge_index.int(), pairwise, y.int())
    value.backward()
    close(value, loss(unary.double(), edge_index, pairwise.double(), y).to(dtype))
    assert (
        unary.grad.dtype
        == pairwise.grad.dtype
        == infer(unary, edge_index, pairwise)[0].dtype
        == dtype
    )


@pytest.mark.parametrize("loss", [crf_loss, m3n_loss])
@pytest.mark.parametrize("n_nodes", [0, 6])
def test_nothing_labelled_costs_nothing(loss, n_nodes):
    unary, edge_index, pairwise, y = sample("cycles" if n_nodes else "none")
    value = loss(unary[:n_nodes], edge_index, pairwise, torch.full_like(y, -100)[:n_nodes])
    value.backward()
    assert value == 0
    assert not (unary.grad.any() or pairwise.grad.any())


@pytest.mark.slow
def test_a_compiled_training_step_gives_what_the_plain_one_does():
    torch.manual_seed(0)
    layer, edge_index = CRF(3, batch_first=True), torch.tensor([[0, 1, 2], [1, 2, 0]])
    scores, y = torch.randn(3, 3, requires_grad=True), torch.tensor([0, 2, -100])

    def step():
        scores.grad = None
        graph = scores.tanh(), edge_index, layer.transitions
        loss = crf_loss(*graph, y) + m3n_loss(*graph, y) - layer(graph[0][None], y[None])
        loss.backward()
        return loss, scores.grad, infer(*graph), layer.decode(scores[None])

    torch.testing.assert_close(torch.compile(step, backend="aot_eager")(), step())


def test_a_second_derivative_is_an_error():
    unary, *rest = sample("forest")
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.autograd.functional.hessian(lambda scores: m3n_loss(scores, *rest), unary)


def test_inference_that_is_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="graph of node 0"):
        m3n_loss(*sample("cycles"), inference=QPInference(max_iter=1))


def changed(tensor, index, value):
    tensor = tensor.detach().clone()
    tensor[index] = value
    return tensor


GOOD = dict(zip(["unary", "edge_index", "pairwise", "y"], sample("forest"))) | {
    "y": torch.zeros(6).long()
}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("unary", changed(GOOD["unary"], (4, 1), np.nan), r"unary\[4, 1\] is NaN"),
        ("unary", changed(GOOD["unary"], 4, -np.inf), r"unary\[4\] is -inf for every label"),
        ("unary", changed(GOOD["unary"], (4, 0), -np.inf), r"y\[4\] is 0, but unary\[4, 0\] is"),
        ("unary", GOOD["unary"][None], r"unary has shape \(1, 6, 3\)"),
        ("pairwise", changed(GOOD["pairwise"], (2, 1), np.nan), r"pairwise\[2, 1\] is NaN"),
        ("pairwise", changed(GOOD["pairwise"], (2, 1), -np.inf), r"pairwise\[2, 1\] is -inf"),
        ("pairwise", changed(GOOD["pairwise"], (2, 1), -1e38), r"pairwise\[2, 1\] is -1e\+38"),
        ("pairwise", torch.zeros(3, 3, 3), r"pairwise has shape.*\(3, 3\) or \(4, 3, 3\)"),
        ("edge_index", GOOD["edge_index"].T, r"edge_index has shape \(4, 2\).*edge_index.T"),
        ("edge_index", changed(GOOD["edge_index"], (1, 2), 6), r"edge_index\[1, 2\] is 6"),
        ("edge_index", changed(GOOD["edge_index"], (1, 2), -1), r"edge_index\[1, 2\] is -1"),
        ("edge_index", GOOD["edge_index"].float(), "edge_index must hold integers"),
        ("y", changed(GOOD["y"], 5, 3), r"y\[5\] is 3, but must be from 0 to 2"),
        ("y", changed(GOOD["y"], 5, -1), r"y\[5\] is -1.*or -100"),
        ("y", GOOD["y"][:, None], r"y has shape \(6, 1\), but must be \(6,\)"),
        ("batch", torch.tensor([0, 0, 1, 1, 2, 2]), "joins the nodes 1 and 2"),
        ("batch", torch.tensor([1, 1, 1, 1, 0, 0]), r"batch\[4\] is 0"),
        ("reduction", "token_mean", "reduction must be"),
        ("inference", "bp", "inference must be"),
    ],
)
@pytest.mark.parametrize("loss", [crf_loss, m3n_loss])
def test_bad_input_is_named_by_its_place(loss, name, value, message):
    with pytest.raises((ValueError, TypeError), match=message):
        loss(**GOOD | {name: value})


def test_a_likelihood_needs_an_entropy_and_kappa_cannot_be_negative():
    with pytest.raises(ValueError, match="A likelihood needs sum-product"):
        crf_loss(**GOOD, inference="qp")
    with pytest.raises(ValueError, match="kappa"):
        m3n_loss(**GOOD, kappa=-1)


@pytest.mark.slow
def test_only_its_own_module_imports_torch():
    program = (
        "import sys, skstruct, skstruct.inspection, skstruct.preprocessing\n"
        "assert 'torch' not in sys.modules\n"
        "sys.modules['torch'] = None\n"
        "import skstruct.torch"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "skstruct.torch needs PyTorch" in result.stderr.splitlines()[-1]
