"""
Segmenting a photograph from scribbles
======================================

Cut a cup and its saucer out of a photograph, given a few strokes on them and on the table. A random
forest learns the colours under the strokes, and scores every pixel. One minimum cut then finds the
labelling that best trades those scores against a short border along strong edges.

No stroke crosses a border, so the strokes cannot teach what a border should cost. That is set by
hand, and the potentials go straight to a backend. The photograph is by Rachel Michetti (CC0).
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import color, data, draw
from sklearn.ensemble import RandomForestClassifier

from skstruct import Graph
from skstruct.inference import ExactInference

# What it costs to part any two neighbours, and how much more if their colours are alike.
BORDER_COSTS = [1.0, 20.0]
# Each stroke is a label, 1 for the object, and the (row, column) of its two ends.
STROKES = [
    (1, (15, 120), (15, 170)),
    (1, (30, 100), (75, 165)),
    (1, (90, 120), (160, 185)),
    (1, (105, 55), (165, 100)),
    (1, (70, 215), (130, 220)),
    (0, (10, 10), (190, 15)),
    (0, (10, 285), (190, 285)),
    (0, (10, 215), (30, 270)),
    (0, (150, 38), (192, 80)),
    (0, (192, 195), (165, 260)),
]

photograph = data.coffee()[::2, ::2]
shape = photograph.shape[:2]
strokes = np.full(shape, -1)
for label, start, end in STROKES:
    strokes[draw.line(*start, *end)] = label
strokes = ndimage.grey_dilation(strokes, 3).ravel()
is_marked = strokes >= 0

graph = Graph.grid(color.rgb2lab(photograph), connectivity=8, edge_features="contrast")
forest = RandomForestClassifier(30, min_samples_leaf=5, random_state=0)
forest.fit(graph.features[is_marked], strokes[is_marked])
scores = np.log(forest.predict_proba(graph.features) + 0.01)

unary = scores.copy()
unary[is_marked, 1 - strokes[is_marked]] = -np.inf
strength = graph.edge_features @ BORDER_COSTS
pairwise = strength[:, None, None] * np.eye(2)
result = ExactInference().solve(unary, graph.edges, pairwise)

masks = {"The forest alone": scores.argmax(axis=1), "After the cut": result.labels}
masks = {title: labels.reshape(shape) for title, labels in masks.items()}
for title, mask in masks.items():
    n_pieces = ndimage.label(mask, np.ones((3, 3)))[1]
    print(f"{title}: the object covers {mask.mean():.2f} of the picture, in {n_pieces} pieces")
print(f"The cut scores {result.value:.1f} and no labelling more than {result.upper_bound:.1f}")

_, axes = plt.subplots(1, 3, figsize=(10, 2.6), layout="constrained")
axes[0].imshow(photograph)
axes[0].imshow(np.ma.masked_less(strokes.reshape(shape), 0), cmap="winter", interpolation="none")
axes[0].set(title="The strokes", xticks=[], yticks=[])
for ax, (title, mask) in zip(axes[1:], masks.items()):
    ax.imshow(np.where(mask[:, :, None], photograph, 255))
    ax.set(title=title, xticks=[], yticks=[])
plt.show()
