"""
Chunking text
=============

Split sentences into noun phrases, verb phrases and the like, from the text files of CoNLL-2000
(Tjong Kim Sang and Buchholz, 2000). Each token becomes a dict of the words and part-of-speech tags
around it, and ``forbidden_pairs`` keeps every predicted sequence of tags well formed.

It needs ``train.txt.gz`` and ``test.txt.gz`` from
https://www.clips.uantwerpen.be/conll2000/chunking/ in ``$SKSTRUCT_DATA/conll2000``.
"""

import os
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.feature_extraction import DictVectorizer

from skstruct import Graph, StableM3NClassifier
from skstruct.datasets import read_conll
from skstruct.metrics import span_f1
from skstruct.plotting import PairwiseDisplay
from skstruct.preprocessing import NodeTransformer

folder = Path(os.environ.get("SKSTRUCT_DATA", "."), "conll2000")
if not all((folder / name).is_file() for name in ("train.txt.gz", "test.txt.gz")):
    raise SystemExit(
        "This example needs train.txt.gz and test.txt.gz in $SKSTRUCT_DATA/conll2000. "
        "Get them from https://www.clips.uantwerpen.be/conll2000/chunking/"
    )
train, y_train = read_conll(folder / "train.txt.gz")
test, y_test = read_conll(folder / "test.txt.gz")

# A window is a column (0 for words, 1 for tags), its first offset from the token, and its length.
windows = [(0, at, 1) for at in range(-2, 3)] + [(0, -1, 2), (0, 0, 2)]
windows += [(1, at, n) for n in (1, 2, 3) for at in range(-2, 4 - n)]
windows = {str(window): window for window in windows}


def describe(sentence):
    text = [["<s>", "<s>", *column, "</s>", "</s>"] for column in sentence.features.T]
    return [
        {name: " ".join(text[c][i + at : i + at + n]) for name, (c, at, n) in windows.items()}
        for i in range(2, sentence.n_nodes + 2)
    ]


vectorizer = NodeTransformer(DictVectorizer())
X_train = vectorizer.fit_transform([describe(sentence) for sentence in train])
X_test = vectorizer.transform([describe(sentence) for sentence in test])

# %%
# ``I-NP`` may only follow ``B-NP`` or ``I-NP``. ``None`` stands for the start of a sentence.

tags = sorted({tag for sentence in y_train for tag in sentence.tolist()})
inside = [tag for tag in tags if tag.startswith("I-")]
forbidden = [(a, b) for a in [None, *tags] for b in inside if a not in (b, "B" + b[1:])]

model = StableM3NClassifier(C=0.1, kappa=0, tol=0.1, forbidden_pairs=forbidden)
chained = model.fit(X_train, y_train).predict(X_test)
PairwiseDisplay.from_estimator(model)

# %%
# The baseline is the same model on tokens with no edges between them.

model = StableM3NClassifier(C=0.1, kappa=0, tol=0.1)
model.fit([Graph(sentence.features) for sentence in X_train], y_train)
separate = model.predict([Graph(sentence.features) for sentence in X_test])

for name, predicted in [("Chains", chained), ("No edges", separate)]:
    broken = sum(pair in forbidden for row in predicted for pair in pairwise([None, *row.tolist()]))
    print(f"{name}: chunk F1 {100 * span_f1(y_test, predicted):.2f}, {broken} forbidden pairs")
plt.show()
