"""The forms that a sentence, and a list of sentences, may take."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator, Mapping, Set
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._data.frames import is_frame
from skstruct._utils.stored import publish
from skstruct.crfsuite._features import Vocabulary, no_tokens


def as_sentence(sentence: Any, place: str) -> list[Any]:
    if type(sentence) is list:
        return sentence
    if type(sentence).__name__ == "ItemSequence":  # the one below, or python-crfsuite's
        return sentence.items()
    if isinstance(sentence, (str, bytes, Mapping, Set)) or not np.iterable(sentence):
        raise TypeError(
            f"{place} is {reprlib.repr(sentence)}, but a sentence must be a list of tokens. For "
            "one sentence, pass [sentence] or use predict_single."
        )
    return list(sentence)


def each_sentence(X: Any, name: str = "X") -> Iterator[tuple[list[Any], str]]:
    """Yield each sentence with its place, such as "X[3]". None is kept, so X may be a generator."""
    if isinstance(X, (str, bytes, Mapping)) or is_frame(X) or not np.iterable(X):
        raise TypeError(f"{name} must be a list of sentences; got a {type(X).__name__}.")
    for index, sentence in enumerate(X):
        place = f"{name}[{index}]"
        yield as_sentence(sentence, place), place


def as_dicts(features: sp.csr_array, names: list[str]) -> list[dict[str, float]]:
    """Turn each row of a (tokens, names) matrix into a flat dict."""
    pairs = list(zip(map(names.__getitem__, features.indices.tolist()), features.data.tolist()))
    return [dict(pairs[start:stop]) for start, stop in pairwise(features.indptr.tolist())]


class ItemSequence:
    """A sentence whose features are flattened to names and numbers, as in python-crfsuite.

    It may stand wherever a sentence does. Plain lists are just as quick here.

    Parameters
    ----------
    pyseq : list of tokens
        See :class:`CRF` for the forms of a token.

    Examples
    --------
    >>> from skstruct.crfsuite import ItemSequence
    >>> ItemSequence([{"word": "owl", "next": {"length": 5}}, ["end", "end"]]).items()
    [{'word:owl': 1.0, 'next:length': 5.0}, {'end': 2.0}]
    """

    def __init__(self, pyseq: Any) -> None:
        vocabulary, tokens = Vocabulary(), no_tokens()
        vocabulary.read(as_sentence(pyseq, "pyseq"), "pyseq", tokens)
        self._tokens = as_dicts(vocabulary.as_matrix(tokens), vocabulary.names())

    def items(self) -> list[dict[str, float]]:
        """Return each token's features. One that is repeated has the sum of its values."""
        return list(map(dict, self._tokens))

    def __len__(self) -> int:
        return len(self._tokens)

    def __repr__(self) -> str:
        return f"<ItemSequence of size {len(self)}>"


publish(ItemSequence, "skstruct.crfsuite")
