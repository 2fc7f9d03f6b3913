"""The directions of L-BFGS under an L1 penalty (after Andrew and Gao, 2007).

Within an orthant the penalty is smooth. Only the free weights take part: those that are not 0, or
are pulled harder than the threshold. So an iteration's algebra shrinks with the model. The weights
are taken one by one, so this also serves a restricted set of them, and a prior.
"""

from __future__ import annotations

import operator
from collections import deque

import numpy as np

from skstruct._compiled.algebra.shrinkage import list_free
from skstruct._compiled.algebra.vectors import inner
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Objective
from skstruct._solvers.directions import two_loops
from skstruct._solvers.preconditioners import Variances


def _padded(values: np.ndarray) -> np.ndarray:
    """Follow some values by at least one 0, up to a whole number of vectors."""
    out = zeros(padded(len(values) + 1))
    out[: len(values)] = values
    return out


class OrthantDirections:
    """But for ``w`` and ``variances``, vectors hold the free weights alone."""

    def __init__(self, objective: Objective) -> None:
        weights = objective.weights
        self.penalty = objective.penalty
        memory = 30 if weights.size < 2000 else 10  # pairs of a step and its change of gradient
        objective.data.require_memory("L-BFGS", 2 * memory + 8, LocalTerm.inference_size)
        self.variances = Variances(objective.data, 0.6, 3.0, self.penalty.precision)
        self.w = weights.zeros()
        self.listed = np.empty(weights.size + 1, np.int64)
        self.pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=memory)
        self.free = np.empty(0, np.int64)

    def begin(self, start: np.ndarray | None) -> None:
        self.w[...] = 0.0 if start is None else start
        self.at = self.w[self.free]
        self.sign = self.direction = self.gradient = np.zeros(len(self.free))

    def forget(self) -> None:
        self.pairs.clear()

    def trial(self, size: float) -> np.ndarray:
        """A weight that would cross 0 stops there, under L1 or if it must keep its sign."""
        moved = self.at + size * self.direction
        crosses = moved * self.sign < 0 if self.penalty.threshold else False
        self.w[self.free] = np.where(crosses, 0.0, moved)
        return self.penalty.clip(self.w)

    def _gradient(self, forces: np.ndarray) -> np.ndarray:
        """Return the gradient of all but the L1 term, at the free weights."""
        return self.penalty.ridge_at(self.free) * self.w[self.free] - forces[self.free]

    def is_rising(self, v: np.ndarray) -> bool:
        slopes = self._gradient(self.penalty.forces(v)) + self.penalty.threshold * self.sign
        return bool(np.sum(slopes * (self.w[self.free] - self.at)) > 0)

    def _list_free(self, forces: np.ndarray) -> None:
        """A weight that comes free has 0 in the pairs."""
        before, place = self.free, self.listed
        self.free = place[: list_free(self.w, forces, self.penalty.threshold, place)].copy()
        place[self.free], place[before] = len(before), np.arange(len(before))
        source = np.full(padded(len(self.free) + 1), len(before))
        source[: len(self.free)] = place[self.free]
        for _ in range(len(self.pairs)):
            step, change = self.pairs.popleft()
            self.pairs.append((step.take(source), change.take(source)))

    def accept(self, objective: Objective, v: np.ndarray, has_moved: bool) -> float:
        forces = self.penalty.forces(v)
        if has_moved:
            pair = self.w[self.free] - self.at, self._gradient(forces) - self.gradient
            self.pairs.append((_padded(pair[0]), _padded(pair[1])))
        forces[self.penalty.stuck(self.w, forces)] = 0.0
        self._list_free(forces)
        self.variances.follow(objective.data)
        self.at, self.gradient = self.w[self.free], self._gradient(forces)
        is_zero = self.at == 0
        self.sign = np.sign(self.at - is_zero * self.gradient)
        slopes = self.gradient + self.penalty.threshold * self.sign
        direction, scale = _padded(-slopes), _padded(self.variances.scale[self.free])
        pairs = [(s, y, sy) for s, y in self.pairs if (sy := inner(s, y)) > 1e-10 * inner(s, s)]
        if pairs:
            _, change, product = pairs[-1]
            scale *= product / inner(change, scale * change)
        two_loops(direction, pairs, inner, lambda vector: operator.imul(vector, scale))
        self.direction = direction[: len(slopes)]
        self.direction[is_zero & (self.direction * slopes > 0)] = 0.0
        return float(np.sum(self.direction * slopes))
