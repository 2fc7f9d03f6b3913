"""The long steps that the excessive gap technique takes when it crawls."""

import pytest
from oracles import Learning, random_data

from skstruct import EGTM3NClassifier
from skstruct._solvers import excessive_gap


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("shape", ["forest", "cycles"])
def test_egts_long_steps_have_true_bounds_and_an_excessive_gap(monkeypatch, shape, kernel):
    monkeypatch.setattr(excessive_gap, "_is_crawling", lambda passes, *_: passes >= 3)
    X, y = random_data(0, shape, n_nodes=4)
    gram = {"kernel": lambda a, b: (a @ b.T + 1) ** 2} if kernel == "poly" else {}
    minimum = Learning(X, y, "lp", 0, C=5, **gram).minimum()
    model = EGTM3NClassifier(5, kernel=kernel, gamma=1, degree=2, tol=1e-3, warm_start=True)
    for history in (model.fit(X, y).history_, model.fit(X, y).history_):
        assert (
            history["dual_objective"].max() - 1e-7 <= minimum <= history["objective"].min() + 1e-7
        )
        assert (history["smoothed_objective"] <= history["current_dual_objective"]).all()
