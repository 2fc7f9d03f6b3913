"""Warn of classes that are probably slips: a stand-in for "no label", or a second spelling."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from skstruct._utils.warn import warn

# What other libraries, spreadsheets and conversions to strings write for a missing value.
_PADDING = (-1, -100)
_MISSING = ("nan", "NaN", "<NA>", "NaT", "None", "NULL", "N/A", "n/a", "#N/A")
_ACCENTS = re.compile("[\u0300-\u036f]")
_SEPARATORS = re.compile(r"(?<=\w)[\s_\-\u2010-\u2015\u2212]+(?=\w)")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")
_ALPHABET = 3  # so many letters that each come in two forms, such as a and A, are no slip


def _visible(label: str) -> str:
    """Drop the blanks at the ends of a label, and the characters that take no room."""
    return "".join(c for c in label if unicodedata.category(c) != "Cf").strip()


def _plain_spelling(label: str) -> str | Decimal:
    """Reduce a label to what stays the same when people type it in different ways."""
    text = unicodedata.normalize("NFKD", _visible(label)).casefold()
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return _SEPARATORS.sub(" ", _ACCENTS.sub("", text))


def _stand_ins(classes: list[Any]) -> list[Any]:
    others = [label for label in classes if label not in _PADDING]
    if len(others) > 1 and others == list(range(len(others))):
        return [label for label in classes if label in _PADDING]
    texts = [label for label in classes if isinstance(label, str)]
    return [label for label in texts if _visible(label) in ("", *_MISSING)]


def _look_alikes(classes: list[Any]) -> list[list[str]]:
    """Return the groups of classes that differ only in their spelling."""
    by_spelling = defaultdict(list)
    for label in classes:
        if isinstance(label, str) and _visible(label):
            by_spelling[_plain_spelling(label)].append(label)
    groups = [group for group in by_spelling.values() if len(group) > 1]
    letters = [group for group in groups if all(len(label) == 1 for label in group)]
    if len(letters) < _ALPHABET:
        return groups
    return [group for group in groups if group not in letters]


def warn_of_odd_labels(classes: list[Any], name: str, unless: Collection[Any] = ()) -> None:
    """Check the sorted classes of an argument. Those in ``unless`` are known to be meant."""
    for label in [label for label in _stand_ins(classes) if label not in unless][:1]:
        warn(
            f"{name} holds the label {label!r}, which counts as a class like any other. If it "
            "marks padding or unlabelled nodes, put None or NaN there, or mask it.",
        )
    for group in [g for g in _look_alikes(classes) if not set(g) <= set(unless)][:1]:
        # Some differences cannot be seen, so every character outside ASCII is shown by its code.
        warn(
            f"The labels {group[0]!a} and {group[1]!a} look alike, but in {name} they count as "
            "different classes. If they are one class, spell it one way.",
        )
