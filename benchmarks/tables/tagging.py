"""Run one tagging script with sklearn-crfsuite and with skstruct.crfsuite, each in a process."""

import gzip
import pickle
from collections.abc import Iterator

from benchmarks.datasets import data_file
from benchmarks.processes import Result, run_task, scratch
from benchmarks.report import Row, format_bytes, format_seconds
from skstruct import precompile

# The columns of a CoNLL-U line that make a tag; None is CoNLL-2000.
TASKS = {"17 tags": [3], "49 tags": [4], "217 tags": [3, 5], "CoNLL-2000": None}


def read(name: str, columns: list[int] | None) -> list[list[tuple[str, str | None, str]]]:
    """Return each sentence's (word, part of speech or None, tag) tokens."""
    path = data_file(name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        blocks = [block.splitlines() for block in file.read().strip().split("\n\n")]
    if columns is None:
        return [[tuple(line.split()) for line in lines] for lines in blocks]
    rows = ([line.split("\t") for line in lines] for lines in blocks)
    return [
        [(r[1], None, "|".join(r[c] for c in columns)) for r in s if r[0].isdigit()] for s in rows
    ]


def compare(columns: list[int] | None) -> dict[str, str]:
    """Return the cells of one column of the table."""
    names = [f"ud_ewt/en_ewt-ud-{part}.conllu" for part in ("dev", "test")]
    names = names if columns else ["conll2000/train.txt", "conll2000/test.txt"]
    data = scratch() / "sentences.pickle"
    data.write_bytes(pickle.dumps([read(name, columns) for name in names]))

    task = "peers.run_tagger.measure"
    peer = run_task(
        task, peer="sklearn-crfsuite", package="sklearn_crfsuite", data=data, max_iterations=100
    )
    ours = run_task(task, package="skstruct.crfsuite", data=data, max_iterations=100)
    passed = [k for k, loss in enumerate(ours["losses"], 1) if loss <= peer["losses"][-1]]
    count = min(passed, default=100)
    short = run_task(task, package="skstruct.crfsuite", data=data, max_iterations=count)

    def faster(key: str, side: Result = ours) -> str:
        times = " / ".join(format_seconds(one[key]) for one in (side, peer))
        return f"**{peer[key] / side[key]:.1f}×**: {times}"

    to_objective = f"{faster('fit', short)}\n{count} iterations"
    return {
        "Fit, to its objective": to_objective if passed else "none: skstruct fell short of it",
        "Fit, with the same arguments": faster("fit"),
        "Objective": f"{ours['losses'][-1]:.1f} / {peer['losses'][-1]:.1f}",
        "Accuracy": f"{ours['accuracy']:.4f} / {peer['accuracy']:.4f}",
        "Pickle": f"{ours['size'] / 1e6:.2f} / {peer['size'] / 1e6:.2f} MB",
        "Memory added by the fit": f"{format_bytes(ours['added'])} / {format_bytes(peer['added'])}",
        "and once, to load the code": " / ".join(format_bytes(r["loading"]) for r in (short, peer)),
        "One sentence, labels": faster("labels"),
        "One sentence, marginals": faster("marginals"),
        "The whole test set": faster("whole"),
    }


def tagging() -> Iterator[Row]:
    """Run one tagging script with skstruct.crfsuite and with sklearn-crfsuite."""
    precompile()  # Otherwise the compiler's memory would count as that of loading the code.
    columns = {task: compare(tag_columns) for task, tag_columns in TASKS.items()}
    for work in next(iter(columns.values())):
        yield {"skstruct / CRFsuite": work} | {task: columns[task][work] for task in columns}
