"""A class that probably stands for no label, such as −1, gets a warning."""

import numpy as np
import pytest

from skstruct import CRFClassifier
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
