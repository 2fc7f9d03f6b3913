"""Lines of text split into rows of fields, as editors and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from skstruct.datasets._text import FilePath, is_number, line_error, quote

_BLANKS = " "  # stands for any run of white space
_DELIMITERS = "\t;,|" + _BLANKS
_SAMPLE_LINES = 200
_INNER_TAB = re.compile(r"[^\s;,|]\s*\t\s*[^\s;,|]")  # one that pads no other delimiter


class Row(NamedTuple):
    """The fields of a line, whose number counts from 1."""

    line: int
    fields: list[str]


def _split(line: str, delimiter: str, quoted: bool) -> list[str]:
    """Split a line into stripped fields, without the empty ones at its end."""
    if quoted and '"' in line:
        line = line.strip().replace("\t", " ") if delimiter == _BLANKS else line.rstrip()
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    elif delimiter == _BLANKS:
        return line.split()
    else:
        fields = line.split(delimiter)
    if " " in line or not line.isascii() or (delimiter != "\t" and "\t" in line):
        # A field may be a token that is itself a blank.
        fields = [field.strip() or field for field in fields]
    while fields and not fields[-1].strip():
        fields.pop()
    return fields


def _quotes_are_markup(lines: Sequence[str], delimiter: str) -> bool:
    """Whether a spreadsheet wrote the quotes: around whole fields, always or only at need."""
    gap = r"\s" if delimiter == _BLANKS else re.escape(delimiter)
    field = re.compile(rf'(?<![^{gap} ])"((?:[^"\s]|"")(?:[^"]|"")*)"(?![^{gap} ])')
    marked = [line for line in lines if '"' in line]
    if any('"' in field.sub("", line).replace('""', "") for line in marked):
        return delimiter in ",;" and any('""""' in line.split(delimiter) for line in marked)
    contents = [content for line in marked for content in field.findall(line)]
    if contents and all(re.search(r'[",;|\s]', content) for content in contents):
        return True
    return 2 * len(marked) > sum(bool(line.strip(_DELIMITERS)) for line in lines)


class _Reading(NamedTuple):
    """How well a delimiter splits a sample of lines."""

    n_even: int  # the lines that have the usual number of fields, or none
    width: int  # that number; 0 if no line has two
    n_spaced: int  # the even lines with a blank inside a field


