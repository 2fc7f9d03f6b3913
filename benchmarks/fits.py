"""Time one fit in this process, with whichever skstruct is first on the path."""

import warnings
from typing import Any

import problems
from measuring import Channel, serve, timed

import skstruct


def fit(
    problem: list[Any], estimator: str, parameters: dict[str, Any], predict: bool = False
) -> dict[str, Any]:
    """Return the least seconds of a few runs, or of one that is long. Loading code is not timed."""
    warnings.simplefilter("ignore")  # the gap is reported
    data, kind = getattr(problems, problem[0])(*problem[1:]), getattr(skstruct, estimator)
    small = problems.table("iris", "neighbours"), problems.digit_chains(20), problems.pages(1500)
    for X, y in small:
        kind(**parameters | {"max_iter": 60}).fit(X, y).predict(X)
    fits, predictions = [], []
    while len(fits) < 5 and sum(fits + predictions) < 8:
        model = kind(**parameters)
        fits.append(timed(lambda model=model: model.fit(*data))[0])
        predictions.append(timed(lambda model=model: predict and model.predict(data[0]))[0])
    return {
        "seconds": min(fits),
        "predicting": min(predictions),
        "n_iter": model.n_iter_,
        "gap": model.duality_gap_,
        "certified": bool(model.duality_gap_ <= model.tol),
    }


if __name__ == "__main__":
    serve(Channel(), fit)
