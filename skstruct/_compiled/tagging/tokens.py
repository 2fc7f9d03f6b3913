"""Turn tokens, which are nested dicts and lists of named features, into numbers, and score them.

numba cannot read Python's objects. So the extension has ``look_up_tokens`` from
``build_tools/tokens.c``, which does just what the Python here does.
"""

from __future__ import annotations

import struct
from typing import NamedTuple, Protocol

from skstruct._compiled.algebra.vectors import fill
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, ported_to_c

# A feature's code is CODES_PER_COLUMN · its column, plus one of these for its value.
ZERO, ONE, REAL = range(3)
CODES_PER_COLUMN = 4


class Tokens(NamedTuple):
    """The features of some tokens, as the bytes of three arrays that can grow."""

    ends: bytearray  # int64, (tokens,): where each token's codes end
    codes: bytearray  # int32, (features of all tokens,)
    reals: bytearray  # float64: the value of each code that is REAL, in order


class Scope(NamedTuple):
    """The features whose names start with a prefix. That of a token itself is empty."""

    prefix: str
    codes: dict[str, int]  # the code with the value ONE, by the rest of the name
    inner: dict[str, Scope]  # by key: the scope whose prefix goes on with that key and a colon


class Lexicon(Protocol):
    """What is needed here of ``crfsuite``'s ``Vocabulary``: it deals with all that a scope lacks.

    Each method raises a TypeError at a wrong type.
    """

    root: Scope
    unknown: int | None  # the code of every name that a scope lacks; None if those are added
    real_types: frozenset[type]  # float, and any others whose values need only float()

    def add(self, scope: Scope, name: object) -> int:
        """Return the code for a name that is new, or is not a plain string."""

    def enter(self, scope: Scope, key: object) -> Scope:
        """Return the inner scope of a key."""

    def as_plain(self, value: object) -> object:
        """Convert a value to a plain str, float, dict or list."""


def _read_names(lexicon: Lexicon, scope: Scope, names: object, codes: list[int]) -> None:
    """Add a list of names, each with the value ONE."""
    if type(names) is not list:
        raise TypeError
    known, unknown = scope.codes.get, lexicon.unknown
    codes += [known(n) or (type(n) is str and unknown) or lexicon.add(scope, n) for n in names]


def _read_dict(
    lexicon: Lexicon, scope: Scope, features: dict, codes: list[int], reals: list[float]
) -> None:
    """Add the features of a token, or of a dict within it. The commonest cases come first."""
    by_name, by_key, unknown = scope.codes, scope.inner, lexicon.unknown
    for key, value in features.items():
        if value is False:
            codes.append((by_name.get(key) or lexicon.add(scope, key)) - ONE)
        elif (kind := type(value)) is str:
            inner = by_key.get(key) or lexicon.enter(scope, key)
            codes.append(inner.codes.get(value) or unknown or lexicon.add(inner, value))
        elif value is True:
            codes.append(by_name.get(key) or lexicon.add(scope, key))
        elif kind is dict:
            _read_dict(lexicon, by_key.get(key) or lexicon.enter(scope, key), value, codes, reals)
        elif kind in lexicon.real_types:
            codes.append(by_name.get(key) or lexicon.add(scope, key))
            if value != 1:
                codes[-1] += REAL - ONE
                reals.append(float(value))
        elif kind is list:
            _read_names(lexicon, by_key.get(key) or lexicon.enter(scope, key), value, codes)
        else:
            _read_dict(lexicon, scope, {key: lexicon.as_plain(value)}, codes, reals)


@ported_to_c
def look_up_tokens(lexicon: Lexicon, tokens: list[object], out: Tokens) -> None:
    """Append a list of tokens to ``out``. After an error, that may hold a part of them."""
    before = len(out.codes) // 4  # the bytes of an int32
    ends: list[int] = []
    codes: list[int] = []
    reals: list[float] = []
    for token in tokens:
        plain = token if type(token) is dict or type(token) is list else lexicon.as_plain(token)
        if type(plain) is dict:
            _read_dict(lexicon, lexicon.root, plain, codes, reals)
        else:
            _read_names(lexicon, lexicon.root, plain, codes)
        ends.append(before + len(codes))
    out.ends.extend(struct.pack(f"{len(ends)}q", *ends))
    out.codes.extend(struct.pack(f"{len(codes)}i", *codes))
    if reals:
        out.reals.extend(struct.pack(f"{len(reals)}d", *reals))


@entry
def score_tokens(
    ends: Longs1D,
    codes: Ints1D,
    reals: Floats1D,
    starts: Longs1D,
    labels: Ints1D,
    weights: Floats1D,
    out: Floats2D,
) -> None:
    """Set out = features · weights, for the arrays of ``Tokens``; ``out`` is (tokens, padded K).

    ``starts``, ``labels`` and ``weights`` are a CSR matrix of shape (columns, K). The arrays are
    passed one by one because that makes a short call quicker.
    """
    first = n_reals = 0
    for token in range(len(out)):
        scores = out[token]
        fill(scores, 0.0)
        for code in codes[first : ends[token]]:
            column, kind = code // CODES_PER_COLUMN, code % CODES_PER_COLUMN
            if kind == ZERO:
                continue
            value = reals[n_reals] if kind == REAL else 1.0
            n_reals += kind == REAL
            for at in range(starts[column], starts[column + 1]):
                scores[labels[at]] += value * weights[at]
        first = ends[token]
