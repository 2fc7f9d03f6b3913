"""Measure what a process pays to compile skstruct's loops, or to load them from disk."""

import tempfile
from collections.abc import Iterator

from benchmarks.comparison.sides import Fit
from benchmarks.processes import run_task
from benchmarks.report import Row, format_bytes, format_seconds
from benchmarks.tables.side_by_side import CRF_SMALL, EGT_SMALL, M3N_SMALL, M3N_WEBKB

FITS = {
    "M³N, OCR small": M3N_SMALL,
    "M³N, WebKB Cornell": M3N_WEBKB,
    "EGT, OCR small": EGT_SMALL,
    "CRF, OCR small": CRF_SMALL,
}


def first_calls(fit: Fit, cache: str) -> str:
    """Time the first fit and prediction of a process that keeps its machine code in a folder."""
    run = run_task("comparison.ours.first_fit", variables={"NUMBA_CACHE_DIR": cache}, **vars(fit))
    times = f"fit {format_seconds(run['seconds'])}, predict {format_seconds(run['predicting'])}"
    return f"{times}, {format_bytes(run['memory'])}"


def compilation() -> Iterator[Row]:
    """Time the first calls of a process, with and without compiled code on disk."""
    for work, fit in FITS.items():
        with tempfile.TemporaryDirectory() as cache:
            yield {
                "First calls of a process": work,
                "Compiling, from an empty cache": first_calls(fit, cache),
                "Reusing that cache": first_calls(fit, cache),
            }
