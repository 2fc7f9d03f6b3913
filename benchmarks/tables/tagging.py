"""Run one tagging script with sklearn-crfsuite and with skstruct.crfsuite, each in a process."""

import gzip
import pickle
from collections.abc import Iterator
from functools import partial

from benchmarks.datasets import data_file
from benchmarks.processes import Result, run_task, scratch
from benchmarks.report import Row, format_bytes, format_seconds
from skstruct import precompile

# The columns of a CoNLL-U line that make a tag; None is CoNLL-2000.
TASKS = {"17 tags": [3], "49 tags": [4], "217 tags": [3, 5], "CoNLL-2000": None}
WORK = {
    "Fit, with the same arguments": "fit",
    "One sentence, labels": "labels",
    "One sentence, marginals": "marginals",
    "The whole test set": "whole",
}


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


def faster(key: str, ours: Result, peer: Result) -> str:
    times = " / ".join(format_seconds(side[key]) for side in (ours, peer))
    return f"**{peer[key] / ours[key]:.1f}×**: {times}"


def read_task(columns: list[int] | None) -> list[list[list[tuple[str, str | None, str]]]]:
    """Return the sentences for training, and those for testing."""
    names = [f"ud_ewt/en_ewt-ud-{part}.conllu" for part in ("dev", "test")]
    names = names if columns else ["conll2000/train.txt", "conll2000/test.txt"]
    return [read(name, columns) for name in names]


def compare(columns: list[int] | None) -> dict[str, str]:
    """Return the cells of one column of the table."""
    data = scratch() / "sentences.pickle"
    data.write_bytes(pickle.dumps(read_task(columns)))

    task = partial(run_task, "peers.run_tagger.measure", data=data)
    runs = {
        form: (
            task(package="skstruct.crfsuite", nested=form == "nested"),
            task(peer="sklearn-crfsuite", package="sklearn_crfsuite", nested=form == "nested"),
        )
        for form in ("flat", "nested")
    }
    ours, peer = runs["flat"]
    passed = [k for k, loss in enumerate(ours["losses"], 1) if loss <= peer["losses"][-1]]
    cells = {"Fit, to its objective, flat": "none: skstruct fell short of it"}
    if passed:
        short = task(package="skstruct.crfsuite", nested=False, max_iterations=passed[0])
        cells = dict.fromkeys(cells, f"{faster('fit', short, peer)}\n{passed[0]} iterations")
    for work, key in WORK.items():
        cells |= {f"{work}, {form}": faster(key, *sides) for form, sides in runs.items()}
    for form, sides in runs.items():
        sizes = " / ".join(format_bytes(side["added"]) for side in sides)
        cells[f"Memory added by a fit from a generator, {form}"] = sizes
    return cells | {
        "Objective": f"{ours['losses'][-1]:.1f} / {peer['losses'][-1]:.1f}",
        "Accuracy": f"{ours['accuracy']:.4f} / {peer['accuracy']:.4f}",
        "Pickle": f"{ours['size'] / 1e6:.2f} / {peer['size'] / 1e6:.2f} MB",
    }


def tagging() -> Iterator[Row]:
    """Run one tagging script with skstruct.crfsuite and with sklearn-crfsuite."""
    precompile()  # Otherwise the compiler's memory would hide that of the fit.
    columns = {task: compare(tag_columns) for task, tag_columns in TASKS.items()}
    for work in next(iter(columns.values())):
        yield {"skstruct / CRFsuite": work} | {task: columns[task][work] for task in columns}
