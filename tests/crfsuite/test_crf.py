"""skstruct.crfsuite against CRFsuite itself, and in the scripts that its users have."""

import collections
import inspect
import itertools
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from tagged import FORMS, TAGS, corpus

from skstruct import StableM3NClassifier
from skstruct.crfsuite import CRF, metrics, scorers
from skstruct.crfsuite.utils import flatten

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("form", "options"),
    [
        *((form, {"c1": 0.1, "c2": 0.1}) for form in FORMS),
        ("flat", {}),
        ("flat", {"min_freq": 2, "c2": 0.3}),
        ("flat", {"min_freq": -100, "all_possible_transitions": True, "c1": 0.3}),
        ("flat", {"all_possible_states": True, "c1": 0.05}),
        ("flat", {"all_possible_states": True, "all_possible_transitions": True, "min_freq": 1}),
    ],
)
def test_the_optimum_the_weights_and_the_marginals_are_crfsuites(form, options, tmp_path):
    peer = pytest.importorskip("pycrfsuite")
    names = {"min_freq": "minfreq", "all_possible_states": "possible_states"}
    names = {k: f"feature.{v}" for k, v in names.items()}
    names["all_possible_transitions"] = "feature.possible_transitions"
    flags = {names.get(k, k): v for k, v in options.items()} | {"epsilon": 1e-9, "delta": 1e-12}
    (X, y), trainer, tagger = corpus(0, form), peer.Trainer("lbfgs", flags, False), peer.Tagger()
    for sentence, tags in zip(X, y):
        trainer.append(sentence, tags)
    trainer.train(str(tmp_path / "model"))
    tagger.open(str(tmp_path / "model"))
    crf, loss = (
        CRF(epsilon=1e-10, delta=0, **options).fit(X, y),
        trainer.logparser.last_iteration["loss"],
    )
    assert crf.duality_gap_ <= 1e-10 and crf.objective_ == pytest.approx(loss, rel=1e-7)
    assert crf.classes_ == tagger.labels()
    for ours, theirs in [
        (crf.state_features_, tagger.info().state_features),
        (crf.transition_features_, tagger.info().transitions),
    ]:
        assert ours == pytest.approx(theirs, abs=2e-3)
    X, y = corpus(1, form, 10)
    found = zip(X, y, crf.predict(X), crf.predict_marginals(X), crf.labelling_log_proba(X, y))
    for sentence, tags, labels, marginals, log_proba in found:
        assert labels == tagger.tag(sentence) == crf.predict_single(sentence)
        assert form != "flat" or labels == crf.predict_single(peer.ItemSequence(sentence))
        expected = [[tagger.marginal(tag, t) for tag in TAGS] for t in range(len(tags))]
        assert_allclose([[row[tag] for tag in TAGS] for row in marginals], expected, atol=1e-3)
        assert marginals == crf.predict_marginals_single(sentence)
        assert log_proba == pytest.approx(np.log(tagger.probability(tags)), abs=1e-2)
    for count in (1, 3, 10):
        short = CRF(max_iterations=count, **options).fit(*corpus(0, form))
        assert short.n_iter_ == count and short.dual_objective_ <= loss <= short.objective_


@pytest.mark.parametrize("c1", [0, 1])
def test_with_every_weight_the_perceptrons_names_train_the_m3n(c1):
    X, y = corpus(0, "bytes")
    flags = {"all_possible_states": True, "all_possible_transitions": True, "c1": c1}
    crf = CRF("ap", c2=5, epsilon=1e-4, max_iterations=1000, **flags).fit(X, y)
    column = {name: j for j, name in enumerate({v for t in flatten(X) for v in (t[b"w"], *t["l"])})}
    rows = [
        np.eye(len(column))[[[column[t[b"w"]], column[t["l"][0]]] for t in s]].sum(1) for s in X
    ]
    C = 1 / (10 + c1)
    model = StableM3NClassifier(C, kappa=0, l1_ratio=c1 * C, fit_intercept=False, tol=1e-4)
    assert crf.objective_ == pytest.approx(model.fit(rows, y).objective_ / C, rel=2e-4)


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap", "pa", "arow"])
def test_every_algorithm_learns_within_the_pairs_that_occur(algorithm):
    X, y = corpus(0, "names", 200)
    crf = CRF(algorithm, max_iterations=50, n_jobs=2).fit(X, y)
    seen = {(name, tag) for token, tag in zip(flatten(X), flatten(y)) for name in token}
    assert set(crf.state_features_) <= seen and 0 <= crf.dual_objective_ <= crf.objective_
    assert set(crf.transition_features_) <= set(flatten(map(itertools.pairwise, y)))
    assert crf.score(*corpus(1, "names")) > 0.75


