"""Public data sets, downloaded once and then read from a cache."""

from __future__ import annotations

import numpy as np
from sklearn.utils import Bunch

from skstruct.datasets._download import Source, cached_files
from skstruct.datasets._linqs import read_linqs
from skstruct.datasets._ocr import read_ocr
from skstruct.datasets._text import FilePath

_SCHOOLS = ("cornell", "texas", "washington", "wisconsin")
_WEBKB = Source(
    "webkb",
    "https://linqs-data.soe.ucsc.edu/public/lbc/WebKB.tgz",
    {
        "cornell.cites": "9b553733f8621bde1e149b2570da31701d6c41ac1263a4d1e94bc9fd08054a13",
        "cornell.content": "28d1a6593981e47859965341735b2b9e1b42ea96502dad3c0857b3bf8967e960",
        "texas.cites": "c7b6cc42170870e4470dafd9ad9330422d42ae2a1f3a746aba93039dc8b41710",
        "texas.content": "b56017ff6e0097218f238c6dafa5265e0bbe70c0cae39b3a5a4d862611d36b98",
        "washington.cites": "7aa0e59b0dcba44f63fe2248671bb4c551e7322ecb512284732a08a968759223",
        "washington.content": "89a63171f394529849da1319b3d55426582c04dc9cdb196c29c5335931269e60",
        "wisconsin.cites": "f5b60f45a277d93f4e883d8845b4e81fda632818ba0fe8ab8d118d9d2a9e9c73",
        "wisconsin.content": "bca4574c8f77db5bda3ad9fc734f67ea87b06c43e239b9bb77725ea58d0315d6",
    },
)
_CORA = Source(
    "cora",
    "https://linqs-data.soe.ucsc.edu/public/lbc/cora.tgz",
    {
        "cora.cites": "ec1a372391b7f0f60a6aff0084e8abd8f19f0faa7e1f2441a41c492042d5945e",
        "cora.content": "b8ebed0fd45e53995abafd1b70cf6a9fcc8f86abc5826d69b97fe6ca46e9c8ee",
    },
)
_OCR = Source(
    "ocr",
    "https://ai.stanford.edu/~btaskar/ocr/letter.data.gz",
    {"letter.data": "535363d0b7bc34246b1f8731719540f526b6807b12dda5d430d011d160bc7882"},
)

_WEBKB_DESCRIPTION = """\
WebKB: 877 pages from four computer science departments, with 1608 links. A page has 1703
binary word features and is a course, faculty, project, staff or student page.

The CMU WebKB project collected and labelled the pages (Craven et al., AAAI 1998); LINQS made
this selection (Sen et al., AI Magazine 29(3), 2008). The files state no licence.
"""
_CORA_DESCRIPTION = """\
Cora: 2708 machine learning papers in 7 subjects, with 5429 citations. A paper has 1433 binary
word features.

The data is due to McCallum, Nigam, Rennie and Seymore (Information Retrieval 3, 2000); LINQS
made this selection (Sen et al., AI Magazine 29(3), 2008). The files state no licence.
"""
_OCR_DESCRIPTION = """\
OCR: 6877 handwritten words, without their capital first letters, in 10 folds. Each of the
52152 letters is a binary image of 16 by 8 pixels.

Rob Kassel collected the words (PhD thesis, MIT, 1995); Ben Taskar selected and rasterised them
(Taskar, Guestrin and Koller, NIPS 2003). The files state no licence.
"""


