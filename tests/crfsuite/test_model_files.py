"""Model files go both ways between skstruct and CRFsuite, and damaged ones are refused."""

import os
import pickle
import struct
import tempfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from tagged import corpus, peer_tagger, train_peer

from skstruct.crfsuite import CRF, Tagger
from skstruct.crfsuite._files.hashing import lookup3
from skstruct.crfsuite.utils import flatten

pytestmark = pytest.mark.filterwarnings("error")


def foreign(seed, count=60):
    """Names outside ASCII, of every length across the hash's blocks, with blanks and colons."""
    X, y = corpus(seed, count=count)
    X = [
        [t | {"語": "é" * int(t["w"]) if t["big"] else "", "a b:\n": {"🦉": [t["w"]]}} for t in s]
        for s in X
    ]
    return X, [[f"{tag} 地名" for tag in tags] for tags in y]


def assert_tag_alike(crf, peer, X):
    assert crf.classes_ == peer.labels()
    for sentence, tags, marginals in zip(X, crf.predict(X), crf.predict_marginals(X)):
        assert tags == peer.tag(sentence)
        expected = [[peer.marginal(label, t) for label in crf.classes_] for t in range(len(tags))]
        assert_allclose([list(row.values()) for row in marginals], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("lbfgs", {}),
        ("lbfgs", {"c1": 0.5, "c2": 0.01}),
        ("lbfgs", {"feature.possible_states": 1, "feature.possible_transitions": 1}),
        ("l2sgd", {"max_iterations": 5}),
        ("pa", {"max_iterations": 5}),
    ],
)
def test_a_file_of_crfsuites_tags_alike_and_is_written_back_unchanged(algorithm, params, tmp_path):
    train_peer(*foreign(0), tmp_path / "theirs", algorithm, **params)
    crf = CRF(model_filename=tmp_path / "theirs")
    assert_tag_alike(crf, peer_tagger(tmp_path / "theirs"), foreign(1)[0])
    assert crf.training_log_ is None
    crf.save(tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


@pytest.mark.parametrize("options", [{}, {"c1": 0.5, "c2": 0.01}, {"algorithm": "ap"}])
def test_crfsuite_tags_alike_with_the_file_that_a_fit_writes(options, tmp_path):
    crf = CRF(model_filename=str(tmp_path / "modèle"), **options).fit(*foreign(0))
    assert_tag_alike(crf, peer_tagger(tmp_path / "modèle"), foreign(1)[0])
    assert clone(crf).state_features_ == crf.state_features_
    assert clone(crf).transition_features_ == crf.transition_features_
    assert os.listdir(tmp_path) == ["modèle"]


def test_crfsuite_finds_each_of_many_names(tmp_path):
    words = [f"{i:x}" * (1 + i % 9) + "." + str(i) for i in range(5000)]
    X, y = [[[word]] for word in words], [["abc"[i % 3]] for i in range(5000)]
    CRF(c2=0.1).fit(X, y).save(tmp_path / "model")
    assert list(map(peer_tagger(tmp_path / "model").tag, X)) == y


def test_a_model_without_any_weight_goes_both_ways(tmp_path):
    CRF(c1=100).fit([[["a"], ["b"]]], [["x", "y"]]).save(tmp_path / "ours")
    train_peer([[["a"], ["b"]]], [["x", "y"]], tmp_path / "theirs", c1=100)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    opened = CRF(model_filename=tmp_path / "theirs")
    assert opened.predict_marginals_single([["a"]]) == [{"x": 0.5, "y": 0.5}]


def test_the_hash_has_the_value_that_its_author_published():
    assert lookup3([b"Four score and seven years ago"]).tolist() == [0x17770551]


def test_names_in_another_encoding_are_kept(tmp_path):
    train_peer([[[b"caf\xe9"], ["b"]]], [["x", "y"]], tmp_path / "theirs")
    crf = CRF(model_filename=tmp_path / "theirs")
    crf.save(tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert crf.predict_single([["b"]]) == ["y"]


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model"
    CRF(c1=0.1).fit(*corpus(0, count=30)).save(path)
    return path.read_bytes()


def mangled(content, rng):
    data, at = bytearray(content), int(rng.integers(len(content) - 4))
    at = at % 64 if rng.random() < 0.15 else at
    match rng.integers(6):
        case 0:
            data[at] ^= 1 << rng.integers(8)
        case 1:
            extremes = [0, 1, 2**31 - 1, 2**31, 2**32 - 1, len(content), len(content) - 2]
            struct.pack_into("<I", data, at // 4 * 4, int(rng.choice(extremes)))
        case 2:
            data[at : at + 40] = rng.bytes(len(data[at : at + 40]))
        case 3:
            data[at : at + 200] = bytes(len(data[at : at + 200]))
        case _:  # cut short or spliced, under a header that agrees with the new size
            del data[at : len(data) if rng.random() < 0.5 else at + int(rng.integers(1, 30))]
            data[4:8] = struct.pack("<I", len(data))
    return bytes(data)


def test_a_mangled_file_is_refused_unless_only_weights_or_unused_bytes_have_changed(content):
    """The format has no checksum, so nothing can tell that a weight or its label was another."""
    rng, sentence = np.random.default_rng(0), flatten(corpus(1)[0])[:20]
    original, tagger, n_refused = Tagger(), Tagger(), 0
    original.open_inmemory(content)
    end_of_weights = struct.unpack_from("<I", content, 32)[0]
    for _ in range(1000):
        data = mangled(content, rng)
        try:
            tagger.open_inmemory(data)
        except ValueError as error:
            assert "is damaged, or is not a CRFsuite model" in str(error)
            n_refused += 1
            continue
        assert set(tagger.tag(sentence)) <= set(original.labels())
        assert 0 <= tagger.marginal("O", 3) <= 1 + 1e-12
        assert tagger.info().attributes == original.info().attributes
        if data[60:end_of_weights] == content[60:end_of_weights]:
            assert tagger.info() == original.info()
    assert n_refused > 750


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[:20], "ends within its header"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data.replace(b"\n", b"\r\n"), "copied as text"),
        (lambda data: pickle.dumps(data), "looks like a pickle"),
        (lambda data: b"version https", "starts with b'version '"),
        (lambda data: data.replace(b"FOMC", b"SEMI"), "the type b'SEMI'"),
        (lambda data: data.replace(b"B-LOC", b"B-LOG"), "labels do not match their hashes"),
        (lambda data: data[:68] + struct.pack("<I", 6) + data[72:], "a label that it lacks"),
        (lambda data: data[:72] + struct.pack("<d", np.nan) + data[80:], "NaN"),
    ],
)
def test_the_error_names_the_file_and_the_damage(content, spoil, cause, tmp_path):
    (tmp_path / "ner.crfsuite").write_bytes(spoil(content))
    with pytest.raises(ValueError, match=f"ner.crfsuite' is damaged.*{cause}"):
        CRF(model_filename=tmp_path / "ner.crfsuite").predict([[{}]])


