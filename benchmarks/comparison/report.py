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
  skstruct's objective, and its time is that of its first iterate within the tolerance.
- On CoNLL-2000 both sides stop early, by one rule that never sees the test set. Each learner is
  trained on nine tenths of the training sentences, until it tags the last tenth within 0.001 of the
  accuracy at which CRFsuite's default L-BFGS ends. It is then timed for that many iterations on all
  of them. CRFsuite keeps its default flags, and the row shows its quickest learner. skstruct has a
  weight for every pair of a feature and a label, and CRFsuite only for the pairs seen in training.
- HiGHS is called through ``scipy.optimize.linprog``, with the constraint matrix already built.
  The row shows the fastest of its methods.
- A ratio after ">" is a lower bound: the peer ran out of time."""

EXACT_METHOD = """\
The method is that of the table above. Each side starts from arrays of potentials and ends with
labels, whose scores must agree, and a peer runs the faster of two settings. A row against toulbar2
gives the mean time for 20 graphs whose potentials are all standard normal."""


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
    """Give the ratio, unless it would compare unequal results."""
    row, ours, rival = outcome
    if not ours.reached:
        return "none: skstruct fell short of the target"
    if row.is_cost:
        return f"**{ours.seconds / rival.seconds:.2f}×** as long"
    ratio = rival.seconds / ours.seconds
    return f"**{'' if rival.reached else '> '}{float(f'{ratio:.3g}'):g}×**"


def comparison_table(outcomes: list[Outcome]) -> str:
    """Return the main table."""
    rows = [[o.row.work, cell(o.ours), cell(o.rival), ratio_text(o)] for o in outcomes]
    return rst_table(["Work", "skstruct", "Against", "Ratio"], rows)


def compilation_table(first_fits: dict[str, list[str]]) -> str:
    """Return the table of each process's first fit."""
    header = ["First calls of a process", "Compiling, from an empty cache", "Reusing that cache"]
    rows = [[work, *cells] for work, cells in first_fits.items()]
    return rst_table(header, rows)


def blocks(
    outcomes: list[Outcome], first_fits: dict[str, list[str]], peers: list[str], method: str
) -> list[str]:
    """Return the tables, the method, the hardware and the versions."""
    return [
        *([comparison_table(outcomes), method] if outcomes else []),
        *([compilation_table(first_fits)] if first_fits else []),
        f"Measured by ``python benchmarks/side_by_side.py`` on {describe_hardware()}.",
        f"Versions: {'; '.join([describe_software(), *peers])}.",
    ]
