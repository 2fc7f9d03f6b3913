"""Input on which the command cannot run, or on which its table would mean nothing."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import joblib
import numpy as np

from skstruct._utils.warn import warn
from skstruct.graph import Graph


def _warnings_about_one(name: str, graph: Graph, labels: np.ndarray) -> Iterator[str]:
    if not (graph.edges[:, 0] != graph.edges[:, 1]).any():
        yield f"{name}.cites links no two nodes, so its errors say nothing of collective labelling."
    if not (graph.features.max(axis=0) != graph.features.min(axis=0)).nnz:
        yield f"All nodes of {name}.content have the same features, so nothing tells them apart."
    if len(labels) > 3 and (count := len(set(labels.tolist()))) > 0.75 * len(labels):
        yield (
            f"{name}.content has {count} classes for {len(labels)} nodes. Is its last column "
            "really the label?"
        )


def _warnings_about_two(names: tuple[str, str], ys: tuple[np.ndarray, np.ndarray]) -> Iterator[str]:
    for one, other in ((0, 1), (1, 0)):
        unseen = ys[other][~np.isin(ys[other], ys[one])].tolist()
        spelled = {label.casefold().strip(): label for label in ys[one].tolist()}
        twins = [label for label in dict.fromkeys(unseen) if label.casefold() in spelled]
        if twins or 2 * len(unseen) > len(ys[other]):
            problem = f"{len(unseen)} of the {len(ys[other])} nodes of {names[other]} have a class"
            problem += f" that {names[one]} lacks"
            if len(unseen) == len(ys[other]):
                problem = f"{names[0]} and {names[1]} share no class"
            example = (twins or unseen)[0]
            like = f", which {names[one]} spells {spelled[example.casefold()]!r}" if twins else ""
            yield (
                f"{problem}: {names[other]} has {example!r}{like}. A model cannot predict a class "
                "that it never saw, so the test errors mean little. Name the classes alike."
            )
            return


def _warnings(names: list[str], X: list[Graph], y: list[np.ndarray]) -> Iterator[str]:
    for name, graph, labels in zip(names, X, y):
        yield from _warnings_about_one(name, graph, labels)
    nodes = [joblib.hash((g.features.data, g.features.indices, g.features.indptr)) for g in X]
    for i, j in combinations(range(len(X)), 2):
        if nodes[i] == nodes[j] and np.array_equal(y[i], y[j]):
            yield f"{names[i]} and {names[j]} hold the same nodes, so tests repeat the training."
        yield from _warnings_about_two((names[i], names[j]), (y[i], y[j]))


def check_graphs(folder: str | None, names: list[str], X: list[Graph], y: list[np.ndarray]) -> None:
    """Refuse graphs that the study cannot use, and warn of those that would mislead it."""
    if len(X) < 2:
        raise ValueError(
            f"{folder} holds only the graph {names[0]}, but the study trains on one graph and "
            "tests on the others. Give a folder with two or more."
        )
    for name, graph, labels in zip(names, X, y):
        if graph.features.shape[1] != X[0].features.shape[1]:
            raise ValueError(
                f"{name}.content has {graph.features.shape[1]} features, but {names[0]}.content "
                f"has {X[0].features.shape[1]}. All graphs need the same features."
            )
        if len(set(labels.tolist()) - {None}) < 2:
            raise ValueError(
                f"{name}.content has fewer than two classes, so no model can be trained on it. "
                f"Move it and {name}.cites away."
            )
    for message in _warnings(names, X, y):
        warn(message)
