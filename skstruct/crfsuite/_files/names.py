"""A list of names as CRFsuite stores it, in a "constant quark database". It has, in order:

- a header: the tag, the size, flags, a mark of the byte order, and the count and the position of
  the backward links;
- for each of 256 hash tables, its position and its number of slots;
- a record for each name: its number, its size in bytes, and those bytes, which end in a zero;
- the hash tables, each slot of which has a hash and the position of a record, or is all zeros;
- the backward links, which give the position of each record by its number.
"""

from __future__ import annotations

import struct

import numpy as np

from skstruct._data.samples import positions, starts_of
from skstruct.crfsuite._files.chunks import Chunk, as_words, require
from skstruct.crfsuite._files.hashing import lookup3

TAG = b"CQDB"
_BYTE_ORDER = 0x62445371
_HEADER_SIZE = 24
_N_TABLES = 256
_PAIR = 8  # the bytes of two words: a slot, the head of a record, or the entry for a table
# A file may have names in another encoding. They match no text, and are written back unchanged.
_ENCODING = ("utf-8", "surrogateescape")


def _check_hashes(chunk: Chunk, keys: list[bytes], records: np.ndarray) -> None:
    """Require the tables to list each record once, with its hash. That shows a changed name."""
    fault = f"its {chunk.name} do not match their hashes"
    starts, n_slots = chunk.words(_HEADER_SIZE, 2 * _N_TABLES).reshape(-1, 2).T
    chunk.require_within(0, _PAIR * n_slots.sum())
    slots = positions(starts, n_slots, _PAIR)
    hashes, listed = chunk.words_at(slots), chunk.words_at(slots + 4)
    in_order = np.argsort(listed)[np.count_nonzero(listed == 0) :]
    by_position = np.argsort(records)
    require(np.array_equal(listed[in_order], records[by_position]), fault)
    require(np.array_equal(hashes[in_order], lookup3(keys)[by_position]), fault)


def read_names(chunk: Chunk, count: int) -> list[str]:
    """Return the names in order of their numbers. ``count`` is what the file's header says."""
    byte_order, n_links, links = chunk.words(12, 3).tolist()
    require(byte_order == _BYTE_ORDER, f"its {chunk.name} lack their mark of the byte order")
    require(n_links == count, f"it has {n_links:,} {chunk.name}, but its header says {count:,}")
    records = chunk.words(links, count)
    is_in_order = np.array_equal(chunk.words_at(records), np.arange(count))
    require(is_in_order, f"its {chunk.name} are wrongly numbered")
    sizes = chunk.words_at(records + 4)
    starts, stops = records + _PAIR, records + _PAIR + sizes
    chunk.require_within(0, max(stops.max(initial=0), sizes.sum()))
    keys = [chunk.content[start:stop] for start, stop in zip(starts.tolist(), stops.tolist())]
    require(all(key.endswith(b"\0") for key in keys), f"one of its {chunk.name} has no end")
    _check_hashes(chunk, keys, records)
    require(len(set(keys)) == count, f"one of its {chunk.name} occurs twice")
    return [key[:-1].decode(*_ENCODING) for key in keys]


def _as_key(name: str, what: str) -> bytes:
    try:
        key = name.encode(*_ENCODING)
    except UnicodeEncodeError as error:
        raise ValueError(f"The {what} {name!a} cannot be written in UTF-8.") from error
    if b"\0" in key:
        raise ValueError(
            f"The {what} {name!r} has the character NUL, at which CRFsuite would cut it short. "
            "Replace that character in the data, or store the model with pickle."
        )
    return key + b"\0"


def _place_in_tables(hashes: np.ndarray, table_starts: np.ndarray) -> list[int]:
    """Give each hash a slot: its low byte picks the table, and the rest the first slot to try."""
    starts = table_starts.tolist()
    is_taken = [False] * starts[-1]
    slots = []
    for value in hashes.tolist():
        rest, table = divmod(value, _N_TABLES)
        start = starts[table]
        n_slots = starts[table + 1] - start
        while is_taken[slot := start + rest % n_slots]:
            rest += 1
        is_taken[slot] = True
        slots.append(slot)
    return slots


def write_names(names: list[str], what: str) -> bytes:
    """Lay out some distinct names. ``what`` says what they are, for an error."""
    keys = [_as_key(name, what) for name in names]
    records = [struct.pack("<2I", number, len(key)) + key for number, key in enumerate(keys)]
    record_starts = _HEADER_SIZE + _N_TABLES * _PAIR + starts_of(list(map(len, records)))
    hashes = lookup3(keys)
    n_slots = 2 * np.bincount(hashes % _N_TABLES, minlength=_N_TABLES)  # half are left empty
    first_slots = starts_of(n_slots)
    slots = np.zeros((first_slots[-1], 2), np.int64)
    slots[_place_in_tables(hashes, first_slots)] = np.column_stack([hashes, record_starts[:-1]])
    table_starts = record_starts[-1] + _PAIR * first_slots
    links = table_starts[-1]
    header = [links + 4 * len(keys), 0, _BYTE_ORDER, len(keys), links if keys else 0]
    tables = np.column_stack([table_starts[:-1] * (n_slots > 0), n_slots])
    parts = [TAG, as_words(header), as_words(tables), *records]
    return b"".join([*parts, as_words(slots), as_words(record_starts[:-1])])
