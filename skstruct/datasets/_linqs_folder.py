"""A folder of networks in the LINQS format."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from skstruct.datasets._linqs import read_linqs
from skstruct.datasets._text import FilePath
from skstruct.graph import Graph


def read_linqs_folder(folder: FilePath) -> tuple[list[str], list[Graph], list[np.ndarray]]:
    """Read every pair NAME.content[.gz] and NAME.cites[.gz], sorted by name.

    Where a file is there both plain and gzipped, the plain one is read.
    """
    folder = Path(folder).expanduser()
    wanted = "pairs of files NAME.content and NAME.cites, plain or with .gz"
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise ValueError(f"{folder} {problem}. Give a folder with {wanted}.")
    found: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.iterdir()):
        # Names with a leading dot are the metadata that macOS adds to archives.
        match = re.fullmatch(r"([^.].*)\.(content|cites)(\.gz)?", path.name, re.IGNORECASE)
        if match and path.is_file():
            found.setdefault(match[1], {}).setdefault(match[2].lower(), path)
    if not found:
        raise ValueError(f"{folder} has no graphs. It must hold {wanted}.")
    names = sorted(found)
    for name in names:
        for kind, partner in (("content", "cites"), ("cites", "content")):
            if kind not in found[name]:
                raise ValueError(
                    f"{found[name][partner]} has no {name}.{kind} beside it. Add that file, or "
                    "move this one away."
                )
    pairs = [read_linqs(found[name]["content"], found[name]["cites"]) for name in names]
    return names, [graph for graph, _ in pairs], [labels for _, labels in pairs]
