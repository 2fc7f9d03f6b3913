"""Run the same script with sklearn-crfsuite or with skstruct.crfsuite, from lists of dicts."""

import importlib
import pickle
from pathlib import Path
from typing import Any

from benchmarks.measuring import peak_memory, timed

SETTINGS = {"c1": 0.1, "c2": 0.1, "all_possible_transitions": True}


def describe(sentence: list[tuple[str, str | None, str]], at: int) -> dict[str, Any]:
    """Return the usual features of a token: spelling and part of speech, also next door."""
    word = sentence[at][0]
    features = {"bias": 1.0, "last3": word[-3:], "last2": word[-2:], "digits": word.isdigit()}
    for side, place in (("", at), ("-1:", at - 1), ("+1:", at + 1)):
        if not 0 <= place < len(sentence):
            features[f"{side}none"] = True
            continue
        word, pos, _ = sentence[place]
        found = {"lower": word.lower(), "title": word.istitle(), "upper": word.isupper()}
        found |= {"pos": pos, "pos2": pos[:2]} if pos else {}
        features |= {side + key: value for key, value in found.items()}
    return features


def measure(package: str, data: str, max_iterations: int, budget: float = 10.0) -> dict[str, Any]:
    """Fit, store and tag. A small fit comes first, so that all code is loaded."""
    CRF = importlib.import_module(package).CRF
    (X, y), (X_test, y_test) = (
        ([[describe(s, i) for i in range(len(s))] for s in part], [[t[2] for t in s] for s in part])
        for part in pickle.loads(Path(data).read_bytes())
    )
    start = peak_memory()
    CRF(max_iterations=2, **SETTINGS).fit([X[0][:3]] * 32, [y[0][:3]] * 32).predict(X[:1])
    before = peak_memory()
    times, peaks = [], []
    while sum(times) < budget:
        seconds, model = timed(lambda: CRF(max_iterations=max_iterations, **SETTINGS).fit(X, y))
        times.append(seconds)
        peaks.append(peak_memory())
    stored = pickle.dumps(model)

    def tagging(call: Any) -> float:
        """Each run has a newly opened model, so that none remembers the test words."""
        runs = []
        for _ in range(3):
            opened = pickle.loads(stored)
            opened.predict_marginals_single(X[0])
            runs.append(timed(lambda opened=opened: call(opened))[0])
        return min(runs)

    return {
        "added": peaks[0] - before,
        "loading": before - start,
        "fit": min(times),
        "losses": [step["loss"] for step in model.training_log_.iterations],
        "accuracy": model.score(X_test, y_test),
        "size": len(stored),
        "whole": tagging(lambda m: m.predict(X_test)),
        "labels": tagging(lambda m: [m.predict_single(x) for x in X_test]) / len(X_test),
        "marginals": tagging(lambda m: [m.predict_marginals_single(x) for x in X_test])
        / len(X_test),
    }
