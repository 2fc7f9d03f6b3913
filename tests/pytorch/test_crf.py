"""The CRF layer, against pytorch-crf and enumeration."""

import copy
import io
import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from skstruct.metrics import span_rules  # noqa: E402
from skstruct.torch import CRF  # noqa: E402

close = torch.testing.assert_close
REDUCTIONS = ["none", "sum", "mean", "token_mean"]
RULES = [(0, 1), (2, 2), (None, 1), (2, None)]


def layer(n_tags=3, batch_first=True, **options):
    torch.manual_seed(0)
    crf = CRF(n_tags, batch_first, **options).double()
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    return crf


def sample(seed=0, shape=(4, 5), n_tags=3, gaps=False):
    torch.manual_seed(seed)
    emissions = torch.randn(*shape, n_tags, dtype=torch.float64, requires_grad=True)
    mask = torch.arange(shape[1]) < torch.randint(1, shape[1] + 1, (shape[0], 1))
    if gaps:
        mask = torch.rand(shape) < 0.7
    return emissions, torch.randint(n_tags, shape), mask


def gradients(value, *inputs):
    """Under unequal weights of both signs, if the value has several entries."""
    weight = torch.linspace(-1, 2, value.numel(), dtype=value.dtype).reshape(value.shape)
    return torch.autograd.grad((weight * value).sum(), inputs)


def enumerate_taggings(crf, rows):
    """All the allowed taggings of some (length, K) emissions, and their scores."""
    banned = set(crf.forbidden_pairs or ())
    everything = itertools.product(range(crf.num_tags), repeat=len(rows))
    tags = [t for t in everything if banned.isdisjoint(itertools.pairwise([None, *t, None]))]
    if not len(rows):
        return torch.zeros(1, 0, dtype=torch.long), torch.zeros(1, dtype=rows.dtype)
    tags = torch.tensor(tags)
    scores = rows[torch.arange(len(rows)), tags].sum(1)
    scores = scores + crf.transitions[tags[:, :-1], tags[:, 1:]].sum(1)
    return tags, scores + crf.start_transitions[tags[:, 0]] + crf.end_transitions[tags[:, -1]]


def enumerated_likelihood(crf, emissions, tags, mask):
    values = []
    for rows, given, kept in zip(emissions, tags, mask):
        taggings, scores = enumerate_taggings(crf, rows[kept])
        agrees = ((taggings == given[kept]) | (given[kept] == -100)).all(1)
        values.append(scores[agrees].logsumexp(0) - scores.logsumexp(0))
    return torch.stack(values)


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(
    ("shape", "n_tags"), [((1, 1), 1), ((1, 7), 2), ((40, 30), 9), ((3, 9), 70)]
)
def test_likelihoods_gradients_and_decodings_are_pytorch_crfs(
    batch_first, reduction, shape, n_tags
):
    peer = pytest.importorskip("torchcrf").CRF(n_tags, batch_first).double()
    crf = layer(n_tags, batch_first)
    peer.load_state_dict(crf.state_dict())
    emissions, tags, mask = sample(1, shape, n_tags)
    if not batch_first:
        emissions, tags, mask = (part.transpose(0, 1) for part in (emissions, tags, mask))
    for given in (mask, None):
        ours, theirs = (model(emissions, tags, given, reduction) for model in (crf, peer))
        close(ours, theirs)
        expected = torch.autograd.grad(
            theirs,
            [emissions, *peer.parameters()],
            torch.ones_like(theirs),
            retain_graph=True,
            materialize_grads=True,
        )
        close(
            torch.autograd.grad(ours, [emissions, *crf.parameters()], torch.ones_like(ours)),
            expected,
        )
        assert crf.decode(emissions, given) == peer.decode(emissions, given)


def test_a_checkpoint_of_pytorch_crf_loads_whatever_is_forbidden():
    peer = pytest.importorskip("torchcrf").CRF(3)
    crf = CRF(3, forbidden_pairs=RULES)
    crf.load_state_dict(peer.state_dict())
    assert list(crf.state_dict()) == list(peer.state_dict())
    close(crf.transitions, peer.transitions)
    assert repr(crf) == repr(peer)
    assert all(0 < parameter.abs().max() <= 0.1 for parameter in CRF(3).parameters())


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rules", [None, RULES])
@pytest.mark.parametrize("scale", [1, 300])
def test_gaps_missing_tags_and_forbidden_pairs_agree_with_enumeration(seed, rules, scale):
    crf = layer(forbidden_pairs=rules)
    emissions, _, mask = sample(seed, gaps=True)
    emissions = emissions * scale
    mask[0] &= seed > 0
    tags = torch.full(mask.shape, 77)
    found, marginals = crf.decode_top_k(emissions, 5, mask), crf.marginals(emissions, mask)
    for at, (rows, kept, best) in enumerate(zip(emissions, mask, crf.decode(emissions, mask))):
        taggings, scores = enumerate_taggings(crf, rows[kept])
        order = scores.argsort(descending=True)[:5]
        assert best == taggings[order[0]].tolist()
        assert found[0][at] == taggings[order].tolist()
        assert found[1][at] == pytest.approx(scores.log_softmax(0)[order].tolist(), abs=1e-9)
        close(
            marginals[at, kept],
            torch.einsum("y,ytk->tk", scores.softmax(0), torch.eye(3).double()[taggings]),
        )
        tags[at, kept] = taggings[torch.randint(len(taggings), ())]
    assert not marginals[~mask].any()
    assert not marginals.requires_grad
    for given in (tags, tags.masked_fill(torch.rand(mask.shape) < 0.4, -100)):
        ours = crf(emissions, given, mask, "none")
        expected = enumerated_likelihood(crf, emissions, given, mask)
        close(ours, expected)
        inputs = emissions, *crf.parameters()
        close(gradients(ours, *inputs), gradients(expected, *inputs))


