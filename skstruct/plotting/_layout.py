"""Place nodes in the plane so that distances there follow distances along edges."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial.distance import cdist

from skstruct._data.samples import starts_of

_PIVOTS = 30
_MAX_REFINED = 3000  # refining takes time and memory quadratic in a component's size


def _project(adjacency: sp.csr_matrix) -> np.ndarray:
    """Scale the distances to a few far-apart nodes down to two dimensions (pivot MDS)."""
    n_nodes = adjacency.shape[0]
    rows, nearest = [], np.full(n_nodes, np.inf)
    for _ in range(min(_PIVOTS, n_nodes)):
        rows.append(shortest_path(adjacency, "D", unweighted=True, indices=nearest.argmax()))
        nearest = np.minimum(nearest, rows[-1])
    squares = np.array(rows).T ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    positions = squares @ np.linalg.eigh(squares.T @ squares)[1][:, :-3:-1]
    sources, targets = adjacency.nonzero()
    return positions / np.linalg.norm(positions[sources] - positions[targets], axis=1).mean()


def _refine(positions: np.ndarray, adjacency: sp.csr_matrix) -> np.ndarray:
    """Lower the stress Σ (‖p_i − p_j‖ − d_ij)² / d_ij², which spreads out a hub's neighbours."""
    distances = shortest_path(adjacency, "D", unweighted=True)
    np.fill_diagonal(distances, np.inf)
    inverse = 1 / distances
    weights = inverse**2
    total = weights.sum(axis=1, keepdims=True)
    for _ in range(int(np.clip(2e8 / distances.size, 30, 100))):
        push = inverse / np.maximum(cdist(positions, positions), 1e-9)
        away = push.sum(axis=1, keepdims=True) * positions - push @ positions
        positions = (weights @ positions + away) / total
    return positions


def _pack(parts: list[np.ndarray]) -> np.ndarray:
    """Set the components side by side in rows, in the order given."""
    boxes = np.array([np.ptp(part, axis=0) + 1 for part in parts])
    width = max(boxes[:, 0].max(), 1.2 * np.sqrt(boxes.prod(axis=1).sum()))
    placed, left, top, height = [], 0.0, 0.0, 0.0
    for part, box in zip(parts, boxes):
        if left + box[0] > width:
            left, top, height = 0.0, top - height, 0.0
        placed.append(part - (part[:, 0].min() - left, part[:, 1].max() - top))
        left, height = left + box[0], max(height, box[1])
    return np.concatenate(placed)


def layout(n_nodes: int, edges: np.ndarray) -> np.ndarray:
    """Return (n_nodes, 2) positions with edges about 1 long, always the same for one graph."""
    edges = edges[edges[:, 0] != edges[:, 1]].astype(np.int32)
    adjacency = sp.csr_matrix((np.ones(len(edges)), tuple(edges.T)), shape=(n_nodes, n_nodes))
    adjacency = adjacency + adjacency.T
    component = connected_components(adjacency)[1]
    sizes = np.bincount(component)
    order = np.lexsort((component, -sizes[component]))
    adjacency, starts = adjacency[order][:, order], starts_of(np.sort(sizes)[::-1])
    rng, parts = np.random.default_rng(0), []
    for start, size in zip(starts, np.diff(starts)):
        part = np.column_stack([np.arange(size), np.zeros(size)])
        if size > 2:
            block = adjacency[start : start + size, start : start + size]
            part = _project(block)
            # Nodes with the same neighbours land on one point unless they are shaken apart.
            if len(np.unique(part.round(6), axis=0)) < size:
                part += rng.normal(scale=0.05, size=part.shape)
            part = _refine(part, block) if size <= _MAX_REFINED else part
        # Read from the top left, like text and images.
        parts.append(part * np.where(part[0] <= part[-1], (1, -1), (-1, 1)))
    return _pack(parts)[np.argsort(order)]
