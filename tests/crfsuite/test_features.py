"""Every form of a token is read as python-crfsuite reads it, and nothing is kept of it."""

import collections
import pickle
import sys
import weakref

import numpy as np
import pytest
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from tagged import corpus, train_peer

from skstruct.crfsuite import CRF, ItemSequence, metrics
from skstruct.crfsuite._features import Vocabulary, no_tokens
from skstruct.crfsuite._sentences import as_dicts

pytestmark = pytest.mark.filterwarnings("error")
TEXTS = ["", "a", "b", "a:b", ":", "b:", "é"]


def random_part(rng, depth):
    """Names collide in every way that colons allow."""
    texts = [TEXTS[i] for i in rng.integers(len(TEXTS), size=rng.integers(4))]
    if depth == 0 or rng.random() < 0.2:
        return [list, tuple, set, lambda names: np.array(names, str)][rng.integers(4)](texts)
    values = [
        lambda: random_part(rng, depth - 1),
        lambda: random_part(rng, depth - 1),
        lambda: [str, np.str_, str.encode][rng.integers(3)](TEXTS[rng.integers(len(TEXTS))]),
        lambda: [bool, np.bool_, int, float, np.float32, np.int8][rng.integers(6)](rng.integers(3)),
    ]
    kind = dict if rng.random() < 0.8 else collections.OrderedDict
    keys = [text if rng.random() < 0.8 else text.encode() for text in texts]
    return kind((key, values[rng.integers(4)]()) for key in keys)


def flattened(part, prefix, out):
    def text(name):
        return name.decode() if isinstance(name, bytes) else str(name)

    for key, value in part.items() if isinstance(part, dict) else ((name, 1) for name in part):
        if isinstance(value, (str, bytes)):
            out[f"{prefix}{text(key)}:{text(value)}"] += 1
        elif np.iterable(value):
            flattened(value, f"{prefix}{text(key)}:", out)
        else:
            out[prefix + text(key)] += float(value)
    return out


@pytest.mark.parametrize("seed", range(5))
def test_any_nesting_gives_the_names_and_sums_of_a_plain_recursion(seed):
    rng = np.random.default_rng(seed)
    sentence = [random_part(rng, 3) for _ in range(200)]
    expected = [dict(flattened(token, "", collections.Counter())) for token in sentence]
    assert ItemSequence(sentence).items() == expected
    names = sorted({name for token in expected for name in token})[::2]
    vocabulary, tokens = Vocabulary(names), no_tokens()
    vocabulary.read(sentence, "xseq", tokens)
    known = [{name: token[name] for name in names if name in token} for token in expected]
    assert as_dicts(vocabulary.as_matrix(tokens), names) == known


@pytest.mark.parametrize("min_freq", [0, 3])
def test_a_repeated_feature_counts_each_time_as_in_crfsuite(min_freq, tmp_path):
    X, y = corpus(0, "names")
    X = [[{"w": [*token, token[0]], f"w:{token[0]}": 0.5} for token in s] for s in X]
    exact = {"epsilon": 1e-10, "delta": 1e-13}
    peer = train_peer(X, y, tmp_path / "model", **exact, **{"feature.minfreq": min_freq})
    for form in (X, map(ItemSequence, X)):
        crf = CRF(min_freq=min_freq, **exact).fit(form, y)
        assert crf.objective_ == pytest.approx(peer.logparser.last_iteration["loss"], rel=1e-7)


def test_the_m3n_takes_a_repeated_feature_as_one_with_the_sum_for_its_value():
    X, y = corpus(0, "names")
    repeated = [[token * 4 for token in sentence] for sentence in X]
    summed = [[dict(collections.Counter(token)) for token in sentence] for sentence in repeated]
    one, other = (CRF("pa").fit(form, y) for form in (repeated, summed))
    assert one.state_features_ == other.state_features_ and one.score(repeated, y) > 0.85


def test_a_generator_is_encoded_as_it_comes():
    class Token(dict):
        __hash__ = object.__hash__

    def sentences(X):
        for sentence in X:
            assert len(alive) <= 18  # three sentences
            tokens = list(map(Token, sentence))
            alive.update(tokens)
            yield tokens

    (X, y), alive = corpus(0, "nested"), weakref.WeakSet()
    crf = CRF().fit(sentences(X), iter(y))
    assert crf.state_features_ == CRF().fit(X, y).state_features_
    assert crf.predict(sentences(X)) == crf.predict(X)
    assert crf.partial_fit(sentences(X), iter(y)).n_iter_ > 0


