"""Time skstruct beside other libraries, on the same data and to the same accuracy.

Each peer is installed under benchmarks/.peers when it is first needed; pystruct needs Python 3.6
and a C++ compiler. SKSTRUCT_DATA names the data folder, whose layout is given in common.py. A run
of all the rows of a table writes it to benchmarks/results. Run it on an idle machine.
"""

import argparse
import sys
import tempfile

from common import format_bytes, format_seconds, use_one_thread, write_result
from comparison import report
from comparison.environments import Environments
from comparison.processes import run_task
from comparison.rows import FIRST_FITS, Row, exact_rows, main_rows
from comparison.sides import Fit

COMPILATION = "compilation"


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    tables = {
        "main": [*main_rows(Environments()), COMPILATION],
        "exact": [*exact_rows(Environments())],
    }
    names = [*tables, *tables["main"], *tables["exact"]]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=names, metavar="ROW", help=f"any of: {', '.join(names)}")
    add("--python36", metavar="PATH", help="default: from PATH, or made by micromamba or conda")
    add("--only-ours", action="store_true", help="print skstruct's times alone, and write nothing")
    add("--all-learners", action="store_true", help="race all of pystruct's learners (slow)")
    add("--write", action="store_true", help="write a table even if --rows leaves some of it out")
    arguments = parser.parse_args()
    arguments.rows = {row for name in arguments.rows or tables for row in tables.get(name, [name])}
    return arguments


def run_row(row: Row, only_ours: bool) -> report.Outcome | None:
    """Measure a row, printing each side as it ends."""
    print(row.work, flush=True)
    ours = row.ours()
    print(f"  skstruct  {report.headline(ours)}", flush=True)
    if only_ours and row.needs_peer:
        return None
    outcome = report.Outcome(row, ours, row.rival())
    print(f"  against   {report.headline(outcome.rival)}")
    print(f"  ratio     {report.ratio_text(outcome).replace('**', '')}", flush=True)
    return outcome


def run_first_fits(work: str, fit: Fit) -> list[str]:
    """Time a process with an empty numba cache, and a second that reuses it."""
    with tempfile.TemporaryDirectory() as cache:
        arguments = {"variables": {"NUMBA_CACHE_DIR": cache}, **vars(fit)}
        runs = [run_task(sys.executable, "comparison.ours", "first_fit", **arguments) for _ in "12"]
    cells = [
        f"fit {format_seconds(run['seconds'])}, predict {format_seconds(run['predicting'])}, "
        f"{format_bytes(run['memory'])}"
        for run in runs
    ]
    print(f"First calls, {work}: {'; then '.join(cells)}", flush=True)
    return cells


def main() -> None:
    """Run the chosen rows, and write their tables."""
    arguments = parse_arguments()
    use_one_thread()
    for table, method in [
        ("side_by_side", report.METHOD),
        ("side_by_side_exact", report.EXACT_METHOD),
    ]:
        peers, is_main = Environments(arguments.python36), table == "side_by_side"
        rows = main_rows(peers, arguments.all_learners) if is_main else exact_rows(peers)
        names = {*rows, COMPILATION} if is_main else set(rows)
        chosen = names & arguments.rows
        outcomes = [run_row(rows[name], arguments.only_ours) for name in rows if name in chosen]
        fits = FIRST_FITS if COMPILATION in chosen else {}
        first_fits = {work: run_first_fits(work, fit) for work, fit in fits.items()}
        if chosen and (chosen == names or arguments.write) and not arguments.only_ours:
            blocks = report.blocks(outcomes, first_fits, peers.describe(), method)
            print(f"Wrote {write_result(table, *blocks)}")


if __name__ == "__main__":
    main()
