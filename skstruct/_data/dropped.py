"""What a plain fit loses with the unlabelled nodes that it drops, and when to warn of that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._data.batch import Batch
from skstruct._utils.warn import warn

_NEGLIGIBLE = 0.05  # of the links of labelled nodes; losing fewer hardly moves a fit
_FEW = 10  # links; the bias from losing fewer is hidden by the noise of so small a sample
_STEPS_IN_A_VOLUME = 13  # half of a voxel's neighbours
_PATCHY = 0.01  # of the links that are kept; patches have at most that many between two labels


class Dropped(NamedTuple):
    """Counts of nodes and of factors, which are edges or cliques. Those of two batches add up."""

    n_nodes: int
    n_labelled: int
    n_factors: int
    n_cliques: int
    n_kept: int  # the factors whose nodes are all labelled
    n_cut: int  # those with both labelled and unlabelled nodes
    n_borders: int  # those that are kept and have more than one label
    n_on_grids: int  # all of them if the graphs look like images, and otherwise 0

    @property
    def kept_share(self) -> float:
        """Return the share of the links of labelled nodes that is kept."""
        return 2 * self.n_kept / (2 * self.n_kept + self.n_cut)


def _are_grids(batch: Batch) -> bool:
    """Whether the graphs have cycles, and link each node's number to others by a few steps."""
    n_steps = len(np.unique(np.abs(batch.edges[:, 0] - batch.edges[:, 1])))
    most_steps = min(_STEPS_IN_A_VOLUME * batch.n_graphs, len(batch.edges) / 20)
    return len(batch.edges) > 1.5 * batch.n_nodes and 2 <= n_steps <= most_steps


def count_dropped(batch: Batch, labels: np.ndarray) -> Dropped:
    """``labels`` is (n,), with −1 for a node that has none."""
    batch = batch.without_weightless_edges()
    counts = np.zeros(3, np.int64)
    for factors in (batch.edges, batch.cliques.nodes if batch.cliques else ()):
        if len(factors):
            ends = labels[np.transpose(factors)]
            least, greatest = np.minimum.reduce(ends), np.maximum.reduce(ends)
            is_kept = least >= 0
            masks = is_kept, ~is_kept & (greatest >= 0), is_kept & (least < greatest)
            counts += list(map(np.count_nonzero, masks))
    n_factors = len(batch.edges) + batch.n_cliques
    n_labelled = int(np.count_nonzero(labels >= 0))
    n_kept, n_cut, n_borders = counts.tolist()
    n_on_grids = n_factors if _are_grids(batch) else 0
    return Dropped(
        batch.n_nodes, n_labelled, n_factors, batch.n_cliques, n_kept, n_cut, n_borders, n_on_grids
    )


def _are_scribbles(dropped: Dropped) -> bool:
    """Whether the labels lie on grids, and in patches or away from any border."""
    # This would be the kept share if labels were missing at random.
    at_random = dropped.n_labelled / dropped.n_nodes
    are_clustered = dropped.kept_share > min(2 * at_random, (1 + at_random) / 2)
    most_borders = _FEW + are_clustered * _PATCHY * dropped.n_kept
    return dropped.n_on_grids == dropped.n_factors and dropped.n_borders < most_borders


def warn_of_bias(dropped: Dropped) -> None:
    """Warn if labelled nodes lose their neighbours, or if the links that remain are all alike."""
    n_kept, n_factors, n_cliques = dropped.n_kept, dropped.n_factors, dropped.n_cliques
    if dropped.n_cut < (_FEW if n_kept else 1):
        return
    factors = "edges and cliques have all their nodes labelled"
    factors = factors if n_cliques else "edges join two labelled nodes"
    if _are_scribbles(dropped):
        warn(
            f"Only {n_kept} of {n_factors} {factors}. Like scribbles on an image, the "
            "labels hardly show where one class ends and another begins, so fit cannot "
            "learn how much to smooth. Label some borders too; or score the nodes with any "
            "classifier, choose a table by hand, and pass both to "
            "skstruct.inference.ExactInference().solve, as the example on scribbles does."
        )
    elif dropped.kept_share < 1 - _NEGLIGIBLE or not dropped.n_borders:
        cure = "LatentClassifier(CRFClassifier(), n_states=1) learns from the unlabelled nodes too"
        if not n_cliques:
            cure = (
                "TransductiveClassifier learns from the unlabelled nodes of a network too, and "
                "LatentClassifier(CRFClassifier(), n_states=1) from those of sequences"
            )
        warn(
            f"Only {n_kept} of {n_factors} {factors}. fit learns from those alone, so it sees "
            f"{dropped.kept_share:.0%} of a labelled node's neighbours, but predicts from all. "
            f"That can bias it, and it may do worse than with no edges. {cure}."
        )
