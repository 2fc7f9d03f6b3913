"""Read and write a model in CRFsuite's format.

A header gives the positions of five chunks: the weights, the names of the labels, the names of the
features, and then for each label and for each feature a list of the weights that start from it.
CRFsuite calls a weight a "feature", and a feature an "attribute".
"""

from __future__ import annotations

import os
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._data.features import is_moderate
from skstruct._data.samples import positions, starts_of
from skstruct._model.weights.blocks import require_tables
from skstruct.crfsuite._files import names
from skstruct.crfsuite._files.chunks import Chunk, DamageError, as_words, require
from skstruct.crfsuite._weights import ChainWeights

FilePath = str | bytes | os.PathLike[str]
_MAGIC, _TYPE, _VERSION = b"lCRF", b"FOMC", 100  # the type is a first-order Markov chain
_HEADER = struct.Struct("<4sI4s9I")
_CHUNK_HEADER_SIZE = 12  # the tag, the size and a count
_STATE, _TRANSITION = 0, 1
# The source is a feature or a label, by the kind, and the target is always a label.
_WEIGHT = np.dtype([("kind", "<u4"), ("source", "<u4"), ("target", "<u4"), ("value", "<f8")])
_SPARE_LABELS = 2  # CRFsuite leaves room for this many more lists of transitions


class Header(NamedTuple):
    """The first bytes of a file, under the names that CRFsuite's dump gives them."""

    magic: bytes
    size: int
    type: bytes
    version: int
    num_features: int  # CRFsuite leaves it at 0
    num_labels: int
    num_attrs: int
    off_features: int
    off_labels: int
    off_attrs: int
    off_labelrefs: int
    off_attrrefs: int


def read_header(content: bytes) -> Header:
    require(content, "it is empty")
    is_pickle = content.startswith(b"\x80")
    require(not is_pickle, "it looks like a pickle, which pickle.load or joblib.load opens")
    require(content.startswith(_MAGIC), f"it starts with {content[:8]!r}, and not with {_MAGIC!r}")
    require(len(content) >= _HEADER.size, "it ends within its header")
    header = Header(*_HEADER.unpack_from(content))
    require(
        (header.type, header.version) == (_TYPE, _VERSION),
        f"it has the type {header.type!r} and the version {header.version}, but only {_TYPE!r} "
        f"and {_VERSION} are known",
    )
    require(
        header.size == len(content),
        f"it has {len(content):,} bytes, but its header says {header.size:,}; it may have been cut "
        "short, or copied as text",
    )
    return header


def _read_weights(content: bytes, header: Header) -> np.ndarray:
    """Return records of the type ``_WEIGHT``, whose sources and targets are all in range."""
    chunk = Chunk(content, header.off_features, b"FEAT", "weights")
    weights = chunk.array(_CHUNK_HEADER_SIZE, chunk.words(8, 1)[0], _WEIGHT)
    require(_CHUNK_HEADER_SIZE + weights.nbytes == len(chunk.content), "its weights are miscounted")
    require((weights["kind"] <= _TRANSITION).all(), "one of its weights is of no known kind")
    n_sources = np.where(weights["kind"] == _STATE, header.num_attrs, header.num_labels)
    is_in_range = (weights["source"] < n_sources) & (weights["target"] < header.num_labels)
    require(is_in_range.all(), "one of its weights is for a feature or a label that it lacks")
    require(is_moderate(weights["value"].copy()), "one of its weights is NaN or far too large")
    return weights


def _listed_weights(
    chunk: Chunk, start: int, weights: np.ndarray, kind: int, shape: tuple[int, int]
) -> sp.csr_array:
    """Return the (sources, K) weights of one kind, if they agree with a chunk's lists of them.

    ``start`` is where the chunk lies in the file, from whose beginning its positions count.
    """
    fault = f"its {chunk.name} do not match its weights"
    numbers = np.flatnonzero(weights["kind"] == kind)
    lists = chunk.words(_CHUNK_HEADER_SIZE, shape[0]) - start
    counts = chunk.words_at(lists)
    require(counts.sum() == len(numbers), fault)
    listed = chunk.words_at(positions(lists + 4, counts, 4))
    require(np.array_equal(np.sort(listed), numbers), fault)
    found = weights[listed]
    require(np.array_equal(found["source"], np.repeat(np.arange(shape[0]), counts)), fault)
    arrays = found["value"].copy(), found["target"].astype(np.int32), starts_of(counts)
    matrix = sp.csr_array(arrays, shape)
    matrix.sum_duplicates()
    require(matrix.nnz == len(numbers), "it has two weights for one pair")
    return matrix


