"""What all oracles share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import NO_INDICES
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
    label_gap: float = 0.0  # the QP also ends at this relative gap, once its labels are at rest


class Bounds(NamedTuple):
    """What one run of inference proves of each graph."""

    lower: np.ndarray  # (n_graphs,): the value of the marginals found
    upper: np.ndarray  # (n_graphs,): a bound on the best value
    late: np.ndarray = NO_INDICES  # the graphs whose search ran out of time


class Scope(NamedTuple):
    """The graphs that an oracle serves, and how it is used."""

    structure: Structure
    n_labels: int
    threads: Threads
    first: int | None = 0  # the place in X of graph 0, or None if there is no X
    is_training: bool = False  # if so, a graph's rounding may depend on the other graphs
    # Holds the messages, so that another oracle that is given it goes on from where this one is.
    memory: dict[object, np.ndarray] | None = None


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

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.structure = scope.structure
        self.threads = scope.threads
        self.n_labels = scope.n_labels
        self.width = padded(scope.n_labels)
        self.work_shape = (self.n_labels, self.width, self.structure.n_edges > 0)

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        """Write feasible node marginals to the sink, and add the edge marginals to its totals."""
        raise NotImplementedError

    def n_numbers(self, kappa: float) -> float:
        """Estimate how many numbers a run holds, beside the sink."""
        return self.structure.n_nodes * self.width

    def mark(self) -> None:
        """Remember where the last run ended."""

    def go_back(self) -> None:
        """Have the next run start from the mark, if that would help it."""

    def regularizer_at(self, labels: np.ndarray) -> np.ndarray:
        """Return the (n_graphs,) values of Ω at a labelling of shape (n_nodes,)."""
        return np.zeros(self.structure.n_graphs)

    def node_counting_numbers(self) -> np.ndarray:
        """Return, for each node, how many times its own Ω counts if its neighbours are decided."""
        return np.ones(self.structure.n_nodes)

    def _stopping(self, exact: np.ndarray, accuracy: Accuracy) -> Stopping:
        return Stopping(
            exact,
            exact.copy(),
            float(accuracy.relative),
            accuracy.per_node * np.diff(self.structure.node_starts).astype(np.float64),
            int(accuracy.max_sweeps),
            float(accuracy.settled),
            float(accuracy.label_gap),
            self.threads.interrupted,
        )

    def _may_take_long(self, n_edges: int, accuracy: Accuracy) -> bool:
        return n_edges * self.n_labels * self.width * accuracy.max_sweeps > LONG_WORK
