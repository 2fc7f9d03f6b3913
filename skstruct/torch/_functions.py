"""Losses and inference on any graph, for scores that a network gives."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._utils.parameters import check_number, check_option
from skstruct.inference import Inference, LPInference, QPInference, SumProductInference
from skstruct.inference._decoding.ties import level_ties
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._problem import require_marginals
from skstruct.torch._autograd import uncompiled, with_gradients
from skstruct.torch._graphs import Graphs
from skstruct.torch._problem import StructuredLoss
from skstruct.torch._tensors import (
    as_integers,
    as_scores,
    check_labels,
    check_scores,
    like,
    place,
)

_LEAST_PAIRWISE = -1e9
_TOL, _DOUBLE_TOL = 1e-6, 1e-13  # of inference; finite differences in float64 need the second


def _backend(inference: str | Inference, kappa: float, dtype: torch.dtype) -> Abilities:
    kappa = check_number("kappa", kappa)
    if isinstance(inference, Inference):
        return inference._abilities(kappa)
    tol = _DOUBLE_TOL if dtype == torch.float64 and kappa > 0 else _TOL
    backends = {
        "auto": SumProductInference(tol),
        "exact": SumProductInference(entropy="exact"),
        "lp": LPInference(),
        "qp": QPInference(tol),
        "sum-product": SumProductInference(tol),
    }
    return backends[check_option("inference", inference, backends, "an Inference")]._abilities(
        kappa
    )


def _read_edges(edge_index: Any, n_nodes: int) -> np.ndarray:
    """Return the edges as an (m, 2) array."""
    ends = as_integers(edge_index, "edge_index")
    if ends.ndim != 2 or len(ends) != 2:
        cure = " Pass edge_index.T." if ends.shape[1:] == (2,) else ""
        raise ValueError(f"edge_index has shape {ends.shape}, but must be (2, n_edges).{cure}")
    for index in np.argwhere((ends < 0) | (ends >= n_nodes))[:1]:
        raise ValueError(
            f"{place('edge_index', index)} is {ends[tuple(index)]}, but unary has {n_nodes} nodes, "
            "which are numbered from 0."
        )
    return ends.T


def _read_tables(pairwise: Any, n_edges: int, n_labels: int) -> np.ndarray:
    """Return one shared table, or one for each edge, as a 3-d float64 array."""
    tables = as_scores(pairwise, "pairwise")
    square = (n_labels, n_labels)
    if tables.shape not in (square, (n_edges, *square)):
        raise ValueError(
            f"pairwise has shape {tables.shape}, but with {n_labels} labels and {n_edges} edges it "
            f"must be {square} or {(n_edges, *square)}."
        )
    require_marginals(n_edges if tables.ndim == 3 else 1, n_labels, 6)
    tables = tables.astype(np.float64)
    check_scores(tables, "pairwise")
    for index in np.argwhere(tables < _LEAST_PAIRWISE)[:1]:
        raise ValueError(
            f"{place('pairwise', index)} is {tables[tuple(index)]}, beside which rounding would "
            "hide the other scores. To forbid a pair, use a score such as -1e4."
        )
    return tables.reshape(-1, *square)


def _read_graphs(
    unary: Any, edge_index: Any, pairwise: Any, inference: str | Inference, kappa: float
) -> Graphs:
    scores = as_scores(unary, "unary")
    if scores.ndim != 2 or not scores.shape[1]:
        raise ValueError(f"unary has shape {scores.shape}, but must be (n_nodes, n_labels).")
    check_scores(scores, "unary")
    for node in np.flatnonzero(scores.max(axis=1) == -np.inf)[:1]:
        raise ValueError(f"unary[{node}] is -inf for every label; allow at least one.")
    edges = _read_edges(edge_index, len(scores))
    tables = _read_tables(pairwise, len(edges), scores.shape[1])
    backend = _backend(inference, kappa, unary.dtype)
    return Graphs(pad_rows(scores), edges, tables, backend, inference == "auto" and kappa > 0)


def _read_per_node(tensor: Any, name: str, graphs: Graphs) -> np.ndarray:
    values = as_integers(tensor, name)
    if values.shape != (len(graphs.unary),):
        raise ValueError(
            f"{name} has shape {values.shape}, but must be ({len(graphs.unary)},), with an entry "
            "for each row of unary."
        )
    return values.copy()


def _read_labels(tensor: Any, name: str, graphs: Graphs) -> np.ndarray:
    labels = _read_per_node(tensor, name, graphs)
    check_labels(labels, name, graphs.n_labels)
    known = np.flatnonzero(labels >= 0)
    for node in known[graphs.unary[known, labels[known]] == -np.inf][:1]:
        raise ValueError(
            f"{name}[{node}] is {labels[node]}, but unary[{node}, {labels[node]}] is -inf."
        )
    return labels


def _read_batch(batch: Any, graphs: Graphs) -> np.ndarray:
    """Return the user's number for each of the graphs, which may be parts of the user's own."""
    structure = graphs.structure
    if batch is None:
        return np.zeros(structure.n_graphs, np.int64)
    numbers = _read_per_node(batch, "batch", graphs)
    for node in np.flatnonzero(np.diff(numbers, prepend=0) < 0)[:1]:
        raise ValueError(f"batch[{node}] is {numbers[node]}, but batch must rise from 0.")
    for source, target in structure.edges[np.ptp(numbers[structure.edges], axis=1) > 0][:1]:
        raise ValueError(
            f"edge_index joins the nodes {source} and {target}, which batch puts in two graphs."
        )
    return numbers[structure.node_starts[:-1]]


def _loss(
    graphs: Graphs,
    y: Any,
    margin: float,
    reduction: str,
    batch: Any,
    inputs: tuple[torch.Tensor, torch.Tensor],
) -> torch.Tensor:
    check_option("reduction", reduction, ["mean", "sum", "none"])
    labels = _read_labels(y, "y", graphs)
    owner = _read_batch(batch, graphs)
    loss = StructuredLoss(graphs, labels, margin)
    scale = 1 / max(int(np.count_nonzero(labels >= 0)), 1) if reduction == "mean" else 1.0

    def gradients(upstream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nodes, tables = loss.gradients(upstream[owner] if upstream.ndim else scale * upstream)
        return nodes, tables.reshape(inputs[1].shape)

    value = np.bincount(owner, loss.values) if reduction == "none" else scale * loss.values.sum()
    return with_gradients(value, gradients, *inputs)


@uncompiled
def crf_loss(
    unary: torch.Tensor,
    edge_index: torch.Tensor,
    pairwise: torch.Tensor,
    y: torch.Tensor,
    *,
    reduction: str = "mean",
    inference: str | Inference = "auto",
    batch: torch.Tensor | None = None,
) -> torch.Tensor:
    """Return the negative log likelihood of some labels under a CRF on any graph.

    Without edges this is ``torch.nn.functional.cross_entropy``.

    Parameters
    ----------
    unary : Tensor of shape (n_nodes, n_labels)
        The nodes' scores; −∞ rules a label out. The nodes may be those of many graphs, as in a
        batch of PyTorch Geometric. The result has this tensor's device and dtype.
    edge_index : integer Tensor of shape (2, n_edges)
        Sources and targets. Each column is a factor, so a link that is listed in both directions
        scores ``pairwise[a, b] + pairwise[b, a]``. Self-loops are ignored.
    pairwise : Tensor of shape (n_labels, n_labels) or (n_edges, n_labels, n_labels)
        One table for all edges, or one for each. Rows go with the label of the source.
    y : integer Tensor of shape (n_nodes,)
        The labels, with −100 for a node that has none. Such a node's labels are summed over.
    reduction : {"mean", "sum", "none"}, default="mean"
        ``"mean"`` divides the sum by the labelled nodes. ``"none"`` gives each graph's loss.
    inference : {"auto", "sum-product", "exact"} or Inference, default="auto"
        ``"auto"`` is exact on trees and on other narrow graphs, such as molecules. On a wide graph
        it is ``"sum-product"``, which uses the tree-reweighted entropy wherever there is a cycle,
        as :class:`~skstruct.CRFClassifier` does. ``"exact"`` refuses a graph that is too wide.
    batch : integer Tensor of shape (n_nodes,), default=None
        The graph of each node, as in PyTorch Geometric. Only ``reduction="none"`` needs it.

    Returns
    -------
    Tensor of shape (), or (n_graphs,) for ``"none"``

    Examples
    --------
    >>> import torch
    >>> from skstruct.torch import crf_loss
    >>> edge_index, y = torch.tensor([[0], [1]]), torch.tensor([0, 1])
    >>> crf_loss(torch.zeros(2, 2), edge_index, torch.zeros(2, 2), y, reduction="sum").exp()
    tensor(4.)
    """
    graphs = _read_graphs(unary, edge_index, pairwise, inference, 1.0)
    if graphs.backend.omega is not Omega.ENTROPY:
        raise ValueError(
            f"A likelihood needs sum-product inference, but inference is {inference!r}. For a "
            "margin, use m3n_loss."
        )
    return _loss(graphs, y, 0.0, reduction, batch, (unary, pairwise))


@uncompiled
def m3n_loss(
    unary: torch.Tensor,
    edge_index: torch.Tensor,
    pairwise: torch.Tensor,
    y: torch.Tensor,
    *,
    kappa: float = 0.1,
    reduction: str = "mean",
    inference: str | Inference = "qp",
    batch: torch.Tensor | None = None,
) -> torch.Tensor:
    """Return the collectively stable hinge loss: the slack ξ of ``StableM3NClassifier``.

    That is the most by which any marginals μ outscore the labels, where the score is θ·μ − κ‖μ‖²
    and each wrong label first gains 1.

    Parameters
    ----------
    unary, edge_index, pairwise, reduction, batch
        As in :func:`crf_loss`. Every column of ``edge_index`` counts in ‖μ‖².
    y : integer Tensor of shape (n_nodes,)
        The labels, with −100 for a node that has none. Such a node costs nothing, and takes the
        marginal that suits the labels best.
    kappa : float, default=0.1
        Above 0 the loss is smooth. At 0 it is the usual structured hinge, relaxed on cycles.
    inference : str or Inference, default="qp"
        As in :func:`infer`.

    Returns
    -------
    Tensor of shape (), or (n_graphs,) for ``"none"``

    Examples
    --------
    >>> import torch
    >>> from skstruct.torch import m3n_loss
    >>> edge_index, y = torch.tensor([[0], [1]]), torch.tensor([0, 1])
    >>> m3n_loss(torch.zeros(2, 2), edge_index, torch.zeros(2, 2), y)
    tensor(1.)
    """
    graphs = _read_graphs(unary, edge_index, pairwise, inference, kappa)
    return _loss(graphs, y, 1.0, reduction, batch, (unary, pairwise))


@uncompiled
def infer(
    unary: torch.Tensor,
    edge_index: torch.Tensor,
    pairwise: torch.Tensor,
    *,
    inference: str | Inference = "qp",
    kappa: float = 0.1,
    observed: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Find the marginals that maximise θ·μ − κΩ(μ), and their labels. Neither has a gradient.

    The defaults are those of :func:`m3n_loss`. After :func:`crf_loss`, pass ``inference="auto"``
    and ``kappa=1``.

    Parameters
    ----------
    unary, edge_index, pairwise
        As in :func:`crf_loss`.
    inference : {"qp", "lp", "auto", "sum-product", "exact"} or Inference, default="qp"
        Ω is ‖μ‖² for ``"qp"``, and 0 for ``"lp"``. For the other three it is minus an entropy, as
        in :func:`crf_loss`, and κ is the temperature. At κ = 0, ``"exact"`` gives the best
        labelling, and the others its LP relaxation.
    kappa : float, default=0.1
    observed : integer Tensor of shape (n_nodes,), default=None
        Labels that are known, with −100 for the other nodes. They inform their neighbours.

    Returns
    -------
    marginals : Tensor of shape (n_nodes, n_labels)
    labels : integer Tensor of shape (n_nodes,)
        The label of each node's greatest marginal; the first, in a tie.

    Examples
    --------
    >>> import torch
    >>> from skstruct.torch import infer
    >>> unary = torch.tensor([[2.0, 0.0], [0.0, 1.0]])
    >>> marginals, labels = infer(unary, torch.tensor([[0], [1]]), 3 * torch.eye(2))
    >>> labels
    tensor([0, 0])
    """
    graphs = _read_graphs(unary, edge_index, pairwise, inference, kappa)
    scores = graphs.unary
    if observed is not None:
        scores = graphs.clamped(_read_labels(observed, "observed", graphs))
    marginals = level_ties(graphs.maximise(scores).nodes, graphs.backend.kappa)
    return like(marginals, unary), torch.from_numpy(marginals.argmax(axis=1)).to(unary.device)
