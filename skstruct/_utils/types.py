"""Names for the types that several layers share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

# Checked features: float64, and C-ordered or CSR.
Matrix: TypeAlias = np.ndarray | sp.csr_array | sp.csr_matrix
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
ClassWeight: TypeAlias = Mapping[Hashable, float] | str | None
LabelPairs: TypeAlias = Collection[Collection[Hashable]] | None
KernelChoice: TypeAlias = str | Callable[[Matrix, Matrix], ArrayLike]
CostMatrix: TypeAlias = ArrayLike | None
EdgeConstraints: TypeAlias = str | Sequence[str | None] | None