class Table:
    """A file of delimited fields. Unless given, the delimiter is the one that gives even rows.

    ``plausible`` says whether some fields could be a row of data. ``running_text`` says that a
    quotation mark or a blank may be data too.
    """

    cure = "Correct it, or pass delimiter=... if it is split wrongly or skiprows=... for a title."

    def __init__(
        self,
        path: FilePath,
        lines: list[str],
        delimiter: str | None = None,
        *,
        plausible: Callable[[list[str]], bool] = bool,
        running_text: bool = False,
    ) -> None:
        if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
            raise ValueError(
                f"delimiter must be None or one character, with ' ' for any run of white space; "
                f"got {delimiter!r}."
            )
        self.path, self._plausible, self._running_text = path, plausible, running_text
        # Excel's own first line, which names the delimiter.
        self.lines = ["", *lines[1:]] if re.fullmatch(r"sep=.\s*", lines[0]) else lines
        filled = [line for line in self.lines if line and not line.isspace()]
        filled = [line for line in filled if not re.match(r"#\s", line)] or filled
        marked = any('"' in line for line in filled)
        options = delimiter or _DELIMITERS
        quoted = {
            d: not running_text or (marked and _quotes_are_markup(filled, d)) for d in options
        }
        sample = filled[:: len(filled) // _SAMPLE_LINES + 1]
        readings = {d: self._try(sample, d, quoted[d]) for d in options}
        self.delimiter = delimiter or self._choose(readings, sample)
        self._is_aligned = 2 * sum("  " in line for line in sample) > len(sample)
        self._quoted, self.width = quoted[self.delimiter], readings[self.delimiter].width

    def _try(self, sample: list[str], delimiter: str, quoted: bool) -> _Reading:
        rows = []
        for line in sample:
            with suppress(csv.Error):
                rows.append(_split(line, delimiter, quoted))
        wide = [fields for fields in rows if len(fields) > 1]
        fitting = list(filter(self._plausible, wide))
        widths = Counter(map(len, fitting or wide))
        width = max(widths, key=lambda size: (widths[size], size), default=0)
        even = [fields for fields in fitting if len(fields) == width]
        n_spaced = sum(any(" " in field.strip() for field in fields) for fields in even)
        return _Reading(len(even) + rows.count([]) if even else 0, width, n_spaced)

    def _choose(self, readings: dict[str, _Reading], sample: list[str]) -> str:
        """Take tabs, or else the most even reading. Refuse if another is about as even."""
        best = max(readings, key=lambda d: (readings[d].n_even, readings[d].width > 0, d == "\t"))
        n_even, _, n_spaced = readings[best]
        if best == "\t" or not n_even:
            return best
        if best != _BLANKS and 2 * sum(bool(_INNER_TAB.search(line)) for line in sample) > n_even:
            return "\t"
        # Tags hold bars, so those must win clearly. Blanks that only pad a delimiter are no rival.
        close = max(n_even - 1 - n_even // 10, n_even // 2 + 1) if best == "|" else n_even
        rivals = [d for d in ";,|" if d != best and readings[d].n_even >= close]
        if best != _BLANKS and 2 * min(n_spaced, readings[_BLANKS].n_even) > n_even:
            rivals.append(_BLANKS)
        if rivals:
            line = next(line for line in sample if best in line.replace("\t", " "))
            raise line_error(
                self.path,
                self.lines.index(line) + 1,
                f"{quote(line)} and the lines like it split evenly at {best!r} and also at "
                f"{rivals[0]!r}. Pass delimiter={rivals[0]!r} or delimiter={best!r}.",
            )
        return best

    def _fields(self, line: str) -> list[str]:
        fields = _split(line, self.delimiter, self._quoted and not line.startswith("# "))
        if self._running_text and self.delimiter == _BLANKS and 0 < len(fields) != self.width:
            # A token may hold a no-break space, or be one blank before the delimiter.
            narrow = [field for field in line.replace("\t", " ").split(" ") if field]
            if len(narrow) == self.width:
                return narrow
            if len(narrow) == self.width - 1 and line[:2].isspace() and not line[:3].isspace():
                return [line[0], *narrow]
            before, gap, after = line.rstrip().partition("   ")
            is_one_blank = (
                before and gap and "  " not in f"{before} {after}" and not self._is_aligned
            )
            if len(narrow) == self.width - 1 and is_one_blank:
                return [*before.split(" "), " ", *after.split(" ")]
        return fields

    def with_blank_last_field(self, row: Row) -> Row:
        """Restore a last field that is a blank or empty token, and so was taken for padding."""
        if len(row.fields) != self.width - 1:
            return row
        line = self.lines[row.line - 1]
        if self.delimiter == _BLANKS:
            last = [" "] * (line.endswith("  ") and not self._is_aligned)
        else:
            last = [line.rpartition(self.delimiter)[2].strip('"')]
        return Row(row.line, row.fields + [field for field in last if not field.strip()])

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        for number, line in enumerate(self.lines, 1):
            try:
                fields = self._fields(line)
            except csv.Error as error:
                message = f"cannot follow the quotation marks ({error}). Close or remove them."
                raise line_error(self.path, number, message) from error
            if fields:
                yield Row(number, fields)

    def error(self, row: Row, message: str) -> ValueError:
        return line_error(self.path, row.line, message)

    def check_width(self, row: Row, width: int, layout: str) -> None:
        if len(row.fields) != width:
            raise self.error(
                row,
                f"expected {width} fields ({layout}), but found {len(row.fields)} in "
                f"{quote(self.lines[row.line - 1])}. {self.cure}",
            )

    def numbers(self, row: Row, start: int, stop: int) -> np.ndarray:
        """Convert some of a row's fields to finite floats."""
        fields = row.fields[start:stop]
        # Word and pixel columns are nearly always single digits, which need no parsing.
        digits = "".join(fields).encode()
        if len(digits) == len(fields) and digits.isdigit() and all(fields):
            return np.frombuffer(digits, np.uint8) - np.float64(ord("0"))
        try:
            values = np.array(list(map(float, fields)))
            if np.isfinite(values).all() and b"_" not in digits:
                return values
        except ValueError:
            pass
        column = next(i for i in range(start, stop) if not is_number(row.fields[i]))
        raise self.error(
            row,
            f"field {column + 1} is {quote(row.fields[column])}, but must be a finite number, "
            "written like 1 or 0.5.",
        )
