"""The memory that the Frank-Wolfe solver takes for each graph."""

import tracemalloc

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from skstruct import StableM3NClassifier


def test_one_long_chain_gives_no_short_one_more_slots():
    rng, peaks = np.random.default_rng(0), []
    X, y = list(rng.normal(size=(3000, 3, 2))), list(rng.integers(3, size=(3000, 3)))
    model = StableM3NClassifier(0.01, kappa=1, solver="frank-wolfe", tol=0, max_iter=70)
    for extra in (300, 3, 300):  # the first loads the compiled code
        tracemalloc.start()
        with pytest.warns(ConvergenceWarning):
            model.fit([*X, rng.normal(size=(extra, 2))], [*y, rng.integers(3, size=extra)])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]
