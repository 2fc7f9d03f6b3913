"""Carry a CRF's posterior from one batch to the next, as its classes and features grow."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from skstruct._data.batch import Batch, check_columns, check_names
from skstruct._data.labelled import Labelled
from skstruct._data.samples import starts_of
from skstruct._fitting.driver import FitResult
from skstruct._model.prior import ASSUMED_CURVATURE, Posterior
from skstruct._model.weights.blocks import Stored
from skstruct._model.weights.linear import FittedLinear, as_dense
from skstruct._utils.warn import warn

Arrays = dict[str, np.ndarray]  # a number for each weight, under the names of ``_WEIGHTS``
_WEIGHTS = ("coef_", "intercept_", "pairwise_coef_", "clique_coef_")
# What a model knows of each kind of factor. A batch that has none of that kind changes none of it.
_OF_EDGES = ("n_edge_features_in_", "_layout", "_edge_feature_names")
_OF_CLIQUES = ("n_clique_features_in_", "_clique_feature_names")


def _flat(attributes: Mapping[str, Any]) -> np.ndarray:
    parts = [np.ravel(attributes[name], "F") for name in _WEIGHTS if name in attributes]
    return np.concatenate(parts, dtype=np.float32)


def as_stored(posterior: Posterior, keeps_zeros: bool) -> dict[str, np.ndarray]:
    """Return the attributes that hold a posterior beside the weights, as flat float32 arrays.

    Unless it ``keeps_zeros``, nothing is kept of a weight that is 0, so a sparse model stays small.
    """
    curvature, pull = _flat(posterior.curvature), _flat(posterior.pull)
    if not keeps_zeros:
        return {"_curvature": curvature * (_flat(posterior.mode) != 0)}
    return {"_curvature": curvature} | ({"_pull": pull} if pull.any() else {})


def _read_stored(model: Stored, C: float) -> list[Arrays]:
    """Return the three parts of a model's posterior, with stand-ins for those that it lacks."""
    mode = {name: as_dense(getattr(model, name)) for name in _WEIGHTS if hasattr(model, name)}
    starts = starts_of([values.size for values in mode.values()])
    curvature = getattr(model, "_curvature", None)
    if curvature is None:
        curvature = ASSUMED_CURVATURE / C * (_flat(mode) != 0)
    parts = [mode]
    for flat in (curvature, getattr(model, "_pull", np.zeros(starts[-1], np.float32))):
        spans = zip(mode, itertools.pairwise(starts))
        parts.append({n: flat[a:b].reshape(mode[n].shape, order="F") for n, (a, b) in spans})
    return parts


def _grown(arrays: Arrays, labels: np.ndarray, n_labels: int, n_features: int) -> Arrays:
    """Copy some arrays, with the old labels at the places ``labels``, and 0 for all that is new."""
    grown: Arrays = {}
    for name, values in arrays.items():
        if name == "coef_":
            grown[name] = np.zeros((n_labels, n_features), values.dtype, order="F")
            grown[name][labels, : values.shape[1]] = values
        else:
            n_axes = max(values.ndim - 1, 1)  # of labels; tables have one for their features first
            grown[name] = np.zeros(values.shape[:-n_axes] + (n_labels,) * n_axes, values.dtype)
            places: tuple[Any, ...] = (..., *np.ix_(*[labels] * n_axes))
            grown[name][places] = values
    return grown


def _check_batch(model: Stored, batch: Batch) -> None:
    """Hold a batch to the model's features, except that it may have more after them."""
    weights, width = FittedLinear(model), model.n_features_in_
    weights.check_factor_columns(batch)
    if batch.features.shape[1] <= width:
        check_columns(batch, model)
        return
    names = getattr(model, "feature_names_in_", None)
    if names is not None and batch.feature_names is not None:
        check_names(batch.feature_names[:width], names, batch, type(model).__name__)
    else:
        warn(
            "X has more features than the model, so partial_fit takes its first columns for the "
            "old ones, and the rest as new. That is wrong if a vectorizer was fitted again on this "
            "batch; a FeatureHasher keeps its columns."
        )


class Increment:
    """One batch for a fitted model. Of sparse features, only those that it has take part."""

    def __init__(self, model: Stored, data: Labelled, C: float) -> None:
        batch = data.batch
        _check_batch(model, batch)
        self.model = model
        self.batch = batch
        n_features = batch.features.shape[1]
        labels = np.searchsorted(data.classes, model.classes_)
        stored = _read_stored(model, C)
        self.parts = [_grown(part, labels, len(data.classes), n_features) for part in stored]
        self.columns: np.ndarray | slice = slice(None)
        if sp.issparse(batch.features):
            self.columns = np.union1d(cast(sp.csr_array, batch.features).indices, [0])
            names = None if batch.feature_names is None else batch.feature_names[self.columns]
            features = batch.features[:, self.columns]
            batch = dataclasses.replace(batch, features=features, feature_names=names)
        self.data = data._replace(batch=batch)

    def prior(self) -> Posterior:
        """Return what is known of the weights that take part."""
        return Posterior(*(part | {"coef_": part["coef_"][:, self.columns]} for part in self.parts))

    def merged(self, result: FitResult) -> FitResult:
        """Turn the fit of the weights that took part into one of the whole model."""
        batch, model = self.batch, self.model
        assert result.posterior is not None
        fitted = ["intercept_", *["pairwise_coef_"] * bool(len(batch.edges))]
        fitted += ["clique_coef_"] * bool(batch.n_cliques)
        for part, found in zip(self.parts, result.posterior):
            part["coef_"][:, self.columns] = found["coef_"]
            part.update({name: cast(np.ndarray, found[name]) for name in fitted})

        replaced = (*_WEIGHTS, *_OF_EDGES, *_OF_CLIQUES, "feature_names_in_")
        attributes = {k: value for k, value in result.attributes.items() if k not in replaced}
        attributes |= {
            k: getattr(model, k) for k in (*_OF_EDGES, *_OF_CLIQUES) if hasattr(model, k)
        }
        attributes |= self.parts[0]
        attributes["n_features_in_"] = batch.features.shape[1]
        names = batch.feature_names
        if names is None and batch.features.shape[1] == model.n_features_in_:
            names = getattr(model, "feature_names_in_", None)
        if names is not None:
            attributes["feature_names_in_"] = names
        return result._replace(attributes=attributes, posterior=Posterior(*self.parts))
