"""Models stored by every release still open, and predict as they did."""

import inspect
import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score
from stored_models.make import MODELS, marginals, samples

import skstruct
from skstruct import inference
from skstruct._utils import stored as storing
from skstruct._utils.stored import FORMAT_VERSION

FOLDER = Path(__file__).parents[1] / "stored_models"
FILES = sorted(FOLDER.glob("format_*/*.pickle"))
PUBLIC = ("crfsuite", "inference", "kernels", "metrics", "preprocessing")
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def test_the_current_format_has_a_model_of_each_kind():
    assert {path.stem for path in FOLDER.glob(f"format_{FORMAT_VERSION}/*.pickle")} == set(MODELS)


@each_file
def test_a_stored_model_predicts_as_it_did(path):
    record = json.loads((path.parent / "expected.json").read_text())
    model, X = pickle.loads(path.read_bytes()), samples(path.stem, **record["data"])
    expected = record["models"][path.stem]
    assert np.array(list(model.predict(X))).tolist() == expected["labels"]
    assert_allclose(marginals(model, X), expected["marginals"], atol=5e-3)


@each_file
def test_a_pickle_names_nothing_private_or_compiled(path):
    fresh = pickle.dumps(pickle.loads(path.read_bytes()))
    for stored in (path.read_bytes(), fresh):
        words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
        modules = {word for word in words if word.startswith(("skstruct", "numba"))}
        assert modules and "_skstruct_format" in words
        assert modules <= {"skstruct", *(f"skstruct.{name}" for name in PUBLIC)}


@each_file
def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    model = pickle.loads(path.read_bytes())
    with monkeypatch.context() as future:
        future.setattr("skstruct._utils.stored.FORMAT_VERSION", FORMAT_VERSION + 1)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match=f"stored in format {FORMAT_VERSION + 1}.*Upgrade"):
        pickle.loads(stored)


@pytest.mark.parametrize(
    "name",
    ["search", "multi_label", "sparse_poly", "thinned", "crfsuite", "cliques", "edge_kernel"],
)
def test_composite_models_round_trip_through_skops(name):
    skops = pytest.importorskip("skops.io")
    folder = FOLDER / f"format_{FORMAT_VERSION}"
    record = json.loads((folder / "expected.json").read_text())
    stored = skops.dumps(pickle.loads((folder / f"{name}.pickle").read_bytes()))
    untrusted = skops.get_untrusted_types(data=stored)
    # skops asks for trust in scipy's sparse matrices too, as it does for those of SVC.
    assert all(kind.startswith(("skstruct.", "scipy.sparse.")) for kind in untrusted)
    predicted = skops.loads(stored, trusted=untrusted).predict(samples(name, **record["data"]))
    assert np.array(list(predicted)).tolist() == record["models"][name]["labels"]


def test_a_stored_search_still_scores_by_its_node_scorer():
    folder = FOLDER / "format_1"
    X = samples("scored_search", **json.loads((folder / "expected.json").read_text())["data"])
    search = pickle.loads((folder / "scored_search.pickle").read_bytes())
    y = [list("aabbcc")] * len(X)
    expected = f1_score(np.concatenate(y), np.concatenate(search.predict(X)), average="macro")
    assert search.score(X, y) == pytest.approx(expected)


def test_an_older_format_goes_through_each_later_migration_in_turn(monkeypatch):
    stored = pickle.dumps(skstruct.CRFClassifier(C=2))
    monkeypatch.setattr(storing, "FORMAT_VERSION", FORMAT_VERSION + 3)
    for step, change in (0, lambda C: C + 1), (2, lambda C: C * 10):
        monkeypatch.setitem(
            storing.MIGRATIONS, FORMAT_VERSION + step, lambda _, s, f=change: s | {"C": f(s["C"])}
        )
    assert pickle.loads(stored).C == 30


def test_a_parameter_that_is_newer_than_a_model_takes_its_default():
    model = skstruct.StableM3NClassifier(C=2)
    del model.kappa
    assert pickle.loads(pickle.dumps(model)).get_params() == type(model)(C=2).get_params()


def test_a_state_without_a_version_is_called_damaged():
    with pytest.raises(ValueError, match="damaged"):
        skstruct.CRFClassifier().__setstate__({"C": 1.0})


@pytest.mark.parametrize("module", [skstruct, inference])
def test_a_class_shows_its_source_and_is_stored_by_its_public_path(module):
    for name in module.__all__:
        kind = getattr(module, name)
        if isinstance(kind, type) and kind is not skstruct.Graph:
            assert f"\nclass {name}" in f"\n{inspect.getsource(kind)}"
            assert pickle.dumps(kind, 0).startswith(f"c{module.__name__}\n{name}\n".encode())
            assert all(pickle.loads(pickle.dumps(kind, protocol)) is kind for protocol in range(6))
