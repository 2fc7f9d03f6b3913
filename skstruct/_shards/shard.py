"""One partition on its worker, with its part of the solver's state."""

from __future__ import annotations

import copy
import dataclasses
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skstruct._data.summary import DataSummary
from skstruct._model.criteria import Criterion
from skstruct._model.data_term import LocalTerm
from skstruct._model.training import LocalData
from skstruct._model.weights.form import Form
from skstruct._shards.partition import naming, read_partition
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.abilities import Abilities


@dataclasses.dataclass
class State:
    """What a fit has done on one partition so far."""

    memory: dict[object, np.ndarray] = dataclasses.field(default_factory=dict)  # of the workspace
    arguments: dict[object, Any] = dataclasses.field(default_factory=dict)  # of attached objects


# By fit and partition. A state changes at every pass, and Dask takes what it holds to be constant:
# it would spill one halfway through a pass, or read back an old one. So they are kept here.
_STATES: dict[str, dict[int, State]] = {}
_ENDED: deque[str] = deque(maxlen=1000)  # a pass that was cancelled may yet begin


def forget(fit: str) -> None:
    _ENDED.append(fit)
    _STATES.pop(fit, None)


class Setup(NamedTuple):
    """Comes with every request, so that a shard that was rebuilt can serve the next."""

    fit: str  # a name of its own
    criterion: Criterion
    form: Form
    summary: DataSummary  # of all the partitions
    C: float
    unit: float
    backend: Abilities


class Host:
    """A shard's data term, and the objects that solvers have attached to it."""

    def __init__(self, term: LocalTerm, state: State) -> None:
        self.term = term
        self.state = state
        self.attached: dict[object, Any] = {}

    def attach(self, kind: Callable[..., Any], term: LocalTerm, arguments: tuple[Any, Any]) -> Any:
        """Return the object of some kind, making it from its arguments as it last left them."""
        if kind not in self.attached:
            args, kwargs = self.state.arguments.setdefault(kind, copy.deepcopy(arguments))
            self.attached[kind] = kind(term, *args, **kwargs)
        return self.attached[kind]


Request = Callable[[Host], Any]


class Shard:
    """Dask may copy, spill or lose it. All but the data is then built anew."""

    def __init__(self, items: list[Any], index: int) -> None:
        self.index = index
        self.data, self.report = read_partition(items, index)
        self.host: Host | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"host": None}

    def __sizeof__(self) -> int:
        if self.data is None:
            return 0
        batch = self.data.batch
        cliques, _, clique_features, _ = batch.cliques or [None] * 4
        offsets = None if batch.offsets is None else batch.offsets.values
        arrays = batch.features, batch.edge_features, cliques, clique_features, offsets
        parts = [part for part in arrays if part is not None]
        numbers = sum(8 * x.size if isinstance(x, np.ndarray) else 12 * x.nnz for x in parts)
        return int(
            numbers + (8 * len(self.data.classes) + 100) * batch.n_nodes + 20 * len(batch.edges)
        )

    def serve(self, setup: Setup, requests: list[Request], digest: str) -> Any:
        """Answer some requests in order, and return the last answer.

        ``digest`` is that of the partition when the fit began.
        """
        if self.data is None or self.report is None or self.report.digest != digest:
            raise ValueError(
                f"Partition {self.index} was lost and read again, and it has changed since the fit "
                "began. A bag must give the same graphs each time: seed whatever is random in it, "
                "and leave its files as they are during the fit."
            )
        if setup.fit in _ENDED:
            return None
        state = _STATES.setdefault(setup.fit, {}).setdefault(self.index, State())
        with naming(self.index):
            if self.host is None:
                classes = setup.summary.classes
                place = np.searchsorted(classes, self.data.classes).astype(np.int32)
                labelled = self.data._replace(classes=classes, labels=place[self.data.labels])
                data = LocalData(labelled, setup.criterion, setup.form, setup.summary)
                term = data.term(setup.C, setup.unit, setup.backend, Threads(), state.memory)
                self.host = Host(term, state)
            answers = [request(self.host) for request in requests]
        return answers[-1]
