"""Read ``edge_constraints``."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skstruct._data.batch import Batch
from skstruct._data.samples import locate
from skstruct._utils.parameters import check_option
from skstruct._utils.types import EdgeConstraints
from skstruct._utils.warn import warn

_KINDS = ("symmetric", "antisymmetric", "attractive")


def check_edge_constraints(constraints: EdgeConstraints) -> tuple[str | None, ...]:
    """One kind for all tables, or one for each."""
    if constraints is None:
        return (None,)
    if isinstance(constraints, str):
        return (check_option("edge_constraints", constraints, _KINDS, "a list of those and None"),)
    if not isinstance(constraints, (Sequence, np.ndarray)) or not len(constraints):
        raise ValueError(
            f"edge_constraints must list None or one of {_KINDS} for each edge feature; got "
            f"{constraints!r}."
        )
    return tuple(
        None if kind is None else check_option(f"edge_constraints[{index}]", kind, _KINDS, "None")
        for index, kind in enumerate(constraints)
    )


def read_edge_constraints(
    constraints: EdgeConstraints, directed: bool, batch: Batch
) -> tuple[str | None, ...]:
    kinds, features = check_edge_constraints(constraints), batch.edge_features
    is_listed = constraints is not None and not isinstance(constraints, str)
    if is_listed and len(batch.edges) and len(kinds) != batch.n_tables:
        found = "none, and so one table" if features is None else batch.n_tables
        raise ValueError(
            f"edge_constraints has {len(kinds)} entries, one for each edge feature, but the graphs "
            f"have {found}."
        )
    if features is not None and len(batch.edges) and "attractive" in kinds:
        columns = np.flatnonzero(
            np.broadcast_to(np.equal(np.array(kinds), "attractive"), batch.n_tables)
        )
        for edge, column in np.transpose((features[:, columns] < 0).nonzero())[:1]:
            warn(
                f"Edge feature {columns[column]} is attractive, but is negative in "
                f"X[{locate(batch.edge_starts, edge)[0]}], where it will therefore repel.",
            )
    return tuple(kind or (None if directed else "symmetric") for kind in kinds)
