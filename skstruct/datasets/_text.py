"""Text files as editors and spreadsheets save them, split into rows of fields."""

from __future__ import annotations

import codecs
import csv
import gzip
import math
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

FilePath = str | os.PathLike[str]

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (OSError, EOFError, zlib.error)

# In order of preference; the last stands for any run of white space.
_SEPARATORS = "\t;,| "
# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_SAMPLE_LINES = 200


class Row(NamedTuple):
    """The fields of a line, whose number counts from 1."""

    line: int
    fields: list[str]


def line_error(path: FilePath, line: int, message: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {message}")


def quote(text: str) -> str:
    """Show a piece of a file in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _unify_line_ends(text: str) -> str:
    # CRLF written again in text mode on Windows becomes CR CR LF.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: FilePath) -> list[str]:
    """Read a plain or gzipped file in UTF-8, or in whatever its byte order mark says."""
    data = Path(path).expanduser().read_bytes()
    if data.startswith(GZIP_MAGIC):
        try:
            data = gzip.decompress(data)
        except GZIP_ERRORS as error:
            raise ValueError(
                f"{path} is a damaged or incomplete gzip file ({error}). Get a fresh copy."
            ) from error
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8")
    cure = "Save the file as plain text in UTF-8; unpack it if it is an archive."
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = _unify_line_ends(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        raise line_error(path, line, f"this is not {encoding.upper()} text. {cure}") from error
    # Joining files leaves marks in the middle, and Windows' copy ends them with Ctrl-Z.
    text = _unify_line_ends(text).replace("\ufeff", "").removesuffix("\x1a")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise line_error(path, line, f"found the control character {control[0]!r}. {cure}")
    return text.split("\n")


def _split(line: str, separator: str, quoted: bool) -> list[str]:
    """Split a line into stripped fields, without the empty ones at its end."""
    if quoted and '"' in line:
        line = line.strip().replace("\t", " ") if separator == " " else line.rstrip()
        reader = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
        fields = [field.strip() for field in next(reader)]
    elif separator == " ":
        return line.split()
    else:
        fields = line.split(separator)
        if " " in line or not line.isascii() or (separator != "\t" and "\t" in line):
            fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _quotes_are_markup(lines: Sequence[str], separator: str) -> bool:
    """Whether a spreadsheet wrote the quotes: around whole fields, always or only at need."""
    gap = r"\s" if separator == " " else re.escape(separator)
    field = re.compile(rf'(?<![^{gap} ])"((?:[^"\s]|"")(?:[^"]|"")*)"(?![^{gap} ])')
    marked = [line for line in lines if '"' in line]
    if any('"' in field.sub("", line).replace('""', "") for line in marked):
        return False
    contents = [content for line in marked for content in field.findall(line)]
    if contents and all(re.search(r'[",;|\s]', content) for content in contents):
        return True
    return 2 * len(marked) > sum(bool(line.strip(_SEPARATORS)) for line in lines)


class Table:
    """A file of separated fields. The separator is the one that gives the most even rows.

    Parameters
    ----------
    path : str or path-like
        For messages.
    lines : list of str
        What ``read_lines`` gives.
    plausible : callable, default=None
        Says whether some fields look like a row of data, to help in choosing the separator.
    bare_quotes : bool, default=False
        Whether a quotation mark may be data, as it is in running text.

    Attributes
    ----------
    width : int
        The usual number of fields in a row; 0 if no line has two.
    """

    def __init__(
        self,
        path: FilePath,
        lines: list[str],
        *,
        plausible: Callable[[list[str]], bool] | None = None,
        bare_quotes: bool = False,
    ) -> None:
        self.path = path
        # Excel's own first line, which names the separator.
        self._lines = ["", *lines[1:]] if re.fullmatch(r"sep=.\s*", lines[0]) else lines
        filled = [line for line in self._lines if line and not line.isspace()]
        sample = filled[:: len(filled) // _SAMPLE_LINES + 1]
        marked = bare_quotes and any('"' in line for line in filled)
        ranks = {}
        for separator in _SEPARATORS:
            quoted = not bare_quotes or (marked and _quotes_are_markup(filled, separator))
            ranks[separator, quoted] = self._rank(sample, separator, quoted, plausible)
        self._separator, self._quoted = best = max(ranks, key=ranks.__getitem__)
        self.width = ranks[best][-1]

    @staticmethod
    def _rank(
        sample: list[str],
        separator: str,
        quoted: bool,
        plausible: Callable[[list[str]], bool] | None,
    ) -> tuple[int, int, bool, int]:
        """Count the plausible rows, then those that are even or empty; the width comes last."""
        rows = []
        for line in sample:
            try:
                rows.append(_split(line, separator, quoted))
            except csv.Error:
                continue
        fitting = [fields for fields in rows if plausible and len(fields) > 1 and plausible(fields)]
        widths = Counter(len(fields) for fields in fitting or rows if len(fields) > 1)
        if not widths:
            return 0, 0, False, 0
        width = max(widths, key=lambda size: (widths[size], size))
        even = sum(len(fields) in (0, width) for fields in rows)
        return len(fitting), even, separator == "\t", width

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        for number, line in enumerate(self._lines, 1):
            try:
                fields = _split(line, self._separator, self._quoted)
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
                f"{quote(self._lines[row.line - 1])}. Correct or remove the line.",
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


def is_number(field: str) -> bool:
    try:
        return math.isfinite(float(field)) and "_" not in field
    except ValueError:
        return False


def is_prose(fields: Sequence[str]) -> bool:
    """Whether a line above a table of numbers is a title or a header, not a damaged row."""
    words = [word for field in fields for word in field.split()]
    numbers = sum(map(is_number, words))
    return fields[0].startswith("#") or 2 * numbers < len(words) or not numbers


def counts_up(fields: Sequence[str]) -> bool:
    """Whether these are column numbers, such as pandas writes for columns without names."""
    return len(fields) > 2 and any(
        all(field == str(number) for number, field in enumerate(fields, first)) for first in (0, 1)
    )


def name_of(field: str) -> str:
    """Reduce a column's heading to its last plain word: "Paper_ID" gives "id"."""
    return re.split(r"[\s_.-]+", field.lower())[-1]
