"""Seeded data sets in which the edges carry information."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits
from sklearn.utils import check_random_state

from skstruct._utils.parameters import check_integer, check_number
from skstruct._utils.types import Seed
from skstruct.graph import Graph

# Pages of each class link mostly to pages of the next.
_CLASS_NAMES = ("student", "course", "faculty", "project", "staff")
_TOPIC_WORDS = 0.23  # the share of a page's words that come from its class's own
_TYPICAL_LINKS = 0.6  # the share of links that go to the next class; the others go to any
_COUNTING_ON = 0.8  # the share of digits that are the previous one plus 1; the others are any


def _draw_classes(n_nodes: int, n_classes: int, rng: np.random.RandomState) -> np.ndarray:
    """Draw classes of falling frequency, each at least once if there is room."""
    shares = 1 / np.arange(1, n_classes + 1)
    classes = rng.choice(n_classes, n_nodes, p=shares / shares.sum())
    classes[:n_classes] = np.arange(min(n_classes, n_nodes))
    return rng.permutation(classes)


def _draw_words(
    classes: np.ndarray, n_classes: int, n_features: int, n_words: int, rng: np.random.RandomState
) -> sp.csr_matrix:
    """Draw binary word features. Word w is one of class w % n_classes's own."""
    shape = (len(classes), n_words)
    # Cubing makes the first words of the vocabulary common and the last ones rare.
    words = rng.random_sample(shape)
    words = (words * words * words * n_features).astype(np.int32)
    own = words - words % n_classes + classes[:, None].astype(np.int32)
    own[own >= n_features] -= n_classes
    np.copyto(words, own, where=rng.random_sample(shape) < _TOPIC_WORDS)
    starts = np.arange(len(classes) + 1) * n_words
    matrix = sp.csr_matrix((np.ones(words.size), words.ravel(), starts), (shape[0], n_features))
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def _draw_links(classes: np.ndarray, n_edges: int, rng: np.random.RandomState) -> np.ndarray:
    """Draw distinct links between different pages, sorted by source."""
    n_nodes, sizes = len(classes), np.bincount(classes)
    by_class, starts = np.argsort(classes, kind="stable"), np.cumsum(sizes) - sizes
    keys = np.empty(0, np.int64)
    # Repeats and self-links are drawn again, but not for ever: a small graph may be full.
    for _ in range(30):
        if not (count := n_edges - len(keys)):
            break
        sources = rng.randint(n_nodes, size=count, dtype=np.int64)
        typical = rng.random_sample(count) < _TYPICAL_LINKS
        wanted = np.where(typical, classes[sources] + 1, rng.randint(len(sizes), size=count))
        wanted %= len(sizes)
        # The r-th page of a class draws links in proportion to r^(−2/3), so the first are hubs.
        ranks = (rng.random_sample(count) ** 3 * sizes[wanted]).astype(np.int64)
        targets = by_class[starts[wanted] + ranks]
        drawn = np.sort((sources * n_nodes + targets)[sources != targets])
        keys = np.sort(np.concatenate([keys, drawn]), kind="stable")
        keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.column_stack(np.divmod(keys, n_nodes))


