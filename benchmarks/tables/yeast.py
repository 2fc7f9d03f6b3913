"""Label yeast, with all pairs of its 14 labels joined."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score, hamming_loss, make_scorer
from sklearn.model_selection import GridSearchCV

from benchmarks.datasets import data_file
from benchmarks.measuring import best_time, timed
from benchmarks.report import Row, format_seconds
from skstruct import CRFClassifier, MultiLabelClassifier, StableM3NClassifier, precompile

MODELS = {
    "M³N": StableM3NClassifier(kappa=0, inference="lp", tol=1e-2),
    "CRF": CRFClassifier(tol=1e-2),
}
GRID = {"estimator__C": [0.03, 0.1, 0.3, 1.0]}


def yeast() -> Iterator[Row]:
    """Compare exact with relaxed training and prediction on multi-label data."""
    precompile()
    arrays = np.load(data_file("yeast/yeast.npz"))
    X, y, X_test, y_test = (arrays[name] for name in ("X_train", "y_train", "X_test", "y_test"))
    scoring = make_scorer(hamming_loss, greater_is_better=False)
    for name, estimator in MODELS.items():
        relaxed = MultiLabelClassifier(estimator)
        search = GridSearchCV(relaxed, GRID, scoring=scoring, cv=3, refit=False)
        C = search.fit(X, y).best_params_["estimator__C"]
        backends = {"relaxed": estimator.inference, "exact": "exact"}
        for training, backend in backends.items():
            model = MultiLabelClassifier(clone(estimator).set_params(C=C, inference=backend))
            fitting = timed(partial(model.fit, X, y))[0]
            for prediction, decoder in backends.items():
                model.set_params(estimator__inference=decoder)
                predicting, found = best_time(partial(model.predict, X_test))
                yield {
                    "Model": f"{name}, C = {C:g}",
                    "Training": training,
                    "Prediction": prediction,
                    "Whole sets right": f"{accuracy_score(y_test, found):.3f}",
                    "Hamming loss": f"{hamming_loss(y_test, found):.3f}",
                    "Fit": format_seconds(fitting),
                    "Predict": format_seconds(predicting),
                }
