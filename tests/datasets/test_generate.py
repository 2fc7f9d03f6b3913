import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

from skstruct.datasets import make_digit_chains, make_linked_pages


def test_a_seed_fixes_the_data():
    def draw(seed):
        (graph,), (labels,) = make_linked_pages(1, 30, random_state=seed)
        images, _ = make_digit_chains(2, random_state=seed)
        return graph.edges.tolist(), graph.features.indices.tolist(), list(labels), images[0].sum()

    assert draw(0) == draw(0)
    assert all(a != b for a, b in zip(draw(0), draw(1)))


def test_schools_have_hubs_and_distinct_links_that_mostly_change_class():
    for graph, labels in zip(*make_linked_pages(random_state=0)):
        sources, targets = graph.edges.T
        assert len(set(zip(sources, targets))) == graph.n_edges == 400
        assert (sources != targets).all()
        assert np.bincount(targets).max() > 8 * 2
        assert np.mean(labels[sources] == labels[targets]) < 0.2
        assert set(graph.features.data) == {1}


def test_words_mislabel_about_a_quarter_of_pages_and_links_correct_many():
    train, train_labels = make_linked_pages(1, 400, random_state=0)
    words = LogisticRegression().fit(train[0].features, train_labels[0])
    (graph,), (labels,) = make_linked_pages(1, 4000, random_state=1)
    assert 0.22 < 1 - words.score(graph.features, labels) < 0.33
    guesses = words.predict_proba(graph.features)
    links = sp.csr_array((np.ones(graph.n_edges), tuple(graph.edges.T)), shape=(4000, 4000))
    alone = np.log(guesses)
    linked = np.hstack([alone, links @ guesses, links.T @ guesses])
    errors = []
    for table in (alone, linked):
        model = LogisticRegression(max_iter=1000).fit(table[:2000], labels[:2000])
        errors.append(1 - model.score(table[2000:], labels[2000:]))
    assert errors[1] < 0.75 * errors[0]


@pytest.mark.parametrize(("n_nodes", "n_classes"), [(1, 2), (3, 5), (12, 12), (50, 2)])
def test_every_class_that_has_room_appears(n_nodes, n_classes):
    (graph,), (labels,) = make_linked_pages(
        1, n_nodes, n_classes=n_classes, n_features=13, edges_per_node=100, random_state=0
    )
    assert len(set(labels)) == min(n_nodes, n_classes)
    assert graph.features.shape == (n_nodes, 13)
    assert set(graph.features.indices) <= set(range(13))
    assert set(graph.edges.ravel()) <= set(range(n_nodes))


def test_digits_mostly_count_upwards_and_match_their_images():
    X, y = make_digit_chains(150, noise=0, random_state=0)
    assert_array_equal(list(map(len, X)), list(map(len, y)))
    assert set(map(len, y)) == set(range(4, 13))
    steps = np.concatenate([np.diff(digits) % 10 for digits in y])
    assert np.mean(steps == 1) == pytest.approx(0.8 + 0.2 / 10, abs=0.04)
    images, digits = np.concatenate(X), np.concatenate(y)
    assert len(np.unique(images, axis=0)) == len(images)
    assert MultinomialNB().fit(images, digits).score(images, digits) > 0.85


def test_noisy_pixels_stay_between_zero_and_one():
    images = np.concatenate(make_digit_chains(5, random_state=0)[0])
    assert (images.min(), images.max()) == (0, 1)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_linked_pages, "n_nodes", 0),
        (make_linked_pages, "n_features", 4),
        (make_linked_pages, "edges_per_node", np.nan),
        (make_digit_chains, "max_length", 3),
        (make_digit_chains, "noise", -1),
    ],
)
def test_a_parameter_out_of_range_is_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value})