def make_linked_pages(
    n_graphs: int = 4,
    n_nodes: int = 200,
    *,
    n_classes: int = 5,
    n_features: int = 300,
    edges_per_node: float = 2.0,
    words_per_node: int = 30,
    random_state: Seed = None,
) -> tuple[list[Graph], list[np.ndarray]]:
    """Generate the web sites of some schools: pages of words, and the links between them.

    As in WebKB, the classes differ in size, a few pages are hubs, the links form cycles, and
    most links join pages of different classes. With the defaults, a classifier that sees only
    the words gets about a quarter of the pages wrong. What the words and links say about
    the classes does not depend on the seed, so one call's model can label another call's graphs.

    Parameters
    ----------
    n_graphs : int, default=4
        The number of schools.
    n_nodes : int, default=200
        The number of pages in each.
    n_classes : int, default=5
        The classes are student, course, faculty, project and staff, then class_5 and so on.
    n_features : int, default=300
        The size of the vocabulary; at least ``n_classes``.
    edges_per_node : float, default=2.0
        Links over pages. There are no repeats or self-links, so a nearly full graph has fewer.
    words_per_node : int, default=30
        The number of words drawn for each page, with repeats. More make the task easier.
    random_state : int or RandomState, default=None
        Pass an int for the same graphs on every call.

    Returns
    -------
    X : list of Graph
        The schools, with binary CSR features and directed edges.
    y : list of ndarray of str of shape (n_nodes,)
        The pages' classes.

    Examples
    --------
    >>> from skstruct.datasets import make_linked_pages
    >>> X, y = make_linked_pages(n_graphs=2, random_state=0)
    >>> X
    [Graph(200 nodes, 400 edges), Graph(200 nodes, 400 edges)]
    >>> sorted(set(y[0].tolist()))
    ['course', 'faculty', 'project', 'staff', 'student']
    """
    n_graphs = check_integer("n_graphs", n_graphs)
    n_nodes = check_integer("n_nodes", n_nodes)
    n_classes = check_integer("n_classes", n_classes, least=2)
    n_features = check_integer("n_features", n_features, least=n_classes)
    n_words = check_integer("words_per_node", words_per_node)
    n_edges = round(min(check_number("edges_per_node", edges_per_node), n_nodes - 1) * n_nodes)
    rng = check_random_state(random_state)
    names = np.array([*_CLASS_NAMES, *(f"class_{k}" for k in range(len(_CLASS_NAMES), n_classes))])
    X, y = [], []
    for _ in range(n_graphs):
        classes = _draw_classes(n_nodes, n_classes, rng)
        words = _draw_words(classes, n_classes, n_features, n_words, rng)
        X.append(Graph(words, _draw_links(classes, n_edges, rng)))
        y.append(names[classes])
    return X, y


def make_digit_chains(
    n_chains: int = 200,
    *,
    min_length: int = 4,
    max_length: int = 12,
    noise: float = 0.4,
    random_state: Seed = None,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Generate sequences of handwritten digits that mostly count upwards.

    With probability 0.8 a digit is the previous one plus 1, modulo 10; otherwise it is drawn
    uniformly. The images are those of :func:`sklearn.datasets.load_digits`. There are about 180
    of each digit, and none is used twice until all of them have been.

    Parameters
    ----------
    n_chains : int, default=200
        The number of sequences.
    min_length, max_length : int, default=4, 12
        Lengths are uniform over this range, both ends included.
    noise : float, default=0.4
        The standard deviation of the Gaussian noise on each pixel. Clean digits are so easy to
        read that their order adds little.
    random_state : int or RandomState, default=None
        Pass an int for the same chains on every call.

    Returns
    -------
    X : list of ndarray of shape (length, 64)
        The images, with pixels clipped to [0, 1].
    y : list of ndarray of int of shape (length,)
        The digits.

    Examples
    --------
    >>> from skstruct.datasets import make_digit_chains
    >>> X, y = make_digit_chains(3, min_length=5, max_length=5, random_state=0)
    >>> len(X), X[0].shape, y[0].shape
    (3, (5, 64), (5,))
    """
    n_chains = check_integer("n_chains", n_chains)
    min_length = check_integer("min_length", min_length)
    max_length = check_integer("max_length", max_length, least=min_length)
    noise = check_number("noise", noise)
    rng = check_random_state(random_state)
    ends = np.cumsum(rng.randint(min_length, max_length + 1, size=n_chains))
    counting = rng.random_sample(ends[-1]) < _COUNTING_ON
    counting[0] = counting[ends[:-1]] = False
    digits = np.cumsum(np.where(counting, 1, rng.randint(10, size=ends[-1]))) % 10
    images, image_digits = load_digits(return_X_y=True)
    chosen = np.empty(len(digits), np.intp)
    for digit in range(10):
        places = digits == digit
        deck = rng.permutation(np.flatnonzero(image_digits == digit))
        chosen[places] = np.resize(deck, places.sum())
    pixels = images[chosen] / 16 + rng.normal(scale=noise, size=(len(digits), images.shape[1]))
    return np.split(pixels.clip(0, 1), ends[:-1]), np.split(digits, ends[:-1])
