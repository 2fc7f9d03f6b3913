"""What a backend declares of itself. Solvers and decoders know it by this alone."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import NamedTuple

from skstruct._data.structure import Structure
from skstruct._utils.threads import Threads
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.base import Accuracy, Oracle
from skstruct.inference._oracles.entropic import EntropicOracle


class Omega(enum.Enum):
    """The term that κ weighs."""

    NONE = "LP"
    SQUARES = "QP"
    ENTROPY = "sum-product"
    UNKNOWN = "a user's own"


class Abilities(NamedTuple):
    """A backend at one κ. Oracles are made from a structure, a number of labels, κ and threads."""

    name: Callable[[], str]
    kappa: float  # as the backend acts on it
    omega: Omega
    oracle: Callable[[Structure, int, float, Threads], Oracle]
    is_compiled: bool = False  # so it is safe in threads, and solvers may run its steps themselves
    accuracy: Accuracy = Accuracy(0.0, 1)  # of prediction
    smoother: Callable[[Structure, int, float, Threads], EntropicOracle] | None = None
    exact: Limits | None = None  # of its search, if on cycles it keeps to true labellings
