"""The F1 of spans follows its definition, in every tagging scheme."""

import numpy as np
import pytest

from skstruct.metrics import node_scorer, span_f1


def chunks(sentences):
    """A chunk is a tag other than O and the I- tags of its type after it, if nothing owns it."""
    found = set()
    for number, tags in enumerate(sentences):
        start = 0
        while start < len(tags):
            stop = start + 1
            if tags[start] != "O":
                while stop < len(tags) and tags[stop] == "I" + tags[start][1:]:
                    stop += 1
                found.add((number, start, stop, tags[start][2:]))
            start = stop
    return found


@pytest.mark.parametrize("seed", range(5))
def test_span_f1_follows_the_definition_on_random_ill_formed_tags(seed):
    rng = np.random.default_rng(seed)
    tags = ["O", "B-NP", "I-NP", "I-NP", "B-A-1", "I-A-1", "I-A-2"]
    y_true = [rng.choice(tags, size) for size in rng.integers(0, 9, 40)]
    y_pred = [np.where(rng.random(len(t)) < 0.2, rng.choice(tags, len(t)), t) for t in y_true]
    true, found = chunks(y_true), chunks(y_pred)
    precision, recall = len(true & found) / len(found), len(true & found) / len(true)
    assert span_f1(y_true, y_pred) == pytest.approx(2 / (1 / precision + 1 / recall))


@pytest.mark.parametrize(
    "tags", ["I-X I-X B-X O I-Y", "I-X E-X I-X O I-Y", "B-X E-X S-X O S-Y", "B-X L-X U-X O U-Y"]
)
def test_tagging_schemes_that_mark_the_same_spans_agree(tags):
    assert span_f1([["B-X", "I-X", "B-X", "O", "B-Y"]], [tags.split()]) == 1


def test_span_f1_weighs_sentences_and_ends_spans_with_them():
    y_true, y_pred = [["B-X"], ["I-X"]], [["B-X"], ["O"]]
    assert span_f1(y_true, y_pred, sample_weight=[2, 1]) == 2 * 2 / (3 + 2)
    assert span_f1([["O"]], [["O"]]) == 0


def test_span_f1_refuses_labels_that_mark_no_spans():
    with pytest.raises(ValueError, match="'NN'"):
        span_f1([["NN"]], [["NN"]])
    with pytest.raises(ValueError, match="each sentence"):
        span_f1(["B-X", "I-X"], ["B-X", "I-X"])
    with pytest.raises(ValueError, match="flatten=False"):
        node_scorer(span_f1)
