"""What sklearn-crfsuite lacks: the k best, rules, weights, missing labels and inspection."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tagged import TAGS, corpus

from skstruct import CRFClassifier, StableM3NClassifier
from skstruct.crfsuite import CRF, metrics
from skstruct.crfsuite.utils import flatten
from skstruct.inspection import explain_node, top_features

pytestmark = pytest.mark.filterwarnings("error")
RULES = [("B-LOC", "I-LOC"), ("O", "O"), (None, "MISC"), ("B-PER", None)]
EVERY_WEIGHT = {"all_possible_states": True, "all_possible_transitions": True, "min_freq": -1e9}


def short(seed, count):
    X, y = corpus(seed, "names", count)
    return [sentence[:3] for sentence in X], [tags[:3] for tags in y]


def enumerated(crf, sentence, rules=()):
    """Return the score of each allowed tagging of a sentence whose tokens are lists of names."""
    states, transitions = crf.state_features_, crf.transition_features_
    return {
        tags: sum(states.get((name, tag), 0) for t, tag in zip(sentence, tags) for name in t)
        + sum(transitions.get(pair, 0) for pair in itertools.pairwise(tags))
        for tags in itertools.product(crf.classes_, repeat=len(sentence))
        if not set(itertools.pairwise([None, *tags, None])) & set(rules)
    }


def marginals_of(scores, classes):
    taggings, chances = np.array(list(scores)), softmax(list(scores.values()))
    return np.einsum("s,stk->tk", chances, taggings[:, :, None] == np.array(classes))


def as_table(marginals):
    return np.array([list(row.values()) for row in marginals])


def as_arrays(X):
    X = [[token | {"big": bool(token["big"])} for token in sentence] for sentence in X]
    vectorizer = DictVectorizer().set_output(transform="default").fit(flatten(X))
    return [vectorizer.transform(sentence) for sentence in X]


@pytest.mark.parametrize("rules", [None, RULES])
def test_the_best_the_k_best_and_the_marginals_are_those_of_enumeration(rules):
    crf = CRF(c2=0.3).fit(*corpus(0, "names")).set_params(forbidden_pairs=rules)
    crf, (X, _) = pickle.loads(pickle.dumps(crf)), short(1, 12)
    found = zip(X, crf.predict(X), *crf.predict_top_k(X, 7), crf.predict_marginals(X))
    for sentence, best, taggings, scores, marginals in found:
        expected = enumerated(crf, sentence, rules or ())
        assert_allclose(scores, sorted(expected.values(), reverse=True)[:7], atol=1e-12)
        assert_allclose([expected[tuple(tags)] for tags in taggings], scores, atol=1e-12)
        assert len(set(map(tuple, taggings))) == len(taggings)
        assert best == taggings[0] == crf.predict_single(sentence) == crf.tagger_.tag(sentence)
        assert_allclose(as_table(marginals), marginals_of(enumerated(crf, sentence), crf.classes_))
        constrained = crf.predict_marginals_single(sentence, constrained=True)
        assert_allclose(as_table(constrained), marginals_of(expected, crf.classes_), atol=1e-12)
    assert crf.predict_top_k([[], X[0]], 2)[0][0] == [[]] and crf.predict_top_k([], 2) == ([], [])


def test_a_change_to_the_rules_is_heeded_and_a_sentence_that_cannot_meet_them_is_named():
    crf = CRF(forbidden_pairs=[]).fit([[["a"], ["b"]]], [["x", "y"]])
    assert crf.predict([[["a"], ["b"]]]) == [["x", "y"]]
    crf.forbidden_pairs += [(None, "x"), ("y", None)]
    assert crf.predict([[["a"], ["b"]]]) == [["y", "x"]]
    X = [[["a"], ["b"]]] * 9000 + [[], [["a"]]]
    for call in (crf.predict, lambda X: crf.predict_marginals(X, constrained=True)):
        with pytest.raises(ValueError, match=r"No tagging of X\[9001\] meets"):
            call(X)


@pytest.mark.parametrize("algorithm", ["lbfgs", "ap"])
def test_a_sentences_weight_counts_as_so_many_copies(algorithm):
    (X, y), weight = corpus(0), np.random.default_rng(0).integers(3, size=60)
    X[0], y[0], weight[0] = [{"w": "only here"}], ["UNWANTED"], 0
    copies = np.arange(60).repeat(weight)
    crf = CRF(algorithm, min_freq=2, c2=3, epsilon=1e-5, max_iterations=9000, delta=0)
    expected = pickle.loads(pickle.dumps(crf.fit([X[i] for i in copies], [y[i] for i in copies])))
    crf.fit(X, y, sample_weight=weight)
    assert crf.objective_ == pytest.approx(expected.objective_, rel=2e-5)
    assert crf.classes_ == expected.classes_ and "UNWANTED" not in crf.classes_
    assert crf.score(X, y, weight) == crf.score([X[i] for i in copies], [y[i] for i in copies])
    with pytest.raises(ValueError, match="there are 60 sentences"):
        crf.fit(X, y, sample_weight=[1, 2])


@pytest.mark.parametrize("rules", [None, RULES])
@pytest.mark.parametrize("class_weight", ["balanced", {"MISC": 20, "O": 0}])
def test_class_weights_act_as_those_of_the_crf_classifier(class_weight, rules):
    X, y = corpus(0)
    shared = {"class_weight": class_weight, "forbidden_pairs": rules}
    crf = CRF(c2=0.5, epsilon=1e-12, delta=0, **EVERY_WEIGHT, **shared).fit(X, y)
    model = CRFClassifier(fit_intercept=False, tol=1e-12, **shared).fit(as_arrays(X), y)
    assert crf.predict(X) == [tags.tolist() for tags in model.predict(as_arrays(X))]
    found = [[row[tag] for tag in model.classes_] for row in flatten(crf.predict_marginals(X))]
    assert_allclose(found, np.vstack(model.predict_proba(as_arrays(X))), atol=1e-4)


def test_class_weights_act_as_those_of_the_m3n_classifier():
    X, y = corpus(0)
    crf = CRF("ap", c2=5, epsilon=1e-4, max_iterations=5000, class_weight={"O": 3}, **EVERY_WEIGHT)
    model = StableM3NClassifier(0.1, kappa=0, fit_intercept=False, tol=1e-4, class_weight={"O": 3})
    expected = model.fit(as_arrays(X), y).objective_ / 0.1
    assert crf.fit(X, y).objective_ == pytest.approx(expected, rel=2e-4)


def hidden(y, share, marker=None):
    rng = np.random.default_rng(0)
    return [[marker if rng.random() < share else tag for tag in tags] for tags in y]


def test_missing_labels_are_summed_over():
    X, y = short(0, 40)
    y = hidden(y, 0.3)
    crf = CRF(c2=0.5, epsilon=1e-8).fit(X, y)

    def objective():
        weights = np.array([*crf.state_features_.values(), *crf.transition_features_.values()])
        total = 0.5 * weights @ weights
        for sentence, tags in zip(X, y):
            scores = enumerated(crf, sentence)
            agreeing = [
                s for k, s in scores.items() if all(b in (a, None) for a, b in zip(k, tags))
            ]
            total += logsumexp(list(scores.values())) - logsumexp(agreeing)
        return total

    least = objective()
    assert crf.objective_ == pytest.approx(least, rel=1e-7)
    pair = max(crf.transition_features_, key=crf.transition_features_.get)
    for step in (0.02, -0.04):
        crf.transition_features_[pair] += step
        assert objective() > least


@pytest.mark.parametrize("algorithm", ["lbfgs", "pa"])
@pytest.mark.parametrize("marker", [None, np.nan])
def test_half_the_labels_teach_most_of_what_all_do(algorithm, marker):
    (X, y), (X_test, y_test) = corpus(0, "names", 400), corpus(1, "names", 200)
    crf = CRF(algorithm).fit(X, hidden(y, 0.5, marker))
    assert sorted(crf.classes_) == sorted(TAGS) and crf.training_log_.iterations
    assert crf.score(X_test, y_test) > CRF(algorithm).fit(X, y).score(X_test, y_test) - 0.04


def test_a_sentence_without_any_label_changes_nothing():
    X, y = corpus(0)
    assert CRF().fit(X + X[:1], [*y, [None] * len(y[0])]).objective_ == CRF().fit(X, y).objective_


def test_scores_leave_out_the_tokens_without_a_label():
    true, found = [["a", None], ["b", "b"]], [["a", "a"], ["a", "b"]]
    assert metrics.flat_accuracy_score(true, found) == 2 / 3
    assert metrics.sequence_accuracy_score(true, found) == 0.5
    with pytest.raises(ValueError, match=r"y_pred\[0\]\[1\] is missing"):
        metrics.flat_accuracy_score(found, true)
    X, y = corpus(0)
    assert GridSearchCV(CRF(), {"c2": [1e4, 1]}, cv=2).fit(X, hidden(y, 0.2)).best_index_ == 1
    with pytest.raises(ValueError, match=r"y\[0\]\[0\] is missing"):
        CRF().fit(X, y).labelling_log_proba(X, hidden(y, 1))


@pytest.mark.parametrize("options", [{"c1": 0.1}, {"class_weight": {"O": 4}}])
@pytest.mark.parametrize("form", ["names", "nested"])
def test_inspection_reads_the_taggers_own_weights(form, options):
    X, y = corpus(0, form)
    crf = CRF(**options).fit(X, y)
    for label, pairs in top_features(crf, 2).items():
        weights = [w for (_, tag), w in crf.state_features_.items() if tag == label]
        assert [crf.state_features_[name, label] for name, _ in pairs] == sorted(weights)[:-3:-1]
    sentence = next(s for s in X if len(s) == 3)
    why = explain_node(crf, sentence, 1)
    assert why.classes.tolist() == crf.classes_ and why.neighbors.tolist() == [0, 2]
    assert_allclose(softmax(why.scores), as_table(crf.predict_marginals_single(sentence))[1])
    assert_allclose(why.own + why.pulls.sum(axis=0), why.scores, atol=1e-12)
    assert set(why.feature_names) - set(crf.attributes_) <= {"(class weight)"}


def test_a_tagger_with_one_label_is_explained():
    assert "only class" in repr(explain_node(CRF().fit([[["a"]]], [["x"]]), [["a"]], 0))


@pytest.mark.usual_sklearn
def test_inspection_goes_through_a_pipeline():
    spell = FunctionTransformer(lambda X: [[{"word": word} for word in words] for words in X])
    model = make_pipeline(spell, CRF(c2=0.1)).fit([["owls", "quito"]], [["O", "B-LOC"]])
    assert top_features(model, 1)["B-LOC"][0][0] == "word:quito"
    assert explain_node(model, ["owls", "quito"], 1).feature_names.tolist() == ["word:quito"]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_blocks_of_common_and_rare_features_give_the_plain_crfs_optimum(n_jobs, monkeypatch):
    """One chain is too long to be inferred beside others, and some features occur only once."""
    monkeypatch.setattr("skstruct._model.weights.chain_blocks._BLOCK_SCORES", 800)
    monkeypatch.setattr("skstruct._model.weights.chain_blocks._LEAST_BLOCK", 100)
    X, y = corpus(0, count=300)
    X, y = [flatten(X[:170]), *X[170:]], [flatten(y[:170]), *y[170:]]
    X = [[token | {f"id{i}": -2.0} for token in sentence] for i, sentence in enumerate(X)]
    weight = np.linspace(0.5, 2, len(X))
    crf = CRF(c2=0.5, epsilon=1e-7, delta=0, n_jobs=n_jobs, **EVERY_WEIGHT)
    model = CRFClassifier(fit_intercept=False, tol=1e-7).fit(as_arrays(X), y, weight)
    assert crf.fit(X, y, sample_weight=weight).objective_ == pytest.approx(model.objective_, 2e-7)
