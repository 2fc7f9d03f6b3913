"""Models stored by every release still open, and predict as they did."""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from stored_models.make import MODELS, samples

from skstruct._utils.stored import FORMAT_VERSION

FOLDER = Path(__file__).parent / "stored_models"
FILES = sorted(FOLDER.glob("format_*/*.pickle"))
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
    assert_allclose(list(model.predict_proba(X)), expected["marginals"], atol=5e-3)


@each_file
def test_a_pickle_names_nothing_private_or_compiled(path):
    fresh = pickle.dumps(pickle.loads(path.read_bytes()))
    for stored in (path.read_bytes(), fresh):
        words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
        modules = {word for word in words if word.startswith(("skstruct", "numba"))}
        assert "skstruct" in modules and "_skstruct_format" in words
        assert modules <= {"skstruct", "skstruct.inference", "skstruct.preprocessing"}


@each_file
def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    model = pickle.loads(path.read_bytes())
    with monkeypatch.context() as future:
        future.setattr("skstruct._utils.stored.FORMAT_VERSION", FORMAT_VERSION + 1)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match=f"stored in format {FORMAT_VERSION + 1}.*Upgrade"):
        pickle.loads(stored)


@pytest.mark.parametrize("name", ["search", "multi_label", "sparse_poly"])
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
