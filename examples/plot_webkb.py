"""
Web pages and links
===================

Label the pages of a university's web site after training on three others. A grid search picks C
and κ within the training schools, and an outer loop holds out each school in turn. Linked pages
mostly have *different* classes here, which the learned table of label pairs shows.

The CMU WebKB project collected and labelled the pages (Craven et al., 1998), and LINQS made this
selection (Sen et al., 2008). They are read from ``$SKSTRUCT_DATA/webkb``, or else downloaded from
https://linqs-data.soe.ucsc.edu/public/lbc/WebKB.tgz
"""

import os

import matplotlib.pyplot as plt
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

from skstruct import Graph, StableM3NClassifier
from skstruct.datasets import fetch_webkb
from skstruct.plotting import PairwiseDisplay
from skstruct.preprocessing import NodeTransformer

webkb = fetch_webkb(data_home=os.environ.get("SKSTRUCT_DATA"))
X, y = webkb.data, webkb.target

words = NodeTransformer(SelectKBest(chi2, k=500))
pipeline = Pipeline([("words", words), ("m3n", StableM3NClassifier())])
search = GridSearchCV(pipeline, {"m3n__C": [0.01, 0.04, 0.2], "m3n__kappa": [0, 0.5]}, cv=3)

accuracy = cross_val_score(search, X, y, cv=4).mean()
baseline = cross_val_score(search, [Graph(school.features) for school in X], y, cv=4).mean()
print(f"Accuracy on a new school: {accuracy:.3f} with links, {baseline:.3f} without")

# %%
# The model tuned on all four schools favours the red pairs on a link, and avoids the blue ones.

print(search.fit(X, y).best_params_)
PairwiseDisplay.from_estimator(search)
plt.show()
