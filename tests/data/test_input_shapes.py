"""An X of the wrong shape gets its cure, in an error or a warning."""

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline

from skstruct import CRFClassifier, Graph
from skstruct.preprocessing import NodeTransformer

pytestmark = pytest.mark.filterwarnings("error")
IMAGE, PIXELS = np.ones((2, 3)), np.array([[0, 1, 0], [1, 0, 1]])


@pytest.mark.usual_sklearn
def test_a_sentence_without_its_outer_list_gets_a_warning():
    sentence = [{"word": "12"}, {"word": "main"}, {"word": "st"}]
    model = make_pipeline(NodeTransformer(DictVectorizer()), CRFClassifier())
    model.fit([sentence], [["number", "name", "kind"]])
    for method in (model.predict, model.predict_proba):
        with pytest.warns(UserWarning, match=r"fitted on linked nodes.*pass \[X\]"):
            method(sentence)
    assert len(model.predict([Graph(sentence)])[0]) == 3
    assert len(model.fit(sentence, ["number", "name", "kind"]).predict(sentence)) == 3


@pytest.mark.parametrize(
    ("X", "y", "cure"),
    [
        ([np.ones(3), np.ones(2)], [[0, 1, 0], [1, 0]], r"reshape\(-1, 1\)"),
        ([np.ones(3), np.ones(3)], list(PIXELS), r"reshape\(-1, 1\)"),
        (np.ones(3), [0, 1, 0], r"\[x.reshape\(-1, 1\)\]"),
        (["a", "b"], [0, 1], "NodeTransformer"),
        (IMAGE, PIXELS, "Graph.grid"),
        ([IMAGE], [PIXELS], "Graph.grid"),
        ([IMAGE], [PIXELS.ravel()], "Graph.grid"),
        ([np.ones((2, 3, 3))], [PIXELS], "Graph.grid"),
        (np.ones((1, 2, 3, 3)), PIXELS[None], "Graph.grid"),
    ],
)
def test_x_of_the_wrong_shape_gets_its_cure(X, y, cure):
    with pytest.raises(ValueError, match=cure):
        CRFClassifier().fit(X, y)


def test_flat_chains_get_their_cure_in_prediction_too():
    model = CRFClassifier().fit([np.ones((2, 1))], [[0, 1]])
    with pytest.raises(ValueError, match=r"reshape\(-1, 1\)"):
        model.predict([np.ones(3), np.ones(2)])
