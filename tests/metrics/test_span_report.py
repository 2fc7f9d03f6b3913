"""Scores for each type of span, and the rules of each scheme, against seqeval."""

from itertools import pairwise, product

import numpy as np
import pytest
from seqeval import scheme as schemes
from seqeval.metrics import classification_report

from skstruct.metrics import span_classification_report, span_f1, span_rules

ROLES = {"IOB2": "BI", "IOBES": "BIES", "BILOU": "BILU"}


def tags_of(scheme, types=("PER", "WORK-OF-ART")):
    return ["O", *(f"{role}-{kind}" for role in ROLES[scheme] for kind in types)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("scheme", "strict"), [("IOB2", False), ("IOBES", False), *product(ROLES, [True])]
)
@pytest.mark.filterwarnings("ignore:Only .* spans in y_true are well formed")
def test_the_report_has_seqevals_figures(scheme, strict, seed):
    rng, tags = np.random.default_rng(seed), tags_of(scheme)
    y_true = [rng.choice(tags, rng.integers(1, 9)).tolist() for _ in range(60)]
    noisy = tags_of(scheme, ["PER", "LOC"])
    y_pred = [[t if rng.random() < 0.8 else str(rng.choice(noisy)) for t in row] for row in y_true]
    mode = {"mode": "strict", "scheme": getattr(schemes, scheme)} if strict else {}
    expected = classification_report(y_true, y_pred, output_dict=True, zero_division=0, **mode)
    found = span_classification_report(y_true, y_pred, strict=strict, output_dict=True)
    assert list(found) == list(expected)
    assert found == {name: pytest.approx(row) for name, row in expected.items()}
    assert span_f1(y_true, y_pred, strict=strict) == pytest.approx(found["micro avg"]["f1-score"])


def test_the_text_has_seqevals_words_when_all_is_right():
    y = [["B-PER", "I-PER", "O"], ["B-LOC"]]
    assert span_classification_report(y, y).split() == classification_report(y, y).split()


def test_a_weight_counts_as_copies_of_its_sentence():
    y_true, y_pred = [["B-A", "B-B"], ["B-A", "O"]], [["B-A", "B-A"], ["O", "B-B"]]
    weighted = span_classification_report(y_true, y_pred, sample_weight=[2, 1], output_dict=True)
    copies = (y[:1] + y for y in (y_true, y_pred))
    assert weighted == span_classification_report(*copies, output_dict=True)


@pytest.mark.parametrize("scheme", ROLES)
def test_the_rules_allow_exactly_the_chains_whose_spans_are_all_well_formed(scheme):
    tags = tags_of(scheme)
    rules = set(span_rules(np.array(tags), scheme))
    for length in range(1, 5):
        for chain in product(tags, repeat=length):
            spans = schemes.Tokens(list(chain), getattr(schemes, scheme)).entities
            n_in_spans = sum(span.end - span.start for span in spans)
            is_allowed = rules.isdisjoint(pairwise([None, *chain, None]))
            assert is_allowed == (n_in_spans == length - chain.count("O")), chain


def test_the_rules_keep_the_tags_spelling():
    assert span_rules(["NP_B", "NP_I", "O"], "iob2") == [(None, "NP_I"), ("O", "NP_I")]


@pytest.mark.parametrize(
    ("tags", "scheme", "message"),
    [
        (tags_of("IOBES"), "IOB2", "'E-PER' is not of IOB2"),
        (tags_of("IOB2"), "BILOU", "pass scheme='IOB2'"),
        (["NOUN", "VERB"], "IOB2", "classes holds the tag 'NOUN'"),
        (tags_of("IOB2"), "IOB1", "scheme must be one of"),
    ],
)
def test_tags_of_another_scheme_are_refused(tags, scheme, message):
    with pytest.raises(ValueError, match=message):
        span_rules(tags, scheme)
