"""Which solver "auto" takes, and when it hands over to another."""

import numpy as np
import pytest
from raw_data.problems import load
from sklearn.exceptions import ConvergenceWarning

from skstruct import StableM3NClassifier
from skstruct._solvers import admm
from skstruct.datasets import make_digit_chains, make_linked_pages


def solver_of(data, **options):
    with pytest.warns(ConvergenceWarning) as caught:
        StableM3NClassifier(max_iter=1, tol=0, **options).fit(*data)
    return str(caught[0].message).split("(")[1].split(")")[0]


def test_auto_goes_by_the_shape_and_the_scale_of_the_data():
    chains, pages = make_digit_chains(50, random_state=0), make_linked_pages(1, random_state=0)
    assert solver_of(chains, C=0.1) == "frank-wolfe"
    assert solver_of(pages, C=100) == "admm"
    assert solver_of(load("wine-knn"), kernel="rbf") == "douglas-rachford"
    assert solver_of(make_digit_chains(200, random_state=0), kernel="rbf") == "frank-wolfe"
    assert solver_of(chains, C=1e3) == solver_of(load("wine-chains")) == "douglas-rachford"


def test_auto_hands_over_when_its_first_choice_stalls(monkeypatch):
    monkeypatch.setattr(admm.AdmmSolver, "cost", lambda *_: 0.0)
    model = StableM3NClassifier(warm_start=True).fit(*load("wine-knn"))
    assert 100 < model.n_iter_ < 400 and (np.diff(model.history_["iteration"]) > 0).all()
    assert model.fit(*load("wine-knn")).n_iter_ < 100
