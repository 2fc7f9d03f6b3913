"""Span tags in every spelling, and their strict reading."""

import re

import numpy as np
import pytest

from skstruct.metrics import span_f1

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("roles", ["BIES", "BMES", "BILU"])
@pytest.mark.parametrize("spelling", ["{0}-{1}", "{0}_{1}", "{1}-{0}", "{1}_{0}"])
def test_every_spelling_of_the_same_spans_scores_alike(spelling, roles, strict):
    def tags(text):
        text = text.translate(str.maketrans("BIES", roles)).split()
        return [[tag if tag == "O" else spelling.format(tag[0], tag[1:] + "_a-b") for tag in text]]

    assert span_f1(tags("Bx Ix Ex O Sy"), tags("Bx Ex O O Sy"), strict=strict) == 0.5


@pytest.mark.parametrize(
    ("roles", "pattern"), [("BIO", "BI*|bi*"), ("BIESO", "BI*E|S|bi*e|s"), ("IEO", "I*E|i*e")]
)
def test_strict_spans_are_those_that_a_regular_expression_finds(roles, pattern):
    """A letter's case stands for its type."""
    rng, letters = np.random.default_rng(0), list(roles + roles.lower())
    texts = ["".join(rng.choice(letters, 400)) for _ in range(2)]
    texts[0] = re.sub(f"({pattern})|.", lambda match: match[1] or "O", texts[0])
    texts[1] = texts[0][:200] + texts[1][200:]
    true, found = ({(m.span(), m[0].isupper()) for m in re.finditer(pattern, t)} for t in texts)
    tags = [[["O" if c in "oO" else f"{c.upper()}-{c.isupper()}" for c in text]] for text in texts]
    assert span_f1(*tags, strict=True) == 2 * len(true & found) / (len(true) + len(found))


def test_strict_scoring_of_iob1_gets_a_warning_and_mixed_spellings_an_error():
    with pytest.warns(UserWarning, match="IOB1"):
        span_f1(*[[["I-x", "B-x", "O", "I-y"]]] * 2, strict=True)
    with pytest.raises(ValueError, match="y_pred holds the tag 'x-B'"):
        span_f1([["B-x", "I-x"]], [["x-B", "O"]])
