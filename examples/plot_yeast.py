"""
Several labels a row
====================

Predict which of 14 functions each yeast gene has. Joining the labels in a tree lets the model
prefer sets of labels that occur together. C and κ are chosen on the training rows.

The data is due to Elisseeff and Weston (2001). Get it from
https://mulan.sourceforge.net/datasets-mlc.html, and save its standard split with ``numpy.savez`` as
``X_train``, ``y_train``, ``X_test`` and ``y_test`` in ``$SKSTRUCT_DATA/yeast/yeast.npz``.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import accuracy_score, hamming_loss, make_scorer
from sklearn.model_selection import GridSearchCV

from skstruct import MultiLabelClassifier, StableM3NClassifier
from skstruct.plotting import ConvergenceDisplay

path = Path(os.environ.get("SKSTRUCT_DATA", "."), "yeast", "yeast.npz")
if not path.is_file():
    raise SystemExit(
        "This example needs X_train, y_train, X_test and y_test in $SKSTRUCT_DATA/yeast/yeast.npz. "
        "Get the data from https://mulan.sourceforge.net/datasets-mlc.html"
    )
yeast = dict(np.load(path))

grid = {"estimator__C": [0.1, 0.3, 1], "estimator__kappa": [0, 0.1]}
scoring = make_scorer(hamming_loss, greater_is_better=False)

# With no pairs joined, the model is one linear SVM for each label.
for name, structure in [("Separate classifiers", []), ("Tree of labels", "tree")]:
    model = MultiLabelClassifier(StableM3NClassifier(tol=1e-2), structure)
    search = GridSearchCV(model, grid, scoring=scoring, cv=3)
    predicted = search.fit(yeast["X_train"], yeast["y_train"]).predict(yeast["X_test"])
    loss, exact = (metric(yeast["y_test"], predicted) for metric in (hamming_loss, accuracy_score))
    print(f"{name}: Hamming loss {loss:.3f}, whole sets right {exact:.3f}")

# %%
# The two bounds of the tree's final fit close in on its optimum.

ConvergenceDisplay.from_estimator(search, kind="bounds")
plt.show()
