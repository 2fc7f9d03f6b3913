"""A cache of downloaded files, each known by its checksum."""

from __future__ import annotations

import gzip
import hashlib
import http.client
import io
import os
import tarfile
import urllib.request
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sklearn.datasets import get_data_home

from skstruct._utils.parameters import check_flag, check_number
from skstruct._utils.warn import warn
from skstruct.datasets._text import GZIP_ERRORS, GZIP_MAGIC, FilePath

# Several times the largest data set, so that a wrong address cannot fill the memory.
_MAX_BYTES = 64 * 2**20


class Source(NamedTuple):
    """A data set: its folder in the cache, its address, and each uncompressed file's SHA-256."""

    folder: str
    url: str
    checksums: dict[str, str]


def _gunzip(data: bytes) -> bytes:
    if not data.startswith(GZIP_MAGIC):
        return data
    with gzip.open(io.BytesIO(data)) as stream:
        return stream.read(_MAX_BYTES)


def _contents(download: bytes) -> Iterator[bytes]:
    """Yield a tar archive's files, or else the one file. The archive's paths are never used."""
    data = _gunzip(download)
    if not tarfile.is_tarfile(io.BytesIO(data)):
        yield data
        return
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield _gunzip(stream.read(_MAX_BYTES))


def _unpack(download: bytes, checksums: dict[str, str]) -> dict[str, bytes]:
    try:
        found = {hashlib.sha256(data).hexdigest(): data for data in _contents(download)}
    except (*GZIP_ERRORS, tarfile.TarError) as error:
        raise OSError(f"it is damaged or incomplete: {error}") from error
    if wrong := [name for name, checksum in checksums.items() if checksum not in found]:
        raise OSError(f"it holds no file with the SHA-256 checksum of {', '.join(wrong)}")
    return {name: found[checksum] for name, checksum in checksums.items()}


def _write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        partial.write_bytes(data)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _copies(folder: Path, name: str) -> list[Path]:
    return [path for path in (folder / f"{name}.gz", folder / name) if path.is_file()]


def _is_intact(path: Path, checksum: str) -> bool:
    data = path.read_bytes()
    try:
        return hashlib.sha256(_gunzip(data)).hexdigest() == checksum
    except GZIP_ERRORS:
        return False


def _download(url: str, timeout: float) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=timeout) as response:
            return response.read(_MAX_BYTES)
    except (http.client.HTTPException, ValueError) as error:
        raise OSError(repr(error)) from error


def cached_files(
    source: Source,
    data_home: FilePath | None,
    download_if_missing: bool,
    url: str | None,
    timeout: float,
) -> dict[str, Path]:
    """Return the path of an intact copy of each file, downloading them if need be."""
    check_flag("download_if_missing", download_if_missing)
    timeout = check_number("timeout", timeout, above=0)
    url = source.url if url is None else url
    if not isinstance(url, str):
        raise ValueError(f"url must be a string or None; got {url!r}.")
    folder = Path(get_data_home() if data_home is None else data_home).expanduser() / source.folder
    paths = {
        name: path
        for name, checksum in source.checksums.items()
        for path in _copies(folder, name)
        if _is_intact(path, checksum)
    }
    missing = {name: checksum for name, checksum in source.checksums.items() if name not in paths}
    if not missing:
        return paths
    corrupt = [path for name in missing for path in _copies(folder, name)]
    problem = (
        f"{corrupt[0]} is corrupt: its checksum is wrong"
        if corrupt
        else f"{folder} has no {next(iter(missing))}"
    )
    by_hand = (
        f"get {source.url} by hand and put {', '.join(missing)} (plain or gzipped) in {folder}."
    )
    if not download_if_missing:
        raise OSError(f"{problem}. Pass download_if_missing=True, or {by_hand}")
    if corrupt:
        warn(f"{problem}. Downloading it again.")
    try:
        files = _unpack(_download(url, timeout), missing)
    except OSError as error:
        raise OSError(
            f"Could not get the data from {url} ({error}). Check the connection, pass a mirror "
            f"as url=..., or {by_hand}"
        ) from error
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            paths[name] = folder / f"{name}.gz"
            _write_atomically(paths[name], gzip.compress(data, compresslevel=6))
    except OSError as error:
        raise OSError(
            f"Could not write to {folder} ({error}). Pass a writable folder as data_home=..."
        ) from error
    return paths
