"""Lines of a text file, and what their fields look like."""

from __future__ import annotations

import gzip
import json
import math
import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from skstruct._utils.parameters import check_integer

FilePath = str | os.PathLike[str]
Source = FilePath | IO[str] | IO[bytes]

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (OSError, EOFError, zlib.error)

LINE_END = re.compile(r"\r{0,2}\n|\r")  # CRLF written again in text mode becomes CR CR LF
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")


def line_error(path: FilePath, line: int, message: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {message}")


def quote(text: str) -> str:
    """Show a piece of a file in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def source_name(source: Source) -> str:
    """Return what a message calls a file."""
    if isinstance(source, (str, os.PathLike)):
        return str(source)
    name = getattr(source, "name", None)
    return name if name and isinstance(name, str) else f"<{type(source).__name__}>"


def _read_all(source: Source) -> bytes | str:
    if isinstance(source, (str, os.PathLike)):
        return Path(source).expanduser().read_bytes()
    if not hasattr(source, "read"):
        raise TypeError(f"Pass a path or an open file; got a {type(source).__name__}.")
    try:
        data = source.read()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{source_name(source)} was opened as {error.encoding} text, which it is not. Open it "
            "with its own encoding, or in binary mode."
        ) from error
    if not data and source.seekable() and source.tell():
        raise ValueError(f"{source_name(source)} has been read to its end: call its seek(0) first.")
    return data


def read_text(source: Source, encoding: str | None = None) -> str:
    """Read a plain or gzipped file, or the rest of an open one."""
    name, data = source_name(source), _read_all(source)
    if isinstance(data, str):
        if encoding is not None:
            raise ValueError(f"{name} gives text, not bytes, so leave encoding out.")
        return data
    if data.startswith(GZIP_MAGIC):
        try:
            data = gzip.decompress(data)
        except GZIP_ERRORS as error:
            raise ValueError(
                f"{name} is a damaged or incomplete gzip file ({error}). Get a fresh copy."
            ) from error
    try:
        # The standard library's choice: what a byte order mark says, or else UTF-8.
        return data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise line_error(
            name,
            error.object.count(b"\n", 0, error.start) + 1,
            f"this is not {error.encoding.upper()} text. Pass its encoding, such as "
            "encoding='latin-1'; unpack it if it is an archive.",
        ) from error
    except LookupError as error:
        raise ValueError(f"encoding={encoding!r} names no encoding of text.") from error


def read_lines(
    source: Source, encoding: str | None = None, skiprows: int | None = None
) -> list[str]:
    """Read a file's lines. Skipped lines are left empty, so that their numbers stay true."""
    skiprows = 0 if skiprows is None else check_integer("skiprows", skiprows, least=0)
    text = read_text(source, encoding)
    # Joining files leaves marks in the middle, and Windows' copy ends them with Ctrl-Z.
    lines = LINE_END.split(text.replace("\ufeff", "").removesuffix("\x1a"))
    lines[:skiprows] = [""] * min(skiprows, len(lines))
    if control := _CONTROL.search(text := "\n".join(lines)):
        line = text.count("\n", 0, control.start()) + 1
        message = "Remove it; or unpack the file if it is an archive, or pass encoding=..."
        message = f"found the control character {control[0]!r}. {message}"
        raise line_error(source_name(source), line, message)
    return lines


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
