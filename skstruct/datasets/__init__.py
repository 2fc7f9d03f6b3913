"""Read, download and generate labelled graphs."""

from skstruct.datasets._conll import read_conll
from skstruct.datasets._conllu import read_conllu
from skstruct.datasets._fetch import fetch_cora, fetch_ocr, fetch_webkb
from skstruct.datasets._generate import make_digit_chains, make_linked_pages
from skstruct.datasets._linqs import read_linqs
from skstruct.datasets._ocr import read_ocr

__all__ = [
    "fetch_cora",
    "fetch_ocr",
    "fetch_webkb",
    "make_digit_chains",
    "make_linked_pages",
    "read_conll",
    "read_conllu",
    "read_linqs",
    "read_ocr",
]
