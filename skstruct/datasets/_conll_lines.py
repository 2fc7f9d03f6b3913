"""Tell the tokens of a CoNLL file from its comments, titles and headers."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from skstruct.datasets._table import Row, Table
from skstruct.datasets._text import name_of, quote

LAYOUT = "a token, any further columns and a label"
SPAN_TAG = re.compile(r"O|[BIMESLU](-.+)?")
_TOKEN_HEADINGS = {"word", "words", "token", "tokens", "form", "text"}
_LABEL_HEADINGS = {"label", "labels", "tag", "tags", "class", "entity", "chunk"}
_LABEL_HEADINGS |= {"ner", "ne", "pos", "upos", "xpos", "iob", "bio"}
_HEADINGS = _TOKEN_HEADINGS | _LABEL_HEADINGS | {"id", "lemma", "sentence"}
_NEVER_A_TOKEN = re.compile(
    r'\s*"?(-DOCSTART-|# [A-Za-z][\w.:\- ]* =(\s+\S.*\s|\S|\s*$)|# new(par|doc)\b)'
    r"|# [A-Za-z][\w. ]* = "
)
_NAMED_VALUE = re.compile(r"#\s*[^\s=]+\s+=(\s|$)")  # a comment, unless it fits the columns
_FEW_LABELS = 200  # rows for each label that occurs once


def without_metadata(lines: list[str]) -> list[str]:
    """Blank the document marks, and comments such as "# sent_id = 1" and "# newpar"."""
    return ["" if _NEVER_A_TOKEN.match(line) else line for line in lines]


def is_numbering(values: np.ndarray) -> bool:
    """Whether a column holds numbers, or names such as "Sentence 7"."""
    return all(value[-1:].isdigit() for value in values)


def are_attributes(fields: list[str] | np.ndarray) -> bool:
    """Whether most of these are written as CRFsuite's attributes usually are, as name=value."""
    return 2 * sum("=" in field[1:-1] for field in fields) > len(fields)


def _shape(label: str) -> str:
    """Each run of capitals, small letters or digits as one: "N|pl" gives "A|a"."""
    return re.sub("[0-9]+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", label)))


def _names_labels(field: str) -> bool:
    """Whether this could head a column of labels, as "tag", "ner_tags" and "NE-COARSE" do."""
    words = re.split(r"[\s_.:-]+", field.lower())
    return not (SPAN_TAG.fullmatch(field) or _LABEL_HEADINGS.isdisjoint(words))


def _is_header(fields: list[str], column: int) -> bool:
    return _names_labels(fields[column]) and not _TOKEN_HEADINGS.isdisjoint(map(name_of, fields))


def _without_comments(table: Table, rows: list[Row], column: int) -> list[Row]:
    """Drop the lines that start with "#", stand above a sentence, and cannot be tokens."""
    above: dict[int, Row] = {}
    headers = set()
    for before, row in pairwise([Row(-1, []), *rows]):
        if not row.fields[0].startswith("#"):
            continue
        if before.line < row.line - 1 or before.line in above:
            above[row.line] = row
        elif (len(before.fields) == table.width and _is_header(before.fields, column)) or (
            before.fields == rows[0].fields and _NAMED_VALUE.match(table.lines[row.line - 1])
        ):
            above[row.line] = row
            headers.add(before.line)
    if not above:
        return rows
    others = [row for row in rows if row.line not in above and row.line not in headers]
    tokens = others + [r for r in above.values() if r.fields[0] != "#" and "=" not in r.fields[-1]]
    labels = {row.fields[column] for row in tokens if len(row.fields) == table.width} | {"#"}
    has_spans = any("-" in label and SPAN_TAG.fullmatch(label) for label in labels)
    starts = [row.line for a, row in pairwise([Row(-1, []), *others]) if a.line < row.line - 1]
    heads_all = len(starts) > 1 and all(start - 1 in above for start in starts)

    def is_comment(row: Row) -> bool:
        fields = row.fields
        if len(fields) != table.width:
            return fields[-1] not in labels or abs(len(fields) - table.width) > 1 or heads_all
        label = fields[column]
        if label in labels or (has_spans and SPAN_TAG.fullmatch(label)):
            return False
        if (heads_all and has_spans and fields[0] == "#") or (
            "=" in label and "=" not in "".join(labels)
        ):
            return True
        is_like_a_tag = label.isupper() or _shape(label) in set(map(_shape, labels)) - {"a"}
        if fields[0] != "#" or is_like_a_tag:
            return False
        raise table.error(
            row,
            f"the label {quote(label)} is unlike the file's other tags, so this may be a comment. "
            "Write it as '# name = value', or pass skiprows=... if it is at the top.",
        )

    return [row for row in rows if row.line not in above or not is_comment(row)]


