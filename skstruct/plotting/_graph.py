"""A graph with its labels and errors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from skstruct._data.batch import check_edges
from skstruct._data.labels import read_labels
from skstruct._estimators.unwrap import refuse_multi_label, unwrap
from skstruct.graph import Graph
from skstruct.model_selection import _one_graph
from skstruct.plotting._common import add_legend, axes, plain, pyplot
from skstruct.plotting._layout import layout

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _read(labels: Any, n_nodes: int, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return one label for each node, None where it is unknown, and the mask of known ones."""
    values, known = read_labels(np.full(n_nodes, np.nan) if labels is None else labels, name)
    if len(known) != n_nodes:
        raise ValueError(
            f"{name} has {len(known)} labels, but the graph has {n_nodes} nodes. Give one for "
            "each node, with None for an unknown one."
        )
    full = np.full(n_nodes, None)
    full[known] = values
    return full, known


def _by_key(positions: Mapping[Any, Any], graph: Graph) -> list[Any]:
    """Look nodes up by the names that they came with, or else by their numbers."""
    ids = graph._node_ids if len(graph._node_ids or ()) == graph.n_nodes else None
    for keys in (ids, range(graph.n_nodes)):
        if keys is not None and all(key in positions for key in keys):
            return [positions[key] for key in keys]
    lacking = next(key for key in ids or range(graph.n_nodes) if key not in positions)
    raise ValueError(
        f"positions must hold a finite (x, y) for each of the {graph.n_nodes} nodes, but has none "
        f"for {lacking!r}. Only from_networkx and from_pandas keep the nodes' names; for any other "
        "graph, list the positions in the nodes' order."
    )


def _check_positions(positions: Any, graph: Graph) -> np.ndarray:
    n_nodes = graph.n_nodes
    positions = _by_key(positions, graph) if isinstance(positions, Mapping) else positions
    positions = np.array(positions, dtype=float)
    if positions.shape != (n_nodes, 2) or not np.isfinite(positions).all():
        raise ValueError(f"positions must hold a finite (x, y) for each of the {n_nodes} nodes.")
    return positions


