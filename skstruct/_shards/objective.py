"""The objective, the weights and the design as the client sees them: each sum is a request."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import scipy.sparse as sp

from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._model.objective import Objective, Side
from skstruct._model.smoothing import Smoothing
from skstruct._model.training import Training
from skstruct._model.weights.base import Form
from skstruct._model.weights.design import Design
from skstruct._model.weights.linear import LinearWeights
from skstruct._model.weights.split import SplitWeights
from skstruct._shards.cluster import Cluster
from skstruct._shards.partition import Agreement
from skstruct._shards.shard import Call, OfDesign
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Accuracy

S = TypeVar("S", bound=Side)
_MOST_MOMENTS = 1024  # features whose whole matrix of moments may travel


class Shape(NamedTuple):
    """As much of a structure as a solver that takes shards may ask for."""

    n_nodes: int
    n_edges: int
    is_forest: bool


class ShardedDesign(Design):
    """A node's weight is here the call that gives it on each shard."""

    is_local = False

    def __init__(self, weights: ShardedWeights, extra: sp.csr_array, threads: Threads) -> None:
        super().__init__(weights.matrix, weights.node_rows, extra, threads)
        self.cluster, self.sizes = weights.cluster, weights.agreement.sizes
        self.n_nodes, self.n_entries = (
            self.sizes.n_nodes,
            self.sizes.n_entries + 3 * self.sizes.n_nodes,
        )

    @property
    def moments_work(self) -> float:
        return self.sizes.moments_work if self.rows.width <= _MOST_MOMENTS else math.inf

    def _ask(self, name: str, *arguments: Any) -> np.ndarray:
        return self.cluster.ask(OfDesign(arguments[-1], name, arguments[:-1]))[-1]

    def diagonal(self, weight: np.ndarray) -> np.ndarray:
        return self._ask("diagonal", weight)

    def columns(self, chosen: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return self._ask("columns", chosen, weight)

    def block_moments(self, weight: np.ndarray) -> np.ndarray:
        return self._ask("block_moments", weight)

    def image(
        self, direction: np.ndarray, weight: np.ndarray, scores: np.ndarray | None = None
    ) -> np.ndarray:
        return self._ask("image", direction, weight)


class ShardedWeights(LinearWeights):
    """The space of weights, laid over a stand-in for the data."""

    is_sharded = True

    def __init__(self, batch: Batch, form: Form, agreement: Agreement, cluster: Cluster) -> None:
        super().__init__(batch, form)
        self.agreement, self.cluster = agreement, cluster

    @property
    def n_rows(self) -> int:
        return self.agreement.sizes.n_nodes

    @cached_property
    def is_high_dimensional(self) -> bool:
        return self.matrix.shape[1] >= self.n_rows / 10

    def design(self, extra: sp.csr_array, threads: Threads) -> Design:
        return ShardedDesign(self, extra, threads)


class _Remote:
    """Stands for the same side of every shard's objective."""

    change = None  # it shares no array with its caller

    def __init__(self, objective: ShardedObjective, side: tuple[Any, ...]) -> None:
        self._objective, self._side = objective, side

    @cached_property
    def parts(self) -> SplitWeights:
        return SplitWeights(self._objective.weights, self._objective.threads)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        kind, objective = self._side[0], self._objective

        def call(*arguments: Any) -> Any:
            request = Call(objective.temperature, self._side, name, copy.deepcopy(arguments))
            if name == "maxima" and np.array_equal(arguments[0], objective.last_maxima[0]):
                return objective.last_maxima[1]
            if name in kind.vectors:
                return request
            return (
                objective.cluster.tell(request)
                if name in kind.commands
                else objective.cluster.ask(request)[-1]
            )

        return call


class ShardedObjective(Objective):
    """Its bounds are true whatever state the shards are in, since each is one request."""

    temperature: float | None = None

    def __init__(self, training: Training, C: float, backend: Abilities, threads: Threads) -> None:
        weights = cast(ShardedWeights, training.weights)
        self.cluster = weights.cluster
        self._set_up(training, C, backend, threads)
        shape = Shape(*weights.agreement.sizes[:2], weights.agreement.is_forest)
        self.structure = cast(Structure, shape)
        self.total_weight, self.true_edges, self.true_penalty = self._ask("truth")
        self.last_maxima: list[Any] = [None, 0.0]  # some weights, and the bound at them

    def _ask(self, name: str, *arguments: Any) -> Any:
        return self.cluster.ask(Call(self.temperature, None, name, arguments))[-1]

    def require_memory(self, solver: str, n_vectors: int, n_numbers: float = 0) -> None:
        """Here there are only weights. Each shard checks its own part."""
        size = (n_vectors + 10) * self.weights.size
        require_memory(size, f"Holding the weights for {solver}", "Use fewer classes or features.")

    def inference_numbers(self, is_smoothed: bool = False) -> float:
        self.cluster.tell(Call(self.temperature, None, "require_inference", (is_smoothed,)))
        return 0.0

    def side(self, kind: type[S], *arguments: object) -> S:
        return cast(S, _Remote(self, (kind, *arguments)))

    def smoothed(self, temperature: float) -> Objective:
        smooth = copy.copy(self)
        smooth.kappa = smooth.temperature = temperature
        smooth.true_penalty = 0.0
        return smooth

    def infer(
        self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy
    ) -> tuple[float, float, float]:
        """A smoothed pass is nearly always followed by ``maxima``, which is fetched with it."""
        calls = [Call(self.temperature, None, "infer_anew", (w, accuracy))]
        if self.temperature is not None:
            calls.append(Call(None, (Smoothing,), "maxima", (w,)))
        (out[...], *sums), *maxima = self.cluster.ask(*calls)
        self.last_maxima[:] = (w.copy(), *maxima) if maxima else (None, 0.0)
        return sums[0], sums[1], sums[2]

    def mark(self) -> None:
        self.cluster.tell(Call(self.temperature, None, "mark", ()))

    def go_back(self) -> None:
        self.cluster.tell(Call(self.temperature, None, "go_back", ()))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self._ask("moments")

    def variances(self) -> np.ndarray:
        return self._ask("variances")
