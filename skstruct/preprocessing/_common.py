"""What the transformers share."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from sklearn.base import TransformerMixin

from skstruct._data.features import EDGES, Field, column_names
from skstruct._data.rows import count_rows, slice_rows, stack_rows
from skstruct._data.samples import starts_of
from skstruct._utils.stored import StoredEstimator, publish
from skstruct.graph import Graph

T = TypeVar("T", bound=type)


def public_transformer(cls: T) -> T:
    return publish(cls, "skstruct.preprocessing")


def stack_field(graphs: list[Graph], field: Field) -> tuple[Any, np.ndarray]:
    """Stack one field of all graphs, whatever it holds; also says where each graph starts."""
    parts = [getattr(graph, field.name) for graph in graphs]
    sizes = [0 if p is None else count_rows(p, field.place(i)) for i, p in enumerate(parts)]
    for index, (graph, size) in enumerate(zip(graphs, sizes)):
        if field is EDGES and size != graph.n_edges:
            raise ValueError(
                f"{field.place(index)} has {size} rows, but the graph has {graph.n_edges} "
                "edges. Give one row for each edge."
            )
    parts = [part if size else None for part, size in zip(parts, sizes)]
    column_names(parts, field)
    shapes = {p.shape[1:]: i for i, p in enumerate(parts) if hasattr(p, "shape")}
    if len(shapes) > 1:
        one, other = (
            f"{field.place(i)} has shape {parts[i].shape}" for i in [*shapes.values()][:2]
        )
        raise ValueError(f"{one}, but {other}. All graphs need the same features.")
    return stack_rows([part for part in parts if part is not None]), starts_of(sizes)


def deal_out(graphs: list[Graph], field: Field, rows: Any, starts: np.ndarray) -> list[Graph]:
    parts = slice_rows(rows, starts)
    return [graph.replace(**{field.name: part}) for graph, part in zip(graphs, parts)]


class ArrayTransformer(
    TransformerMixin,
    StoredEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]  # graphs do not go in a DataFrame
):
    """A transformer whose graphs hold arrays."""

    def set_output(self, *, transform: str | None = None) -> Any:
        """Return self. The features stay arrays, which ``get_feature_names_out`` names."""
        return self
