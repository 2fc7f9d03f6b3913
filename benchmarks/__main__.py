"""Measure tables, and write each to benchmarks/results with its commit and CPU.

SKSTRUCT_DATA names the folder of data sets. Run this on an idle machine. Nothing is written with
--no-write, --rows, --only-ours, --checkout, --baseline or --fit.
"""

# Nothing that imports numpy or skstruct may be imported before main() has set them up.
import argparse
import os
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from benchmarks import FOLDER, report, stamps
from benchmarks.peers import environments
from benchmarks.tables import TABLES

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
MODULES = {name: module for module, name in (table.split(".") for table in TABLES)}
COMPARISONS = [name for name in MODULES if MODULES[name] == "side_by_side"]


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="*", metavar="TABLE", help="the tables to measure (default: all)")
    add("--list", action="store_true", help="name the tables and the side-by-side rows")
    add("--no-write", action="store_true", help="print the rows, and write nothing")
    add("--checkout", type=Path, metavar="PATH", help="measure the skstruct in this folder")
    add("--fit", nargs=2, metavar=("MODEL", "DATA"), help="time one fit, given as two calls")
    add = parser.add_argument_group("the side-by-side tables").add_argument
    add("--rows", nargs="+", metavar="ROW", help="measure only these rows")
    add("--only-ours", action="store_true", help="time skstruct alone, and install no peer")
    add("--all-learners", action="store_true", help="race all of pystruct's learners (slow)")
    add = parser.add_argument_group("the table compilation").add_argument
    add("--baseline", type=Path, metavar="PATH", help="take numba's side from this checkout")
    options = parser.parse_args()

    allowed = COMPARISONS if options.rows or options.only_ours else list(MODULES)
    options.tables = options.tables or allowed
    for name in options.tables:
        if name not in allowed:
            parser.error(f"{name} is not one of the tables {', '.join(allowed)}.")
    for name in ("checkout", "baseline"):
        folder = getattr(options, name)
        if folder and not (folder / "skstruct" / "__init__.py").is_file():
            parser.error(f"--{name} is {folder}, which does not hold the folder skstruct.")
    return options


def load(name: str) -> Callable:
    """Import the function of a table."""
    return getattr(import_module(f"benchmarks.tables.{MODULES[name]}"), name)


def row_names(table: str) -> list[str]:
    """Return the names that ``--rows`` takes for a side-by-side table."""
    return list(import_module("benchmarks.tables.side_by_side").ROWS[table]())


def list_tables() -> None:
    """Print what each table measures."""
    for name in MODULES:
        print(f"{name:20}{load(name).__doc__.splitlines()[0]}")
    for name in COMPARISONS:
        print(f"\nRows of {name}: {' '.join(row_names(name))}")


def tables_with(rows: list[str], tables: list[str]) -> list[str]:
    """Return the tables that hold any of the rows, and exit if none holds one of them."""
    owners = {row: table for table in tables for row in row_names(table)}
    for row in rows:
        if row not in owners:
            sys.exit(f"{row} is not a row of {' or '.join(tables)}; --list names the rows.")
    return list(dict.fromkeys(owners[row] for row in rows))


def run(name: str, options: argparse.Namespace, checkout: Path) -> None:
    """Measure a table, print each row as it ends, and write the table if it is whole."""
    stamp = stamps.stamp(checkout)
    print(f"\n== {name}\n{stamp}", flush=True)
    environments.used.clear()
    table = load(name)
    items = []
    with warnings.catch_warnings():  # One table's filters must not reach the next.
        for item in table(options) if name in [*COMPARISONS, "compilation"] else table():
            print(report.plain_text(item), flush=True)
            items.append(item)
    is_whole = not (options.rows or options.only_ours)
    is_this_source = not (options.checkout or options.baseline)
    if is_whole and is_this_source and not options.no_write:
        versions = stamps.versions(environments.describe_used())
        print(f"Wrote {report.write(name, [*items, f'{stamp} {versions}'])}")


def main() -> None:
    """Limit the threads, choose the skstruct to measure, and do what the command line asks."""
    options = parse_options()
    checkout = (options.checkout or FOLDER.parent).resolve()
    os.environ.update(ONE_THREAD)
    sys.path.insert(0, str(checkout))
    if options.list:
        list_tables()
    elif options.fit:
        from benchmarks.fits import fit_cells, time_fit

        print(stamps.stamp(checkout), flush=True)
        print(report.plain_text(fit_cells(time_fit(*options.fit))))
    else:
        for name in tables_with(options.rows, options.tables) if options.rows else options.tables:
            run(name, options, checkout)


if __name__ == "__main__":
    main()
