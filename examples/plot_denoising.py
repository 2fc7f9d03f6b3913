"""
Denoising images
================

Recover two-tone shapes from noisy pictures. Each pixel is a node, joined to its four neighbours.
The ``"contrast"`` edge features let the model smooth less where two pixels differ.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

from skstruct import Graph, StableM3NClassifier
from skstruct.plotting import GraphDisplay

rng = np.random.default_rng(0)
shapes = gaussian_filter(rng.normal(size=(20, 24, 24)), (0, 3, 3)) > 0
images = np.where(shapes, 1.0, -1.0) + rng.normal(size=shapes.shape)

grids = [Graph.grid(image, edge_features="contrast") for image in images]
pixels = [Graph(grid.features) for grid in grids]
y = [shape.ravel().astype(int) for shape in shapes]

_, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
axes[0].imshow(images[10], cmap="gray", origin="lower")
axes[0].set(title="A test image", xticks=[], yticks=[])
xy = [(column, row) for row, column in np.ndindex(24, 24)]

for ax, name, X in zip(axes[1:], ["No edges", "Grid"], [pixels, grids]):
    model = StableM3NClassifier(C=0.1, directed=False, tol=1e-2).fit(X[:10], y[:10])
    print(f"{name}: pixel error {1 - model.score(X[10:], y[10:]):.3f}")
    GraphDisplay.from_estimator(
        model, X[10], y[10], positions=xy, ax=ax, node_size=36, legend=False
    )
    ax.set_title(f"{name} (errors are ringed)")
plt.show()
