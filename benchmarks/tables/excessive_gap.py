"""Time the excessive gap technique beside the M³N's other solvers, on the same model."""

from collections.abc import Iterator

from benchmarks.datasets import SCHOOLS
from benchmarks.fits import time_fit
from benchmarks.report import Row, format_seconds

# Each fit has a title, its data, and the parameters of both estimators.
FITS = [
    *[
        (school.capitalize(), f"network({school!r})", f"C={C}{kernel}")
        for school in SCHOOLS
        for C in (1, 25)
        for kernel in ("", ", kernel='rbf'")
    ],
    ("Cora", "network('cora')", "C=1"),
    ("1,000 pages", "pages(1000)", "C=1"),
    ("20,000 pages", "pages(20_000)", "C=1"),
    ("30,000 nodes, weak classes", "weak_classes(30_000)", "C=1"),
    ("OCR small", "ocr('small')", "C=0.1"),
    ("OCR small", "ocr('small')", "C=1"),
    ("OCR large", "ocr('large')", "C=0.1"),
    ("CoNLL-2000", "conll()", "C=0.1"),
    ("One chain of 10⁵ nodes", "long_chain(10**5)", "C=1"),
    ("300 classes", "many_classes(300)", "C=1"),
    ("300 digit chains", "digit_chains(300)", "C=1, tol=1e-3"),
    *[
        (f"Raw table: {name.replace('_', ' ')}", f"table({name!r}, 'table')", "C=1, tol=1e-3")
        for name in ("iris", "wine", "breast_cancer", "digits")
    ],
]


def excessive_gap() -> Iterator[Row]:
    """Measure EGT on networks, chains and tables."""
    for title, data, parameters in FITS:
        own = time_fit(f"EGTM3NClassifier({parameters})", data)
        tol = "" if "tol" in parameters else ", tol=1e-2"
        peer = time_fit(f"StableM3NClassifier({parameters}, kappa=0{tol})", data)
        yield {
            "Data": title,
            "Parameters": f"``{parameters}``",
            "EGT": format_seconds(own["seconds"]),
            "Iterations": own["n_iter"],
            "Gap": f"{own['duality_gap']:.1e}",
            "M³N": format_seconds(peer["seconds"]),
            "Ratio": f"{own['seconds'] / peer['seconds']:.2g}×",
        }
