"""Notice a CoNLL file that would be misread, and name the argument or the reader that suits it."""

from __future__ import annotations

import re
from itertools import pairwise

import numpy as np

from skstruct._utils.warn import warn
from skstruct.datasets._conll_lines import SPAN_TAG, are_attributes, is_numbering
from skstruct.datasets._conllu import NOT_A_WORD, STANDARD
from skstruct.datasets._table import Row, Table
from skstruct.datasets._text import quote

_WORD_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_FEWEST_TOKENS = 5  # distinct values; a column with fewer is too small to be taken for tokens


def _refuse_ranges(table: Table, rows: list[Row], column: int, is_conllu: bool) -> None:
    """Refuse multiword ranges and empty nodes. Other formats give every token an ID such as 3-1."""
    ids = [row.fields[column] for row in rows]
    for row, word_id, next_id in zip(rows, ids, [*ids[1:], ""]):
        is_above_its_words = word_id.startswith(f"{next_id}-")
        if NOT_A_WORD.fullmatch(word_id) and (is_conllu or is_above_its_words):
            raise table.error(
                row,
                f"this is CoNLL-U, in which {word_id} is no token. Read it with read_conllu. Any "
                "columns but the usual ten need a first line such as '# global.columns = ID FORM "
                "MY:NE', and the label's name, such as label='MY:NE'.",
            )


def refuse_conllu(table: Table, declared: list[str] | None, label_column: int) -> None:
    """Refuse CoNLL-U whose ranges or empty nodes would become tokens, or whose MISC the labels.

    ``declared`` has the columns of a file in CoNLL-U Plus.
    """
    rows = [row for row in table if len(row.fields) == table.width and row.fields[0] != "#"]
    columns = declared if declared and len(declared) == table.width else None
    if not rows or not (columns or all(_WORD_ID.fullmatch(row.fields[0]) for row in rows)):
        return
    if columns is None and table.width == len(STANDARD):
        heads = (row.fields[STANDARD.index("head")] for row in rows)
        columns = STANDARD if all(head == "_" or head.isdigit() for head in heads) else None
    if columns is None:
        _refuse_ranges(table, rows, 0, is_conllu=False)
        return
    if "id" in columns:
        _refuse_ranges(table, rows, columns.index("id"), is_conllu=True)
    labels = {row.fields[label_column] for row in rows}
    if columns[label_column] == "misc" and all(label == "_" or "=" in label for label in labels):
        raise table.error(rows[0], "this is CoNLL-U. Read it with read_conllu.")


def _are_span_tags(values: np.ndarray) -> bool:
    distinct = set(values)
    return any("-" in tag for tag in distinct) and all(map(SPAN_TAG.fullmatch, distinct))


def _has_labels_first(cells: np.ndarray) -> bool:
    """Whether the last of the (n_tokens, n_columns) cells vary as tokens or attributes would."""
    first, *middle, last = cells.T
    if middle and are_attributes(last) and are_attributes(middle[0]) and not are_attributes(first):
        return True
    others = [len(set(values)) for values in (first, *middle)]
    return len(set(last)) >= max(2 * max(others), _FEWEST_TOKENS) or (
        are_attributes(last) and not middle and len(set(last)) > others[0]
    )


def check_labels(table: Table, rows: list[Row], cells: np.ndarray, column: int, top: bool) -> None:
    """Catch titles and footers that are as wide as the tokens, and labels in another column."""
    labels = cells[:, column]
    tags = set(filter(SPAN_TAG.fullmatch, set(labels)))
    tagged = [label in tags for label in labels]
    if 2 * sum(tagged) > len(rows):
        start, stop = tagged.index(True), len(rows) - tagged[::-1].index(True)
        if (strays := rows[: start * top] + rows[stop:]) and _are_span_tags(labels[start:stop]):
            raise table.error(
                strays[0],
                f"the label {quote(strays[0].fields[column])} is unlike the file's other tags. "
                "Correct it, remove the line if it is a footer, or pass skiprows=... if a title.",
            )
    elif column != -1:
        return
    elif found := [i for i, values in enumerate(cells.T[:-1]) if _are_span_tags(values)]:
        warn(
            f"{table.path}: the labels come from the last column, but only column {found[0] + 1} "
            f"holds span tags. If those are the labels, pass label_column={found[0]}.",
        )
    elif _has_labels_first(cells):
        warn(
            f"{table.path}: the labels come from the last column, but its values, such as "
            f"{quote(labels[0])}, look like tokens or attributes. If the labels come first, as in "
            f"CRFsuite's files, pass label_column=0; if last, label_column={table.width - 1}.",
        )


def _marks_sentences(values: np.ndarray) -> bool:
    """Whether a column names each token's sentence, or counts the tokens within each."""
    n_distinct = len(set(values))
    n_runs = 1 + int(np.count_nonzero(values[1:] != values[:-1]))
    if not 1 < n_distinct < len(values):
        return False
    if n_runs == n_distinct:
        return is_numbering(values) or 2 * n_runs <= len(values)
    if n_distinct < 3 or not all(value.isdecimal() for value in values):
        return False
    numbers = list(map(int, values))
    return all(b - a in (0, 1) or b == numbers[0] for a, b in pairwise(numbers))


def check_sentences(table: Table, rows: list[Row], cells: np.ndarray, label_column: int) -> None:
    """Catch empty lines that divide no sentences, and sentences that no empty lines divide."""
    steps = np.diff([row.line for row in rows])
    if len(steps) > 2 and 1 < steps.min() < steps.max():
        raise table.error(
            rows[0],
            "an empty line follows this token and every other, which makes each a sentence. "
            "Keep empty lines only between sentences.",
        )
    if steps.max(initial=1) > 1 or table.width <= 2:
        return
    for column, values in enumerate(cells.T):
        repeats_numbers = (
            column == 0 and is_numbering(values) and 1 < len(set(values)) < len(values)
        )
        if column != label_column % table.width and (repeats_numbers or _marks_sentences(values)):
            warn(
                f"{table.path} is read as one sentence, but column {column + 1} seems to number "
                f"several. If it names each token's sentence, pass sentence_column={column}. "
                "Otherwise, put an empty line between sentences.",
            )
            return
