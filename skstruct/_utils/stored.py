"""What a pickle of an estimator holds, and the path by which it names the class."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import ClassVar, Literal, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator

State = dict[str, object]
Kind = TypeVar("Kind", bound=type)


def _from_format_2(kind: type, state: State) -> State:
    if "hops" in state:  # NeighborFeatures ignored the edge features
        state |= {"weighted": False, "_relations": np.empty(0, np.int64)}
        state["_edge_feature_names"] = None
    if "transduction_" in state:  # it was fitted with the edges whose features are all 0
        state |= {"_pool": None, "_uses_weightless_edges": True}
    # A search predicted with its own values of these, and not with its model's.
    if "best_estimator_" in state:
        for name in ("forbidden_pairs", "n_jobs"):
            setattr(state["best_estimator_"], name, state[name])
    return state


# Raise it whenever stored attributes change, and list the step up from the format before.
# Format 2 adds attributes and thinned arrays, and reads the states of format 1 as they are.
FORMAT_VERSION = 3
MIGRATIONS: dict[int, Callable[[type, State], State]] = {2: _from_format_2}
_KEY = "_skstruct_format"
_THINNED = "_skstruct_thinned"


def narrowest(counts: np.ndarray) -> np.ndarray:
    """Whole numbers from 0 up, in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def _thinned(value: object) -> State | None:
    """A large array that is mostly zeros, as its other entries and the steps between them."""
    if type(value) is not np.ndarray or value.dtype.char not in "fd" or value.size < 64:
        return None
    if np.count_nonzero(value) > 0.7 * value.size:
        return None
    order: Literal["F", "C"] = "F" if value.flags.f_contiguous else "C"
    places = np.flatnonzero(flat := value.ravel(order))
    steps = narrowest(np.diff(places, prepend=0))
    return {"shape": value.shape, "order": order, "steps": steps, "values": flat[places]}


def _filled(
    shape: tuple[int, ...], order: Literal["F", "C"], steps: np.ndarray, values: np.ndarray
) -> np.ndarray:
    flat = np.zeros(math.prod(shape), values.dtype)
    flat[np.cumsum(steps, dtype=np.int64)] = values
    return flat.reshape(shape, order=order)


class StoredEstimator(BaseEstimator):
    """Pickles parameters and fitted arrays under a format version, without solver state."""

    _not_stored: ClassVar[tuple[str, ...]] = ("_warm",)

    def __getstate__(self) -> State:
        state = {name: value for name, value in vars(self).items() if name not in self._not_stored}
        thinned = {name: parts for name, value in state.items() if (parts := _thinned(value))}
        state = {name: value for name, value in state.items() if name not in thinned}
        return {**state, _KEY: FORMAT_VERSION, _THINNED: thinned}

    def __setstate__(self, state: State) -> None:
        kind, state = type(self), dict(state)
        version = state.pop(_KEY, None)
        if not isinstance(version, int) or version < 1:
            raise ValueError(
                f"This {kind.__name__} has {version!r} for its format version, so the file is "
                "damaged or was not written by skstruct."
            )
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {kind.__name__} was stored in format {version}, but this release of "
                f"skstruct reads formats up to {FORMAT_VERSION}. Upgrade skstruct to open it."
            )
        thinned = cast(dict, state.pop(_THINNED, {}))
        state |= {name: _filled(**parts) for name, parts in thinned.items()}
        for older in range(version, FORMAT_VERSION):
            state = MIGRATIONS[older](kind, state) if older in MIGRATIONS else state
        # A parameter that is newer than the model takes its default.
        for name, parameter in inspect.signature(kind).parameters.items():
            if parameter.default is not parameter.empty:
                state.setdefault(name, parameter.default)
        self.__dict__.update(state)


class _PublicPath(str):
    """Reads as the public module, but finds the module of the source in ``sys.modules``.

    pickle and skops write a class's ``__module__`` down, and :mod:`inspect` looks it up.
    """

    home: str

    def __hash__(self) -> int:
        return hash(self.home)

    def __eq__(self, other: object) -> bool:
        return other in (self.home, str(self))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


def publish(cls: Kind, module: str) -> Kind:
    """Have stored models name a class by its public path, so that its file may move."""
    path, line = _PublicPath(module), vars(cls).get("__firstlineno__")
    path.home, cls.__module__ = cls.__module__, path
    if line is not None:  # Python 3.13 forgets it when the module changes
        cls.__firstlineno__ = line  # type: ignore[attr-defined]
    return cls
