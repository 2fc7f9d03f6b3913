"""A kernel matrix rounded to 16 bits: a cache holds four times as much, and is read sooner.

A code stands for k(x, x′) / √(k(x, x) k(x′, x′)), so a few long rows cost the others no accuracy.
"""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skstruct._compiled.algebra.codes import (
    BLOCK,
    EXPONENT_UNIT,
    TERM_GROUP,
    TOP_CODE,
    Terms,
    add_sums,
    add_terms,
    code_exponentials,
    code_powers,
    list_terms,
    pick_codes,
)
from skstruct._compiled.toolchain.arrays import SINGLE_LANES
from skstruct._model.weights.gram import ExactGram, Gram
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct.kernels import _DENSITY

_BATCH = 256  # rows that are computed or added together
_TILE_BYTES = 32  # for each value of a float64 tile, with the copies that making it takes
_NEAR = 10.0  # up to this gamma · ‖x − centre‖², float32 errs less than a code does


def _whole_vectors(count: int) -> int:
    return -(-count // SINGLE_LANES) * SINGLE_LANES


class _Slots:
    """Gives rows a place in the cache as they are asked for, and keeps those asked for most.

    Solvers go round all nodes, so the row that has waited longest is the next one needed. A row
    therefore loses its slot only to one that has been asked for twice since it last was.
    """

    def __init__(self, n_nodes: int, n_slots: int) -> None:
        self.slot = np.full(n_nodes, -1)
        self.node = np.full(n_slots, n_nodes)  # that is, none
        self.last = np.append(np.zeros(n_nodes, int), -1)  # when each row was asked for
        self.before_last = np.zeros(n_nodes, int)
        self.clock = 0

    def ask(self, nodes: np.ndarray) -> None:
        self.clock += 1
        self.before_last[nodes] = self.last[nodes]
        self.last[nodes] = self.clock

    def offer(self, nodes: np.ndarray) -> np.ndarray:
        """Return the slots that some missing rows may take, with −1 for those that get none."""
        slots = np.full(len(nodes), -1)
        idle = self.last[self.node]
        stale = np.flatnonzero(idle < self.before_last[nodes].min())[: len(nodes)]
        slots[: len(stale)] = stale
        return slots

    def assign(self, nodes: np.ndarray, slots: np.ndarray) -> None:
        evicted = self.node[slots]
        self.slot[evicted[evicted < len(self.slot)]] = -1
        self.slot[nodes] = slots
        self.node[slots] = nodes


class RoundedGram(Gram):
    """Computes rows when they are first needed, in float32 wherever that is accurate enough."""

    entry_bytes = 2
    error = 1e-5

    def __init__(self, exact: ExactGram) -> None:
        super().__init__(exact.kernel, exact.features, exact.cache_size)
        self.length = np.sqrt(exact.diagonal)
        self.is_rbf = self.kernel.kernel == "rbf"
        self.lowest = 0.0 if self.is_rbf else -1.0  # the value of the code 0
        self.step = (1 - self.lowest) / TOP_CODE
        self.n_columns = _whole_vectors(self.n_nodes)

    @cached_property
    def _lifted(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Float32 rows whose inner products give the codes, and which of them are too far out.

        It is None for a callable, and for features that would be too large as a dense array.
        """
        features, kernel = self.features, self.kernel
        n_rows, n_features = features.shape
        size = n_rows * n_features
        if callable(kernel.kernel) or 4 * size > self.cache_size * 2**20 / 4:
            return None
        if sp.issparse(features) and features.size < _DENSITY * size:
            return None
        lifted = np.zeros((self.n_columns, n_features + 2), np.float32)
        is_far = np.zeros(n_rows, bool)
        sample = features[:: n_rows // 64 + 1]
        sample = sample if isinstance(sample, np.ndarray) else sample.toarray()
        centre = np.median(sample, axis=0) if self.is_rbf else 0.0
        for first in range(0, n_rows, _BATCH):
            some = slice(first, min(first + _BATCH, n_rows))
            rows = features[some]
            rows = (rows if isinstance(rows, np.ndarray) else rows.toarray()) - centre
            rows *= np.sqrt(kernel.gamma)
            if self.is_rbf:  # −‖x − x′‖² is (x, ‖x‖², 1) · (2x′, −1, −‖x′‖²)
                with np.errstate(over="ignore"):
                    norms = row_norms(rows, squared=True)
                is_far[some] = ~(norms <= _NEAR)
                rows = np.column_stack([rows, norms, np.ones(len(rows))])
                rows[is_far[some]] = 0.0
            else:
                extra = np.tile([np.sqrt(kernel.coef0), 0.0], (len(rows), 1))
                rows = np.hstack([rows, extra])
                rows /= np.maximum(row_norms(rows), 1e-300)[:, None]
            lifted[some] = rows
        return (lifted, is_far) if is_far.mean() < 0.5 else None

    def _exact_codes(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Round a tile of float64 values."""
        tile = self.kernel(self.features[rows], self.features[columns])
        tile /= np.maximum(np.outer(self.length[rows], self.length[columns]), 1e-300)
        tile -= self.lowest
        tile /= self.step
        return np.rint(tile.clip(0, TOP_CODE, out=tile), out=tile)

    def _compute(
        self, rows: np.ndarray, columns: np.ndarray | None, slots: np.ndarray, out: np.ndarray
    ) -> None:
        """Write the codes of some rows to their slots in ``out``, for some columns or for all."""
        wanted = np.arange(self.n_nodes) if columns is None else columns
        is_far = np.ones(self.n_nodes, bool)
        if self._lifted is not None:
            lifted, is_far = self._lifted
            left = lifted[rows]
            if self.is_rbf:
                left = np.hstack([2 * left[:, :-2], -left[:, :-3:-1]]) / np.float32(EXPONENT_UNIT)
            right = lifted if columns is None else lifted[np.resize(columns, out.shape[1])]
            for first in range(0, len(right), BLOCK):
                tile = left @ right[first : first + BLOCK].T
                if self.is_rbf:
                    code_exponentials(tile, slots, first, out)
                else:
                    code_powers(tile, int(self.kernel.degree), slots, first, out)
        far_rows, far_columns = is_far[rows], np.flatnonzero(is_far[wanted])
        for some, places in (far_rows, np.arange(len(wanted))), (~far_rows, far_columns):
            for first in range(0, len(places) if some.any() else 0, self.side):
                part = places[first : first + self.side]
                out[np.ix_(slots[some], part)] = self._exact_codes(rows[some], wanted[part])

    @cached_property
    def _cache(self) -> tuple[np.ndarray, _Slots]:
        """The rows of codes, of which the last ``_BATCH`` are for rows that have no slot."""
        room = self.cache_size * 2**20 - _TILE_BYTES * self.side**2
        room -= 0 if self._lifted is None else self._lifted[0].nbytes
        n_slots = min(int(room // (2 * self.n_columns)) - _BATCH, self.n_nodes)
        shape = (n_slots + _BATCH, self.n_columns)
        require_memory(shape[0] * shape[1] / 4, "The kernel cache", "Lower cache_size.")
        return np.zeros(shape, np.uint16), _Slots(self.n_nodes, n_slots)

    @staticmethod
    def suits(exact: ExactGram) -> bool:
        """Whether the cache has room for a batch of rows, beside the features and the tiles."""
        room = 0.75 * exact.cache_size * 2**20 - _TILE_BYTES * exact.side**2
        return room >= 2 * _BATCH * _whole_vectors(exact.n_nodes)

    def square(self, nodes: np.ndarray) -> np.ndarray:
        codes, places = self._cache
        slots = places.slot[nodes]
        missing = np.flatnonzero(slots < 0)
        out = np.empty((len(nodes), len(nodes)))
        pick_codes(codes, np.maximum(slots, 0), nodes.astype(np.int64), out)
        if len(missing):
            fresh = np.empty((len(missing), _whole_vectors(len(nodes))), np.uint16)
            self._compute(nodes[missing], nodes, np.arange(len(missing)), fresh)
            out[missing] = fresh[:, : len(nodes)]
        out *= self.step
        if not self.is_rbf:
            out += self.lowest
            out *= np.outer(self.length[nodes], self.length[nodes])
        return out

    def _fetch(self, nodes: np.ndarray) -> np.ndarray:
        """Return the slots of a batch of rows, which hold them until the next batch is fetched."""
        codes, places = self._cache
        slots = places.slot[nodes]
        missing = np.flatnonzero(slots < 0)
        if len(missing):
            offered = places.offer(nodes[missing])
            is_kept = offered >= 0
            slots[missing] = np.where(is_kept, offered, len(places.node) + missing)
            self._compute(nodes[missing], None, slots[missing], codes)
            places.assign(nodes[missing][is_kept], offered[is_kept])
        return slots

    def add_product(
        self, out: np.ndarray, nodes: np.ndarray, change: np.ndarray, threads: Threads
    ) -> None:
        codes, places = self._cache
        places.ask(nodes)
        # Rows that must be computed go together, since one large product is the quickest.
        order = np.argsort(places.slot[nodes] >= 0, kind="stable")
        nodes, change = nodes[order], (change * self.length[nodes, None])[order]
        width = change.shape[1]
        most = (_BATCH + TERM_GROUP) * width
        terms = Terms(np.zeros(width + 1, np.int64), np.empty(most, np.int64), np.empty(most, "f4"))
        sums = np.zeros((width, self.n_columns), np.float32)
        spans = threads.even_spans(-(-self.n_columns // BLOCK), len(nodes) * self.n_columns / 8)
        for first in range(0, len(nodes), _BATCH):
            some = slice(first, first + _BATCH)
            list_terms(change[some], self._fetch(nodes[some]), terms)
            threads.map(partial(add_terms, sums, codes, terms), spans)
        offset = change.sum(axis=0) * (self.lowest / self.step)
        add_sums(out, sums, offset, self.step * self.length)
