"""From python-crfsuite's forms of features to numbered columns."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.tagging.tokens import (
    CODES_PER_COLUMN,
    ONE,
    REAL,
    Scope,
    Tokens,
    look_up_tokens,
)
from skstruct._data.batch import MAX_ITEMS
from skstruct._data.features import LARGEST_FEATURE, is_moderate

_NUMBERS = (float, int, np.floating, np.bool_, numbers.Real)
_MOST_SCOPES = 10_000  # within one; beyond that, a closed vocabulary does not remember empty ones


def as_text(text: object, place: str = "A token") -> str:
    if isinstance(text, str):
        return str.__str__(text)
    if not isinstance(text, bytes):
        raise TypeError(f"{place} has {reprlib.repr(text)} where a string is needed.")
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{place} has the bytes {reprlib.repr(text)}, which are not UTF-8."
        ) from error


def _is_number(value: object) -> bool:
    try:
        return isinstance(value, _NUMBERS) and abs(float(value)) < LARGEST_FEATURE
    except OverflowError:
        return False


def _is_nested(value: object) -> bool:
    """Whether this could be a dict of features, or a list of their names."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "USO"
    return not isinstance(value, (str, bytes)) and np.iterable(value)


def _check_part(features: object, place: str) -> None:
    """Raise an error at the first fault in a token, or in a dict or a list within it."""
    if not isinstance(features, Mapping):
        for name in cast(Iterable, features):
            as_text(name, place)
        return
    for key, value in features.items():
        as_text(key, f"A key of {place}")
        if isinstance(value, (str, bytes)):
            as_text(value, f"{place}[{key!r}]")
        elif _is_nested(value):
            _check_part(value, f"{place}[{key!r}]")
        elif not _is_number(value):
            cure = "Leave a missing feature out, and give each number of a vector its own key."
            raise (ValueError if isinstance(value, _NUMBERS) else TypeError)(
                f"{place}[{key!r}] is {reprlib.repr(value)}, but a feature's value must be a "
                f"string, a finite number, a boolean, a dict, or a list or set of strings. {cure}"
            )


def _check_sentence(sentence: list[Any], place: str) -> None:
    """Raise an error that names the first fault in a sentence. This is slow."""
    for index, token in enumerate(sentence):
        if not _is_nested(token):
            raise TypeError(
                f"{place}[{index}] is {reprlib.repr(token)}, but a token must be a dict of "
                "features or a list of strings. X is a list of sentences, and each of those a list "
                "of tokens."
            )
        _check_part(token, f"{place}[{index}]")


def no_tokens() -> Tokens:
    return Tokens(bytearray(), bytearray(), bytearray())


def count_tokens(tokens: Tokens) -> int:
    return len(tokens.ends) // 8  # the bytes of an int64


def as_arrays(tokens: Tokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """View the ends, the codes and the reals. The tokens cannot grow while a view of them lives."""
    ends, codes, reals = tokens
    return np.frombuffer(ends, np.int64), np.frombuffer(codes, np.int32), np.frombuffer(reals)


def _code(column: int) -> int:
    return CODES_PER_COLUMN * column + ONE


class Vocabulary:
    """Numbers the names of features from 1, and keeps column 0 for those that it does not know.

    One that is made from some names is closed, and threads may share it. Otherwise it takes in
    every name that it meets. A name is looked up by its parts, in nested scopes, and never built.
    """

    real_types = frozenset({float, int, np.float64, np.float32, np.int64, np.int32, np.bool_})

    def __init__(self, names: Sequence[str] | None = None) -> None:
        codes = {name: _code(column) for column, name in enumerate(names or (), 1)}
        self.root = Scope("", codes, {})
        self.unknown = None if names is None else _code(0)
        # A name may be split at any of its colons, since a key may have colons of its own.
        self._by_prefix: dict[str, dict[str, int]] = {}
        for name, code in codes.items():
            cut = 0
            while cut := name.find(":", cut) + 1:
                self._by_prefix.setdefault(name[:cut], {})[name[cut:]] = code

    def names(self) -> list[str]:
        return list(self.root.codes)

    def add(self, scope: Scope, name: object) -> int:
        rest = as_text(name)
        if self.unknown is not None:
            return scope.codes.get(rest, self.unknown)
        codes = self.root.codes
        code = codes.setdefault(scope.prefix + rest, _code(len(codes) + 1))
        scope.codes[rest] = code
        return code

    def enter(self, scope: Scope, key: object) -> Scope:
        key = as_text(key)
        prefix = f"{scope.prefix}{key}:"
        inner = scope.inner.get(key) or Scope(prefix, self._by_prefix.get(prefix, {}), {})
        if self.unknown is None or inner.codes or len(scope.inner) < _MOST_SCOPES:
            scope.inner[key] = inner
        return inner

    def as_plain(self, value: Any) -> object:
        if isinstance(value, (str, bytes)):
            return as_text(value)
        if isinstance(value, _NUMBERS):
            return float(value)
        if not _is_nested(value):
            raise TypeError
        if isinstance(value, Set):  # its order would differ from one process to the next
            return sorted(map(as_text, value))
        return dict(value) if isinstance(value, Mapping) else list(value)

    def read(self, sentence: list[Any], place: str, out: Tokens) -> None:
        """Append a sentence's tokens to ``out``, or leave that as it was and raise an error."""
        sizes = len(out.ends), len(out.codes), len(out.reals)
        try:
            look_up_tokens(self, sentence, out)
            if len(out.reals) > sizes[2] and not is_moderate(np.frombuffer(out.reals[sizes[2] :])):
                raise ValueError(f"{place} has a value that is NaN or far too large.")
        except BaseException as error:
            for array, size in zip(out, sizes):
                del array[size:]
            if isinstance(error, (TypeError, ValueError, OverflowError)):
                try:
                    _check_sentence(sentence, place)
                except (TypeError, ValueError) as named:
                    raise named from None
            raise

    def as_matrix(self, tokens: Tokens) -> sp.csr_array:
        """Return the (tokens, names) values, but for unknown features. Values of 0 are listed.

        A feature that a token repeats has the sum of its values.
        """
        ends, codes, reals = as_arrays(tokens)
        kinds = np.remainder(codes, CODES_PER_COLUMN, dtype=np.int8, casting="unsafe")
        values = (kinds == ONE).astype(np.float64)
        values[kinds == REAL] = reals
        columns = codes // CODES_PER_COLUMN
        starts = np.append(0, ends).astype(np.int32 if len(codes) <= MAX_ITEMS else np.int64)
        n_names = len(self.root.codes)
        if self.unknown is None:
            columns -= 1
            matrix = sp.csr_array((values, columns, starts), (len(ends), n_names))
        else:
            matrix = sp.csr_array((values, columns, starts), (len(ends), n_names + 1))[:, 1:]
        matrix.sum_duplicates()
        return matrix