def test_reading_holds_no_reference_to_a_token():
    word, number = "".join(["ow", "l"]), np.float32(2)
    inner = {"w": word, "n": number, "l": [word], "t": (word,)}
    crf = CRF().fit([[{"w": "a", "in": {"w": "b"}}, {}]], [["x", "y"]])
    parts = word, number, inner, inner["l"], inner["t"]
    before = list(map(sys.getrefcount, parts))
    for _ in range(10):
        crf.predict_single([inner, {"in": inner}])
        with pytest.raises(TypeError):
            crf.predict_single([{"in": inner, "bad": None}])
    assert list(map(sys.getrefcount, parts)) == before


def test_a_token_that_holds_itself_is_an_error():
    token = {}
    token["next"] = token
    with pytest.raises(RecursionError):
        CRF().fit([[token]], [["x"]])


def test_tagging_new_keys_does_not_grow_the_model_without_end():
    crf = CRF().fit([[{"w": "a"}, {"w": "b"}]], [["x", "y"]])
    crf.predict([[{f"key{i}": "a"}] for i in range(20_000)])
    assert len(crf._model.vocabulary.root.inner) <= 10_000
    assert crf.predict_single([{"w": "b"}]) == ["y"]


def test_one_letter_tags_may_be_a_string():
    X, y = [[{"char": char} for char in text] for text in ("acat", "mydog")], ["SBME", "BEBME"]
    crf = CRF(c2=0.01).fit(X, y)
    assert crf.predict(X) == list(map(list, y))
    assert crf.score(X, y) == metrics.sequence_accuracy_score(y, crf.predict(X)) == 1
    assert crf.tagger_.tag(X[0]) and crf.tagger_.probability("SBME") > 0.5


@pytest.mark.parametrize("name", ["LBFGS", "averaged-perceptron", "Passive-Aggressive", "AROW"])
def test_an_algorithm_may_be_spelled_as_crfsuite_allows(name):
    expected = CRF("lbfgs" if name == "LBFGS" else "ap").fit(*corpus(0)).objective_
    assert CRF(name).fit(*corpus(0)).objective_ == expected


@pytest.mark.parametrize("cv", [KFold(3, shuffle=True, random_state=0), LeaveOneOut()])
@pytest.mark.parametrize("length", [None, 1])
def test_cross_val_predict_gives_each_sentence_the_tagging_of_its_fold(cv, length):
    X, y = ([items[:length] for items in part] for part in corpus(0, count=9))
    found = cross_val_predict(CRF(), X, y, cv=cv)
    for train, test in cv.split(X):
        crf = CRF().fit([X[i] for i in train], [y[i] for i in train])
        assert found[test].tolist() == [crf.predict_single(X[i]) for i in test]


def test_predictions_equal_lists_and_take_a_mask():
    crf, (X, _) = CRF().fit(*corpus(0)), corpus(1, count=4)
    for found, one in [
        (crf.predict(X), crf.predict_single),
        (crf.predict_marginals(X), crf.predict_marginals_single),
    ]:
        found, expected = pickle.loads(pickle.dumps(found)), list(map(one, X))
        assert (found == expected) is True and found.tolist() == expected
        assert found[np.arange(4) % 2 == 1] == found[[1, 3]] == found[1::2] == expected[1::2]
        assert found[np.int64(2)] == expected[2] and found[[]] == []
        assert np.asarray(found).shape == (4,)
        assert np.concatenate(found).tolist() == [item for items in expected for item in items]


def test_numpy_takes_predictions_of_one_length_for_a_table():
    crf, X = CRF().fit(*corpus(0)), [[{"w": "01"}, {"w": "11"}]] * 3
    found, expected = crf.predict(X), [crf.predict_single(X[0])] * 3
    assert np.array(found).shape == np.shape(found) == (3, 2) and np.array_equal(found, expected)


def test_flat_lists_of_tags_are_not_scored_letter_by_letter():
    with pytest.raises(TypeError, match=r"y_true\[1\] is the single tag 'B-PER'"):
        metrics.flat_accuracy_score(["O", "B-PER"], ["O", "B-LOC"])
    assert metrics.flat_accuracy_score(["BE", "S"], ["SS", "S"]) == 1 / 3
