"""The command: train on each graph of a folder, test on the rest, and report the errors."""

from __future__ import annotations

import argparse
import csv
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import numpy as np
from joblib import parallel_config
from sklearn.utils import Bunch
from tqdm import tqdm

import skstruct
from skstruct._study_checks import check_graphs
from skstruct._utils.parameters import check_number
from skstruct.datasets import make_linked_pages
from skstruct.datasets._fetch import fetch_webkb
from skstruct.datasets._linqs_folder import read_linqs_folder
from skstruct.graph import Graph
from skstruct.plotting import StabilityCurveDisplay
from skstruct.plotting._common import pyplot
from skstruct.stability import _trace_curve

_MODELS = {"stable": "StableM3NClassifier", "egt": "EGTM3NClassifier", "crf": "CRFClassifier"}
_TRIALS = 20
_INTERRUPTED = 130  # what a shell reports for Ctrl-C


def _say(text: object, kind: str = "") -> None:
    """Write one line to standard error, clear of the progress bar."""
    line = " ".join(str(text).splitlines())
    tqdm.write(f"skstruct: {kind}: {line}" if kind else line, file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say(f"{message.rstrip('.')}. See python -m skstruct --help.", "error")
        self.exit(2)


def _number(name: str, above: float | None = None) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            return check_number(name, float(text), above=above)
        except ValueError:
            cure = " (FOLDER goes before the options)" if os.path.isdir(text) else ""
            limit = "of 0 or more" if above is None else f"above {above:g}"
            raise argparse.ArgumentTypeError(
                f"needs numbers {limit}, with spaces between them; got {text!r}{cure}"
            ) from None

    return parse


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="python -m skstruct",
        description="Train on each graph of a folder and test on the rest, for each C and kappa, "
        "as Huang et al. (2013) did on WebKB. Errors are means over the graphs trained on.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "folder",
        nargs="?",
        metavar="FOLDER",
        help="holds NAME.content and NAME.cites, plain or gzipped, for each of two or more "
        "graphs (default: generated schools)",
    )
    add(
        "--fetch",
        action="store_true",
        help="run on WebKB, downloading it to scikit-learn's data folder if it is not there",
    )
    add(
        "--C",
        nargs="+",
        type=_number("C", above=0),
        default=[0.04, 1.0, 25.0],
        help="weights of the loss (default: 0.04 1 25)",
    )
    add(
        "--kappa",
        nargs="+",
        type=_number("kappa"),
        help="weights of the stable model's convex term (default: 0 to 4 in steps of 0.25)",
    )
    add("--model", choices=_MODELS, default="stable", help="egt and crf have no kappa")
    add(
        "--stability",
        action="store_true",
        help=f"also change {_TRIALS} test nodes a fit, one at a time, and report the largest L1 "
        "change in the marginals (slower)",
    )
    add("--plot", metavar="FILE", help="draw the curves to a .png, .pdf or .svg file")
    add("--csv", metavar="FILE", help="save the table, with the errors of each fold")
    add(
        "--n-jobs",
        metavar="N",
        type=int,
        default=-1,
        help="fits to run at once (default: -1, which is one for each core)",
    )
    add("--version", action="version", version=skstruct.__version__)
    options = parser.parse_args(argv)
    if options.kappa is not None and options.model != "stable":
        parser.error(f"--model {options.model} has no kappa: leave --kappa out")
    if options.fetch and options.folder is not None:
        parser.error("--fetch gets its own data: give it or FOLDER, not both")
    if options.n_jobs == 0:
        parser.error("--n-jobs cannot be 0: give a count, or -1 for one a core")
    return options


def _writable(option: str, name: str | None) -> Path | None:
    """Check that a file can be written, and leave it as it was."""
    if name is None:
        return None
    path = Path(name).expanduser()
    try:
        existed = os.path.lexists(path)
        path.open("ab").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise ValueError(
            f"{option} cannot write {name!r}: {error.strerror}. Name a file in a folder that "
            "exists and is writable."
        ) from error
    return path


def _check_outputs(options: argparse.Namespace) -> tuple[Path | None, Path | None]:
    table, plot = _writable("--csv", options.csv), _writable("--plot", options.plot)
    if plot is not None:
        if table is not None and table.resolve() == plot.resolve():
            raise ValueError(f"--csv and --plot both name {plot}. Give each its own file.")
        plt = pyplot()
        plt.switch_backend("agg")
        # The pgf format needs a TeX installation, whose absence would show only at the end.
        formats = plt.FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}
        if plot.suffix[1:].lower() not in formats:
            raise ValueError(f"--plot cannot draw {plot.name!r}: end it in .png, .pdf or .svg.")
    return table, plot


