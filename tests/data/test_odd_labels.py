"""Labels that are probably slips get a warning."""

import numpy as np
import pytest

from skstruct import CRFClassifier
from skstruct.crfsuite import CRF
from skstruct.metrics import node_accuracy

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("labels", [[-1, 0, 1], [-100, 0, 1], [-100.0, 1, 0], ["nan", "a", "b"]])
def test_a_stand_in_for_no_label_gets_a_warning(labels):
    for X, y in [([np.eye(3)], [labels]), (np.eye(3), labels)]:
        with pytest.warns(UserWarning, match=f"the label {labels[0]!r}.*None or NaN") as caught:
            CRFClassifier().fit(X, y)
        assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="y_true holds the label"):
        node_accuracy([labels], [[labels[1], *labels[1:]]])


@pytest.mark.parametrize("labels", [[-1, 1, 1], [-2, -1, 0], [-100, 0, 100], [-1, 0, 0]])
def test_other_negative_classes_get_none(labels):
    assert CRFClassifier().fit([np.eye(3)], [labels]).classes_.tolist() == sorted(set(labels))


@pytest.mark.parametrize("blank", ["", " ", "\t", "\xa0", "\u200b", "None", "nan ", "#N/A"])
def test_a_blank_label_gets_a_warning(blank):
    with pytest.warns(UserWarning, match="counts as a class like any other"):
        CRFClassifier().fit([np.eye(3)], [["art", blank, "law"]])


@pytest.mark.parametrize(
    "pair",
    [
        ("art", "Art"),
        ("art", "art "),
        ("art", "\ufeffart"),
        ("caf\xe9", "cafe\u0301"),
        ("caf\xe9", "cafe"),
        ("B-PER", "B_PER"),
        ("B-PER", "B\u2013PER"),
        ("case based", "case\xa0 based"),
        ("1", "1.0"),
        ("7", "007"),
        ("O", "o"),
        ("A1", "\uff211"),
    ],
    ids=ascii,
)
def test_two_spellings_of_a_label_get_a_warning(pair):
    labels = [*pair, "law"]
    with pytest.warns(UserWarning, match="look alike"):
        assert len(CRFClassifier().fit([np.eye(3)], [labels]).classes_) == 3
    with pytest.warns(UserWarning, match="look alike"):
        CRF().fit([[["a"], ["b"], ["c"]]], [labels])
    with pytest.warns(UserWarning, match="look alike, but in y_true"):
        node_accuracy([[pair[0], "law"]], [[pair[1], "law"]])


@pytest.mark.parametrize(
    "labels",
    [list("aAbBcC"), ["-", "_", "--", ",", "."], ["-1", "1", "10"], ["C", "C+", "C#", "C-"]],
)
def test_labels_that_differ_in_meaning_get_none(labels):
    assert len(CRFClassifier().fit([np.eye(len(labels))], [labels]).classes_) == len(labels)
