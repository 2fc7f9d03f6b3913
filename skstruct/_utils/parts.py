"""One object for each part of the data, whose methods give sums over that part."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Concatenate, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


class Parts(ABC, Generic[S]):
    """Data in memory is one part, and data on a cluster has one for each partition.

    A method is passed unbound, as in ``parts.total(Sweeps.measure, W, P)``. Any function of a
    module whose first parameter is such an object serves too.
    """

    local: S | None = None  # the object itself, if there is only one and it is in this process

    @abstractmethod
    def total(self, method: Callable[Concatenate[S, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Add up the parts' results: numbers, arrays, or tuples of them item by item."""

    @abstractmethod
    def send(
        self, method: Callable[Concatenate[S, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Have every part run a method that returns nothing, at the latest before the next sum."""

    @abstractmethod
    def view(
        self, method: Callable[Concatenate[S, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Parts[T]:
        """Stand for the results of a method, which a part may work out anew at each use."""


class OnePart(Parts[S]):
    """An object in this process."""

    local: S

    def __init__(self, local: S) -> None:
        self.local = local

    def total(self, method: Callable[Concatenate[S, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return method(self.local, *args, **kwargs)

    send = total

    def view(
        self, method: Callable[Concatenate[S, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Parts[T]:
        return OnePart(method(self.local, *args, **kwargs))
