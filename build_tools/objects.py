"""Bring a folder of object files up to date: ``python -m build_tools.objects FOLDER``.

There is an object for each folder of loops and each level of CPU. Its name holds a hash of all that
decides its code, so only those are compiled whose names are missing.
"""

import gc
import hashlib
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from build_tools.loading import PACKAGE, load_entries

# isort: split
import llvmlite
import numba

from build_tools import lowering
from build_tools.header import header
from skstruct._compiled.toolchain.digest import digest_of

ENTRIES = load_entries()


def _object_name(unit: str, level: str) -> str:
    digest = hashlib.sha256(
        f"{digest_of(unit)} {numba.__version__} {llvmlite.__version__}".encode()
    )
    for tool in ("loading.py", "lowering.py"):
        digest.update(Path(__file__).with_name(tool).read_bytes())
    return f"{unit}-{level}-{digest.hexdigest()[:16]}.o"


def _write(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, so that a build can be interrupted."""
    partial = path.with_suffix(f".{os.getpid()}.part")
    partial.write_bytes(content)
    partial.replace(path)


def _lower(unit: str) -> bytes:
    return lowering.lower(ENTRIES[unit])


def _source_size(unit: str) -> int:
    return sum(path.stat().st_size for path in PACKAGE.glob(f"_compiled/{unit}/*.py"))


def _compile(units: list[str], folder: Path) -> None:
    """Lower each unit once, the largest first, and then emit it for each level."""
    n_cores = int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0)))
    n_workers = min(n_cores, len(units) * len(lowering.LEVELS))
    with ProcessPoolExecutor(n_workers, multiprocessing.get_context("fork"), gc.disable) as pool:
        units = sorted(units, key=_source_size, reverse=True)
        lowered = {pool.submit(_lower, unit): unit for unit in units}
        emitted = {}
        for future in as_completed(lowered):
            for level in lowering.LEVELS:
                path = folder / _object_name(lowered[future], level)
                emitted[pool.submit(lowering.emit, future.result(), level)] = path
        for future in as_completed(emitted):
            _write(emitted[future], future.result())


def update(folder: Path) -> None:
    """Leave in a folder the present source's objects and entries.h, and no others."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = {_object_name(unit, level): unit for unit in ENTRIES for level in lowering.LEVELS}
    stale = sorted({unit for name, unit in wanted.items() if not (folder / name).exists()})
    print(f"Compiling skstruct's loops in: {', '.join(stale) or 'no folder'}.", flush=True)
    if stale:
        _compile(stale, folder)
    for path in folder.glob("*.o"):
        if path.name not in wanted:
            path.unlink()
    # setuptools links again if this file is newer than the extension.
    path = folder / "entries.h"
    content = header([entry for entries in ENTRIES.values() for entry in entries]).encode()
    if not path.exists() or path.read_bytes() != content:
        _write(path, content)


if __name__ == "__main__":
    update(Path(sys.argv[1]))
