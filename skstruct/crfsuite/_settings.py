"""Check CRFsuite's parameters of training, and fill in their defaults."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from skstruct._data.samples import object_array
from skstruct._model.loss import class_weights, refuse_balanced
from skstruct._utils.parameters import check_flag, check_integer, check_number, check_option
from skstruct._utils.threads import count_parts
from skstruct._utils.types import ClassWeight
from skstruct.crfsuite._support import SupportRules

CRF_ALGORITHMS = ("lbfgs", "l2sgd")
_ALGORITHMS = (*CRF_ALGORITHMS, "ap", "pa", "arow")
_LEAST_PENALTY = 1e-9  # stands in for none, under which there may be no optimum
_LONG_NAMES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}


def read_algorithm(algorithm: object) -> str:
    """Return the short name of an algorithm, which may be spelled out or in capitals."""
    name = "lbfgs" if algorithm is None else algorithm
    if isinstance(name, str):
        name = _LONG_NAMES.get(name.lower(), name.lower())
    return check_option("algorithm", name if name in _ALGORITHMS else algorithm, _ALGORITHMS)


class Settings(NamedTuple):
    """The parameters that have an effect on a fit, under the names that ``CRF`` gives them."""

    is_crf: bool  # if not, the model is the M³N
    support: SupportRules
    c1: float
    c2: float | None  # None for the M³N's default
    c: float
    max_iterations: int  # 0 for the default
    epsilon: float
    period: int
    delta: float
    class_weight: ClassWeight
    verbose: bool
    n_jobs: int | None

    def penalty(self, n_tokens: int) -> float:
        """Return c1 + 2 c2, which is 1 / C. The M³N's default c2 depends on the data's size."""
        c2 = min(n_tokens, 5000) / 1000 / self.c if self.c2 is None else self.c2
        return max(self.c1 + 2 * c2, _LEAST_PENALTY)

    def weigh_classes(self, classes: list[Any], counts: np.ndarray | None) -> np.ndarray | None:
        """Return the (K,) class weights, if any. A model from a file has no counts of labels."""
        if counts is None:
            refuse_balanced(self.class_weight, "a model file")
            counts = np.ones(len(classes))
        return class_weights(self.class_weight, object_array(classes), counts)

    def of_classes(self, classes: list[Any]) -> Settings:
        """Leave out the weights of other classes, which a later batch may yet bring."""
        if not isinstance(self.class_weight, Mapping):
            return self
        known = {label: weight for label, weight in self.class_weight.items() if label in classes}
        return self._replace(class_weight=known)

    def require_incremental(self) -> None:
        """Refuse what ``partial_fit`` cannot do."""
        if not self.is_crf:
            raise ValueError(
                "partial_fit needs algorithm='lbfgs' or 'l2sgd', since the M³N's loss has no "
                "curvature by which to remember earlier data."
            )
        if not self.c2:
            raise ValueError("partial_fit needs c2 above 0, since its prior is a Gaussian.")
        refuse_balanced(self.class_weight, "partial_fit")

    @property
    def most_passes(self) -> int:
        return self.max_iterations or (5000 if self.is_crf else 100)


def read_settings(parameters: Mapping[str, Any]) -> Settings:
    """Read a ``CRF``'s parameters. One that is absent or None takes its default."""

    def given(name: str, default: Any) -> Any:
        value = parameters.get(name)
        return default if value is None else value

    def flag(name: str) -> bool:
        value = given(name, False)
        return check_flag(name, bool(value) if value in (0, 1) else value)

    is_crf = read_algorithm(parameters.get("algorithm")) in CRF_ALGORITHMS
    min_freq = check_number("min_freq", given("min_freq", 0), least=-math.inf)
    c2 = given("c2", 1 if is_crf else None)
    count_parts(parameters.get("n_jobs"))
    return Settings(
        is_crf=is_crf,
        support=SupportRules(
            min_freq, flag("all_possible_states"), flag("all_possible_transitions")
        ),
        c1=check_number("c1", given("c1", 0)),
        c2=None if c2 is None else check_number("c2", c2, above=None if is_crf else 0),
        c=check_number("c", given("c", 1), above=0),
        max_iterations=math.ceil(check_number("max_iterations", given("max_iterations", 0))),
        epsilon=check_number("epsilon", given("epsilon", 3e-4 if is_crf else 0.05)),
        period=check_integer("period", given("period", 10), least=0) if is_crf else 0,
        delta=check_number("delta", given("delta", 1e-5)) if is_crf else 0.0,
        class_weight=parameters.get("class_weight"),
        verbose=bool(parameters.get("verbose")),
        n_jobs=parameters.get("n_jobs"),
    )
