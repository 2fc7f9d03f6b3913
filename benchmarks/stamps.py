"""Say which source, machine and libraries a table was measured with."""

import os
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

from benchmarks import FOLDER

MEASURING_CODE = [".", ":!results", ":!.peers"]


def git(folder: Path, *arguments: str) -> str:
    """Return what a git command prints in a folder, which is nothing outside a repository."""
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip()


def describe_source(checkout: Path) -> str:
    """Name the commit of a checkout, and say whether the source differs from it."""
    if not (checkout / ".git").exists():
        return "an unknown commit"
    commit = f"commit ``{git(checkout, 'rev-parse', '--short', 'HEAD')}``"
    changes = git(checkout, "status", "--porcelain", "--", "skstruct")
    if checkout == FOLDER.parent:
        changes += git(FOLDER, "status", "--porcelain", "--", *MEASURING_CODE)
    return f"{commit} (the source differs from it)" if changes else commit


def describe_machine() -> str:
    """Name the CPU, the number of cores, the memory and the system."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{next(names, platform.processor())} ({platform.machine()}), {os.cpu_count()} cores, "
        f"{memory / 1e9:.0f} GB, {platform.system()}"
    )


def stamp(checkout: Path) -> str:
    """Return the sentence that names the commit and the machine."""
    return f"Measured at {describe_source(checkout)} on {describe_machine()}."


def versions(peers: list[str]) -> str:
    """Return the sentence that gives the versions of skstruct's dependencies and of the peers."""
    from skstruct import build_info  # The runner first chooses which skstruct to import.

    build = build_info()
    when = "at install" if build["mode"] == "compiled" else "on first use"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    ours = f"numba {build['numba']} ({when}), {libraries} on Python {build['python']}"
    return f"Versions: {'; '.join([ours, *peers])}."
