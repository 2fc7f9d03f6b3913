"""Measure the two sides of a row, and describe them."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.comparison.sides import Side
from benchmarks.report import Row, format_bytes, format_seconds


class Pair(NamedTuple):
    """A pair's ratio is the rival's time over skstruct's, or the reverse for a cost."""

    work: str
    ours: Callable[[], Side]
    rival: Callable[[], Side]
    is_cost: bool = False
    needs_peer: bool = True


def cell(side: Side) -> str:
    """Describe a side in the table."""
    cost = f"**{format_seconds(side.seconds)}**, {format_bytes(side.memory)}"
    return f"{cost}\n{side.quality}\n{side.method}"


def ratio_text(ours: Side, rival: Side, is_cost: bool) -> str:
    """Give the ratio, unless it would compare unequal results."""
    if not ours.reached:
        return "none: skstruct fell short of the target"
    if is_cost:
        return f"**{ours.seconds / rival.seconds:.2f}×** as long"
    ratio = rival.seconds / ours.seconds
    return f"**{'' if rival.reached else '> '}{float(f'{ratio:.3g}'):g}×**"


def measure(pairs: dict[str, Pair], options: Namespace) -> Iterator[Row]:
    """Yield the rows that the command line asks for."""
    for name, pair in pairs.items():
        if options.rows and name not in options.rows:
            continue
        ours = pair.ours()
        row = {"Work": pair.work, "skstruct": cell(ours)}
        if not (options.only_ours and pair.needs_peer):
            rival = pair.rival()
            row |= {"Against": cell(rival), "Ratio": ratio_text(ours, rival, pair.is_cost)}
        yield row
