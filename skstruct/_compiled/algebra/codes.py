"""Kernel values held as 16-bit codes, and the products of such rows with sparse coefficients.

A row of codes has a whole number of vectors of ``SINGLE_LANES``, and so has a row of a tile.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.toolchain.arrays import (
    SINGLE_LANES,
    Floats1D,
    Floats2D,
    Longs1D,
    Singles1D,
    Singles2D,
    UnsignedShorts2D,
)
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.singles import (
    clip_singles,
    fuse_singles,
    load_singles,
    store_singles,
)

TOP_CODE = 65535
BLOCK = 1024  # columns whose sums stay in the CPU's first cache
TERM_GROUP = 4  # rows that are added in one loop
_SQUARINGS = 4
EXPONENT_UNIT = 2**_SQUARINGS
_LEAST_EXPONENT = -13 / EXPONENT_UNIT  # e⁻¹³ has the code 0


class Terms(NamedTuple):
    """The coefficients that are not 0, label by label. Zeros fill up each label's last group."""

    starts: Longs1D  # (padded K + 1,)
    slots: Longs1D  # (terms,): the row of codes that each multiplies
    values: Singles1D  # (terms,), float32


@entry
def code_exponentials(tile: Singles2D, slots: Longs1D, first: int, codes: UnsignedShorts2D) -> None:
    """Code exp(EXPONENT_UNIT · x), on a scale from 0 to 1, for each x ≤ 0 of a float32 tile.

    Row i of the (rows, columns) tile goes to ``codes[slots[i], first:]``.
    """
    for i in range(len(tile)):
        row, out = tile[i], codes[slots[i]]
        for j in range(0, len(row), SINGLE_LANES):
            x = clip_singles(load_singles(row, j), _LEAST_EXPONENT, 0.0)
            value = fuse_singles(fuse_singles(x, 1 / 120, 1 / 24), x, 1 / 6)
            value = fuse_singles(fuse_singles(fuse_singles(value, x, 0.5), x, 1.0), x, 1.0)
            value = fuse_singles(value, value, 0.0)
            value = fuse_singles(value, value, 0.0)
            value = fuse_singles(value, value, 0.0)
            value = fuse_singles(value, value, 0.0)
            store_singles(out, first + j, fuse_singles(value, TOP_CODE, 0.5))


@entry
def code_powers(
    tile: Singles2D, degree: int, slots: Longs1D, first: int, codes: UnsignedShorts2D
) -> None:
    """Do as ``code_exponentials`` does for x ** degree, on a scale from −1 to 1."""
    for i in range(len(tile)):
        row, out = tile[i], codes[slots[i]]
        for j in range(0, len(row), SINGLE_LANES):
            x = clip_singles(load_singles(row, j), -1.0, 1.0)
            value = fuse_singles(x, 0.0, TOP_CODE / 2)
            for _ in range(degree):
                value = fuse_singles(value, x, 0.0)
            store_singles(out, first + j, fuse_singles(value, 1.0, TOP_CODE / 2 + 0.5))


@entry
def list_terms(change: Floats2D, slots: Longs1D, terms: Terms) -> None:
    """List the entries of (rows, padded K) coefficients, whose rows are in the given slots."""
    count = 0
    for label in range(change.shape[1]):
        for i in range(len(change)):
            terms.slots[count] = slots[i]
            terms.values[count] = change[i, label]
            count += change[i, label] != 0
        while count % TERM_GROUP:
            terms.slots[count] = terms.slots[count - 1]
            terms.values[count] = 0.0
            count += 1
        terms.starts[label + 1] = count


@inline
def _add_group(sums: np.ndarray, codes: np.ndarray, terms: Terms, at: int, first: int) -> None:
    """Add the group of terms that starts at a place, for the columns from ``first`` on."""
    a, b = codes[terms.slots[at]], codes[terms.slots[at + 1]]
    c, d = codes[terms.slots[at + 2]], codes[terms.slots[at + 3]]
    of_a, of_b = terms.values[at], terms.values[at + 1]
    of_c, of_d = terms.values[at + 2], terms.values[at + 3]
    for j in range(0, len(sums), SINGLE_LANES):
        total = fuse_singles(load_singles(a, first + j), of_a, load_singles(sums, j))
        total = fuse_singles(load_singles(b, first + j), of_b, total)
        total = fuse_singles(load_singles(c, first + j), of_c, total)
        store_singles(sums, j, fuse_singles(load_singles(d, first + j), of_d, total))


@entry
def add_terms(sums: Singles2D, codes: UnsignedShorts2D, terms: Terms, blocks: Span) -> None:
    """Add Σ value · codes[slot] to each label's row of ``sums``, for a span of blocks of columns.

    ``sums`` is (padded K, columns) in float32, and ``codes`` is (slots, columns).
    """
    for first in range(blocks[0] * BLOCK, blocks[1] * BLOCK, BLOCK):
        for label in range(len(sums)):
            part = sums[label, first : first + BLOCK]
            for at in range(terms.starts[label], terms.starts[label + 1], TERM_GROUP):
                _add_group(part, codes, terms, at, first)


@entry
def add_sums(out: Floats2D, sums: Singles2D, offset: Floats1D, factor: Floats1D) -> None:
    """Add factor · (sums + offset) to (n, padded K) ``out``, and clear ``sums``.

    ``sums`` is as in ``add_terms``, ``offset`` is (padded K,) and ``factor`` is (n,).
    """
    for node in range(len(out)):
        for label in range(len(sums)):
            out[node, label] += factor[node] * (sums[label, node] + offset[label])
            sums[label, node] = 0.0


@entry
def pick_codes(codes: UnsignedShorts2D, slots: Longs1D, columns: Longs1D, out: Floats2D) -> None:
    """Set out[i, j] = codes[slots[i], columns[j]]."""
    for i in range(len(slots)):
        row = codes[slots[i]]
        for j in range(len(columns)):
            out[i, j] = row[columns[j]]