class GraphDisplay:
    """Draw a graph, coloured by label, with a ring around each wrong prediction.

    Observed nodes are squares, and nodes without a label are grey. Neither counts as wrong.

    Parameters
    ----------
    graph : Graph
        The graph. Its features are not used.
    y_true : array-like of shape (n_nodes,), default=None
        The true labels. They give the colours if there is no ``y_pred``.
    y_pred : array-like of shape (n_nodes,), default=None
        The predicted labels, which give the colours.
    positions : array-like of shape (n_nodes, 2) or dict, default=None
        Where to draw each node. By default, linked nodes are placed near each other. A dict, such
        as a networkx layout, is keyed by the nodes' names if the graph came from
        :meth:`~skstruct.Graph.from_networkx` or ``from_pandas``, and otherwise by their numbers.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    positions_ : ndarray of shape (n_nodes, 2)
        The positions used. Pass them to another display to compare the two.
    errors_ : ndarray of int
        The nodes that are ringed.

    Examples
    --------
    >>> from skstruct import Graph
    >>> graph = Graph.chain(["the", "dog", "barks"])
    >>> GraphDisplay.from_predictions(graph, ["D", "N", "V"], ["D", "N", "N"]).errors_
    array([2])
    """

    def __init__(
        self, graph: Any, y_true: Any = None, y_pred: Any = None, *, positions: Any = None
    ) -> None:
        self.graph = graph
        self.y_true = y_true
        self.y_pred = y_pred
        self.positions = positions

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        graph: Any,
        y: Any = None,
        *,
        positions: Any = None,
        **kwargs: Any,
    ) -> GraphDisplay:
        """Draw what a fitted estimator or pipeline predicts for one graph, against y if given.

        Further keywords go to :meth:`plot`.
        """
        pyplot()
        refuse_multi_label(unwrap(estimator, "predict")[1])
        y_pred = estimator.predict([_one_graph(graph)])[0]
        return cls(graph, y, y_pred, positions=positions).plot(**kwargs)

    @classmethod
    def from_predictions(
        cls, graph: Any, y_true: Any, y_pred: Any = None, *, positions: Any = None, **kwargs: Any
    ) -> GraphDisplay:
        """Draw given labels; either array may be None. Further keywords go to :meth:`plot`."""
        return cls(graph, y_true, y_pred, positions=positions).plot(**kwargs)

    def plot(
        self, ax: Axes | None = None, *, node_size: float | None = None, legend: bool = True
    ) -> GraphDisplay:
        """Draw the graph, and return the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The default is a new figure.
        node_size : float, default=None
            A node's area in square points. The default shrinks as the graph grows.
        legend : bool, default=True
            Whether to name the colours and marks beside the axes.
        """
        plt = pyplot()
        from matplotlib.collections import LineCollection

        graph = _one_graph(self.graph)
        if not (n_nodes := graph.n_nodes):
            raise ValueError("The graph has no nodes, so there is nothing to draw.")
        edges = check_edges(graph.edges, n_nodes, "graph.edges")
        truth, labelled = _read(self.y_true, n_nodes, "y_true")
        guess, guessed = _read(self.y_pred, n_nodes, "y_pred")
        given, observed = _read(graph.observed, n_nodes, "graph.observed")
        shown, known = (truth, labelled) if self.y_pred is None else (guess, guessed)
        shown = np.where(observed & ~known, given, shown)
        self.errors_ = np.flatnonzero(labelled & guessed & ~observed & (truth != guess))
        classes = read_labels(np.r_[truth, shown], "y_true, y_pred and graph.observed together")
        classes = np.unique(classes.values).tolist()
        if self.positions is None:
            points = self.positions_ = layout(n_nodes, edges)
        else:
            points = self.positions_ = _check_positions(self.positions, graph)

        ax = self.ax_ = axes(ax, figsize=(7.5, 5.5))
        self.figure_ = ax.figure
        size = float(np.clip(8000 / n_nodes, 4, 150)) if node_size is None else node_size
        width = float(np.clip(np.sqrt(size) / 8, 0.3, 1.2))
        ax.add_collection(LineCollection(list(points[edges]), colors="0.75", lw=width, zorder=1))
        colours = [colour for colour in plt.get_cmap("tab10").colors if len(set(colour)) > 1]
        if len(classes) > len(colours):
            colours = plt.get_cmap("turbo")(np.linspace(0.05, 0.95, len(classes)))
        groups = [(plain(c), shown == c, colour) for c, colour in zip(classes, colours)]
        if (blank := ~(known | observed)).any():
            groups.append(("unlabelled", blank, "0.7"))
        keys = []
        for name, members, colour in groups:
            for marker, nodes in (("o", members & ~observed), ("s", members & observed)):
                ax.scatter(*points[nodes].T, s=size, color=colour, marker=marker, lw=0, zorder=2)
            keys.append((name, {"marker": "o", "color": colour}))
        if observed.any():
            keys.append(("observed", {"marker": "s", "color": "0.3"}))
        if (labelled & guessed).any():
            wrong = points[self.errors_].T
            ax.scatter(*wrong, s=2.6 * size, facecolors="none", edgecolors="k", lw=width, zorder=3)
            keys.append((f"wrong ({len(self.errors_)})", {"marker": "o", "c": "k", "mfc": "none"}))
        if legend:
            add_legend(
                ax,
                [plt.Line2D([], [], linestyle="", **style) for _, style in keys],
                [name for name, _ in keys],
                loc="center left",
                bbox_to_anchor=(1, 0.5),
                frameon=False,
                ncols=1 + len(keys) // 22,
            )
        ax.set_aspect("equal", adjustable="datalim")
        ax.set_axis_off()
        return self
