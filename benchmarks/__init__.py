"""The benchmarks of skstruct. Run them with ``python -m benchmarks``; see doc/benchmarks.rst."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
