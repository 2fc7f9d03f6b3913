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
from skstruct._fitting.driver import FitResult, fit_model
from skstruct._fitting.spec import ModelSpec
from skstruct._model.prior import ASSUMED_CURVATURE, NEW_LABEL_SHARE, Posterior
from skstruct._model.weights.blocks import Stored
from skstruct._model.weights.fitted import FittedWeights
from skstruct._model.weights.linear import as_dense
from skstruct._utils.warn import warn

Arrays = dict[str, np.ndarray]  # a number for each weight, under the names of ``_WEIGHTS``
_WEIGHTS = ("coef_", "intercept_", "pairwise_coef_", "clique_coef_")
# What a model knows of its edges and its cliques, which no later batch changes.
_OF_FACTORS = (
    "n_edge_features_in_",
    "_layout",
    "_edge_feature_names",
    "n_clique_features_in_",
    "_clique_feature_names",
)
_FAR_MEAN = 5.0  # standard deviations from 0
_LEAST_ROWS = 20  # from which to judge that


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


def _grown(arrays: Arrays, is_old: np.ndarray, n_features: int, share: float = 0.0) -> Arrays:
    """Copy some arrays, with room for the labels that a (K,) mask leaves out, and for new features.

    The new entries are 0, but those of a new label are a share of the mean of the old labels'.
    """
    places = np.cumsum(is_old)[~is_old]
    grown = {}
    for name, values in arrays.items():
        label_axes = [0] if name in ("coef_", "intercept_") else range(1, values.ndim)
        for axis in label_axes if len(places) else ():
            filling = share * values.mean(axis, keepdims=True)
            values = np.insert(values, places, filling.repeat(len(places), axis), axis)
        grown[name] = values
    coef = grown["coef_"]
    grown["coef_"] = np.zeros((len(is_old), n_features), coef.dtype, order="F")
    grown["coef_"][:, : coef.shape[1]] = coef
    return grown


def _warn_of_uncentred(batch: Batch) -> None:
    """A diagonal prior takes a feature's mean for evidence on its weights, which then stick."""
    features = batch.features
    if not isinstance(features, np.ndarray) or len(features) < _LEAST_ROWS:
        return
    mean, spread = np.abs(features.mean(axis=0)), features.std(axis=0)
    is_far = (mean > np.maximum(_FAR_MEAN * spread, 1)) & (spread > 1e-9 * mean)
    for column in np.flatnonzero(is_far)[:1].tolist():
        name = column if batch.feature_names is None else repr(batch.feature_names[column])
        warn(
            f"Feature {name} has a mean far larger than its spread, so partial_fit can hardly "
            "learn its weights after the first batch. Centre the features, as StandardScaler does."
        )


def _check_batch(weights: FittedWeights, batch: Batch) -> None:
    """Hold a batch to a model's features, except that it may have more after them."""
    model = weights.model
    weights.check_factor_columns(batch)
    weights.warn_of_missing_offsets(batch)
    if batch.features.shape[1] <= model.n_features_in_:
        check_columns(batch, model)
        return
    names = getattr(model, "feature_names_in_", None)
    if names is not None and batch.feature_names is not None:
        check_names(batch.feature_names[: len(names)], names, batch, type(model).__name__)
    else:
        warn(
            "X has more features than the model, so partial_fit takes its first columns for the "
            "old ones, and the rest as new. That is wrong if a vectorizer was fitted again on this "
            "batch; a FeatureHasher keeps its columns."
        )


def _on_used_columns(data: Labelled) -> tuple[Labelled, np.ndarray | slice]:
    """Drop the empty columns of sparse features, whose weights would not move; say which remain."""
    batch = data.batch
    if not sp.issparse(batch.features) or not cast(sp.csr_array, batch.features).nnz:
        return data, slice(None)
    columns = np.unique(cast(sp.csr_array, batch.features).indices)
    batch = dataclasses.replace(batch, features=batch.features[:, columns], feature_names=None)
    return data._replace(batch=batch), columns


def _known_before(model: Stored, data: Labelled, C: float) -> list[Arrays]:
    """Return the parts of a model's posterior, over the classes and the features of a batch."""
    mode, curvature, pull = _read_stored(model, C)
    size = np.isin(data.classes, model.classes_), data.batch.features.shape[1]
    return [_grown(mode, *size), _grown(curvature, *size, NEW_LABEL_SHARE), _grown(pull, *size)]


def _kept_attributes(model: Stored, batch: Batch) -> dict[str, object]:
    """Return what a model knows of its inputs, and a batch may lack."""
    names = [*_OF_FACTORS, "_has_offsets"]
    if batch.features.shape[1] == model.n_features_in_:
        names.append("feature_names_in_")
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def fit_batch(
    spec: ModelSpec, data: Labelled, before: FittedWeights | None, began: float
) -> FitResult:
    """Fit one batch under a linear model's posterior, if there is one; return the whole model."""
    batch = data.batch
    n_features = batch.features.shape[1]
    _warn_of_uncentred(batch)
    used, columns = _on_used_columns(data)
    if before is not None:
        _check_batch(before, batch)
        parts = _known_before(before.model, data, spec.C)
        prior = Posterior(*(part | {"coef_": part["coef_"][:, columns]} for part in parts))
        spec = dataclasses.replace(spec, prior=prior)
    result = fit_model(spec, spec.prepare(used), began=began)
    assert result.posterior is not None

    attributes = dict(result.attributes, n_features_in_=n_features)
    fitted = [name for name in _WEIGHTS[1:] if name in attributes]
    if before is None:
        shape = len(data.classes), n_features
        parts = [{"coef_": np.zeros(shape, kind, order="F")} for kind in "dff"]
    else:
        # The tables of a kind of factor that the batch lacks stay as they were.
        is_fitted = {"pairwise_coef_": len(batch.edges), "clique_coef_": batch.n_cliques}
        fitted = [name for name in fitted if is_fitted.get(name, True)]
        attributes = {k: v for k, v in attributes.items() if k not in (*_WEIGHTS, *_OF_FACTORS)}
        attributes |= _kept_attributes(before.model, batch)
    for part, found in zip(parts, result.posterior):
        part["coef_"][:, columns] = found["coef_"]
        part.update({name: cast(np.ndarray, found[name]) for name in fitted})
    posterior = Posterior(*parts)
    attributes |= posterior.mode
    if batch.feature_names is not None:
        attributes["feature_names_in_"] = batch.feature_names
    return result._replace(attributes=attributes, posterior=posterior)
