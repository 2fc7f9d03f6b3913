"""Small seeded corpora, and CRFsuite itself as the reference."""

import collections

import numpy as np
import pytest

TAGS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER", "MISC"]
FORMS = {
    "flat": lambda w, n: {
        "bias": 1.0,
        "w": w,
        "-1:end": w[-1],
        "big": n > 0,
        "n": n,
        "len": len(w),
    },
    "names": lambda w, n: [w, w[0], w[0], "big" if n > 0 else "small"],
    "nested": lambda w, n: {"w": {"all": w, "parts": [w[0], w[-1]], "s": {w}, "n": {"n": n}}},
    "numpy": lambda w, n: {
        "w": np.str_(w),
        "big": np.bool_(n > 0),
        "n": np.float32(n),
        "i": np.int64(2),
    },
    "bytes": lambda w, n: {b"w": f"{w}é".encode(), "l": [w[0].encode()]},
    "mixed": lambda w, n: collections.OrderedDict(w=w) if n > 0 else {f"w:{w}", "small"},
}


def corpus(seed, form="flat", count=60):
    rng, X, y = np.random.default_rng(seed), [], []
    for size in rng.integers(1, 7, count):
        tags = (rng.integers(6) + np.cumsum(rng.choice([0, 1, 1, 1], size))) % 6
        words = [f"{(t + rng.choice([0, 0, 0, 1])) % 6}{rng.integers(12)}" for t in tags]
        X.append([FORMS[form](w, rng.normal() + t % 2 - 0.4) for w, t in zip(words, tags)])
        y.append([TAGS[t] for t in tags])
    return X, y


def peer_tagger(path):
    tagger = pytest.importorskip("pycrfsuite").Tagger()
    tagger.open(str(path))
    return tagger


def train_peer(X, y, path, algorithm="lbfgs", **params):
    trainer = pytest.importorskip("pycrfsuite").Trainer(algorithm, params, verbose=False)
    for sentence, tags in zip(X, y):
        trainer.append(sentence, tags)
    trainer.train(str(path))
    return trainer
