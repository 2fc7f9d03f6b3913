"""StableM3NClassifierCV gives what GridSearchCV gives on the same folds."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, assert_same_optimum, random_data, weights
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut
from sklearn.utils.estimator_checks import check_estimator

from skstruct import StableM3NClassifier, StableM3NClassifierCV
from skstruct.datasets import make_linked_pages
from skstruct.metrics import node_scorer
from skstruct.model_selection import node_split

CS, KAPPAS, TOL = [0.1, 0.02], [0.2, 0.5], 1e-5
WITH_LP = [0.0, 0.5]  # slower to solve so tightly


def pages(n_graphs, n_nodes):
    return make_linked_pages(
        n_graphs, n_nodes, n_classes=3, n_features=30, words_per_node=6, random_state=0
    )


def path(kappas=KAPPAS, **options):
    return StableM3NClassifierCV(CS, kappas, tol=TOL, **options)


def grid(cv, scoring=None, kappas=KAPPAS):
    model, settings = StableM3NClassifier(tol=TOL), {"C": CS, "kappa": kappas}
    return GridSearchCV(model, settings, cv=cv, scoring=scoring, refit=False, error_score="raise")


def assert_same_scores(search, reference):
    assert search.cv_results_["params"] == reference.cv_results_["params"]
    scores = [each.cv_results_["mean_test_score"] for each in (search, reference)]
    assert_allclose(*scores, atol=0.005)


def test_several_graphs_are_split_as_grid_search_splits_them():
    X, y = pages(6, 60)
    assert_same_scores(path(WITH_LP, cv=3).fit(X, y), grid(KFold(3), kappas=WITH_LP).fit(X, y))


@pytest.mark.parametrize("observe", [False, True])
def test_one_graph_is_split_over_its_labelled_nodes(observe):
    [graph], [labels] = pages(1, 330)
    labels = np.where(np.arange(330) % 11, labels, None)
    cv = KFold(3, shuffle=True, random_state=0)
    X, y, folds = node_split(graph, labels, cv, observe=observe)
    search = path(WITH_LP, cv=cv, observe=observe).fit([graph], [labels])
    assert_same_scores(search, grid(folds, kappas=WITH_LP).fit(X, y))


@pytest.mark.parametrize(("options", "count"), [({}, 0), ({"observe": True}, 40)])
def test_training_labels_are_clamped_only_on_request(options, count):
    def count_observed(model, X, y):
        return 0 if X[0].observed is None else sum(label is not None for label in X[0].observed)

    assert path(cv=3, scoring=count_observed, **options).fit(*pages(1, 60)).best_score_ == count


@pytest.mark.parametrize("n_graphs", [1, 3])
def test_the_best_setting_is_fitted_on_each_graph_once(n_graphs):
    X, y = pages(n_graphs, 60)
    search = path(cv=3).fit(X, y)
    scores = search.cv_results_["mean_test_score"]
    assert search.best_score_ == scores.max()
    assert search.cv_results_["params"][scores.argmax()] == search.best_params_
    assert search.best_params_ == {"C": search.C_, "kappa": search.kappa_}
    model = StableM3NClassifier(search.C_, kappa=search.kappa_, tol=TOL).fit(X, y)
    assert_array_equal(weights(search), weights(model))
    assert_same_arrays(pickle.loads(pickle.dumps(search)).predict(X), model.predict(X))


@pytest.mark.parametrize(("n_graphs", "n_folds"), [(1, 5), (3, 3), (7, 5)])
def test_by_default_there_are_five_folds_or_one_for_each_graph(n_graphs, n_folds):
    results = StableM3NClassifierCV([0.1], [0.5]).fit(*pages(n_graphs, 30)).cv_results_
    assert sum(key.startswith("split") for key in results) == n_folds


@pytest.mark.parametrize("by_name", [True, False])
def test_a_scorer_or_its_name_is_applied_to_nodes(by_name):
    (X, y), scorer = pages(4, 100), node_scorer(f1_score, average="macro")
    search = path(cv=2, scoring="f1_macro" if by_name else scorer).fit(X, y)
    assert_same_scores(search, grid(2, scorer).fit(X, y))
    expected = f1_score(np.concatenate(y), np.concatenate(search.predict(X)), average="macro")
    assert search.score(X, y) == pytest.approx(expected)


def test_a_scorer_of_probabilities_gets_the_marginals():
    X, y = random_data(0, "forest", n_graphs=6)
    search = StableM3NClassifierCV([0.1], [2], 2, "neg_log_loss").fit(X, y)
    expected = -log_loss(np.concatenate(y), np.vstack(search.predict_proba(X)))
    assert search.score(X, y) == pytest.approx(expected)


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_a_weight_counts_as_repeated_graphs_in_fits_and_scores(scoring):
    (X, y), weight = pages(4, 100), [3, 1, 1, 2]
    copies = np.repeat(range(4), weight)
    search = path(cv=2, scoring=scoring).fit(X, y, weight)
    repeated = path(cv=LeaveOneGroupOut(), scoring=scoring)
    repeated.fit([X[i] for i in copies], [y[i] for i in copies], groups=copies // 2)
    assert_same_scores(search, repeated)
    assert_same_optimum(search, repeated)


@pytest.mark.parametrize(("n_graphs", "n_groups"), [(4, 4), (1, 60)])
def test_groups_of_graphs_or_of_one_graphs_nodes_reach_the_splitter(n_graphs, n_groups):
    (X, y), groups = pages(n_graphs, 60), np.arange(n_groups) % 2
    even, odd = np.flatnonzero(groups == 0), np.flatnonzero(groups == 1)
    search = path(cv=LeaveOneGroupOut()).fit(X, y, groups=groups)
    listed = path(cv=[(odd, even), (even, odd)]).fit(X, y)
    for key in ("split0_test_score", "split1_test_score"):
        assert_array_equal(search.cv_results_[key], listed.cv_results_[key])


def test_threads_change_no_score():
    X, y = pages(4, 40)
    alone, threaded = path().fit(X, y), path(n_jobs=2).fit(X, y)
    assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (alone, threaded)))
    assert_same_optimum(alone, threaded)


def test_forbidden_pairs_set_after_the_fit_take_effect():
    X, y = random_data(0, "forest", n_graphs=6)
    search = path(cv=2).fit(X, y)
    assert 0 in np.concatenate(search.predict(X))
    search.set_params(forbidden_pairs=[(a, 0) for a in (None, 0, 1, 2)])
    assert 0 not in np.concatenate(search.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": []}, "Cs must list"),
        ({"Cs": 10}, "Cs must list"),
        ({"Cs": [1, 0]}, r"Cs\[1\]"),
        ({"kappas": [np.nan]}, r"kappas\[0\]"),
        ({"cv": 1}, "cv"),
        ({"cv": 4}, "4 folds, but X has 3 graphs"),
        ({"cv": []}, "no folds"),
        ({"observe": "yes"}, "observe"),
        ({"scoring": "acuracy"}, "scoring must be"),
        ({"scoring": lambda *_: np.nan}, "NaN for every"),
        ({"tol": -1}, "tol"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        path().set_params(**options).fit(*random_data(0, "mixed"))


def test_a_fault_is_named_by_its_place_in_x_and_not_in_a_fold():
    X, y = random_data(0, "mixed")
    X[2] = X[2].replace(features=X[2].features * np.nan)
    with pytest.raises(ValueError, match=r"X\[2\]"):
        path().fit(X, y)


def test_a_clone_is_not_fitted():
    X, y = random_data(0, "mixed")
    copy = clone(path().fit(X, y))
    assert not hasattr(copy, "coef_")
    with pytest.raises(NotFittedError):
        copy.predict(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.usual_sklearn
def test_check_estimator_passes():
    results = check_estimator(StableM3NClassifierCV([0.1, 1], [0.1], cv=2), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 50
    # An iterative solver meets these only to its tolerance, and so SVC fails them too.
    assert {k: v for k, v in failed.items() if "sample_weight_equivalence" not in k} == {}
