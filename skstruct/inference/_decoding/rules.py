"""Read ``forbidden_pairs``."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from skstruct._utils.types import LabelPairs
from skstruct._utils.warn import warn


class Rules(NamedTuple):
    pairs: np.ndarray  # (K, K): whether a source label and a target label are forbidden together
    starts: np.ndarray  # (K,): whether a label is forbidden on nodes with no incoming edge
    ends: np.ndarray  # (K,): whether it is on those with no outgoing edge


def check_forbidden_pairs(pairs: LabelPairs) -> None:
    def is_listing(value: object) -> bool:
        return isinstance(value, Collection) and not isinstance(value, (str, bytes, Mapping))

    if pairs is not None and not is_listing(pairs):
        raise ValueError(f"forbidden_pairs must be None or a list of label pairs; got {pairs!r}.")
    for index, pair in enumerate(() if pairs is None else pairs):
        if (
            not is_listing(pair)
            or len(pair) != 2
            or all(label is None for label in pair)
            or any(map(is_listing, pair))
        ):
            raise ValueError(
                f"forbidden_pairs[{index}] is {pair!r}, but must be (source label, target label), "
                "or (None, label) to ban a label on nodes with no incoming edge, or (label, None) "
                "for those with no outgoing edge."
            )


def read_rules(pairs: LabelPairs, classes: np.ndarray) -> Rules | None:
    if pairs is None or len(pairs) == 0:
        return None
    position = {label: index for index, label in enumerate([*classes.tolist(), None])}
    table = np.zeros((len(position), len(position)), bool)
    unseen = []
    for source, target in pairs:
        if source in position and target in position:
            table[position[source], position[target]] = True
        else:
            unseen.append((source, target))
    if unseen:
        warn(
            f"{len(unseen)} of forbidden_pairs name a label that was not seen in fit, and are "
            f"ignored; the first is {unseen[0]!r}.",
        )
    return Rules(table[:-1, :-1], table[-1, :-1], table[:-1, -1]) if table.any() else None