def test_a_pickle_of_an_opened_model_needs_no_file(content, tmp_path):
    (tmp_path / "model").write_bytes(content)
    X, _ = corpus(1)
    stored = pickle.dumps(CRF(model_filename=tmp_path / "model"))
    expected = CRF(model_filename=tmp_path / "model").predict(X)
    (tmp_path / "model").unlink()
    crf = pickle.loads(stored)
    assert crf.set_params(**crf.get_params()).predict(X) == expected


def test_an_opened_model_follows_its_parameter_and_a_fitted_one_does_not(content, tmp_path):
    (tmp_path / "first").write_bytes(content)
    fitted = CRF(model_filename=tmp_path / "second").fit([[["a"]]], [[7]])
    opened = CRF(model_filename=tmp_path / "first")
    assert "O" in opened.classes_
    assert opened.set_params(model_filename=tmp_path / "second").classes_ == ["7"]
    assert fitted.set_params(model_filename=tmp_path / "first").classes_ == [7]


def test_a_temporary_file_that_is_open_gets_the_model_and_keeps_its_mode(content):
    with tempfile.NamedTemporaryFile() as file:
        crf, mode = CRF(c1=0.1, model_filename=file.name), os.stat(file.name).st_mode
        assert pickle.loads(pickle.dumps(crf)).classes_ is None
        crf.fit(*corpus(0, count=30))
        assert file.read() == content and os.stat(file.name).st_mode == mode


def test_integer_labels_are_not_added_beside_the_strings_that_a_file_made_of_them(tmp_path):
    X, y = [[["a"], ["b"], ["c"]]], [np.array([1, np.nan, 2])]
    assert CRF(model_filename=tmp_path / "model").fit(X, y).classes_ == [1, 2]
    with pytest.raises(ValueError, match="label 1, but the model has '1'"):
        CRF(model_filename=tmp_path / "model").partial_fit(X, y)


def test_a_missing_file_or_folder_is_named_and_before_any_data_is_read(tmp_path):
    crf = CRF(model_filename=tmp_path / "nowhere" / "model")
    assert crf.classes_ is None
    with pytest.raises(FileNotFoundError, match="nowhere"):
        crf.predict([[{}]])
    with pytest.raises(FileNotFoundError, match="its folder does not exist"):
        crf.fit(None, None)
    with pytest.warns(UserWarning, match="no model in .*nowhere.*starts from nothing"):
        crf.partial_fit([[["a"]]], [["x"]])
    with pytest.raises(IsADirectoryError, match="is a folder"):
        CRF(model_filename=tmp_path).fit(None, None)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[["a\0b"], ["c"]]], [["x", "y"]], "the character NUL"),
        ([[["\ud800"], ["c"]]], [["x", "y"]], "cannot be written in UTF-8"),
        ([[["a"], ["c"]]], [[1, "1"]], "would be the same one"),
    ],
)
def test_a_name_that_the_format_cannot_hold_loses_neither_file_nor_fit(X, y, cause, tmp_path):
    (tmp_path / "model").write_bytes(b"the old model")
    crf = CRF(model_filename=tmp_path / "model")
    with pytest.raises(ValueError, match=cause):
        crf.fit(X, y)
    assert (tmp_path / "model").read_bytes() == b"the old model" and crf.predict(X) == y


def test_a_file_keeps_forbidden_pairs_and_says_what_it_cannot_keep(tmp_path):
    pairs = [("B-LOC", "I-LOC"), ("O", "O")]
    crf, (X, _) = CRF(forbidden_pairs=pairs).fit(*corpus(0)), corpus(1)
    crf.save(tmp_path / "model")
    assert list(map(peer_tagger(tmp_path / "model").tag, X)) == crf.predict(X)
    with pytest.warns(UserWarning, match="first or the last label"):
        crf.set_params(forbidden_pairs=[(None, "O")]).save(tmp_path / "model")
    weighted = CRF(class_weight={"MISC": 9}).fit(*corpus(0))
    with pytest.warns(UserWarning, match="no place for class_weight"):
        weighted.save(tmp_path / "model")
    opened = CRF(model_filename=tmp_path / "model")
    assert opened.predict(X) != weighted.predict(X)
    assert opened.set_params(class_weight={"MISC": 9}).predict(X) == weighted.predict(X)
    with pytest.raises(ValueError, match="a model file does not have"):
        CRF(model_filename=tmp_path / "model", class_weight="balanced").predict(X)
