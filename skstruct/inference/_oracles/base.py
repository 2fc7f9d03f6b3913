"""What all oracles share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.graphs.stopping import Stopping
from skstruct._compiled.toolchain.simd import padded
from skstruct._data.structure import Structure
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import LONG_WORK, Threads


class Accuracy(NamedTuple):
    """A graph is done when its bounds are within either tolerance, or after the sweeps."""

    relative: float
    max_sweeps: int
    per_node: float = 0.0
    settled: float = 0.0  # sum-product also ends when its marginals move by less than this


class Bounds(NamedTuple):
    """For each graph: the value of the marginals found, and a bound on the best value."""

    lower: np.ndarray
    upper: np.ndarray


def require_inference(n_numbers: float, structure: Structure, n_labels: int) -> None:
    """Refuse inference that needs more numbers than can be held."""
    require_memory(
        n_numbers,
        f"Inference on {structure.n_nodes:,} nodes and {structure.n_edges:,} edges with "
        f"{n_labels:,} classes",
        "Use fewer classes, smaller graphs or a smaller n_jobs.",
    )


class Oracle:
    """Maximises θ·μ − κΩ(μ) on every graph of a structure. Each run starts where the last ended."""

    first: int | None = 0  # the place in X of graph 0, if there is an X
    late = np.empty(0, int)  # the graphs whose search, in the last run, ran out of time

    def __init__(self, structure: Structure, n_labels: int, kappa: float, threads: Threads) -> None:
        self.structure, self.kappa, self.threads = structure, kappa, threads
        self.n_labels, self.width = n_labels, padded(n_labels)
        self.kept: dict[object, np.ndarray] = {}  # another oracle given this goes on from here
        self.work_shape = (n_labels, self.width, structure.n_edges > 0)

    def run(self, theta: Potentials, sink: Sink, accuracy: Accuracy) -> Bounds:
        """Write feasible node marginals, and add the edge marginals to the sink's totals."""
        raise NotImplementedError

    def n_numbers(self) -> float:
        """About how many numbers its runs hold, beside the sink."""
        return self.structure.n_nodes * self.width

    def mark(self) -> None:
        """Remember where the last run ended."""

    def go_back(self) -> None:
        """Have the next run start from the mark, if that would help it."""

    def regularizer_at(self, labels: np.ndarray) -> np.ndarray:
        """Ω of a labelling, for each graph."""
        return np.zeros(self.structure.n_graphs)

    def node_counting_numbers(self) -> np.ndarray:
        """How many times each node's own Ω counts when its neighbours are decided."""
        return np.ones(self.structure.n_nodes)

    def _stopping(self, exact: np.ndarray, accuracy: Accuracy) -> Stopping:
        return Stopping(
            exact,
            exact.copy(),
            float(accuracy.relative),
            accuracy.per_node * np.diff(self.structure.node_starts).astype(np.float64),
            int(accuracy.max_sweeps),
            float(accuracy.settled),
            self.threads.interrupted,
        )

    def _may_take_long(self, n_edges: int, accuracy: Accuracy) -> bool:
        return n_edges * self.n_labels * self.width * accuracy.max_sweeps > LONG_WORK