def fetch_webkb(
    *,
    data_home: FilePath | None = None,
    download_if_missing: bool = True,
    url: str | None = None,
    timeout: float = 30.0,
) -> Bunch:
    """Load WebKB: the pages of four computer science departments, and their links.

    The CMU WebKB project collected and labelled the pages; LINQS made this selection.

    Parameters
    ----------
    data_home : str or path-like, default=None
        The files are kept in its subfolder ``webkb``. The default is scikit-learn's
        :func:`~sklearn.datasets.get_data_home`.
    download_if_missing : bool, default=True
        If False, a missing or corrupt file raises ``OSError``.
    url : str, default=None
        The address of a copy of ``WebKB.tgz``. The checksums still apply.
    timeout : float, default=30.0
        How many seconds the server may stay silent.

    Returns
    -------
    Bunch
        ``data`` is a list of four graphs, as :func:`read_linqs` gives them, ``target`` their
        label arrays and ``groups`` the schools' names. ``DESCR`` describes and credits the data.

    Examples
    --------
    >>> from skstruct.datasets import fetch_webkb
    >>> fetch_webkb().groups.tolist()  # doctest: +SKIP
    ['cornell', 'texas', 'washington', 'wisconsin']
    """
    paths = cached_files(_WEBKB, data_home, download_if_missing, url, timeout)
    pairs = [read_linqs(paths[f"{name}.content"], paths[f"{name}.cites"]) for name in _SCHOOLS]
    X, y = map(list, zip(*pairs))
    return Bunch(data=X, target=y, groups=np.array(_SCHOOLS), DESCR=_WEBKB_DESCRIPTION)


def fetch_cora(
    *,
    data_home: FilePath | None = None,
    download_if_missing: bool = True,
    url: str | None = None,
    timeout: float = 30.0,
) -> Bunch:
    """Load Cora: one network of machine learning papers and their citations.

    The data is due to McCallum, Nigam, Rennie and Seymore; LINQS made this selection.

    Parameters
    ----------
    data_home : str or path-like, default=None
        The files are kept in its subfolder ``cora``. The default is scikit-learn's
        :func:`~sklearn.datasets.get_data_home`.
    download_if_missing : bool, default=True
        If False, a missing or corrupt file raises ``OSError``.
    url : str, default=None
        The address of a copy of ``cora.tgz``. The checksums still apply.
    timeout : float, default=30.0
        How many seconds the server may stay silent.

    Returns
    -------
    Bunch
        ``data`` is a list of one graph, as :func:`read_linqs` gives it, ``target`` a list of its
        label array and ``groups`` holds its name. ``DESCR`` describes and credits the data.

    Examples
    --------
    >>> from skstruct.datasets import fetch_cora
    >>> fetch_cora().data  # doctest: +SKIP
    [Graph(2708 nodes, 5429 edges)]
    """
    paths = cached_files(_CORA, data_home, download_if_missing, url, timeout)
    graph, labels = read_linqs(paths["cora.content"], paths["cora.cites"])
    return Bunch(data=[graph], target=[labels], groups=np.array(["cora"]), DESCR=_CORA_DESCRIPTION)


def fetch_ocr(
    *,
    data_home: FilePath | None = None,
    download_if_missing: bool = True,
    url: str | None = None,
    timeout: float = 30.0,
) -> Bunch:
    """Load the OCR words: chains of handwritten letters.

    Rob Kassel collected the words; Ben Taskar selected and rasterised them.

    Parameters
    ----------
    data_home : str or path-like, default=None
        The files are kept in its subfolder ``ocr``. The default is scikit-learn's
        :func:`~sklearn.datasets.get_data_home`.
    download_if_missing : bool, default=True
        If False, a missing or corrupt file raises ``OSError``.
    url : str, default=None
        The address of a copy of ``letter.data.gz``. The checksums still apply.
    timeout : float, default=30.0
        How many seconds the server may stay silent.

    Returns
    -------
    Bunch
        ``data``, ``target`` and ``groups`` are the words, letters and folds that
        :func:`read_ocr` gives. ``DESCR`` describes and credits the data.

    Examples
    --------
    >>> from skstruct.datasets import fetch_ocr
    >>> len(fetch_ocr().data)  # doctest: +SKIP
    6877
    """
    paths = cached_files(_OCR, data_home, download_if_missing, url, timeout)
    X, y, folds = read_ocr(paths["letter.data"])
    return Bunch(data=X, target=y, groups=folds, DESCR=_OCR_DESCRIPTION)