def _fetch() -> tuple[list[str], list[Graph], list[np.ndarray]]:
    try:
        webkb = fetch_webkb()
    except OSError as error:
        raise OSError(str(error).replace("pass a mirror as url=...", "give a FOLDER")) from error
    return webkb.groups.tolist(), webkb.data, webkb.target


def _load(folder: str | None, fetch: bool) -> tuple[list[str], list[Graph], list[np.ndarray]]:
    if folder is None and not fetch:
        X, y = make_linked_pages(random_state=0)
        _say(
            f"No FOLDER given, so this runs on {len(X)} generated schools, not on WebKB. "
            "--fetch downloads that."
        )
        return [f"school_{number}" for number in range(1, len(X) + 1)], X, y
    names, X, y = _fetch() if folder is None else read_linqs_folder(folder)
    check_graphs(folder, names, X, y)
    _say(f"Training on each of {', '.join(names)} in turn, and testing on the rest.")
    return names, X, y


def _row(curve: Bunch, point: tuple[int, int]) -> dict[str, float]:
    row = {"C": curve.Cs[point[0]]}
    if curve.kappas is not None:
        row["kappa"] = curve.kappas[point[1]]
    for key in ("train_error", "test_error", "difference", "stability"):
        if curve[key] is not None:
            row[key] = curve[key][point]
    return row


def _print_row(row: dict[str, float], first: bool) -> None:
    lines = [[key.replace("_", " ") for key in row]] if first else []
    rounded = {key: f"{round(value, 3) + 0:.3f}" for key, value in row.items()}  # never -0.000
    lines.append([f"{row[key]:g}" if key in ("C", "kappa") else rounded[key] for key in row])
    for cells in lines:
        tqdm.write("  ".join(cell.rjust(max(len(key), 7)) for cell, key in zip(cells, row)))
    sys.stdout.flush()


def _save_row(path: Path, row: dict[str, float], first: bool) -> None:
    # Spreadsheets need a byte order mark to recognise UTF-8.
    encoding = "utf-8-sig" if first and not "".join(row).isascii() else "utf-8"
    with path.open("w" if first else "a", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        if first:
            writer.writerow(row)
        writer.writerow(map(float, row.values()))


def _draw(curve: Bunch, path: Path) -> None:
    figure = StabilityCurveDisplay(curve).plot().figure_
    try:
        figure.savefig(path, dpi=150)
    finally:
        pyplot().close(figure)


def _run(options: argparse.Namespace) -> None:
    table, plot = _check_outputs(options)
    names, X, y = _load(options.folder, options.fetch)
    points = _trace_curve(
        getattr(skstruct, _MODELS[options.model])(fit_intercept=False, random_state=0),
        X,
        y,
        Cs=sorted(set(options.C)),
        kappas=options.kappa and sorted(set(options.kappa)),
        n_trials=_TRIALS if options.stability else 0,
        n_jobs=options.n_jobs,
        random_state=0,
        verbose=sys.stderr.isatty(),
    )
    curve = None
    # Each row goes out as soon as it is known, and the plot shows whatever was finished.
    try:
        with closing(points):
            for curve, point in points:
                row, first = _row(curve, point), point == (0, 0)
                # A name never starts a cell, so no spreadsheet takes it for a formula or a number.
                folds = {
                    f"{key}_trained_on_{name}": value
                    for key in ("train_error", "test_error")
                    for name, value in zip(names, curve[f"fold_{key}"][point])
                }
                try:
                    _print_row(row, first)
                finally:
                    if table is not None:
                        _save_row(table, row | folds, first)
    finally:
        if plot is not None and curve is not None:
            _draw(curve, plot)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parse(argv)
    # The compiled loops release the GIL. Threads share them, and leave Ctrl-C to this process.
    with warnings.catch_warnings(), parallel_config(backend="threading"):
        warnings.showwarning = lambda message, *_, **__: _say(message, "warning")
        warnings.filterwarnings("ignore", module="joblib")  # it remarks on tasks left unfinished
        try:
            _run(options)
        except KeyboardInterrupt:
            return _INTERRUPTED
        except BrokenPipeError:
            # The reader has gone. Python flushes once more at exit, which must not fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (ValueError, OSError, ImportError, MemoryError) as error:
            _say(str(error) or type(error).__name__, "error")
            return 1
    return 0
