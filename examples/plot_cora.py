"""
One partly labelled network
===========================

Fill in the subjects of some papers in a citation network. Each of ten folds hides a tenth of the
labels, trains on the rest, and keeps the rest ``observed`` while it predicts the hidden ones.

Cora is due to McCallum, Nigam, Rennie and Seymore (2000), and this selection to LINQS (Sen et al.,
2008). It is read from ``$SKSTRUCT_DATA/cora``, or else downloaded from
https://linqs-data.soe.ucsc.edu/public/lbc/cora.tgz
"""

import os

import matplotlib.pyplot as plt
from sklearn.model_selection import cross_val_score

from skstruct import Graph, StableM3NClassifier
from skstruct.datasets import fetch_cora
from skstruct.model_selection import node_split
from skstruct.plotting import GraphDisplay

cora = fetch_cora(data_home=os.environ.get("SKSTRUCT_DATA"))
graph, subjects = cora.data[0], cora.target[0]
model = StableM3NClassifier(C=0.03, kappa=0)

X, y, folds = node_split(graph, subjects, cv=10)
accuracy = cross_val_score(model, X, y, cv=folds).mean()
baseline = cross_val_score(model, [Graph(copy.features) for copy in X], y, cv=folds).mean()
print(f"Accuracy on hidden papers: {accuracy:.3f} with citations, {baseline:.3f} without")

# %%
# The first fold. Squares are observed papers, and rings mark the mistakes among the others.

model.fit(X[:1], y[:1])
_, ax = plt.subplots(figsize=(11, 9), layout="constrained")
GraphDisplay.from_estimator(model, X[1], y[1], ax=ax, node_size=9)
plt.show()