def _count_titles(rows: list[Row], width: int, column: int) -> int:
    """Count the leading rows that cannot be tokens with a field too few or too many."""
    tags = {tag for _, fields in rows[:1000] if len(fields) == width for tag in fields[1:]}
    shapes = set(map(_shape, tags)) - {"a"}
    for index, (row, following) in enumerate(pairwise(rows)):
        words = " ".join(row.fields).split()
        if len(row.fields) == width or tags.intersection(words[1:]) or are_attributes(words[1:]):
            return index
        is_above_token = following.line == row.line + 1 and len(following.fields) == width
        is_like_a_tag = len(words) == width + 1 and _shape(words[-1]) in shapes
        is_like_a_token = len(words) <= width or is_like_a_tag
        if is_above_token and is_like_a_token and not _is_header(following.fields, column):
            return index
    return max(len(rows) - 1, 0)


def _without_header(table: Table, rows: list[Row], column: int) -> list[Row]:
    """Only the first row can be a header, and only if no token has its label."""
    first = rows[0]
    body = [row for row in rows if row.fields != first.fields]
    counts, label = Counter(row.fields[column] for row in body), first.fields[column]
    if label in counts or not body:
        return rows
    # NE heads a column of span tags, but is itself a part of speech in German.
    if _is_header(first.fields, column) and (label != "NE" or any(map(SPAN_TAG.fullmatch, counts))):
        return body
    n_headings = sum(name_of(field) in _HEADINGS or _names_labels(field) for field in first.fields)
    is_odd = (
        label != label.upper()
        and all(tag.isupper() for tag in counts)
        and not SPAN_TAG.fullmatch(label)
    )
    is_rare = len(body) >= _FEW_LABELS * (1 + sum(count == 1 for count in counts.values()))
    is_repeated = len(body) < len(rows) - 1
    if (
        n_headings > 1
        or (is_odd and len(body) > 1)
        or (is_rare and not is_repeated and not SPAN_TAG.fullmatch(label))
    ):
        raise table.error(
            first,
            f"the label {quote(label)} is on no other line, so this may be a header. If so, pass "
            f"skiprows={first.line}, and label_column=... if need be; if it is a token, pass "
            f"skiprows={first.line - 1}.",
        )
    return rows


def token_rows(table: Table, column: int, may_have_header: bool) -> list[Row]:
    """The rows that are tokens, all equally wide; ``column`` holds their labels."""
    rows = _without_comments(table, list(table), column)
    rows = rows[_count_titles(rows, table.width, column) if may_have_header else 0 :]
    if column not in (-1, table.width - 1):
        rows = list(map(table.with_blank_last_field, rows))
    for row in rows:
        table.check_width(row, max(table.width, 2), LAYOUT)
    return _without_header(table, rows, column) if rows and may_have_header else rows


def refuse_empty_fields(
    table: Table, rows: list[Row], cells: np.ndarray, label_column: int, sentence_column: int | None
) -> None:
    """Check the (n_tokens, n_columns) cells. A label is never blank, and only a token is empty."""
    is_empty = cells == ""
    others = [
        c for c in range(table.width) if c not in (label_column % table.width, sentence_column)
    ]
    unnumbered = (c for c in others if not is_numbering(cells[~is_empty[:, c], c]))
    for column in {0, next(unnumbered, 0)}:
        is_empty[:, column] &= 2 * is_empty[:, column].sum() >= len(rows)
    if sentence_column is not None:
        is_empty[1:, sentence_column] = False
    is_empty[:, label_column] = [not label.strip() for label in cells[:, label_column]]
    for index, column in np.argwhere(is_empty)[:1]:
        is_mostly_empty = 2 * is_empty[:, column].sum() >= len(rows) and column in others
        hint = f" If it names the sentences, pass sentence_column={column}." * bool(is_mostly_empty)
        message = f"field {column + 1} is empty. Fill it in, with _ for no value.{hint}"
        raise table.error(rows[index], message)
