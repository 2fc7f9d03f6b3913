"""Hashes of the loops' source, by which machine code is known to be up to date."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).parents[1]  # the folder _compiled
_IMPORT = re.compile(rb"^ *from skstruct\._compiled\.([\w.]+) import ", re.MULTILINE)


def _hash(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(path.relative_to(SOURCE).as_posix().encode())
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _files(name: str) -> list[Path]:
    """Return the file of a module, or all those of a package, given its name within the folder."""
    path = SOURCE.joinpath(*name.split("."))
    return list(path.rglob("*.py")) if path.is_dir() else [path.with_suffix(".py")]


def whole_digest() -> str | None:
    """Hash all of the loops' source. Returns None if only its bytecode is installed."""
    paths = list(SOURCE.rglob("*.py"))
    return _hash(paths) if paths else None


@cache
def digest_of(name: str) -> str:
    """Hash all that decides the machine code of a module or package, such as "trees.chains".

    That is its own source, whatever it imports at any depth, and the toolchain.
    """
    found: set[Path] = set()
    waiting = _files(name)
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            for imported in _IMPORT.findall(path.read_bytes()):
                waiting += _files(imported.decode())
    return _hash(found.union(_files("toolchain")))