@pytest.mark.parametrize("depth", [200.0, 1e4, 1e30, torch.inf])
@pytest.mark.parametrize("scale", [1, 1e3])
def test_deep_transitions_and_masked_emissions_agree_with_enumeration(depth, scale):
    crf = layer()
    crf.transitions.data[[0, 1, 2], [1, 2, 1]] = -depth
    emissions, _, mask = sample()
    emissions = (scale * emissions).index_put(
        (torch.tensor(0), torch.tensor(0), torch.tensor(2)), torch.tensor(-depth).double()
    )
    tags = torch.tensor([0, -100, -100, 0, -100]).expand(4, 5)
    ours, expected = (
        crf(emissions, tags, mask, "none"),
        enumerated_likelihood(crf, emissions, tags, mask),
    )
    close(ours, expected)
    close(
        gradients(ours, emissions, crf.transitions), gradients(expected, emissions, crf.transitions)
    )


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_gradcheck_passes(reduction):
    crf = layer(forbidden_pairs=[(0, 1)])
    emissions, _, mask = sample(gaps=True)
    tags = torch.tensor([2, -100, 0, 2, -100]).expand(4, 5)
    names = [name for name, _ in crf.named_parameters()]

    def likelihood(emissions, *parameters):
        arguments = emissions, tags, mask, reduction
        return torch.func.functional_call(crf, dict(zip(names, parameters)), arguments)

    assert torch.autograd.gradcheck(likelihood, (emissions, *crf.parameters()))


def test_the_mean_over_tokens_counts_those_that_have_a_tag():
    crf, (emissions, tags, mask) = layer(), sample()
    tags[:, 0] = -100
    close(crf(emissions, tags, mask, "token_mean"), crf(emissions, tags, mask) / (mask.sum() - 4))
    assert crf(emissions, torch.full_like(tags, -100), mask, "token_mean") == 0


@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (1, 0)])
def test_a_batch_without_tokens_has_a_likelihood_of_one(shape):
    crf, emissions = layer(), torch.zeros(*shape, 3, requires_grad=True)
    value = crf(emissions, torch.zeros(shape, dtype=torch.long), reduction="none")
    value.sum().backward()
    assert value.tolist() == [0] * shape[0]
    assert not crf.transitions.grad.any()
    assert crf.decode(emissions) == [[]] * shape[0]
    assert crf.decode_top_k(emissions, 2) == ([[[]]] * shape[0], [[0]] * shape[0])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float32, torch.bfloat16])
def test_any_mask_of_zeros_and_ones_hides_whatever_is_under_it(dtype):
    crf, (emissions, tags, mask) = layer(), sample(gaps=True)
    spoiled = emissions.masked_fill(~mask[:, :, None], torch.nan), tags.masked_fill(~mask, -1).int()
    close(crf(*spoiled, mask.to(dtype)), crf(emissions, tags, mask))


