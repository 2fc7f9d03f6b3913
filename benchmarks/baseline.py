"""Time this checkout beside another commit, and the work that has no peer.

The commit is exported from git to benchmarks/.peers, and runs on the same libraries.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

from common import BENCHMARKS, format_bytes, format_seconds, rst_table, use_one_thread, write_result
from comparison.environments import HOME
from comparison.processes import Result, run_task

STABLE, EGT, CRF = "StableM3NClassifier", "EGTM3NClassifier", "CRFClassifier"
ROWS: dict[str, tuple[list[Any], str, dict[str, Any]]] = {
    "wine, neighbours": (["table", "wine", "neighbours"], STABLE, {}),
    "8-bit image, 100 × 100": (["image", 100], STABLE, {"max_iter": 1000}),
    **{
        f"{size:,} nodes, κ = {kappa}, gap {tol:g}": (
            ["pages", size],
            STABLE,
            {"kappa": kappa, "tol": tol},
        )
        for size, tol in [(20_000, 1e-3), (100_000, 1e-2)]
        for kappa in (0, 0.1)
    },
    "10⁶ nodes, C = 0.001, gap 0.01": (["pages", 10**6], STABLE, {"C": 1e-3, "tol": 1e-2}),
    "Cornell, C = 0.04, κ = 0": (
        ["network", "cornell"],
        STABLE,
        {"C": 0.04, "kappa": 0, "tol": 1e-2},
    ),
    "Cornell": (["network", "cornell"], STABLE, {}),
    "OCR small, C = 0.1, κ = 0, gap 0.01": (
        ["ocr", "small"],
        STABLE,
        {"C": 0.1, "kappa": 0, "tol": 1e-2},
    ),
    "OCR large, C = 0.1, κ = 0, gap 0.1": (
        ["ocr", "large"],
        STABLE,
        {"C": 0.1, "kappa": 0, "tol": 0.1},
    ),
    "CoNLL-2000, C = 0.1, κ = 0, gap 0.1": (["conll"], STABLE, {"C": 0.1, "kappa": 0, "tol": 0.1}),
    "CRF, OCR small": (["ocr", "small"], CRF, {}),
    "CRF, OCR large": (["ocr", "large"], CRF, {}),
    "CRF, CoNLL-2000, C = 0.5, gap 0.1": (["conll"], CRF, {"C": 0.5, "tol": 0.1}),
    "EGT, OCR small, C = 0.1": (["ocr", "small"], EGT, {"C": 0.1}),
    **{
        f"EGT, {school.title()}, C = 25": (["network", school], EGT, {"C": 25})
        for school in ("cornell", "texas", "washington", "wisconsin")
    },
}


def export(commit: str) -> Path:
    """Return a folder that holds the package as it was at a commit."""
    if not (folder := HOME / f"skstruct-{commit}").exists():
        command = ["git", "archive", commit, "skstruct"]
        archive = subprocess.run(command, cwd=BENCHMARKS.parent, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder


def run(
    root: Path,
    problem: list[Any],
    estimator: str,
    parameters: dict[str, Any],
    predict: bool = False,
) -> Result:
    """Fit in a process of its own, with the package that a folder holds."""
    variables = {"PYTHONPATH": os.pathsep.join(map(str, [root, BENCHMARKS]))}
    arguments = {
        "problem": problem,
        "estimator": estimator,
        "parameters": parameters,
        "predict": predict,
    }
    result = run_task(sys.executable, "fits", "fit", variables=variables, **arguments)
    print(root.name, arguments, result, flush=True)
    return result


def cell(result: Result) -> str:
    """Give a fit's time and memory, and its gap if it fell short."""
    short = "" if result["certified"] else f", stops at a gap of {result['gap']:.2g}"
    return f"{format_seconds(result['seconds'])}, {format_bytes(result['memory'])}{short}"


def against_commit(commit: str) -> str:
    """Return the table of both sides' fits."""
    rows, roots = [], (BENCHMARKS.parent, export(commit))
    for root in roots:  # compile, so that no row has the compiler's memory
        for estimator in (STABLE, EGT, CRF):
            run(root, ["digit_chains", 20], estimator, {})
    for work, arguments in ROWS.items():
        ours, theirs = (run(root, *arguments) for root in roots)
        ratio = f"{'' if theirs['certified'] else '> '}{theirs['seconds'] / ours['seconds']:.1f}×"
        rows.append([work, cell(ours), cell(theirs), ratio])
    return rst_table(["Work", "skstruct", f"Commit {commit}", "Ratio"], rows)


def against_itself() -> str:
    """Return the table of threads, sizes and hubs."""
    root, loose = BENCHMARKS.parent, {"tol": 1e-2}

    def total(*arguments: Any) -> float:
        result = run(root, *arguments, predict=True)
        return result["seconds"] + result["predicting"]

    def on_actor(estimator: str) -> float:
        return (
            sum(
                run(root, ["few_labels", "actor", seed], estimator, {}, True)["predicting"]
                for seed in range(5)
            )
            / 5
        )

    one, two = (
        run(root, ["pages", 10**5], STABLE, loose | {"n_jobs": n})["seconds"] for n in (1, 2)
    )
    pairs = {
        "100,000 nodes, gap 0.01: one thread, and two": (one, two),
        "gap 0.01: 10⁶ nodes, and 100,000": (
            run(root, ["pages", 10**6], STABLE, loose)["seconds"],
            one,
        ),
        "Facebook, fit to 0.01 and predict: the CRF, and the default M³N": (
            total(["network", "facebook"], CRF, loose),
            total(["network", "facebook"], STABLE, {}),
        ),
        "Actor with 20 labels a class, predict (mean of 5 draws): the CRF, and the default M³N": (
            on_actor(CRF),
            on_actor(STABLE),
        ),
    }
    rows = [
        [work, *map(format_seconds, pair), f"{pair[0] / pair[1]:.2f}×"]
        for work, pair in pairs.items()
    ]
    return rst_table(["Work", "The first", "The second", "Ratio"], rows)


def main() -> None:
    """Write one of the two tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["commit", "itself"])
    parser.add_argument("--commit", default="103c060")
    arguments = parser.parse_args()
    table = against_commit(arguments.commit) if arguments.part == "commit" else against_itself()
    print(write_result(f"against_{arguments.part}", table).read_text())


if __name__ == "__main__":
    use_one_thread()
    main()
