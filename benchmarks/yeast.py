"""Exact against relaxed training and prediction on yeast, with all pairs of its 14 labels joined.

Writes benchmarks/results/yeast.rst.
"""

import numpy as np
from common import (
    best_time,
    data_file,
    describe_hardware,
    format_seconds,
    rst_table,
    timed,
    use_one_thread,
    write_result,
)
from sklearn.base import clone
from sklearn.metrics import accuracy_score, hamming_loss, make_scorer
from sklearn.model_selection import GridSearchCV

from skstruct import CRFClassifier, MultiLabelClassifier, StableM3NClassifier, precompile

MODELS = {
    "M³N": StableM3NClassifier(kappa=0, inference="lp", tol=1e-2),
    "CRF": CRFClassifier(tol=1e-2),
}
GRID = {"estimator__C": [0.03, 0.1, 0.3, 1.0]}


def main() -> None:
    """Choose C for each relaxed model on the training rows, and keep it for the exact one."""
    use_one_thread()
    precompile()
    X, y, X_test, y_test = (
        np.load(data_file("yeast/yeast.npz"))[name]
        for name in ("X_train", "y_train", "X_test", "y_test")
    )
    scoring, rows = make_scorer(hamming_loss, greater_is_better=False), []
    for name, estimator in MODELS.items():
        search = GridSearchCV(
            MultiLabelClassifier(estimator), GRID, scoring=scoring, cv=3, refit=False
        )
        C = search.fit(X, y).best_params_["estimator__C"]
        backends = {"relaxed": estimator.inference, "exact": "exact"}
        for training, backend in backends.items():
            model = MultiLabelClassifier(clone(estimator).set_params(C=C, inference=backend))
            fitting = format_seconds(timed(lambda model=model: model.fit(X, y))[0])
            for prediction, decoder in backends.items():
                model.set_params(estimator__inference=decoder)
                seconds, found = best_time(lambda model=model: model.predict(X_test))
                scores = (
                    f"{metric(y_test, found):.3f}" for metric in (accuracy_score, hamming_loss)
                )
                times = fitting, format_seconds(seconds)
                rows.append([f"{name}, C = {C:g}", training, prediction, *scores, *times])
                print(*rows[-1], flush=True)
    header = [
        "Model",
        "Training",
        "Prediction",
        "Whole sets right",
        "Hamming loss",
        "Fit",
        "Predict",
    ]
    method = f"Measured by ``python benchmarks/yeast.py`` on {describe_hardware()}."
    print(f"Wrote {write_result('yeast', rst_table(header, rows), method)}")


if __name__ == "__main__":
    main()
