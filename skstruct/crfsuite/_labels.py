"""Lists of lists of labels."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from skstruct._data.frames import is_missing
from skstruct._data.samples import object_array
from skstruct.crfsuite._features import as_text

_PLAIN = {str, int, type(None)}


class BySentence(list):
    """A list with a list for each sentence, which a mask or a list of positions can index.

    numpy converts it as it does any list, except that uneven sentences make a 1-d array of lists.
    """

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        try:
            return np.array(list(self), dtype)
        except ValueError:
            return object_array(self)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: tuple, kwargs: dict[str, Any]
    ) -> Any:
        """Join the folds of ``cross_val_predict``, even if one has sentences of a single length."""
        if function is np.concatenate and all(type(part) is BySentence for part in args[0]):
            args = (list(map(object_array, args[0])), *args[1:])
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return BySentence(super().__getitem__(index))
        if isinstance(index, (list, range)) or getattr(index, "ndim", 0) > 0:
            return BySentence(object_array(self)[np.asarray(index) if len(index) else []])
        return super().__getitem__(index)

    def tolist(self) -> list[Any]:
        return list(self)


def _require_list(items: Any, place: str, what: str) -> None:
    if isinstance(items, (str, bytes, Mapping, Set)) or not np.iterable(items):
        raise TypeError(f"{place} must be a list of {what}; got {reprlib.repr(items)}.")


def _read_label(label: Any, place: str) -> Hashable:
    if is_missing(label):
        return None
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, bytes):
        return as_text(label, place)
    if isinstance(label, float) and label.is_integer():  # a NaN beside it made it a float
        return int(label)
    if not isinstance(label, (str, int)):
        raise ValueError(
            f"{place} is {reprlib.repr(label)}, but a label must be a string, or None for a token "
            "that has none."
        )
    return label


def read_tagging(labels: Any, place: str) -> list[Any]:
    """List one sentence's labels as strings, integers or None. A string has a label a letter."""
    if type(labels) is not list:
        if not isinstance(labels, str):
            _require_list(labels, place, "labels")
        labels = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    if _PLAIN.issuperset(map(type, labels)):
        return labels
    return [_read_label(label, f"{place}[{index}]") for index, label in enumerate(labels)]


def each_tagging(y: Any, name: str) -> Iterator[list[Any]]:
    _require_list(y, name, "lists of labels")
    return (read_tagging(labels, f"{name}[{index}]") for index, labels in enumerate(y))


def check_length(size: int, source: str, labels: list[Any], place: str) -> None:
    if len(labels) != size:
        raise ValueError(f"{source} has {size} tokens, but {place} has {len(labels)} labels.")


def check_lengths(sizes: list[int], source: str, y: list[list[Any]], name: str) -> None:
    if len(y) != len(sizes):
        raise ValueError(f"{source} has {len(sizes)} sentences, but {name} has {len(y)}.")
    for index, (size, labels) in enumerate(zip(sizes, y)):
        check_length(size, f"{source}[{index}]", labels, f"{name}[{index}]")


def require_complete(labels: list[Any], place: str) -> None:
    if None in labels:
        raise ValueError(
            f"{place}[{labels.index(None)}] is missing, but this needs a label for each token."
        )
