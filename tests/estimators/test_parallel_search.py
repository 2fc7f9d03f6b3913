"""scikit-learn's searches give the same result in worker processes and on a Dask cluster."""

import os

import joblib
import pytest
from numpy.testing import assert_array_equal
from oracles import assert_same_arrays, random_data, weights
from sklearn.model_selection import GridSearchCV, cross_validate

from skstruct import StableM3NClassifier

GRID = {"C": [0.1, 1], "kappa": [0, 0.5]}


def search(n_jobs):
    model = GridSearchCV(StableM3NClassifier(), GRID, cv=2, n_jobs=n_jobs, error_score="raise")
    return model.fit(*random_data(0, "mixed", n_graphs=6))


def test_a_search_in_two_processes_equals_one_in_this_process():
    alone = search(1)
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        parallel = search(2)
    assert_array_equal(
        parallel.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"]
    )
    assert_array_equal(weights(parallel.best_estimator_), weights(alone.best_estimator_))


@pytest.mark.long
def test_searches_run_on_a_dask_cluster_of_two_processes():
    distributed = pytest.importorskip("distributed")
    alone, (X, y) = search(1), random_data(0, "mixed", n_graphs=6)
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    options |= {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    options["scheduler_kwargs"]["dashboard"] = False
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        workers = set(client.run(os.getpid).values())
        parallel = search(-1)
        folds = cross_validate(
            StableM3NClassifier(), X, y, cv=2, scoring=lambda *_: os.getpid(), return_estimator=True
        )
    assert len(workers) == 2 and set(folds["test_score"]) <= workers - {os.getpid()}
    assert_array_equal(
        parallel.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"]
    )
    expected = StableM3NClassifier().fit(X[3:], y[3:]).predict_proba(X)
    assert_same_arrays(folds["estimator"][0].predict_proba(X), expected, atol=1e-9)
