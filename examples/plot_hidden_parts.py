"""
Hidden parts on a grid
======================

Find small crosses in noise. The labels say only which pixels belong to a cross, and a plain model
can only learn that those lie together. Given five hidden states for that class, a latent model
finds the centre and the four arms, and learns which lies next to which.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import binary_dilation

from skstruct import Graph, LatentClassifier, StableM3NClassifier

rng = np.random.default_rng(0)


def draw_crosses():
    centres = np.zeros((12, 12), bool)
    corners = np.array([(0, 0), (0, 6), (6, 0), (6, 6)])
    centres[tuple((corners + rng.integers(1, 5, (4, 2))).T)] = True
    return binary_dilation(centres)


masks = [draw_crosses() for _ in range(40)]
images = [mask + rng.normal(scale=0.6, size=mask.shape) for mask in masks]
X = [Graph.grid(image, edge_features="direction") for image in images]
y = [np.where(mask, "cross", "ground").ravel() for mask in masks]

plain = StableM3NClassifier(C=0.1, tol=1e-2).fit(X[:20], y[:20])
latent = LatentClassifier(plain, n_states={"cross": 5}).fit(X[:20], y[:20])
for name, model in [("Plain", plain), ("Five parts", latent)]:
    print(f"{name}: pixel error {1 - model.score(X[20:], y[20:]):.3f}")

pictures = {
    "A test image": (images[20], "gray"),
    "The plain model": (plain.predict(X[20:21])[0] == "cross", "gray"),
    "The latent model's states": (latent.predict_states(X[20:21])[0], "nipy_spectral_r"),
}
_, axes = plt.subplots(1, 3, figsize=(9, 3.3), layout="constrained")
for ax, (title, (picture, colours)) in zip(axes, pictures.items()):
    ax.imshow(picture.reshape(12, 12), cmap=colours)
    ax.set(title=title, xticks=[], yticks=[])
plt.show()
