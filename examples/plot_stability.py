"""
Collective stability in one picture
===================================

Eight nodes in a ring like to agree, and only the top one has a slight preference of its own.
Reversing that preference flips every label under LP inference. Under QP inference the marginals
hardly move. Each node shows its marginal for the first label.
"""

import matplotlib.pyplot as plt
import numpy as np

from skstruct.inference import LPInference, QPInference

edges = [(i, (i + 1) % 8) for i in range(8)]
before, after = np.zeros((2, 8, 2))
before[0], after[0] = (0.1, 0), (0, 0.1)

angles = np.linspace(0, 2 * np.pi, 9)
ring = np.column_stack([np.sin(angles), np.cos(angles)])
_, axes = plt.subplots(2, 2, figsize=(6.4, 6.4), layout="constrained")

for row, name, backend, kappa in zip(axes, ["LP", "QP"], [LPInference(), QPInference()], [0, 1]):
    old, new = (backend.solve(u, edges, np.eye(2), kappa).node_marginals for u in (before, after))
    print(f"{name}: the marginals change by {np.abs(new - old).sum():.2f} in the L1 norm")
    for ax, when, marginals in zip(row, ["before", "after"], [old[:, 0], new[:, 0]]):
        ax.plot(*ring.T, color="0.6", zorder=0)
        ax.scatter(*ring[:8].T, c=marginals, s=900, cmap="coolwarm", clim=(-0.2, 1.2), ec="0.3")
        for point, marginal in zip(ring, marginals):
            ax.text(*point, f"{marginal:.2f}", ha="center", va="center")
        ax.set(title=f"{name}, κ = {kappa}: {when}", xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect=1)
        ax.set_axis_off()
plt.show()
