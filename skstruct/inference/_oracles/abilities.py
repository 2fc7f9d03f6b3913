"""What a backend declares of itself. Solvers and decoders know it by this alone."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import NamedTuple

from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.base import Accuracy, Oracle, Scope
from skstruct.inference._oracles.entropic import EntropicOracle


class Omega(enum.Enum):
    """The term that κ weighs."""

    NONE = "LP"
    SQUARES = "QP"
    ENTROPY = "sum-product"
    UNKNOWN = "a user's own"


class Abilities(NamedTuple):
    """A backend at one κ."""

    name: Callable[[], str]
    kappa: float  # as the backend acts on it
    omega: Omega
    oracle: Callable[[Scope], Oracle]
    is_compiled: bool = False  # so it is safe in threads, and solvers may run its steps themselves
    accuracy: Accuracy = Accuracy(0.0, 1)  # of prediction
    smoother: Callable[[Scope], EntropicOracle] | None = None  # the same graphs, with an entropy
    exact: Limits | None = None  # of its search, if on cycles it keeps to true labellings
    # The class and parameters of a built-in backend. Nothing can tell whether a user's has changed.
    identity: object = None

    def require_cliques(self, place: str) -> None:
        """Refuse data that has cliques, unless this is a backend of sum-product or an exact one."""
        if self.smoother is None:
            raise ValueError(
                f"{place} has cliques, but {self.name()} knows only edges. Use inference='exact' "
                "or inference='sum-product'; CRFClassifier and EGTM3NClassifier take cliques at "
                "their defaults."
            )
