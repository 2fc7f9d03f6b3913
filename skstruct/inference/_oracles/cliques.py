"""Inference on the components that go with cliques. It is exact, whatever other graphs get."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct.inference._exact.components import Components
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.base import Accuracy, Bounds, Oracle, Scope
from skstruct.inference._oracles.entropic import EntropicOracle
from skstruct.inference._oracles.lp_qp import LpQpOracle
from skstruct.inference._oracles.potentials import write_labelling
from skstruct.inference._oracles.second_order import SecondOrderChains


class CliqueComponents:
    """Chains of order 2 have loops of their own, and the others take variable elimination."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.chains = SecondOrderChains(scope)
        others = scope.structure.with_cliques & ~self.chains.has_node
        self.others = Components(scope, others) if others.any() else None

    def best(self, theta: Potentials, labels: np.ndarray) -> np.ndarray:
        """Write their best labels to (n_nodes,) ``labels``, and return each graph's score."""
        values = self.chains.best(theta, labels)
        if self.others is not None:
            values += self.others.best(theta, labels, Limits()).lower
        return values

    def sums(self, theta: Potentials, temperature: float, sink: Sink) -> np.ndarray:
        """Give the sink these components' marginals, and return each graph's T log Z over them."""
        values = self.chains.sums(theta, temperature, sink)
        if self.others is not None:
            values += self.others.sums(theta, temperature, sink)
        return values


class TakesCliques(Oracle):
    """An oracle that adds the components with cliques to those that it solves in its own way."""

    @cached_property
    def cliques(self) -> CliqueComponents:
        return CliqueComponents(self.scope)

    def _best_with_cliques(self, theta: Potentials, labels: np.ndarray) -> np.ndarray | float:
        return self.cliques.best(theta, labels) if self.structure.n_cliques else 0.0


class MaxProductOracle(TakesCliques, LpQpOracle):
    """Sum-product inference at κ = 0: the best labelling, or on pairwise cycles the LP."""

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        lower, upper, late = super().run(theta, kappa, sink, accuracy)
        if not self.structure.n_cliques:
            return Bounds(lower, upper, late)
        labels = np.full(self.structure.n_nodes, -1, np.int32)
        values = self.cliques.best(theta, labels)
        write_labelling(sink, self.structure, theta, labels)
        return Bounds(lower + values, upper + values, late)


class SumProductOracle(TakesCliques, EntropicOracle):
    """Ω = −entropy, which is the true one on trees and on graphs with cliques."""

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        if not self.structure.n_cliques:
            return super().run(theta, kappa, sink, accuracy)
        values = self.cliques.sums(theta, float(kappa), sink)  # first, since it may refuse a graph
        lower, upper, late = super().run(theta, kappa, sink, accuracy)
        return Bounds(lower + values, upper + values, late)

    def bound_maximum(self, theta: Potentials) -> np.ndarray:
        labels = np.empty(self.structure.n_nodes, np.int32)
        return super().bound_maximum(theta) + self._best_with_cliques(theta, labels)