def test_a_script_in_the_style_of_the_tutorial_runs(tmp_path, capsys):
    (X, y), (X_test, y_test) = corpus(0, count=120), corpus(1)
    crf = CRF(algorithm="lbfgs", c1=0.1, c2=0.1, max_iterations=100, all_possible_transitions=True)
    labels = list(crf.fit(X, y).classes_)
    labels.remove("O")
    scorer = make_scorer(metrics.flat_f1_score, average="weighted", labels=labels)
    space = {"c1": stats.expon(scale=0.5), "c2": stats.expon(scale=0.05)}
    search = RandomizedSearchCV(crf, space, cv=3, n_iter=3, scoring=scorer, random_state=0)
    crf = search.fit(X, y).best_estimator_
    found = crf.predict(X_test)
    assert isinstance(found, list) and {type(tag) for tags in found for tag in tags} == {str}
    expected = f1_score(flatten(y_test), flatten(found), average="weighted", labels=labels)
    assert search.score(X_test, y_test) == expected > 0.7
    assert "B-LOC" in metrics.flat_classification_report(y_test, found, labels=labels, digits=3)
    [((before, after), _)] = collections.Counter(crf.transition_features_).most_common(1)
    assert TAGS.index(after) == (TAGS.index(before) + 1) % 6
    joblib.dump(crf, tmp_path / "crf")
    assert joblib.load(tmp_path / "crf").predict(X_test) == found
    assert crf.size_ == len(pickle.dumps(crf)) and crf.num_attributes_ == len(crf.attributes_)
    assert set(crf.attributes_) == {name for name, _ in crf.state_features_}
    crf.set_params(verbose=True).fit(X, y, X_dev=X_test, y_dev=y_test)
    last = crf.training_log_.last_iteration
    assert (last["loss"], last["item_accuracy_float"]) == (
        crf.objective_,
        crf.score(X_test, y_test),
    )
    assert "X_dev" in capsys.readouterr().out


@pytest.mark.parametrize("scoring", [None, scorers.flat_accuracy, scorers.sequence_accuracy])
def test_lists_of_lists_go_through_a_grid_search(scoring):
    search = GridSearchCV(CRF(), {"c2": [1e4, 1]}, cv=3, scoring=scoring)
    assert search.fit(*corpus(0)).best_params_ == {"c2": 1}


def test_the_probabilities_of_all_taggings_sum_to_one():
    crf, sentence = CRF(c1=0.1).fit(*corpus(0)), flatten(corpus(1)[0])[:3]
    taggings = list(map(list, itertools.product(TAGS, repeat=3)))
    chances = np.exp(crf.labelling_log_proba([sentence] * 216, taggings))
    assert chances.sum() == pytest.approx(1) and taggings[chances.argmax()] == crf.tagger_.tag(
        sentence
    )
    assert crf.tagger_.probability(taggings[5]) == pytest.approx(chances[5])
    assert crf.tagger_.marginal("O", 0) == pytest.approx(chances[:36].sum())
    assert crf.tagger_.info().transitions == crf.transition_features_
    assert crf.labelling_log_proba([[], sentence], [[], ["O", "new", "O"]]) == [0, -np.inf]


@pytest.mark.parametrize("algorithm", ["lbfgs", "ap"])
@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        ([[], [{"a": 1}, {"b": 1}], []], [[], ["x", "y"], []], {}),
        ([[{"a": 1}], [{"b": 1}]], [["x"], ["y"]], {}),
        ([[{}, {}]], [["x", "y"]], {}),
        ([[["a"], ["b"]]], [["x", "x"]], {"c1": 1}),
        ([[["a"], ["b"]]], [["x", "x"]], {"min_freq": 9}),
        (np.array([[{"a": 1}, {"b": 1}]]), np.array([[3, 4]]), {}),
    ],
)
def test_degenerate_data_is_learned(X, y, options, algorithm):
    crf = CRF(algorithm, **options).fit(X, y)
    assert crf.predict(X) == [list(tags) for tags in y]
    assert crf.predict([]) == crf.predict_single([]) == crf.predict_marginals_single([]) == []
    assert sum(crf.predict_marginals([[{"new": 2.5}]])[0][0].values()) == pytest.approx(1)


@pytest.mark.parametrize("options", [{"c2": 0}, {"c1": 0.1, "c2": 0}])
def test_a_fit_without_l2_ends_by_itself(options):
    crf = CRF(**options).fit(*corpus(0, "names"))
    assert crf.n_iter_ < 2000 and crf.score(*corpus(0, "names")) > 0.85


