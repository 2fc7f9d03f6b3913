"""The methods that deal in whole labellings."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skstruct._data.labels import encode
from skstruct._data.samples import as_samples, is_table, locate, object_array, offsets
from skstruct._data.truth import graph_sizes, read_by_graph
from skstruct._utils.parameters import check_integer
from skstruct.inference._decoding.decoder import Task
from skstruct.inference._decoding.labellings import Given, labelling_score, top_k


def _read_given(X: Any, y: Any, classes: np.ndarray) -> Given:
    n_graphs = np.shape(X)[0] if is_table(X) else len(as_samples(X))
    sizes = graph_sizes(y, "y")
    if len(sizes) != n_graphs:
        raise ValueError(
            f"X has {n_graphs} graphs, but y has {len(sizes)} items. Give one labelling for each "
            "graph; for one graph, pass [y]."
        )
    values, known = read_by_graph(y, sizes, "y")
    labels, starts = np.full(len(known), -1, np.int32), offsets(sizes)
    labels[known] = encode(values, classes)
    if (unknown := labels[known] < 0).any():
        graph, node = locate(starts, np.flatnonzero(known)[unknown.argmax()])
        raise ValueError(
            f"y[{graph}][{node}] is {values[unknown].tolist()[0]!r}, which is not among the "
            f"model's classes {classes.tolist()}."
        )
    return Given(labels, starts)


class Labellings:
    """For a classifier of graphs."""

    classes_: np.ndarray

    def _by_graph(self, X: Any, task: Callable[[], Task]) -> np.ndarray:
        """One result a graph, from a task that is made once the model is known to be fitted."""
        raise NotImplementedError

    def _of_labelling(self, X: Any, y: Any, task: Callable[..., np.ndarray]) -> np.ndarray:
        return self._by_graph(X, lambda: partial(task, _read_given(X, y, self.classes_)))

    def predict_top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find each graph's k labellings of highest score θ·y, best first.

        They are distinct, keep the observed labels and meet ``forbidden_pairs``; a graph that has
        fewer than k such labellings gives them all. The method is that of
        :class:`~skstruct.inference.ExactInference`, whatever the backend, so on a wide graph it
        may run out of time; it then warns, and gives the best k or fewer that it has found. The
        first is what :meth:`predict` gives wherever that is the best labelling, and not each
        node's likeliest label.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes
        k : int

        Returns
        -------
        labellings : ndarray of shape (n_graphs,)
            An object array with one (≤ k, n_nodes) array of labels for each graph. For a table, a
            plain (n_rows, ≤ k) array.
        scores : ndarray of shape (n_graphs,)
            An object array with one (≤ k,) array for each graph; a plain array for a table.
        """
        k = check_integer("k", k)
        pairs = self._by_graph(X, lambda: partial(top_k, k, self.classes_))
        labellings, scores = ([pair[part] for pair in pairs] for part in range(2))
        if is_table(X):
            return np.array(labellings)[:, :, 0], np.array(scores)
        return object_array(labellings), object_array(scores)

    def labelling_score(self, X: Any, y: Any) -> np.ndarray:
        """Return θ·y for each graph: the sum of the potentials of all its nodes and edges.

        A labelling that goes against ``observed`` or ``candidates`` scores −∞.
        ``forbidden_pairs`` is ignored.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes
        y : sequence of array-like
            A label for each node of each graph. Those of observed nodes may be missing.

        Returns
        -------
        ndarray of shape (n_graphs,)
        """
        return self._of_labelling(X, y, labelling_score)