def _parse(content: bytes) -> ChainWeights:
    header = read_header(content)
    n_labels, n_features = header.num_labels, header.num_attrs
    classes = names.read_names(Chunk(content, header.off_labels, names.TAG, "labels"), n_labels)
    features = names.read_names(Chunk(content, header.off_attrs, names.TAG, "features"), n_features)
    require(classes, "it has no labels, as if it had been trained on no data")
    require_tables(n_labels, 1, has_edges=False)
    weights = _read_weights(content, header)
    start = header.off_attrrefs
    chunk = Chunk(content, start, b"AFRF", "lists of state weights")
    states = _listed_weights(chunk, start, weights, _STATE, (n_features, n_labels))
    start = header.off_labelrefs
    chunk = Chunk(content, start, b"LFRF", "lists of transitions")
    transitions = _listed_weights(chunk, start, weights, _TRANSITION, (n_labels, n_labels))
    return ChainWeights(classes, features, states, transitions.toarray())


def parse_model(content: bytes, place: str) -> ChainWeights:
    """Check the bytes of a model file, and return its weights. ``place`` names it in an error."""
    try:
        return _parse(content)
    except DamageError as error:
        raise ValueError(f"{place} is damaged, or is not a CRFsuite model: {error}.") from None


def as_path(path: FilePath) -> Path:
    return Path(os.fsdecode(path))


def read_model(path: FilePath) -> ChainWeights:
    return parse_model(as_path(path).read_bytes(), f"The file {os.fsdecode(path)!r}")


def _as_records(matrix: sp.csr_array, kind: int) -> np.ndarray:
    entries = matrix.tocoo()
    records = np.empty(entries.nnz, _WEIGHT)
    records["kind"] = kind
    records["source"] = entries.row
    records["target"] = entries.col
    records["value"] = entries.data
    return records


def _as_lists(tag: bytes, start: int, bounds: np.ndarray, n_spare: int = 0) -> bytes:
    """Lay out a chunk at ``start``, in which source i lists weights bounds[i] to bounds[i + 1]."""
    n_lists = len(bounds) - 1 + n_spare
    counts = np.diff(bounds)
    words = np.insert(np.arange(bounds[0], bounds[-1]), bounds[:-1] - bounds[0], counts)
    list_starts = _CHUNK_HEADER_SIZE + 4 * (n_lists + starts_of(counts + 1))
    header = [list_starts[-1], n_lists]
    return tag + as_words(np.r_[header, start + list_starts[:-1], [0] * n_spare, words])


def _label_names(classes: list[object]) -> list[str]:
    labels = list(map(str, classes))
    if len(set(labels)) < len(labels):
        raise ValueError(
            f"CRFsuite's labels are strings, and two of {classes} would be the same one. Give "
            "each label one type."
        )
    return labels


def format_model(model: ChainWeights) -> bytes:
    """Return the bytes of a model file."""
    states, transitions = model.states, sp.csr_array(model.transitions)
    weights = np.concatenate([_as_records(states, _STATE), _as_records(transitions, _TRANSITION)])
    content = bytearray(_HEADER.size)
    starts = [len(content)]
    content += b"FEAT" + as_words([_CHUNK_HEADER_SIZE + weights.nbytes, len(weights)])
    content += weights.tobytes()
    starts.append(len(content))
    content += names.write_names(_label_names(model.classes), "label")
    starts.append(len(content))
    content += names.write_names(model.names, "feature")
    content += bytes(-len(content) % 4)  # the lists start on a whole word
    starts.append(len(content))
    content += _as_lists(b"LFRF", len(content), states.nnz + transitions.indptr, _SPARE_LABELS)
    starts.append(len(content))
    content += _as_lists(b"AFRF", len(content), states.indptr)
    counts = 0, len(model.classes), len(model.names)
    _HEADER.pack_into(content, 0, _MAGIC, len(content), _TYPE, _VERSION, *counts, *starts)
    return bytes(content)


def check_writable(path: FilePath) -> None:
    """Refuse a path that no model could be written to, before time is spent on a fit."""
    target = as_path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{str(target)!r} is a folder; give the name of a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{str(target)!r} cannot be written: its folder does not exist.")


def write_model(model: ChainWeights, path: FilePath) -> None:
    """Write a model file in place, so that a handle that is open on it can read the model."""
    content = format_model(model)  # first, so that a name which is refused spoils no old file
    as_path(path).write_bytes(content)
