"""The letter.data format of the OCR words."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from skstruct.datasets._table import Row, Table
from skstruct.datasets._text import (
    FilePath,
    Source,
    counts_up,
    is_number,
    is_prose,
    line_error,
    quote,
    read_lines,
    source_name,
)

_LAYOUT = "id, letter, next_id, word_id, position, fold and 128 pixels"
_FIRST_PIXEL, _WIDTH = 6, 134
_COUNTERS = (0, 2, 3, 4, 5)


def _is_heading(fields: list[str]) -> bool:
    if len(fields) != _WIDTH:
        return is_prose(fields)
    return not any(map(is_number, fields[:_FIRST_PIXEL])) or counts_up(fields)


def _read_counters(table: Table, row: Row) -> list[float]:
    """Read id, next_id, word_id, position and fold."""
    fields = row.fields
    try:
        return [float(int(fields[column])) for column in _COUNTERS]
    except (ValueError, OverflowError):
        values = [table.numbers(row, column, column + 1)[0] for column in _COUNTERS]
    for column, value in zip(_COUNTERS, values):
        if value % 1:
            raise table.error(row, f"field {column + 1} is {value}, but must be a whole number.")
    return values


def _find_words(path: FilePath, lines: list[int], counters: np.ndarray) -> np.ndarray:
    """Return the row at which each word starts, once all the counters agree on it."""
    ids, next_ids, words, positions, folds = counters.T
    inside = next_ids != -1
    continues = np.roll(inside, 1)
    order = "Keep each word's letters together and in order."
    faults = [
        (
            inside & (next_ids != np.append(ids[1:], np.nan)),
            f"next_id is neither -1 nor the id on the next line. {order}",
        ),
        (
            positions != np.where(continues, np.roll(positions, 1) + 1, 1),
            f"position must count from 1 within a word. {order}",
        ),
        (
            continues & ((words != np.roll(words, 1)) | (folds != np.roll(folds, 1))),
            f"word_id or fold changes within a word. {order}",
        ),
        (np.abs(folds) >= 2**31, "fold is too large. Number the folds from 0."),
    ]
    for wrong, message in faults:
        if wrong.any():
            raise line_error(path, lines[wrong.argmax()], message)
    return np.flatnonzero(~continues)


def read_ocr(path: Source) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """Read handwritten words in the format of Taskar's ``letter.data``.

    Parameters
    ----------
    path : str, path-like or open file
        A plain or gzipped file with one letter a line: ``id``, ``letter``, ``next_id`` (-1 ends
        a word), ``word_id``, ``position``, ``fold`` and 128 pixels.

    Returns
    -------
    X : list of ndarray of shape (n_letters, 128)
        One chain for each word. A row holds 16 rows of 8 pixels.
    y : list of ndarray of str of shape (n_letters,)
        The letters.
    folds : ndarray of int of shape (n_words,)
        The fold of each word.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skstruct.datasets import read_ocr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "letter.data")
    ...     _ = path.write_text("1 o 2 1 1 7" + " 0" * 128 + "\\n2 k -1 1 2 7" + " 1" * 128)
    ...     X, y, folds = read_ocr(path)
    >>> X[0].shape, y[0].tolist(), folds.tolist()
    ((2, 128), ['o', 'k'], [7])
    """
    table = Table(
        source_name(path), read_lines(path), plausible=lambda fields: len(fields) == _WIDTH
    )
    table.cure = "Correct or remove the line."
    lines: list[int] = []
    letters, counters, images = [], [], []
    for row in table:
        if not lines and _is_heading(row.fields):
            continue
        table.check_width(row, _WIDTH, _LAYOUT)
        if len(letter := row.fields[1]) != 1:
            raise table.error(row, f"field 2 is {quote(letter)}, but must be one letter.")
        lines.append(row.line)
        letters.append(letter)
        counters.append(_read_counters(table, row))
        images.append(table.numbers(row, _FIRST_PIXEL, _WIDTH))
    if not lines:
        raise ValueError(f"{table.path} has no letters. Each line must hold {_LAYOUT}.")
    numbers, pixels, labels = np.array(counters), np.array(images), np.array(letters)
    starts = _find_words(table.path, lines, numbers)
    words = [slice(*ends) for ends in pairwise([*starts.tolist(), len(lines)])]
    folds = numbers[starts, -1].astype(np.int64)
    return [pixels[word] for word in words], [labels[word] for word in words], folds
