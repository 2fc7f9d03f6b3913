"""Turn an image or a volume into a Graph's fields."""

from __future__ import annotations

import math
from itertools import product
from typing import Any

import numpy as np

from skstruct._data.conversions import Fields, real_array
from skstruct._utils.parameters import check_integer, check_option
from skstruct._utils.warn import warn

_MOST_COLOURS = 4  # red, green, blue and alpha


def _channels_last(image: np.ndarray, channel_axis: int | str | None) -> np.ndarray:
    """Return an image with an axis of channels at the end, of length 1 if it has none."""
    if isinstance(channel_axis, str):
        check_option("channel_axis", channel_axis, ["auto"], "an integer or None")
        if image.ndim not in (2, 3):
            raise ValueError(
                f"image has shape {image.shape}, but must be (height, width) or (height, width, "
                "channels). Make one graph for each image. For a volume, say which axis holds its "
                "channels with channel_axis=..., or pass channel_axis=None if none does."
            )
        if image.ndim == 3 and image.shape[2] > _MOST_COLOURS:
            warn(
                f"image has shape {image.shape}, and is read as a picture with {image.shape[2]} "
                "channels. If that is right, pass channel_axis=-1. Pass channel_axis=None for a "
                "volume, or channel_axis=0 if the channels come first.",
            )
        channel_axis = -1 if image.ndim == 3 else None
    if image.ndim < (1 if channel_axis is None else 2):
        raise ValueError(f"image has shape {image.shape}, which leaves no axis for its pixels.")
    if channel_axis is None:
        return image[..., None]
    if check_integer("channel_axis", channel_axis, least=-image.ndim) >= image.ndim:
        raise ValueError(
            f"channel_axis is {channel_axis}, but image has {image.ndim} axes, from 0."
        )
    return np.moveaxis(image, channel_axis, -1)


def _steps(n_axes: int, connectivity: int | None) -> list[tuple[int, ...]]:
    """List the steps from a pixel to its later neighbours, those along one axis first."""
    steps = [step for step in product((0, 1, -1), repeat=n_axes) if step > (0,) * n_axes]
    steps.sort(key=np.count_nonzero)
    # A pixel has two neighbours for each step, and steps along equally many axes come together.
    options = (2 * np.cumsum(np.bincount(np.count_nonzero(steps, axis=1))[1:])).tolist()
    if connectivity is None:
        return steps[:n_axes]
    if np.ndim(connectivity) or connectivity not in options:
        raise ValueError(
            f"connectivity must be {' or '.join(map(str, options))} for a grid with {n_axes} axes; "
            f"got {connectivity!r}."
        )
    return steps[: int(connectivity) // 2]


def _edges_along(numbers: np.ndarray, step: tuple[int, ...]) -> np.ndarray:
    """Return the (m, 2) pairs of pixels that are one step apart, given each pixel's number."""
    starts = {0: slice(None), 1: slice(None, -1), -1: slice(1, None)}
    sources = numbers[tuple(starts[move] for move in step)]
    targets = numbers[tuple(starts[-move] for move in step)]
    return np.column_stack([sources.ravel(), targets.ravel()])


def _contrast(pixels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The constant 1, and exp(−d / (2 · mean d)) for squared colour distances d."""
    if not (finite := np.isfinite(pixels).all(axis=1)).all():
        raise ValueError(
            f"image has NaN or infinity at pixel {finite.argmin()}, so its contrast is undefined. "
            "Fill in the missing values."
        )
    differences = np.subtract(pixels[edges[:, 0]], pixels[edges[:, 1]], dtype=np.float64)
    distances = np.square(differences).sum(axis=1)
    scale = 2 * distances.mean() if distances.any() else 1.0
    return np.column_stack([np.ones(len(edges)), np.exp(-distances / scale)])


def _flat_labels(observed: Any, shape: tuple[int, ...]) -> Any:
    if np.ndim(observed) < 2:
        return observed
    if np.shape(observed) != shape:
        raise ValueError(
            f"observed has shape {np.shape(observed)}, but the image is "
            f"{' by '.join(map(str, shape))}. Give one entry for each pixel, and check "
            "channel_axis."
        )
    # As objects, so that a NaN among strings does not become "nan".
    labels = observed if isinstance(observed, np.ndarray) else np.array(observed, dtype=object)
    return labels.reshape(-1)


def _flat_offsets(offsets: Any, shape: tuple[int, ...]) -> Any:
    if np.ndim(offsets) < 3:
        return offsets
    if np.shape(offsets)[:-1] != shape:
        raise ValueError(
            f"offsets has shape {tuple(np.shape(offsets))}, but the image is "
            f"{' by '.join(map(str, shape))}. Give those axes, and then one for the classes."
        )
    return np.reshape(offsets, (math.prod(shape), np.shape(offsets)[-1]))


def grid_fields(
    image: Any,
    connectivity: int | None,
    channel_axis: int | str | None,
    edge_features: str | None,
    observed: Any,
    offsets: Any,
) -> Fields:
    """Return the fields of ``Graph.grid``, given its arguments."""
    image = _channels_last(real_array(image, "image"), channel_axis)
    if edge_features is not None:
        check_option("edge_features", edge_features, ["direction", "contrast"], "None")
    shape = image.shape[:-1]
    pixels = image.reshape(math.prod(shape), image.shape[-1])
    numbers = np.arange(len(pixels)).reshape(shape)
    blocks = [_edges_along(numbers, step) for step in _steps(len(shape), connectivity)]
    edges = np.concatenate(blocks)
    fields = {
        "features": pixels,
        "edges": edges,
        "observed": _flat_labels(observed, shape),
        "offsets": _flat_offsets(offsets, shape),
    }
    if edge_features == "direction":
        fields["edge_features"] = np.repeat(np.eye(len(blocks)), list(map(len, blocks)), axis=0)
    elif edge_features == "contrast":
        fields["edge_features"] = _contrast(pixels, edges)
    return fields
