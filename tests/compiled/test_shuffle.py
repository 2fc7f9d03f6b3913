"""The random order in which the compiled loops take their work."""

import pytest

from skstruct._compiled.graphs.shuffle import Shuffler


@pytest.mark.parametrize("count", [0, 1, 7, 4096, 10_001])
def test_a_shuffle_is_a_fresh_permutation_each_time(count):
    shuffler = Shuffler(count, seed=0)
    first, second = shuffler.draw().copy(), shuffler.draw()
    assert sorted(first) == sorted(second) == list(range(count))
    assert count < 2 or (first != second).any()
