"""Threads change the time taken, and nothing else."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import assert_same_optimum, random_data, weights
from sklearn.base import clone
from sklearn.model_selection import cross_validate

from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier

CASES = {
    "admm": (StableM3NClassifier(0.01, solver="admm"), "mixed"),
    "frank-wolfe": (StableM3NClassifier(0.01, solver="frank-wolfe"), "forest"),
    "cutting-plane": (StableM3NClassifier(0.01, solver="cutting-plane", kappa=0), "forest"),
    "egt": (EGTM3NClassifier(0.01), "mixed"),
    "crf": (CRFClassifier(0.01), "mixed"),
}


def enough_to_share(shape):
    return random_data(0, shape, n_graphs=160)


@pytest.mark.parametrize("name", CASES)
def test_the_same_random_state_and_n_jobs_give_the_same_model(name):
    model, data = CASES[name][0], enough_to_share(CASES[name][1])
    first, second = (clone(model).set_params(random_state=3, n_jobs=3).fit(*data) for _ in "ab")
    assert_array_equal(weights(first), weights(second))
    assert_same_optimum(first, clone(model).set_params(random_state=4).fit(*data))


@pytest.mark.parametrize("name", ["admm", "egt", "crf"])
@pytest.mark.parametrize("copies", [1, 7])
def test_predictions_depend_on_neither_n_jobs_nor_random_state(name, copies):
    X, y = enough_to_share("mixed")
    model = clone(CASES[name][0]).fit(X[:20], y[:20])
    expected = list(model.predict_proba(X)) * copies
    model.set_params(n_jobs=2, random_state=9)
    assert_array_equal(np.vstack(model.predict_proba(X * copies)), np.vstack(expected))


@pytest.mark.parametrize(
    "model",
    [StableM3NClassifier(), CRFClassifier(kernel="rbf", forbidden_pairs=[(0, 1)])],
    ids=repr,
)
def test_two_threads_may_predict_with_one_model(model):
    model.fit(*random_data(0, "mixed"))
    jobs = [random_data(seed, "forest", n_graphs=40 + seed)[0] for seed in range(8)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(model.predict, jobs))
    for X, result in zip(jobs, results):
        assert_array_equal(np.concatenate(result), np.concatenate(model.predict(X)))


def make_counting_scorer():
    """A local function, which is sent to workers by value."""

    def count_threads(model, X, y):
        started = set()

        def note(*_):
            started.add(threading.current_thread().name)
            sys.setprofile(None)

        threading.setprofile(note)
        try:
            clone(model).fit(X, y).predict(X)
        finally:
            threading.setprofile(None)
        return len({name for name in started if name.startswith("skstruct")})

    return count_threads


def test_n_jobs_starts_threads_but_none_does_not_under_any_backend(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    count, data = make_counting_scorer(), enough_to_share("forest")
    assert 1 <= count(CRFClassifier(n_jobs=2), *data) <= 2
    with joblib.parallel_config("threading", n_jobs=4):
        assert count(CRFClassifier(), *data) == 0


@pytest.mark.long
@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_parallel_search_gives_each_fit_only_its_share_of_threads(backend):
    (X, y), everything = enough_to_share("forest"), np.arange(160)
    model = CRFClassifier(n_jobs=8)
    limit = {"inner_max_num_threads": 1} if backend == "loky" else {}
    with joblib.parallel_config(backend, **limit):
        options = {"scoring": make_counting_scorer(), "return_estimator": True, "n_jobs": 2}
        result = cross_validate(model, X, y, cv=[(everything, everything)], **options)
    assert result["test_score"].tolist() == [0]
    assert_array_equal(weights(result["estimator"][0]), weights(model.fit(X, y)))
