"""What the excessive gap technique needs of the data, beside passes of sum-product."""

from __future__ import annotations

import numpy as np

from skstruct._model.objective import Side


class Smoothing(Side):
    def _spread(self) -> np.ndarray:
        """Give the sink the marginals of greatest entropy, and bound each graph's."""
        objective, loss = self.objective, self.objective.training.loss
        theta = objective.potentials(objective.weights.zeros())
        theta = theta._replace(loss=loss._replace(scale=0 * loss.scale))
        accuracy = objective.accuracy(
            1e-3 * objective.total_weight, 100 if len(loss.log_mask) else 1
        )
        return objective.smoothed(1.0).oracle.run(theta, objective.cleared_sink(), accuracy).upper

    def largest_entropy(self) -> float:
        objective, has_log_mask = self.objective, len(self.objective.training.loss.log_mask) > 0
        return objective.total(
            self._spread() if has_log_mask else objective.smoother.largest_entropy()
        )

    def uniform_weights(self) -> np.ndarray:
        """w(μ) at the marginals of greatest entropy."""
        self._spread()
        self.objective.collect(w := self.objective.weights.zeros())
        return w

    def lipschitz(self) -> float:
        """C Σ s_g (R_g / 2)², where R_g bounds ‖f(y) − f(y′)‖ on graph g.

        The paper has R_g for R_g / 2, but two distributions differ by a transfer of mass that is
        half their L1 distance.
        """
        structure, weights = self.objective.structure, self.objective.weights
        graph = structure.graph_of_node
        nodes = np.bincount(graph, np.sqrt(weights.node_norms), structure.n_graphs)
        edges = np.bincount(graph[structure.edges[:, 0]], np.sqrt(weights.edge_norms), len(nodes))
        return self.objective.total((nodes**2 + edges**2) / 2)

    def maxima(self, w: np.ndarray) -> float:
        """Bound the weighted sum of the loss-augmented maxima, without any entropy."""
        objective = self.objective
        return objective.total(objective.smoother.bound_maximum(objective.potentials(w)))
