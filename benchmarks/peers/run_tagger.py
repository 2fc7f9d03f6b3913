"""Run the same script with sklearn-crfsuite or with skstruct.crfsuite, from lists of dicts."""

import importlib
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measuring import peak_memory, timed

SETTINGS = {"c1": 0.1, "c2": 0.1, "all_possible_transitions": True}
MEMORY_ITERATIONS = 15  # enough to fill the history of L-BFGS on either side


def describe(sentence: list[tuple[str, str | None, str]], at: int, nested: bool) -> dict[str, Any]:
    """Return the usual features of a token: spelling and part of speech, also next door.

    Those of each neighbour are in a dict of their own if ``nested``. Their names are the same.
    """
    word = sentence[at][0]
    features = {"bias": 1.0, "last3": word[-3:], "last2": word[-2:], "digits": word.isdigit()}
    for side, place in (("", at), ("-1", at - 1), ("+1", at + 1)):
        found: dict[str, Any] = {"none": True}
        if 0 <= place < len(sentence):
            word, pos, _ = sentence[place]
            found = {"lower": word.lower(), "title": word.istitle(), "upper": word.isupper()}
            found |= {"pos": pos, "pos2": pos[:2]} if pos else {}
        if side:
            found = {side: found} if nested else {f"{side}:{k}": v for k, v in found.items()}
        features |= found
    return features


def measure(
    package: str, data: str, nested: bool, max_iterations: int = 100, budget: float = 10.0
) -> dict[str, Any]:
    """Fit, store and tag. A small fit comes first, so that all code is loaded.

    The memory is that of a short fit from a generator, before any list of dicts is built.
    """
    CRF = importlib.import_module(package).CRF
    train, test = pickle.loads(Path(data).read_bytes())
    y, y_test = ([[token[2] for token in s] for s in part] for part in (train, test))

    def sentences(part: list[Any]) -> Iterator[list[dict[str, Any]]]:
        return ([describe(s, at, nested) for at in range(len(s))] for s in part)

    few = [train[0][:3]] * 32
    CRF(max_iterations=2, **SETTINGS).fit(sentences(few), [y[0][:3]] * 32)
    before = peak_memory()
    CRF(max_iterations=MEMORY_ITERATIONS, **SETTINGS).fit(sentences(train), y)
    added = peak_memory() - before
    X, X_test = list(sentences(train)), list(sentences(test))
    times = []
    while sum(times) < budget:
        seconds, model = timed(lambda: CRF(max_iterations=max_iterations, **SETTINGS).fit(X, y))
        times.append(seconds)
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
        "added": added,
        "fit": min(times),
        "losses": [step["loss"] for step in model.training_log_.iterations],
        "accuracy": model.score(X_test, y_test),
        "size": len(stored),
        "whole": tagging(lambda m: m.predict(X_test)),
        "labels": tagging(lambda m: [m.predict_single(x) for x in X_test]) / len(X_test),
        "marginals": tagging(lambda m: [m.predict_marginals_single(x) for x in X_test])
        / len(X_test),
    }
