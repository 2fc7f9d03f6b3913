"""One partition on its worker, with its part of the solver's state."""

from __future__ import annotations

import copy
import dataclasses
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skstruct._data.batch import Batch
from skstruct._data.labelled import Labelled
from skstruct._model.objective import Objective, Side
from skstruct._model.training import Training
from skstruct._model.weights.base import Form, Weights
from skstruct._model.weights.linear import LinearWeights
from skstruct._shards.partition import naming, read_partition
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.abilities import Abilities

Prepare = Callable[[Labelled, Callable[[Batch, Form], Weights]], Training]

# The solvers' states, by fit and partition. They change at every pass, and Dask takes what it holds
# to be constant: it would spill a state halfway through a pass, or read back an old one.
_STATES: dict[str, dict[int, dict[Any, Any]]] = {}
_ENDED: deque[str] = deque(maxlen=1000)  # a pass that was cancelled may yet begin


def forget(fit: str) -> None:
    _ENDED.append(fit)
    _STATES.pop(fit, None)


class Setup(NamedTuple):
    """Comes with every request, so that a shard that was rebuilt can serve the next."""

    fit: str  # a name of its own
    prepare: Prepare
    backend: Callable[[], Abilities]
    C: float
    classes: np.ndarray
    n_edge_features: int
    n_tables: int


class Call(NamedTuple):
    """A method of the objective or of one of its sides, smoothed if there is a temperature."""

    temperature: float | None
    side: tuple[Any, ...] | None  # its class, and the arguments after the objective
    name: str
    arguments: tuple[Any, ...]


class OfDesign(NamedTuple):
    """A method of a side's design, whose last argument is what a call to that side gives."""

    weight: Call
    name: str
    arguments: tuple[Any, ...]


def _writable(value: Any) -> Any:
    """Compiled code needs arrays that it may write to, which those off the wire need not be."""
    return np.array(value, order="C") if isinstance(value, np.ndarray) else value


class Shard:
    """Dask may copy, spill or lose it. All but the data is then built anew."""

    def __init__(self, items: list[Any], index: int) -> None:
        self.index, (self.data, self.summary) = index, read_partition(items, index)
        self.sides: dict[type, Side] = {}
        self.kept: dict[Any, Any] = {}
        self.objective: Objective | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sides": {}, "kept": {}, "objective": None}

    def __sizeof__(self) -> int:
        if self.data is None:
            return 0
        batch = self.data.batch
        parts = [part for part in (batch.features, batch.edge_features) if part is not None]
        numbers = sum(8 * x.size if isinstance(x, np.ndarray) else 12 * x.nnz for x in parts)
        return int(
            numbers + (8 * len(self.data.classes) + 100) * batch.n_nodes + 20 * len(batch.edges)
        )

    def _build(self, setup: Setup) -> Objective:
        def weights(batch: Batch, form: Form) -> Weights:
            made = LinearWeights(batch, form)
            made.n_tables = setup.n_tables  # even if all the edges are elsewhere
            return made

        assert self.data is not None
        batch, labels = self.data.batch, np.searchsorted(setup.classes, self.data.classes)
        if not len(batch.edges):
            empty = np.empty((0, setup.n_edge_features)) if setup.n_edge_features else None
            batch = dataclasses.replace(batch, edge_features=empty)
        data = Labelled(
            batch, setup.classes, labels.astype(np.int32)[self.data.labels], self.data.graph_weight
        )
        backend = setup.backend()
        objective = Objective(setup.prepare(data, weights), setup.C, backend, Threads())
        objective.require_memory("any solver", 3)
        marginals = self.kept.setdefault("marginals", objective.sink.marginals)
        objective.sink = objective.sink._replace(marginals=marginals)
        objective.oracle.kept = self.kept
        if backend.smoother is not None:
            objective.smoother.kept = self.kept
        return objective

    def _target(self, call: Call) -> Any:
        assert self.objective is not None
        objective = (
            self.objective
            if call.temperature is None
            else self.objective.smoothed(call.temperature)
        )
        if call.side is None:
            return objective
        kind = call.side[0]
        if kind not in self.sides:
            self.sides[kind] = kind(
                objective, *self.kept.setdefault(kind, copy.deepcopy(call.side[1:]))
            )
        return self.sides[kind]

    def _serve(self, call: Call | OfDesign) -> Any:
        arguments = map(_writable, call.arguments)
        if isinstance(call, Call):
            return getattr(self._target(call), call.name)(*arguments)
        design = self._target(call.weight).parts.design
        return getattr(design, call.name)(*arguments, self._serve(call.weight))

    def serve(self, setup: Setup, calls: list[Call | OfDesign]) -> tuple[Any, ...]:
        """Make some calls in order, and return those of their results that are not None."""
        if setup.fit in _ENDED:
            return ()
        self.kept = _STATES.setdefault(setup.fit, {}).setdefault(self.index, {})
        with naming(self.index):
            self.objective = self.objective or self._build(setup)
            return tuple(result for call in calls if (result := self._serve(call)) is not None)
