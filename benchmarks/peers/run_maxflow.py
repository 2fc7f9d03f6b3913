"""Denoise a binary image with PyMaxflow. Building its graph and reading the cut are timed."""

from typing import Any

import maxflow
import numpy as np

from benchmarks.measuring import best_time


def solve(data: str, by_grid: bool) -> dict[str, Any]:
    """Give the edges as a grid's structure, or as a list."""
    unary, edges, pairwise = (np.load(data)[name] for name in ("unary", "edges", "pairwise"))
    side = round(len(unary) ** 0.5)
    gain = (unary[:, 1] - unary[:, 0]).reshape(side, side)
    weight = pairwise[0, 0]
    weights = np.full(len(edges), weight)
    sources, targets = np.ascontiguousarray(edges.T)

    def cut() -> np.ndarray:
        graph = maxflow.Graph[float](len(unary), len(edges))
        nodes = graph.add_grid_nodes(gain.shape)
        if by_grid:
            graph.add_grid_edges(nodes, weight, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), True)
        else:
            graph.add_edges(sources, targets, weights, weights)
        graph.add_grid_tedges(nodes, np.maximum(gain, 0), np.maximum(-gain, 0))
        graph.maxflow()
        return graph.get_grid_segments(nodes)

    seconds, is_first = best_time(cut, repeats=10)
    labels = 1 - is_first.ravel()
    value = unary[np.arange(len(unary)), labels].sum() + pairwise[tuple(labels[edges.T])].sum()
    return {"seconds": seconds, "values": [value]}
