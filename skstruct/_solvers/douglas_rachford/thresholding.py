"""The L1 penalty and the signs of attractive tables, as one more block of Douglas-Rachford.

The linear solve finds smooth weights x, which a penalty d ties to a copy z that has exact zeros.
Their multiplier u lies within the threshold. Features may differ in size by many powers of ten, so
each feature and each table has a d of its own, which adapts as those of the nodes and edges do.
"""

from __future__ import annotations

import numpy as np

from skstruct._model.penalty import DualWeights
from skstruct._model.weights.split import SplitWeights

_STRIDE = 1.7
_LARGEST_RATIO = 4.0  # by whose root a penalty may change at once


class Thresholding:
    """z and u are the ``w`` and the ``rest`` of some dual weights.

    An array over rows has an entry for each row of the nodes' block, and then one for each table.
    """

    def __init__(self, dual_weights: DualWeights, split: SplitWeights) -> None:
        assert dual_weights.rest is not None
        self.dual_weights = dual_weights
        self.split = split
        self.weights = weights = dual_weights.penalty.weights
        self.z, self.u = dual_weights.w, dual_weights.rest
        self.before: tuple[np.ndarray, np.ndarray] | None = None  # z and u as the window opened
        self.has_copy = np.append(np.zeros(weights.nodes.n_rows, bool), weights.edges.is_attractive)
        self.has_copy |= dual_weights.penalty.threshold > 0
        self.row_penalty = np.zeros(len(self.has_copy))
        self.penalty = weights.zeros()  # d, for each weight

    def _row_norms(self, vector: np.ndarray) -> np.ndarray:
        blocks = (block.of(vector) for block in self.weights.blocks)
        return np.sqrt(np.concatenate([np.einsum("ij,ij->i", rows, rows) for rows in blocks]))

    def adapt(self, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Set the penalties, given how stiff the data makes each row.

        Returns 1 + d for each row of W, and for each of P.
        """
        if self.before is None:
            rows = np.sqrt(1 + curvature)
        else:
            moved = self.row_penalty * self._row_norms(self.z - self.before[0]) + 1e-100
            pushed = self._row_norms(self.u - self.before[1]) + 1e-100
            ratio = np.clip(pushed / moved, 1 / _LARGEST_RATIO, _LARGEST_RATIO)
            rows = np.clip(self.row_penalty * np.sqrt(ratio), 1.0, 1 + curvature)
        self.row_penalty = rows * self.has_copy
        self.before = self.z.copy(), self.u.copy()
        nodes, tables = np.split(self.row_penalty, [self.weights.nodes.n_rows])
        self.weights.nodes.of(self.penalty)[...] = nodes[:, None]
        self.weights.edges.of(self.penalty)[...] = tables[:, None]
        self.on_W = 1 + np.append(nodes, tables[self.split.table_of_column])
        self.on_P = 1 + tables
        return self.on_W, self.on_P

    def pull(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the W and the P of d·z − u, which is what draws x to z."""
        self.whole_pull = self.penalty * self.z - self.u
        self.pull_W, self.pull_P = self.split.split_centred(self.whole_pull)
        return self.pull_W, self.pull_P

    def step(self, W: np.ndarray, P: np.ndarray) -> None:
        """Move z and u, given the solution under the last pull.

        The data has no hold on what all labels share, so that part of x follows the pull alone.
        """
        x = self.weights.zeros()
        W = W - self.pull_W / self.on_W[:, None]
        P = P - self.pull_P / self.on_P[:, None]
        self.split.join(W, P, x)
        x += self.whole_pull / (1 + self.penalty)
        self.weights.edges.tie(self.weights.edges.of(x))
        pushed = self.u + self.penalty * (self.z + _STRIDE * (x - self.z))
        self.dual_weights.limit_rest(pushed)
        self.z[...] = np.divide(pushed - self.u, self.penalty, out=x, where=self.penalty > 0)
