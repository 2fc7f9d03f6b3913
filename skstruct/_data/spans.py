"""Read spans (chunks, entities) from tags, however their scheme is spelled."""

from __future__ import annotations

import re
from itertools import product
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
            f"{wrong[0][0]} holds the tag {wrong[0][1]!r}, but spans need tags such as 'B-NP', "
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


def align(true: Spans, found: Spans, n_tokens: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List the spans of both sides, once each: the first token, and the type on each side.

    The type is the empty string on a side that lacks the span, and "_" if its tags name none.
    """
    keys = [spans.first * n_tokens + spans.last for spans in (true, found)]
    joined = np.union1d(*keys)
    sides = []
    for spans, own_keys in zip((true, found), keys):
        types = np.full(len(joined), "", object)
        types[np.searchsorted(joined, own_keys)] = np.where(spans.types == "", "_", spans.types)
        sides.append(types.astype(str))
    return joined // n_tokens, sides[0], sides[1]


def forbidden_by(scheme: str, classes: list[str]) -> list[tuple[str | None, str | None]]:
    """List the pairs of tags that break a scheme. None stands for either end of a chain."""
    [tags] = read_tags({"classes": np.array(classes, str)})
    marks_ends = scheme != "IOB2"
    ends = [tag for tag, role in zip(classes, tags.roles) if role in "ES"]
    if ends and not marks_ends:
        raise ValueError(f"The tag {ends[0]!r} is not of IOB2: pass scheme='IOBES' or 'BILOU'.")
    if marks_ends and not ends and set(tags.roles) - {"O"}:
        raise ValueError(f"No tag ends a span, as some in {scheme} must: pass scheme='IOB2'.")
    places = [(None, "O", ""), *zip(classes, tags.roles, tags.types)]
    pairs = []
    for (source, role, kind), (target, next_role, next_kind) in product(places, repeat=2):
        is_open = role in "BI"
        if next_role in "IE":
            is_allowed = is_open and kind == next_kind
        else:
            is_allowed = not (is_open and marks_ends)
        if not is_allowed:
            pairs.append((source, target))
    return pairs
