"""Read spans (chunks, entities) from tags, however their scheme is spelled."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

_SPELLINGS = [
    re.compile(r"(?P<role>[BIMESLUO])(?:[-_](?P<type>.*))?", re.DOTALL),
    re.compile(r"(?:(?P<type>.*)[-_])?(?P<role>[BIMESLUO])", re.DOTALL),
]
_ROLES = {"M": "I", "L": "E", "U": "S"}  # other names for inside, end and single


class Tags(NamedTuple):
    roles: np.ndarray  # of "BIESO"
    types: np.ndarray


class Spans(NamedTuple):
    first: np.ndarray  # tokens
    last: np.ndarray
    types: np.ndarray


def read_tags(by_name: dict[str, np.ndarray]) -> list[Tags]:
    """Split some arrays of tags by the one spelling that fits them all, a prefix if both do."""
    distinct = {n: np.unique(tags.astype(str), return_inverse=True) for n, tags in by_name.items()}
    named = [(name, tag) for name, (tags, _) in distinct.items() for tag in tags.tolist()]
    misfits = [[item for item in named if not s.fullmatch(item[1])] for s in _SPELLINGS]
    if wrong := min(misfits, key=len):
        raise ValueError(
            f"{wrong[0][0]} holds the tag {wrong[0][1]!r}, but span_f1 needs tags such as 'B-NP', "
            "'I-NP' and 'O', or 'B_NP' or 'NP-B', spelled one way throughout. For other labels, "
            "use node_accuracy."
        )
    spelling, result = _SPELLINGS[misfits.index([])], []
    for tags, index in distinct.values():
        matches = list(filter(None, map(spelling.fullmatch, tags.tolist())))
        roles = np.array([_ROLES.get(match["role"], match["role"]) for match in matches])
        result.append(Tags(roles[index], np.array([m["type"] or "" for m in matches])[index]))
    return result


def find_spans(tags: Tags, graphs: np.ndarray) -> Spans:
    """Any tag but O is in a span: one that continues none starts one."""
    roles, types = tags
    alike = (types[:-1] == types[1:]) & (graphs[:-1] == graphs[1:])
    joined = np.isin(roles[:-1], ["B", "I"]) & np.isin(roles[1:], ["I", "E"]) & alike
    first = np.flatnonzero((roles != "O") & ~np.r_[False, joined])
    return Spans(first, np.flatnonzero((roles != "O") & ~np.r_[joined, False]), types[first])


def well_formed(spans: Spans, tags: Tags, scheme: set[str]) -> Spans:
    """Keep the spans that mark each end for which the scheme, a set of roles, has a mark."""
    keep = np.ones(len(spans.first), bool)
    for tokens, marks in ((spans.first, ["B", "S"]), (spans.last, ["E", "S"])):
        if scheme.intersection(marks):
            keep &= np.isin(tags.roles[tokens], marks)
    return Spans(*(part[keep] for part in spans))