def test_span_rules_are_read_by_name_and_may_be_set_later():
    classes = ["O", "I-LOC", "B-LOC"]
    crf = CRF(3, batch_first=True, classes=classes)
    emissions = torch.tensor([[[0.0, 9, 5], [9, 0, 0], [0, 9, 5]]])
    assert crf.decode(emissions) == [[1, 0, 1]]
    crf.forbidden_pairs = span_rules(classes, "IOB2")
    assert crf.decode(emissions) == [[2, 0, 2]]
    torch.save(crf, stored := io.BytesIO())
    assert b"skstruct.torch._" not in stored.getvalue()
    for twin in (copy.deepcopy(crf), torch.load(io.BytesIO(stored.getvalue()), weights_only=False)):
        assert twin.decode(emissions) == [[2, 0, 2]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("converts_layer", [False, True])
def test_results_have_the_dtype_of_their_inputs(dtype, converts_layer):
    crf = layer().to(dtype if converts_layer else torch.float32)
    emissions, tags, mask = sample()
    emissions = emissions.detach().to(dtype).requires_grad_()
    value = crf(emissions, tags, mask)
    value.backward()
    exact = copy.deepcopy(crf).double()
    expected = enumerated_likelihood(exact, emissions.double(), tags, mask).sum()
    close(value, expected.to(dtype))
    close(emissions.grad, torch.autograd.grad(expected, emissions)[0])
    assert crf.marginals(emissions, mask).dtype == dtype
    assert crf.transitions.grad.dtype == crf.transitions.dtype


def test_under_autocast_the_likelihood_is_in_single_precision():
    network, (emissions, tags, mask) = torch.nn.Linear(3, 3), sample()
    with torch.autocast("cpu"):
        scores = network(emissions.float())
        value = CRF(3, True)(scores, tags, mask)
    value.backward()
    assert (scores.dtype, value.dtype) == (torch.bfloat16, torch.float32)
    assert network.weight.grad.any()


def test_two_threads_give_what_one_does():
    crf, (emissions, tags, mask) = layer(60), sample(0, (30, 90), 60)
    before, found = torch.get_num_threads(), []
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            value = crf(emissions, tags, mask)
            found.append((value, gradients(value, crf.transitions), crf.decode(emissions, mask)))
    finally:
        torch.set_num_threads(before)
    close(*found)


def test_the_gradient_is_that_of_the_inputs_as_they_were():
    crf, (emissions, tags, mask) = layer(), sample()
    expected = gradients(crf(emissions, tags, mask, "none"), emissions, crf.transitions)
    value = crf(emissions, tags, mask, "none")
    for tensor in (emissions, tags, mask, crf.transitions):
        tensor.data.zero_()
    close(gradients(value, emissions, crf.transitions), expected)


def test_a_second_derivative_is_an_error_even_beside_other_terms():
    crf, (emissions, tags, mask) = layer(), sample()
    loss = crf(emissions, tags, mask) + emissions.pow(3).sum()
    [first] = torch.autograd.grad(loss, emissions, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        first.square().sum().backward()


def changed(tensor, index, value):
    tensor = tensor.detach().clone()
    tensor[index] = value
    return tensor


EMISSIONS, TAGS, MASK = torch.zeros(5, 2, 3), torch.zeros(5, 2).long(), torch.ones(5, 2).long()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((changed(EMISSIONS, (3, 1, 2), np.nan), TAGS), r"emissions\[3, 1, 2\] is NaN"),
        ((changed(EMISSIONS, (3, 1, 2), np.inf), TAGS), r"emissions\[3, 1, 2\] is inf"),
        (
            (changed(EMISSIONS, (3, 1), -np.inf), changed(TAGS, (3, 1), -100)),
            "No tagging of sequence 1 is allowed",
        ),
        ((changed(EMISSIONS, (3, 1, 0), -np.inf), TAGS), r"tags\[3, 1\] is 0, which"),
        ((EMISSIONS[0], TAGS), r"emissions has shape \(2, 3\).*\(length, batch, 3\)"),
        ((EMISSIONS[:, :, :2], TAGS), r"emissions has shape \(5, 2, 2\)"),
        ((EMISSIONS, TAGS.T), r"tags has shape \(2, 5\).*\(5, 2\)"),
        ((EMISSIONS, TAGS, MASK[1:]), r"mask has shape \(4, 2\)"),
        ((EMISSIONS, TAGS, changed(MASK, (4, 0), 2)), r"mask\[4, 0\] is 2"),
        ((EMISSIONS, changed(TAGS, (4, 1), 3)), r"tags\[4, 1\] is 3, but must be from 0 to 2"),
        ((EMISSIONS, changed(TAGS, (4, 1), -1)), r"tags\[4, 1\] is -1.*or -100"),
        ((EMISSIONS, changed(TAGS, (2, 1), 1)), r"tags\[2, 1\] is 1 after 0"),
        (
            (EMISSIONS, changed(changed(TAGS, (2, 1), 1), (4, 1), -100)),
            r"tags\[2, 1\] is 1 after 0",
        ),
        ((EMISSIONS, changed(TAGS, (4, 0), 2)), r"tags\[4, 0\] is 2, which forbidden_pairs"),
        ((EMISSIONS, TAGS, None, "avg"), "reduction must be"),
        ((EMISSIONS, TAGS.float()), "tags must hold integers"),
        ((EMISSIONS.long(), TAGS), "emissions must hold floating-point scores"),
        ((EMISSIONS.numpy(), TAGS), "emissions must be a tensor"),
    ],
)
def test_bad_input_is_named_by_its_place(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CRF(3, forbidden_pairs=RULES)(*arguments)


def test_bad_parameters_are_named():
    crf = CRF(3)
    crf.transitions.data[1, 2] = torch.nan
    with pytest.raises(ValueError, match=r"transitions\[1, 2\] is NaN"):
        crf.decode(EMISSIONS)
    with pytest.raises(ValueError, match="No tagging of sequence 0"):
        CRF(1, forbidden_pairs=[(0, 0)]).marginals(EMISSIONS[:, :, :1])
    with pytest.raises(ValueError, match=r"forbidden_pairs\[0\] is \('O', 'I'\).*classes="):
        CRF(3, forbidden_pairs=[("O", "I")])
    with pytest.raises(ValueError, match="classes must list 3 distinct names"):
        CRF(3, classes="aab")
    with pytest.raises(ValueError, match="num_tags"):
        CRF(0)
