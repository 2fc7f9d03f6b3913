"""Turn the measurements into reStructuredText."""

from typing import NamedTuple

from common import describe_hardware, describe_software, format_bytes, format_seconds, rst_table

from comparison.rows import Row
from comparison.sides import Side

METHOD = """\
Each side runs in a process of its own, on one thread unless the row says otherwise. Times are
wall-clock. Memory is the peak of the whole process, with its interpreter and data. J is the
objective, and a gap is relative to it.

- skstruct's time is a whole call, with its checks of the input and of the gap: the best of a few
  after one warm-up. A peer that is quick gets repeats too. Reading data and extracting features
  are off the clock on both sides.
- pystruct runs the fastest of the learners tried, and pays for no convergence check: after each
  iteration the clock stops and its objective is evaluated exactly. On OCR its gap is to its own
  dual value. On WebKB it is to the optimum, and the evaluation is an exact LP.
- CRFsuite is not charged for building its item sequences or for saving its model. On OCR it has
  skstruct's objective, and its time is that of its first iterate within the tolerance. On
  CoNLL-2000 it runs to its default stop; there skstruct has a weight for every pair of a feature
  and a label, and CRFsuite only for the pairs seen in training.
- HiGHS is called through ``scipy.optimize.linprog``, with the constraint matrix already built.
  The row shows the fastest of its methods.
- A ratio after ">" is a lower bound: the peer ran out of time."""


class Outcome(NamedTuple):
    """A row and its two sides."""

    row: Row
    ours: Side
    rival: Side


def headline(side: Side) -> str:
    """Give a side's time, memory and quality on one line."""
    return f"{format_seconds(side.seconds)}, {format_bytes(side.memory)}, {side.quality}"


def cell(side: Side) -> str:
    """Describe a side in the table."""
    cost = f"**{format_seconds(side.seconds)}**, {format_bytes(side.memory)}"
    return f"{cost}\n{side.quality}\n{side.method}"


def ratio_text(outcome: Outcome) -> str:
    """Give the ratio, and say so if it misses the floor or compares unequal results."""
    row, ours, rival = outcome
    if not ours.reached or (row.at_rivals_f1 and ours.details["f1"] < rival.details["f1"]):
        return "none: skstruct fell short of the target"
    if row.is_cost:
        cost = ours.seconds / rival.seconds
        return f"**{cost:.2f}×** as long" + (" (misses the floor)" if cost > row.floor else "")
    ratio = rival.seconds / ours.seconds
    text = f"**{'' if rival.reached else '> '}{float(f'{ratio:.3g}'):g}×**"
    return text + (" (misses the floor)" if row.floor and ratio < row.floor else "")


def comparison_table(outcomes: list[Outcome]) -> str:
    """Return the main table."""

    def cells(outcome: Outcome) -> list[str]:
        row, sign = outcome.row, "≤ " if outcome.row.is_cost else ""
        targets = [f"{sign}{target:g}×" if target else "" for target in (row.floor, row.aim)]
        return [row.work, cell(outcome.ours), cell(outcome.rival), ratio_text(outcome), *targets]

    return rst_table(["Work", "skstruct", "Against", "Ratio", "Floor", "Aim"], map(cells, outcomes))


def compilation_table(first_fits: dict[str, tuple[float, float]]) -> str:
    """Return the table of each process's first fit."""
    header = ["First fit of a process", "Compiling, from an empty cache", "Reusing that cache"]
    rows = [[work, *map(format_seconds, times)] for work, times in first_fits.items()]
    return rst_table(header, rows)


def blocks(
    outcomes: list[Outcome], first_fits: dict[str, tuple[float, float]], peers: list[str]
) -> list[str]:
    """Return the tables, the method, the hardware and the versions."""
    return [
        *([comparison_table(outcomes), METHOD] if outcomes else []),
        *([compilation_table(first_fits)] if first_fits else []),
        f"Measured by ``python benchmarks/side_by_side.py`` on {describe_hardware()}.",
        f"Versions: {'; '.join([describe_software(), *peers])}.",
    ]
