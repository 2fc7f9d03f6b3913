"""When a plain fit warns that dropping the unlabelled nodes can bias it."""

import numpy as np
import pytest

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier

pytestmark = pytest.mark.filterwarnings("error")


def network(share):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    graph = Graph(y[:, None] + rng.normal(size=(400, 1)), rng.integers(400, size=(1200, 2)))
    return graph, np.ma.masked_array(y, rng.random(400) > share)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("kind", [StableM3NClassifier, EGTM3NClassifier, CRFClassifier])
def test_labels_that_are_missing_here_and_there_point_to_the_transductive_model(kind, share):
    graph, known = network(share)
    edges = graph.edges[graph.edges[:, 0] != graph.edges[:, 1]]
    n_kept = np.sum(~known.mask[edges].any(axis=1))
    message = f"Only {n_kept} of {len(edges)} edges.*no edges. TransductiveClassifier"
    with pytest.warns(UserWarning, match=message):
        kind(tol=0.1).fit([graph], [known])


def test_a_graph_without_any_label_biases_nothing():
    graph, y = network(1)
    both = CRFClassifier().fit([graph] * 12, [y] + [[None] * 400] * 11)
    assert both.objective_ == pytest.approx(CRFClassifier().fit([graph], [y]).objective_)


def test_a_few_missing_labels_pass_in_silence_and_change_little():
    graph, known = network(0.98)
    partial, whole = (CRFClassifier().fit([graph], [labels]) for labels in (known, known.data))
    assert abs(partial.predict_proba([graph])[0] - whole.predict_proba([graph])[0]).mean() < 0.02


@pytest.mark.parametrize("thickness", [1, 3, 14])
@pytest.mark.parametrize("connectivity", [4, 8])
def test_scribbles_point_to_a_table_that_is_set_by_hand(thickness, connectivity):
    image = (np.arange(40) >= 20) + np.random.default_rng(0).normal(size=(40, 40))
    strokes = np.ma.masked_all((40, 40), int)
    strokes[5:35, 2 : 2 + thickness] = 0
    strokes[5:35, 23 : 23 + thickness] = 1
    with pytest.warns(UserWarning, match="scribbles.*ExactInference") as caught:
        CRFClassifier().fit([Graph.grid(image, connectivity)], [strokes.ravel()])
    assert "Transductive" not in str(caught[0].message)


def test_scribbles_of_which_no_two_pixels_touch_are_scribbles_too():
    strokes = np.ma.masked_all((40, 40), int)
    strokes[range(15), range(15)] = 0
    strokes[range(15), range(25, 40)] = 1
    with pytest.warns(UserWarning, match="Only 0 of.*scribbles"):
        CRFClassifier().fit([Graph.grid(np.arange(1600).reshape(40, 40) / 1600)], [strokes.ravel()])


def test_long_runs_of_labels_in_sequences_point_to_the_latent_model():
    y = np.ma.masked_array(np.arange(600) // 200, np.arange(600) >= 250)
    rows = np.eye(3)[y.data]
    with pytest.warns(UserWarning, match="LatentClassifier"):
        CRFClassifier().fit([rows[:200], rows[200:]] * 12, [y[:200], y[200:]] * 12)


def test_losing_edges_of_weight_0_biases_nothing():
    graph, known = network(0.5)
    is_kept = ~known.mask[graph.edges].any(axis=1)
    model = CRFClassifier().fit([graph.replace(edge_features=1.0 * is_kept[:, None])], [known])
    assert model.duality_gap_ <= model.tol


def test_cliques_point_to_the_model_that_takes_them():
    graph, known = network(0.6)
    with pytest.warns(UserWarning, match="edges and cliques.*no edges. LatentClassifier"):
        CRFClassifier().fit([Graph.chain(graph.features, order=2)], [known])
