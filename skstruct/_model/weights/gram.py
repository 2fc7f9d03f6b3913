"""The kernel matrix of the training nodes, of which only as much is held as the cache allows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from skstruct._utils.memory import require_memory
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.kernels import Kernel, _tile_side


def kernel_diagonal(kernel: Kernel, features: Matrix, side: int = 64) -> np.ndarray:
    """Return k(x, x) for each row, from tiles of at most ``side`` rows."""
    if kernel.kernel == "rbf":
        return np.ones(features.shape[0])
    blocks = (features[i : i + side] for i in range(0, features.shape[0], side))
    values = np.concatenate([kernel(block, block).diagonal().copy() for block in blocks])
    if (values < 0).any():
        raise ValueError("The kernel is not positive semi-definite: k(x, x) < 0 for some x.")
    return values


class Gram(ABC):
    """The matrix k(x_i, x_j), without the intercept and the nodes' scales."""

    entry_bytes = 8
    error = 0.0  # of an entry over √(k(x, x) k(x′, x′)), as a standard deviation

    def __init__(self, kernel: Kernel, features: Matrix, cache_size: float) -> None:
        self.kernel = kernel
        self.features = features
        self.cache_size = cache_size  # in MB
        self.n_nodes = features.shape[0]
        self.side = _tile_side(cache_size)

    @abstractmethod
    def square(self, nodes: np.ndarray) -> np.ndarray:
        """Return a new array with the rows and columns of at most ``side`` nodes."""

    @abstractmethod
    def add_product(
        self, out: np.ndarray, nodes: np.ndarray, change: np.ndarray, threads: Threads
    ) -> None:
        """Add Gram[:, nodes] · change to (n_nodes, padded K) ``out``. No node comes twice."""

    def cached_share(self) -> float:
        """Return about what share of the rows the cache has room for."""
        return self.cache_size * 2**20 / (self.entry_bytes * self.n_nodes**2)

    def release(self) -> None:
        """Free the cache."""
        self.__dict__.pop("_cache", None)


class ExactGram(Gram):
    """Holds as many leading rows as fit, in float64."""

    @cached_property
    def diagonal(self) -> np.ndarray:
        return kernel_diagonal(self.kernel, self.features, min(self.side, 64))

    @cached_property
    def _cache(self) -> np.ndarray:
        side = self.side
        room = max(self.cache_size * 2**20 / 8 - 4 * side**2, 0)  # beside the tiles in use
        count = min(int(room // self.n_nodes), self.n_nodes)
        require_memory(count * self.n_nodes, "The kernel cache", "Lower cache_size.")
        rows = np.empty((count, self.n_nodes))
        for i in range(0, count, side):
            left = self.features[i : min(i + side, count)]
            rows[i : i + side, :i] = rows[:i, i : i + left.shape[0]].T
            for j in range(i, self.n_nodes, side):
                rows[i : i + side, j : j + side] = self.kernel(left, self.features[j : j + side])
        return rows

    def whole(self) -> np.ndarray:
        """Return the cached rows, which are all rows if the cache has room."""
        return self._cache

    def square(self, nodes: np.ndarray) -> np.ndarray:
        if len(self._cache) == self.n_nodes:
            return self._cache[np.ix_(nodes, nodes)]
        features = self.features[nodes]
        return self.kernel(features, features)

    def add_product(
        self, out: np.ndarray, nodes: np.ndarray, change: np.ndarray, threads: Threads
    ) -> None:
        cache, side = self._cache, self.side
        is_cached = nodes < len(cache)
        if 2 * is_cached.sum() > len(cache):
            spread = np.zeros((len(cache), change.shape[1]))
            spread[nodes[is_cached]] = change[is_cached]
            out += (spread.T @ cache).T
        else:
            rows, values = nodes[is_cached], change[is_cached]
            for i in range(0, len(rows), side):
                for j in range(0, self.n_nodes, side):
                    tile = cache[rows[i : i + side], j : j + side]
                    out[j : j + side] += tile.T @ values[i : i + side]
        if not is_cached.all():
            others, values = self.features[nodes[~is_cached]], change[~is_cached]
            out += self.kernel.dot(self.features, others, values, cache_size=self.cache_size)

    def times(self, table: np.ndarray) -> np.ndarray:
        """Return Gram · table, for an (n_nodes, any) table, without the cache.

        Each tile serves its mirror image too, and two nodes whose rows are both 0 are not compared.
        """
        is_used = np.count_nonzero(table, axis=1) > 0
        order = np.argsort(~is_used, kind="stable")
        groups = [order[i : i + self.side] for i in range(0, self.n_nodes, self.side)]
        out = np.zeros_like(table)
        for i, rows in enumerate(groups):
            if not is_used[rows[0]]:
                break
            left, values = self.features[rows], table[rows]
            out[rows] += self.kernel(left, left) @ values
            for columns in groups[i + 1 :]:
                tile = self.kernel(left, self.features[columns])
                out[columns] += tile.T @ values
                if is_used[columns[0]]:
                    out[rows] += tile @ table[columns]
        return out
