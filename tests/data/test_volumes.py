"""Grids with any number of axes, and with their channels anywhere."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skstruct import Graph

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("shape", "connectivity", "n_moves"),
    [
        ((5,), None, 1),
        ((3, 4), 8, 2),
        ((2, 3, 4), None, 1),
        ((3, 1, 4), 6, 1),
        ((3, 3, 2), 18, 2),
        ((2, 3, 4), 26, 3),
        ((2, 3, 2, 2), 80, 4),
    ],
)
def test_edges_join_the_pixels_that_touch(shape, connectivity, n_moves):
    places = list(enumerate(map(np.array, np.ndindex(shape))))
    expected = [
        [i, j]
        for (i, a), (j, b) in combinations(places, 2)
        if abs(a - b).max() == 1 and abs(a - b).sum() <= n_moves
    ]
    graph = Graph.grid(np.zeros(shape), connectivity, channel_axis=None, edge_features="direction")
    assert sorted(graph.edges.tolist()) == expected
    steps = [tuple(places[j][1] - places[i][1]) for i, j in graph.edges]
    assert len(set(zip(steps, graph.edge_features.argmax(axis=1)))) == len(set(steps))


@pytest.mark.parametrize("axis", [0, 1, 3, -1, -4])
def test_the_channels_may_be_on_any_axis(axis):
    volume = np.random.default_rng(0).normal(size=(2, 3, 4, 5))
    labels = np.arange(24).reshape(2, 3, 4)
    graph = Graph.grid(np.moveaxis(volume, -1, axis), channel_axis=axis, observed=labels)
    assert_array_equal(graph.features, volume.reshape(24, 5))
    assert_array_equal(graph.observed, np.arange(24))


def test_many_channels_may_be_a_volume():
    with pytest.warns(UserWarning, match="channel_axis=None for a volume"):
        assert Graph.grid(np.zeros((2, 3, 5))).features.shape == (6, 5)
    assert Graph.grid(np.zeros((2, 3, 4))).features.shape == (6, 4)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((2, 2, 2, 2), {}, "channel_axis="),
        ((2, 2, 2), {"channel_axis": 3}, "has 3 axes"),
        ((2, 2, 2), {"channel_axis": "last"}, "channel_axis must be"),
        ((2,), {"channel_axis": 0}, "no axis for its pixels"),
        ((2, 2, 2), {"channel_axis": None, "connectivity": 4}, "6 or 18 or 26"),
        ((2, 2, 2), {"observed": np.zeros((2, 2, 2))}, "check channel_axis"),
    ],
)
def test_what_does_not_fit_is_refused(shape, options, message):
    with pytest.raises(ValueError, match=message):
        Graph.grid(np.zeros(shape), **options)
