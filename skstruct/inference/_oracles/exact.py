"""Inference over true labellings, on graphs with cycles too."""

from __future__ import annotations

import math
from functools import cached_property, partial

import numpy as np

from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct.inference._exact.components import Components
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Accuracy, Bounds, Scope
from skstruct.inference._oracles.cliques import SumProductOracle, TakesCliques
from skstruct.inference._oracles.lp_qp import label_trees
from skstruct.inference._oracles.potentials import write_labelling


class ExactOracle(TakesCliques):
    """The best labelling."""

    def __init__(self, scope: Scope, limits: Limits) -> None:
        super().__init__(scope)
        self.limits = limits

    @cached_property
    def cycles(self) -> Components:
        return Components(self.scope, self.structure.in_cyclic_component)

    def n_numbers(self, kappa: float) -> float:
        """Tables are checked once their sizes are known."""
        structure = self.structure
        if structure.is_forest:
            return self.width * structure.largest_tree
        return structure.n_nodes * (4 * self.width + 10) + 10 * structure.n_edges

    def label(self, theta: Potentials, per_node: float = 0.0) -> tuple[np.ndarray, Bounds]:
        """The labels, and bounds that are −∞ where none is allowed or none was found."""
        structure = self.structure
        labels = np.zeros(structure.n_nodes, np.int32)
        exact = label_trees(theta, structure, self.threads, labels)
        exact += self._best_with_cliques(theta, labels)
        if structure.is_forest:
            return labels, Bounds(exact, exact)
        cycles = self.cycles.best(theta, labels, self.limits, per_node)
        lower, upper = exact + cycles.lower, exact + cycles.upper
        upper = np.where(np.isclose(upper, lower, 1e-13, 0), lower, np.maximum(upper, lower))
        return labels, Bounds(lower, upper, cycles.late)

    def run(self, theta: Potentials, kappa: float, sink: Sink, accuracy: Accuracy) -> Bounds:
        labels, bounds = self.label(theta, accuracy.per_node)
        write_labelling(sink, self.structure, theta, labels)
        return bounds


class ExactEntropyOracle(SumProductOracle):
    """Ω = −entropy, by elimination on components with cycles.

    With ``skips_wide``, a graph whose pairwise cycles would take long gets the value NaN.
    """

    def __init__(self, scope: Scope, limits: Limits, skips_wide: bool = False) -> None:
        super().__init__(scope, "exact")
        self.maximum = ExactOracle(scope, limits)
        self.skips_wide = skips_wide

    def _cycle_numbers(self) -> float:
        return self.maximum.n_numbers(0.0)

    def _run_cycles(
        self,
        theta: Potentials,
        temperature: float,
        sink: Sink,
        accuracy: Accuracy,
        trees: np.ndarray,
    ) -> Bounds:
        values = trees + self.maximum.cycles.sums(theta, temperature, sink, self.skips_wide)
        return Bounds(values, values)

    def mark(self) -> None:
        """No run depends on the last."""

    def bound_maximum(self, theta: Potentials) -> np.ndarray:
        return self.maximum.label(theta)[1].upper

    def node_counting_numbers(self) -> np.ndarray:
        return np.ones(self.structure.n_nodes)

    def largest_entropy(self) -> np.ndarray:
        return math.log(self.n_labels) * np.diff(self.structure.node_starts)


def exact_abilities(backend: Abilities, limits: Limits) -> Abilities:
    """Have a backend keep to true labellings, with their entropy if its κ is above 0."""
    smoother = partial(ExactEntropyOracle, limits=limits)
    oracle = smoother if backend.kappa > 0 else partial(ExactOracle, limits=limits)
    return backend._replace(oracle=oracle, is_compiled=True, smoother=smoother, exact=limits)
