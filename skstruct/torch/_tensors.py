"""Read tensors as checked arrays on the CPU, and give arrays back as tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

UNLABELLED = -100  # as the ignore_index of PyTorch's cross entropy
_LARGEST_SCORE = 1e150


def as_array(tensor: Any, name: str) -> np.ndarray:
    """Return a tensor's values. The array may share its memory, so it must not be written to."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor; got {type(tensor).__name__}.")
    if tensor.dtype.is_floating_point and tensor.dtype.itemsize < 4:
        tensor = tensor.detach().cpu().float()
    return tensor.numpy(force=True)


def as_scores(tensor: Any, name: str) -> np.ndarray:
    scores = as_array(tensor, name)
    if scores.dtype.kind != "f":
        raise TypeError(f"{name} must hold floating-point scores, but its dtype is {tensor.dtype}.")
    return scores


def as_integers(tensor: Any, name: str) -> np.ndarray:
    values = as_array(tensor, name)
    if values.dtype.kind not in "iub":
        raise TypeError(f"{name} must hold integers, but its dtype is {tensor.dtype}.")
    return values.astype(np.int64, copy=False)


def place(name: str, index: Any) -> str:
    """Spell an entry of a tensor, such as ``tags[3, 0]``."""
    return f"{name}[{', '.join(map(str, index))}]"


def are_scores(values: np.ndarray) -> bool:
    """Whether all are numbers of moderate size, or −∞."""
    return float(values.max(initial=0)) < _LARGEST_SCORE


def check_scores(values: np.ndarray, name: str, counts: np.ndarray | bool = True) -> None:
    """Refuse NaN and +∞, among the entries that a mask picks."""
    if are_scores(values):
        return
    for index in np.argwhere(~(values.astype(np.float64) < _LARGEST_SCORE) & counts)[:1]:
        value = values[tuple(index)]
        raise ValueError(
            f"{place(name, index)} is {'NaN' if np.isnan(value) else value}, but a score must be "
            "finite. If a network gave it, its training has diverged or overflowed."
        )


def check_labels(
    labels: np.ndarray, name: str, n_labels: int, counts: np.ndarray | bool = True
) -> None:
    """Refuse a label that is out of range, among the entries that a mask picks."""
    is_wrong = ((labels < 0) & (labels != UNLABELLED)) | (labels >= n_labels)
    if (is_wrong := is_wrong & counts).any():
        index = np.argwhere(is_wrong)[0]
        raise ValueError(
            f"{place(name, index)} is {labels[tuple(index)]}, but must be from 0 to "
            f"{n_labels - 1}, or {UNLABELLED} where there is no label."
        )


def like(values: np.ndarray, tensor: torch.Tensor) -> torch.Tensor:
    """Return an array as a tensor on another's device, and of its dtype."""
    return torch.from_numpy(values).to(tensor.device, tensor.dtype)
