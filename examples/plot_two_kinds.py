"""
Two kinds of node
=================

Label papers with their topic and authors with their job, in one generated network. Each kind has
its own feature columns, which are 0 for the other kind, and ``candidates`` keeps it to its own
labels. One table of label pairs then says who writes on what.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import block_diag

from skstruct import CRFClassifier, Graph
from skstruct.plotting import PairwiseDisplay

TOPICS, JOBS = np.array(["proofs", "systems", "surveys"]), np.array(["academic", "engineer"])
WRITES_ON = np.array([[0.65, 0.05, 0.3], [0.05, 0.85, 0.1]])
rng = np.random.default_rng(0)


def make_network(n_papers=300, n_authors=100):
    job, author = rng.integers(2, size=n_authors), rng.integers(n_authors, size=n_papers)
    topic = np.array([rng.choice(3, p=WRITES_ON[k]) for k in job[author]])
    papers = np.eye(3, 6)[topic] + rng.normal(scale=0.6, size=(n_papers, 6))
    authors = np.eye(2)[job] + rng.normal(size=(n_authors, 2))
    # A constant column for each kind takes the place of the intercept.
    features = block_diag(*(np.c_[rows, np.ones(len(rows))] for rows in (papers, authors)))
    wrote = np.column_stack([n_papers + author, np.arange(n_papers)])
    graph = Graph(features, wrote, candidates=[TOPICS] * n_papers + [JOBS] * n_authors)
    return graph, np.concatenate([TOPICS[topic], JOBS[job]])


(train, y_train), (test, y_test) = make_network(), make_network()
for name, changes in [("No edges", {"edges": None}), ("Linked", {})]:
    model = CRFClassifier(fit_intercept=False).fit([train.replace(**changes)], [y_train])
    is_right = model.predict([test.replace(**changes)])[0] == y_test
    print(f"{name}: papers {is_right[:300].mean():.3f}, authors {is_right[300:].mean():.3f}")

PairwiseDisplay.from_estimator(model)
plt.show()
