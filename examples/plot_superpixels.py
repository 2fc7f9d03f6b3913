"""
Superpixels
===========

Label the regions of generated landscapes as sky, hill or lake. Sky and lake have one colour, so
only their place tells them apart. scikit-image cuts each picture into superpixels, and lists the
pairs that touch in no particular direction. ``edge_constraints`` makes that direction irrelevant.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage.graph import RAG
from skimage.segmentation import mark_boundaries, slic

from skstruct import Graph, StableM3NClassifier

COLOURS = np.array([(0.4, 0.6, 0.9), (0.3, 0.55, 0.3), (0.4, 0.6, 0.9)])
rng = np.random.default_rng(0)
row, column = np.mgrid[:64, :64]


def make_scene():
    top = rng.uniform(10, 36) + 5 * np.sin(column / 9 + rng.uniform(0, 6))
    truth = 1 * (row > top) + (row > top + rng.uniform(12, 18))
    noise = ndimage.gaussian_filter(rng.normal(scale=0.5, size=(64, 64, 3)), (2, 2, 0))
    image = np.clip(COLOURS[truth] + noise, 0, 1)
    regions = slic(image, n_segments=60, compactness=30, start_label=0)
    index, edges = np.unique(regions), np.array(RAG(regions).edges)
    layers = [*np.moveaxis(image, 2, 0), row, truth]
    *colour, height, label = (ndimage.mean(layer, regions, index) for layer in layers)
    colour, (source, target) = 10 * (np.transpose(colour) - 0.5), edges.T
    likeness = np.exp(-np.square(colour[source] - colour[target]).sum(axis=1) / 8)
    drop = (height[target] - height[source]) / 8  # reversing an edge changes its sign
    graph = Graph(colour, edges, np.column_stack([likeness, 1 - likeness, drop]))
    return graph, label.round().astype(int), image, regions


X, y, images, regions = map(list, zip(*(make_scene() for _ in range(24))))
model = StableM3NClassifier(edge_constraints=["attractive", "symmetric", "antisymmetric"], tol=1e-2)
alone = [Graph(graph.features) for graph in X]
turned = [Graph(g.features, g.edges[:, ::-1], g.edge_features * [1, 1, -1]) for g in X]
print(f"No edges: accuracy {model.fit(alone[:12], y[:12]).score(alone[12:], y[12:]):.3f}")
print(f"With edges: accuracy {model.fit(X[:12], y[:12]).score(X[12:], y[12:]):.3f}")
print(f"With the test edges reversed: accuracy {model.score(turned[12:], y[12:]):.3f}")

_, (left, right) = plt.subplots(1, 2, figsize=(7, 3.7), layout="constrained")
left.imshow(mark_boundaries(images[12], regions[12], color=(1, 1, 1)))
right.imshow(model.predict(X[12:13])[0][regions[12]], cmap="Set2", vmin=0, vmax=7)
left.set(title="A test picture", xticks=[], yticks=[])
right.set(title="Predicted sky, hill and lake", xticks=[], yticks=[])
plt.show()
