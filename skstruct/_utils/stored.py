"""What a pickle of an estimator holds, and the path by which it names the class."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

from sklearn.base import BaseEstimator

State = dict[str, object]
Kind = TypeVar("Kind", bound=type)

# Raise it whenever stored attributes change, and list the step up from the format before.
FORMAT_VERSION = 1
MIGRATIONS: dict[int, Callable[[type, State], State]] = {}
_KEY = "_skstruct_format"


class StoredEstimator(BaseEstimator):
    """Pickles parameters and fitted arrays under a format version, without solver state."""

    def __getstate__(self) -> State:
        state = {name: value for name, value in vars(self).items() if name != "_warm"}
        return {**state, _KEY: FORMAT_VERSION}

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
