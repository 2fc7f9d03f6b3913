"""Turn the rows of a table into text for the terminal, and into a file for the manual."""

from itertools import groupby
from pathlib import Path
from typing import Any

from benchmarks import FOLDER

RESULTS = FOLDER / "results"

Row = dict[str, Any]


def format_seconds(seconds: float) -> str:
    """Write a time to three significant figures."""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):g} s"


def format_bytes(size: float) -> str:
    """Write an amount of memory."""
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:.2f} GB"


def plain_text(item: Any) -> str:
    """Put a row or a paragraph on one line, without markup."""
    if isinstance(item, dict):
        item = " | ".join(f"{heading}: {cell}" for heading, cell in item.items() if cell != "")
    return str(item).replace("**", "").replace("``", "").replace("\n", "; ")


def rst_table(rows: list[Row]) -> str:
    """Return a reStructuredText list table. A line break in a cell starts a new paragraph."""
    lines = [".. list-table::", "   :header-rows: 1", ""]
    for cells in [rows[0].keys(), *(row.values() for row in rows)]:
        for column, cell in enumerate(cells):
            text = str(cell).replace("\n", "\n\n       ")
            lines.append(f"   {' ' if column else '*'} - {text}".rstrip())
    return "\n".join(lines)


def write(name: str, items: list[Any]) -> Path:
    """Write rows and paragraphs to ``results/NAME.rst``, and a figure to ``results/NAME.png``."""
    path = RESULTS / f"{name}.rst"
    blocks = []
    for headings, group in groupby(items, lambda item: isinstance(item, dict) and list(item)):
        if headings:
            blocks.append(rst_table(list(group)))
            continue
        for item in group:
            if isinstance(item, str):
                blocks.append(item)
            else:
                item.savefig(path.with_suffix(".png"), dpi=100)
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return path
