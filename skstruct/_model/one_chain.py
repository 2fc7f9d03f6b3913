"""A short way to the labels of one sentence, for which the door's general checks take most time.

It runs the same compiled loops on the same numbers, so the result is the same.
"""

from __future__ import annotations

from functools import lru_cache
from typing import cast

import numpy as np
import scipy.sparse as sp

from skstruct._data.batch import Batch, chain_edges
from skstruct._data.features import is_moderate
from skstruct._data.samples import offsets
from skstruct._data.structure import Structure
from skstruct.graph import Graph

_LONGEST = 256


@lru_cache(maxsize=_LONGEST)
def _chain(size: int) -> Structure:
    starts = offsets([size])
    edges, edge_starts = chain_edges(starts)
    return Structure(edges, starts, edge_starts)


def _is_sound(features: object) -> bool:
    """Whether the door would take these features just as they are."""
    if type(features) is np.ndarray:
        return (
            features.ndim == 2
            and features.dtype == np.float64
            and features.flags.carray
            and is_moderate(features)
        )
    if type(features) not in (sp.csr_array, sp.csr_matrix):
        return False
    matrix = cast(sp.csr_array, features)
    if matrix.ndim != 2 or matrix.dtype != np.float64 or not matrix.data.flags.carray:
        return False
    starts, columns = matrix.indptr.tolist(), matrix.indices
    return (
        starts[0] == 0 < starts[-1] == len(columns) == len(matrix.data)
        and starts == sorted(starts)
        and columns.flags.carray
        and 0 <= columns.min() <= columns.max() < matrix.shape[1]
        and matrix.has_canonical_format
        and is_moderate(matrix.data)
    )


def one_chain(X: object) -> tuple[Structure, Batch] | None:
    """X as a batch, if it lists one short and sound chain. Any fault is left for the door."""
    if type(X) is not list or len(X) != 1:
        return None
    graph = X[0] if type(X[0]) is Graph else None
    features = X[0] if graph is None else graph.features
    if not (_is_sound(features) and 0 < features.shape[0] <= _LONGEST):
        return None
    chain = _chain(features.shape[0])
    if graph is not None and not (
        graph.observed is None
        and graph.candidates is None
        and graph.edge_features is None
        and type(graph.edges) is np.ndarray
        and graph.edges.dtype.kind == "i"
        and np.array_equal(graph.edges, chain.edges)
    ):
        return None
    return chain, Batch(features, chain.node_starts, chain.edges, chain.edge_starts)