def test_a_second_fit_leaves_nothing_of_the_first():
    crf = CRF().fit(*corpus(0))
    assert crf.state_features_ and crf.tagger_.labels() and crf.predict([[{"w": "a"}]])
    crf.fit([[{"w": "a"}, {"w": "b"}]], [[b"x", b"y"]])
    assert crf.predict([[{"w": "a"}]]) == [["x"]] and crf.tagger_.labels() == ["x", "y"]
    assert {name for name, _ in crf.state_features_} == {"w:a", "w:b"}


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ({"pos": None}, r"\['pos'\] is None"),
        ({"n": float("nan")}, r"\['n'\] is nan"),
        ({"n": 10**400}, r"\['n'\] is 1000"),
        ({"a": {"v": np.ones(3)}}, r"\['a'\]\['v'\] is array.*its own key"),
        ({"v": [0.5, 1.5]}, r"\['v'\] has 0.5 where a string"),
        ({"w": b"\xff"}, r"\['w'\] has the bytes"),
        ({3: 1.0}, " has 3 where a string"),
        ([("w", 1)], r" has \('w', 1\) where a string"),
        ("word", " is 'word', but a token must be"),
        (None, " is None, but a token must be"),
    ],
)
def test_a_bad_feature_is_named_with_its_sentence_and_token(token, message):
    X, y = [[{"w": "a"}] * 4] * 9000, [TAGS[:4]] * 8999 + [[]]
    crf = CRF().fit(*corpus(0, count=9))
    X[8999], y[8999] = [{"w": "a"}, token], ["O", "O"]
    for call in (crf.predict, lambda X: clone(crf).fit(X, y)):
        with pytest.raises((TypeError, ValueError), match=r"X\[8999\]\[1\]" + message):
            call(X)
    with pytest.raises((TypeError, ValueError), match=r"xseq\[1\]" + message):
        crf.predict_single(X[8999])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[{}], [{}]], [["a"], ["a", "b"]], r"X\[1\] has 1 tokens, but y\[1\] has 2"),
        ([[{}]], [["a"], ["b"]], "X has 1 sentences, but y has 2"),
        ([[{}, {}]], [["a", 0.5]], r"y\[0\]\[1\] is 0.5"),
        ([[{}, {}]], [[None, None]], "No token has both a label and a weight"),
        ([[{}], [{}], [{}]], [["a"]], "X has 3 sentences, but y has 1"),
        ([[{}, {}]], ["B-LOC"], r"X\[0\] has 2 tokens, but y\[0\] has 5"),
        ([[{}, {}]], [7], r"y\[0\] must be a list of labels"),
        ([{"a": 1}], [["a"]], r"X\[0\] is .* a sentence must be a list"),
        ([[]], [[]], "no tokens"),
    ],
)
def test_data_of_the_wrong_shape_is_refused(X, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        CRF().fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "sgd"},
        {"c1": -1},
        {"c2": np.nan},
        {"max_iterations": -1},
        {"all_possible_states": "no"},
        {"min_freq": "2"},
        {"forbidden_pairs": ["O"]},
        {"class_weight": "even"},
        {"trainer_cls": object},
        {"n_jobs": 0},
    ],
)
def test_a_wrong_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        CRF(**options).fit(*corpus(0, count=3))


def test_before_a_fit_there_is_nothing_to_predict_with():
    assert CRF().classes_ is None and CRF().state_features_ is None
    with pytest.raises(NotFittedError):
        CRF().predict([[{}]])


def test_the_manual_accounts_for_every_argument():
    assert all(name in CRF.__doc__ for name in inspect.signature(CRF).parameters)


def test_the_metrics_count_tokens_and_sentences():
    true, found = [["a", "b"], ["b", "b"]], [np.array(["a", "a"]), ("b", "b")]
    assert metrics.flat_accuracy_score(true, found) == 0.75
    assert metrics.sequence_accuracy_score(true, found) == 0.5
    assert metrics.flat_precision_score(true, found, pos_label="a") == 0.5
    assert metrics.flat_recall_score(true, found, pos_label="b") == 2 / 3
    assert metrics.flat_fbeta_score(true, found, 2, pos_label="a") == pytest.approx(5 / 6)
    with pytest.raises(ValueError, match=r"y_true\[0\] has 2 tokens, but y_pred\[0\] has 1"):
        metrics.flat_accuracy_score(true, [["a"], ["b", "b", "b"]])


def test_the_tagger_holds_the_sentence_that_was_tagged_last():
    (X, _), crf = corpus(1), CRF(max_iterations=20.0).fit(*corpus(0))
    for sentence in X[:5]:
        tags = crf.predict_single(sentence)
        [expected] = crf.labelling_log_proba([sentence], [tags])
        assert crf.tagger_.probability(tags) == pytest.approx(np.exp(expected))


def test_the_m3n_learns_a_rare_tag_from_three_sentences():
    X = [[[word, "bias"] for word in text.split()] for text in ("Rome eats", "he eats", "he runs")]
    y = [["L", "O"], ["O", "O"], ["O", "O"]]
    assert CRF("pa").fit(X, y).predict(X) == y


def test_a_feature_that_stalls_the_m3n_is_named():
    (_, y), rng = corpus(0), np.random.default_rng(0)
    X = [[{"w": tag, "offset": rng.uniform(1e3, 2e3)} for tag in tags] for tags in y]
    with pytest.warns(ConvergenceWarning, match="held back by 'offset'"):
        CRF("arow").fit(X, y)
    assert CRF().fit(X, y).score(X, y) == 1
