"""Sphinx settings. The build needs no network."""

import os
from pathlib import Path

import skstruct

project = "skstruct"
author = copyright = "The skstruct developers"
release = skstruct.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["tables.css"]
html_title = f"skstruct {release}"
autodoc_typehints = "none"
numpydoc_show_class_members = False

# An example whose data is missing is shown without being run.
_data = os.environ.get("SKSTRUCT_DATA")
_folders = {
    "chunking": "conll2000",
    "convolutions": "ocr",
    "cora": "cora",
    "webkb": "webkb",
    "yeast": "yeast",
}
_missing = [
    name for name, folder in _folders.items() if not (_data and any(Path(_data, folder).glob("*")))
]
if _data:
    os.environ["SKSTRUCT_DATA"] = os.path.abspath(_data)  # examples run in their own folder

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": rf"plot_(?!({'|'.join(_missing)})\.py)\w+\.py$",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
    "capture_repr": (),
}
