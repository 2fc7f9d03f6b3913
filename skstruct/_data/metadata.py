"""Metadata on its way from graphs to a transformer or a classifier of their nodes or edges."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from skstruct._data.rows import take_rows

_METHODS = ("fit", "transform", "fit_transform")


def decline_what_is_unset(routing: Any) -> Any:
    """Weights meant for the model are then no error for a scaler that was not asked about them."""
    if isinstance(routing, MetadataRouter):
        for _, pair in routing:
            decline_what_is_unset(pair.router)
        return routing
    for request in (routing.fit, routing.transform):
        for name in [name for name, alias in request.requests.items() if alias is None]:
            request.add_request(param=name, alias=False)
    return routing


def has_a_request_for_weights(routing: Any) -> bool:
    """Whether an estimator, or any within it, has been told to take or to leave sample_weight."""
    if isinstance(routing, MetadataRouter):
        return any(has_a_request_for_weights(pair.router) for _, pair in routing)
    return routing.fit.requests.get("sample_weight") is not None


def router(owner: str, transformer: Any) -> MetadataRouter:
    mapping = MethodMapping()
    for method in _METHODS:
        mapping.add(caller=method, callee=method)
    for callee in ("fit", "transform"):
        mapping.add(caller="fit_transform", callee=callee)
    inner = decline_what_is_unset(get_routing_for_object(transformer))
    return MetadataRouter(owner=owner).add(transformer=inner, method_mapping=mapping)


def weight_keyword(estimator: Any) -> str | None:
    """Return the name under which ``fit`` takes weights without routing, or None if it has none."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        keyword = weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    if isinstance(estimator, (GridSearchCV, RandomizedSearchCV)):
        return weight_keyword(estimator.estimator)
    parameters = inspect.signature(estimator.fit).parameters.values()
    takes_them = any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)
    return "sample_weight" if takes_them else None


def _has_length(value: Any, length: int) -> bool:
    is_listing = np.iterable(value) and not isinstance(value, (str, bytes, Mapping))
    return is_listing and hasattr(value, "__len__") and len(value) == length


class Metadata(NamedTuple):
    """The keywords for each of a transformer's methods."""

    by_method: Mapping[str, Mapping[str, Any]]
    n_rows: int = -1

    @classmethod
    def routed(cls, owner: Any, method: str, params: dict[str, Any]) -> Metadata:
        if params and get_config()["enable_metadata_routing"]:
            return cls(process_routing(owner, method, **params)["transformer"])
        return cls(dict.fromkeys({method, "fit"}, params))

    def of(self, method: str) -> Mapping[str, Any]:
        return self.by_method.get(method, {})

    def _map(self, length: int, change: Callable[[Any], Any], n_rows: int) -> Metadata:
        by_method = {
            method: {k: change(v) if _has_length(v, length) else v for k, v in params.items()}
            for method, params in self.by_method.items()
        }
        return Metadata(by_method, n_rows)

    def spread(self, starts: np.ndarray) -> Metadata:
        """Repeat a graph's one value for each of its rows, or take its array of them as it is."""
        sizes = np.diff(starts).tolist()

        def by_row(values: Any) -> np.ndarray:
            parts = [np.asarray(v) if np.ndim(v) else np.full(n, v) for v, n in zip(values, sizes)]
            for index, (part, size) in enumerate(zip(parts, sizes)):
                if len(part) != size:
                    raise ValueError(
                        f"The metadata of X[{index}] has {len(part)} entries, but the graph has "
                        f"{size} rows to transform. Give one value, or one for each row."
                    )
            return np.concatenate(parts)

        return self._map(len(sizes), by_row, sum(sizes))

    def take(self, index: np.ndarray) -> Metadata:
        return self._map(self.n_rows, lambda values: take_rows(values, index), len(index))
