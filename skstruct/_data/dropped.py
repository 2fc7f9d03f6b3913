"""What a plain fit loses with the unlabelled nodes that it drops, and when to warn of that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._data.batch import Batch
from skstruct._utils.warn import warn

_NEGLIGIBLE = 0.05  # of the links of labelled nodes; losing fewer hardly moves a fit
_FEW = 10  # links; the bias from losing fewer is hidden by the noise of so small a sample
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


def count_dropped(batch: Batch, labels: np.ndarray) -> Dropped:
    """``labels`` is (n,), with −1 for a node that has none."""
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
    return Dropped(batch.n_nodes, n_labelled, n_factors, batch.n_cliques, *counts.tolist())


def warn_of_bias(dropped: Dropped) -> None:
    """Warn if labelled nodes lose their neighbours, or if the links that remain are all alike."""
    n_nodes, n_labelled, n_factors, n_cliques, n_kept, n_cut, n_borders = dropped
    if n_cut < (_FEW if n_kept else 1):
        return
    kept_share = 2 * n_kept / (2 * n_kept + n_cut)  # of the links of labelled nodes
    at_random = n_labelled / n_nodes  # what that share would be if labels were missing at random
    are_clustered = n_kept >= 2 * _FEW and kept_share > min(2 * at_random, (1 + at_random) / 2)
    are_patches = are_clustered and n_borders <= _PATCHY * n_kept
    factors = "edges and cliques have all their nodes labelled"
    factors = factors if n_cliques else "edges join two labelled nodes"
    if are_patches:
        warn(
            f"Only {n_kept} of {n_factors} {factors}, and they lie in patches, as scribbles on an "
            "image do. They hardly show where one label ends and another begins, so fit cannot "
            "learn how much to smooth. Label some borders too; or score the nodes with any "
            "classifier, choose a table by hand, and pass both to "
            "skstruct.inference.ExactInference().solve, as the example on scribbles does."
        )
    elif kept_share < 1 - _NEGLIGIBLE:
        cure = "LatentClassifier(CRFClassifier(), n_states=1) learns from the unlabelled nodes too"
        if not n_cliques:
            cure = (
                "TransductiveClassifier learns from the unlabelled nodes of a network too, and "
                "LatentClassifier(CRFClassifier(), n_states=1) from those of sequences"
            )
        warn(
            f"Only {n_kept} of {n_factors} {factors}. fit learns from those alone, so it sees "
            f"{kept_share:.0%} of each labelled node's neighbours, but predicts from all. That can "
            f"bias it, and it may do worse than with no edges. {cure}."
        )
