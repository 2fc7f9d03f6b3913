"""The methods of prediction, which every classifier of graphs has."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from skstruct._data.labels import encode
from skstruct._data.samples import as_samples, is_table, locate, object_array, starts_of
from skstruct._data.scored import graph_sizes, read_by_graph
from skstruct._model.prediction import Predictor
from skstruct._scoring import as_for_rows
from skstruct._utils.parameters import check_integer
from skstruct._utils.stored import StoredEstimator
from skstruct.inference._decoding.decoder import SCORES, Task, marginals_task, named
from skstruct.inference._decoding.labellings import Given, labelling_score, top_k
from skstruct.metrics import node_accuracy


def _read_given(X: Any, y: Any, classes: np.ndarray) -> Given:
    n_graphs = np.shape(X)[0] if is_table(X) else len(as_samples(X))
    sizes = graph_sizes(y, "y")
    if len(sizes) != n_graphs:
        raise ValueError(
            f"X has {n_graphs} graphs, but y has {len(sizes)} items. Give one labelling for each "
            "graph; for one graph, pass [y]."
        )
    values, known = read_by_graph(y, sizes, "y")
    starts = starts_of(sizes)
    labels = np.full(len(known), -1, np.int32)
    labels[known] = encode(values, classes)
    if (unknown := labels[known] < 0).any():
        graph, node = locate(starts, np.flatnonzero(known)[unknown.argmax()])
        raise ValueError(
            f"y[{graph}][{node}] is {values[unknown].tolist()[0]!r}, which is not among the "
            f"model's classes {classes.tolist()}."
        )
    return Given(labels, starts)


class Classifier(ClassifierMixin, StoredEstimator):
    """A subclass says how it is fitted, and gives its predictor."""

    classes_: np.ndarray

    def _predictor(self) -> Predictor:
        """Return what serves one call, under the present parameters; or raise NotFittedError."""
        raise NotImplementedError

    def _of_labelling(self, X: Any, y: Any, measure: Callable[..., np.ndarray]) -> np.ndarray:
        predictor = self._predictor()
        given = _read_given(X, y, predictor.names)
        return predictor.run(Task(partial(measure, given), is_per_graph=True), X)

    def predict(self, X: Any) -> np.ndarray:
        """Label every node. Observed nodes keep their labels, and ties go to the first class.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes

        Returns
        -------
        ndarray of shape (n_graphs,)
            An object array with one array of labels for each graph; a plain array for a table.
        """
        predictor = self._predictor()
        return predictor.run(named(predictor.names), X)

    def predict_proba(self, X: Any, *, constrained: bool = False) -> np.ndarray:
        """Infer each node's marginal. Only those of a CRF are fitted probabilities.

        On cycles they are approximate, unless the backend is exact.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes
        constrained : bool, default=False
            Whether the marginals respect ``forbidden_pairs``. A CRF's are then the probabilities
            given that the labelling is allowed.

        Returns
        -------
        ndarray of shape (n_graphs,)
            An object array with one (n_nodes, n_classes) array for each graph; a plain array for
            a table. At κ = 0 the marginals are mostly one-hot.
        """
        return self._predictor().run(marginals_task(constrained), X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each node's labels by its own features and the pull of its neighbours.

        Marginals can be clipped at 0 and 1. These scores are not, so they rank the nodes. The
        label of greatest marginal has the greatest score, and a CRF's probabilities are their
        softmax over the labels that a node may take. One that ``observed`` or ``candidates`` rules
        out has probability 0, but a finite score. :func:`~skstruct.inspection.explain_node` gives
        the parts.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes

        Returns
        -------
        ndarray of shape (n_graphs,)
            An object array with one (n_nodes, n_classes) array for each graph. For a table, a plain
            array; with two classes, one of shape (n_rows,) that is above 0 for the second.
        """
        return as_for_rows(self._predictor().run(SCORES, X))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy over nodes that are labelled and not observed.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`.

        Returns
        -------
        float
        """
        return node_accuracy(y, self.predict(X), sample_weight=sample_weight, X=X)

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
        predictor = self._predictor()
        pairs = predictor.run(Task(partial(top_k, k, predictor.names), is_per_graph=True), X)
        labellings, scores = ([pair[part] for pair in pairs] for part in range(2))
        if is_table(X):
            return np.array(labellings)[:, :, 0], np.array(scores)
        return object_array(labellings), object_array(scores)

    def labelling_score(self, X: Any, y: Any) -> np.ndarray:
        """Return θ·y for each graph: the sum of the potentials of its nodes, edges and cliques.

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
