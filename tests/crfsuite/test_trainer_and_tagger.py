"""Scripts that were written for python-crfsuite."""

import numpy as np
import pytest
from tagged import TAGS, corpus, peer_tagger, train_peer

from skstruct.crfsuite import CRF, ItemSequence, Tagger, Trainer

pytestmark = pytest.mark.filterwarnings("error")


def filled(trainer, X, y):
    for index, (sentence, tags) in enumerate(zip(X, y)):
        trainer.append(sentence, tags, group=index % 3)
    return trainer


def test_the_trainer_reaches_crfsuites_optimum(tmp_path):
    params = {"c1": 0.2, "c2": "0.05", "feature.possible_transitions": True, "feature.minfreq": 2}
    params |= {"epsilon": 1e-9, "delta": 1e-13}
    theirs = train_peer(*corpus(0, "nested"), tmp_path / "theirs", **params)
    ours = filled(Trainer(params=params, verbose=False), *corpus(0, "nested"))
    ours.train(str(tmp_path / "ours"))
    losses = [trainer.logparser.last_iteration["loss"] for trainer in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-7)
    weights = [peer_tagger(tmp_path / name).info().state_features for name in ("ours", "theirs")]
    assert weights[0] == pytest.approx(weights[1], abs=2e-3)


@pytest.mark.parametrize("algorithm", ["lbfgs", "L2SGD", "ap", "passive-aggressive", "arow"])
def test_each_algorithm_has_crfsuites_parameters_and_takes_them_all(algorithm):
    theirs = pytest.importorskip("pycrfsuite").Trainer(algorithm).get_params()
    trainer = filled(Trainer(algorithm, verbose=False), *corpus(0, count=9))
    assert {k: type(v) for k, v in trainer.get_params().items()} == {
        k: type(v) for k, v in theirs.items()
    }
    trainer.set_params(theirs | {"max_iterations": 3})
    assert trainer.get_params() == theirs | {"max_iterations": 3}
    assert all(trainer.help(name) for name in trainer.params())
    trainer.train("")
    assert trainer.logparser.last_iteration["num"] == 3


def test_a_wrong_parameter_or_sentence_is_refused_and_leaves_the_trainer_as_it_was(tmp_path):
    trainer = Trainer("ap", verbose=False)
    with pytest.raises(ValueError, match="Parameter not found: 'c1'"):
        trainer.set("c1", 1)
    with pytest.raises(ValueError, match="max_iterations must be a finite number"):
        trainer.set("max_iterations", "many")
    with pytest.raises(ValueError, match="algorithm must be one of"):
        trainer.select("sgd")
    with pytest.raises(ValueError, match="no tokens"):
        trainer.train("")
    trainer.select("lbfgs")
    trainer.append([{"a": 2.0}], ["x"])
    with pytest.raises(ValueError, match=r"xseq\[1\]\['b'\] is nan"):
        trainer.append([{"c": 3.0}, {"b": np.nan}], ["z", "z"])
    with pytest.raises(ValueError, match="xseq has 1 tokens, but yseq has 2"):
        trainer.append([{"c": 3.0}], ["z", "z"])
    trainer.append([{"b": 0.5}], ["y"])
    trainer.train(tmp_path / "model")
    expected = CRF().fit([[{"a": 2.0}], [{"b": 0.5}]], [["x"], ["y"]])
    assert CRF(model_filename=tmp_path / "model").state_features_ == expected.state_features_


def test_a_holdout_is_left_out_and_scored_and_the_trainer_goes_on_after_it(tmp_path):
    X, y = corpus(0)
    trainer = filled(Trainer(verbose=False), X, y)
    trainer.train(tmp_path / "model", holdout=0)
    rest = [[item for index, item in enumerate(part) if index % 3] for part in (X, y)]
    crf, last = CRF().fit(*rest), trainer.logparser.last_iteration
    assert last["loss"] == pytest.approx(crf.objective_, rel=1e-6)
    assert last["item_accuracy_float"] == crf.score(X[::3], y[::3])
    trainer.append(X[0], y[0])
    trainer.train("")
    expected = CRF().fit(X + X[:1], y + y[:1]).objective_
    assert trainer.logparser.last_iteration["loss"] == expected
    trainer.clear()
    with pytest.raises(ValueError, match="no tokens"):
        trainer.train("")


def test_a_subclass_hears_of_each_iteration(capsys):
    class Recorder(Trainer):
        def on_iteration(self, log, info):
            heard.append(info)

    heard = []
    trainer = filled(Recorder(), *corpus(0))
    trainer.train("")
    assert heard == trainer.logparser.iterations and "duality gap" in capsys.readouterr().out


def test_the_tagger_answers_as_crfsuites_does(tmp_path, capsys):
    path = tmp_path / "model"
    train_peer(*corpus(0), path, c1=0.1)
    theirs, ours = peer_tagger(path), Tagger()
    with ours.open(str(path)) as opened:
        assert opened is ours and ours.labels() == theirs.labels() and ours.tag() == []
        for sentence, tags in zip(*corpus(1, count=10)):
            assert ours.set(ItemSequence(sentence)) is theirs.set(sentence)
            assert ours.tag() == theirs.tag()
            assert ours.probability(tags) == pytest.approx(theirs.probability(tags), rel=1e-10)
            for tag in TAGS:
                assert ours.marginal(tag, 0) == pytest.approx(theirs.marginal(tag, 0), rel=1e-10)
        found, expected = ours.info(), theirs.info()
        assert (found.labels, found.attributes) == (expected.labels, expected.attributes)
        assert found.header.items() <= expected.header.items()
        assert found.transitions == pytest.approx(expected.transitions, abs=1e-6)
        assert found.state_features == pytest.approx(expected.state_features, abs=1e-6)
        ours.dump()
        ours.dump(tmp_path / "ours")
        theirs.dump(str(tmp_path / "theirs"))
        texts = [capsys.readouterr().out, *((tmp_path / n).read_text() for n in ("ours", "theirs"))]
        assert len({text[text.index("LABELS") :] for text in texts}) == 1
        with pytest.raises(KeyError, match="'new' is not among"):
            ours.marginal("new", 0)
        with pytest.raises(IndexError, match="pos is 99"):
            ours.marginal("O", 99)
    with pytest.raises(ValueError, match="not opened"):
        ours.tag([{}])


def test_closing_a_models_tagger_leaves_the_model_open():
    crf, (X, _) = CRF().fit(*corpus(0)), corpus(1)
    crf.tagger_.close()
    assert crf.predict_single(X[0]) == crf.tagger_.tag() == crf.predict(X)[0]
