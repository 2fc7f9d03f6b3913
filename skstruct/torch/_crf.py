"""A linear-chain CRF as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._utils.parameters import check_integer, check_option
from skstruct._utils.types import LabelPairs
from skstruct.inference._decoding.rules import Rules, check_forbidden_pairs, read_rules
from skstruct.torch._autograd import uncompiled, with_gradients
from skstruct.torch._chains import Chains
from skstruct.torch._problem import StructuredLoss
from skstruct.torch._tensors import (
    are_scores,
    as_array,
    as_integers,
    as_scores,
    check_labels,
    check_scores,
    like,
    place,
)

_PARAMETERS = ("start_transitions", "end_transitions", "transitions")


class _Tokens:
    """The tokens that a mask keeps, listed sequence by sequence.

    ``shape`` and the mask have the first two axes of the emissions, in the user's order.
    """

    def __init__(self, mask: Any, shape: tuple[int, ...], batch_first: bool) -> None:
        self.shape = shape
        self.mask = np.ones(shape, bool) if mask is None else self._read_mask(mask)
        kept = self.mask if batch_first else self.mask.T
        sequence, position = kept.nonzero()
        # (n,): where each token is among the first two axes, once those are flattened
        self.places = (
            sequence * shape[1] + position if batch_first else position * shape[1] + sequence
        )
        self.starts = sequence.searchsorted(np.arange(len(kept) + 1))
        first, after = self.starts[:-1], self.starts[1:]
        is_filled = first < after
        self.first, self.last = first[is_filled], after[is_filled] - 1

    def check_shape(self, values: np.ndarray, name: str) -> None:
        if values.shape != self.shape:
            raise ValueError(
                f"{name} has shape {values.shape}, but must match the first two dimensions of "
                f"emissions, {self.shape}."
            )

    def _read_mask(self, tensor: Any) -> np.ndarray:
        mask = as_array(tensor, "mask")
        self.check_shape(mask, "mask")
        if mask.dtype != bool:
            for index in np.argwhere((mask != 0) & (mask != 1))[:1]:
                raise ValueError(
                    f"{place('mask', index)} is {mask[tuple(index)]}, but must be 1 for a token "
                    "that counts, or 0."
                )
        return mask.astype(bool, copy=False)

    def pick(self, values: np.ndarray) -> np.ndarray:
        """Return the tokens' entries of a padded array, as a new array."""
        return values.reshape(self.mask.size, *values.shape[2:]).take(self.places, axis=0)

    def spread(self, rows: np.ndarray, tensor: torch.Tensor) -> np.ndarray:
        """Put (n, K) rows in their places among zeros, with at least the precision of a tensor."""
        dtype = np.float64 if tensor.dtype == torch.float64 else np.float32
        padded = np.zeros((self.mask.size, rows.shape[1]), dtype)
        padded[self.places] = rows.astype(dtype, copy=False)
        return padded.reshape(*self.shape, rows.shape[1])

    def index_of(self, token: int) -> tuple[int, int]:
        """Return where a token is in the user's tensors."""
        return divmod(int(self.places[token]), self.shape[1])


class CRF(torch.nn.Module):
    """A linear-chain conditional random field over the scores of a network.

    The constructor, ``forward``, ``decode`` and the parameters are those of pytorch-crf, so its
    checkpoints load. Beyond it:

    - A mask may have gaps anywhere. The tokens on either side of a gap are neighbours.
    - A tag of −100 marks a token that is unlabelled, and the likelihood sums over its tags.
    - A score of −∞ rules out a tag or a transition.

    Inference is exact. It runs on the CPU in float64, and results return on the device and in the
    dtype of the emissions. See :doc:`/guide/neural`.

    Parameters
    ----------
    num_tags : int
    batch_first : bool, default=False
        Whether tensors start with (batch, length), and not with (length, batch).
    forbidden_pairs : list of pairs, default=None
        ``(a, b)`` says that tag b never follows tag a, ``(None, b)`` that b starts no sequence, and
        ``(a, None)`` that a ends none. Every method keeps to them. They are not in ``state_dict``,
        and may be set later, for example to constrain decoding alone.
    classes : sequence of length num_tags, default=None
        The tags' names, if ``forbidden_pairs`` uses names, as those of
        :func:`~skstruct.metrics.span_rules` do.

    Attributes
    ----------
    start_transitions, end_transitions : Parameter of shape (num_tags,)
        The score of each tag on the first token of a sequence, and on the last.
    transitions : Parameter of shape (num_tags, num_tags)
        Entry ``[a, b]`` is the score of tag b after tag a.

    Examples
    --------
    >>> import torch
    >>> from skstruct.torch import CRF
    >>> crf = CRF(3, batch_first=True)
    >>> emissions = 5 * torch.eye(3)[None].requires_grad_()
    >>> loss = -crf(emissions, torch.tensor([[0, -100, 2]]))
    >>> loss.backward()
    >>> crf.decode(emissions)
    [[0, 1, 2]]
    """

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        forbidden_pairs: LabelPairs = None,
        classes: Sequence[Any] | None = None,
    ) -> None:
        super().__init__()
        if isinstance(num_tags, int) and num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}. num_tags must be 1 or more.")
        self.num_tags = check_integer("num_tags", num_tags)
        self.batch_first = batch_first
        self.classes = list(range(num_tags) if classes is None else classes)
        if not len(self.classes) == len(set(self.classes)) == num_tags:
            raise ValueError(f"classes must list {num_tags} distinct names; got {classes!r}.")
        self.forbidden_pairs = forbidden_pairs
        self.start_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.end_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.transitions = torch.nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

    @property
    def forbidden_pairs(self) -> LabelPairs:
        """The pairs of tags that never follow one another. Assign to it to change them."""
        return self._forbidden_pairs

    @forbidden_pairs.setter
    def forbidden_pairs(self, pairs: LabelPairs) -> None:
        check_forbidden_pairs(pairs)
        listed = None if pairs is None else tuple(map(tuple, pairs))
        for index, pair in enumerate(listed or ()):
            if not set(pair) <= {*self.classes, None}:
                raise ValueError(
                    f"forbidden_pairs[{index}] is {pair!r}, but the tags are {self.classes}. To "
                    "name the tags, pass classes=[...]."
                )
        rules: Rules | None = read_rules(listed, np.array(self.classes, object))
        self._forbidden_pairs = listed
        self._is_forbidden = None if rules is None else (rules.starts, rules.ends, rules.pairs)

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly from between −0.1 and 0.1."""
        for name in _PARAMETERS:
            torch.nn.init.uniform_(getattr(self, name), -0.1, 0.1)

    def extra_repr(self) -> str:
        """Describe the layer within its ``repr``."""
        return f"num_tags={self.num_tags}"

    def _transitions(self) -> list[np.ndarray]:
        """Return the three parameters as float64 arrays, with −∞ for what is forbidden."""
        arrays = []
        for name, n_axes in zip(_PARAMETERS, (1, 1, 2)):
            values = as_scores(getattr(self, name), name).astype(np.float64)
            if values.shape != (shape := (self.num_tags,) * n_axes):
                raise ValueError(f"{name} has shape {values.shape}, but must be {shape}.")
            arrays.append(values)
        for values, is_forbidden in zip(arrays, self._is_forbidden or ()):
            values[is_forbidden] = -np.inf
        return arrays

    def _read(self, emissions: Any, mask: Any) -> tuple[_Tokens, Chains]:
        scores = as_scores(emissions, "emissions")
        if scores.ndim != 3 or scores.shape[2] != self.num_tags:
            axes = "batch, length" if self.batch_first else "length, batch"
            raise ValueError(
                f"emissions has shape {scores.shape}, but must be ({axes}, {self.num_tags}), with "
                "a score for each tag in the last dimension."
            )
        tokens = _Tokens(mask, scores.shape[:2], self.batch_first)
        start, end, table = self._transitions()
        rows = tokens.pick(scores)
        if not are_scores(rows):
            check_scores(scores, "emissions", tokens.mask[:, :, None])
        if not are_scores(np.concatenate([start, end, table.ravel()])):
            for values, name in zip((start, end, table), _PARAMETERS):
                check_scores(values, name)
        unary = pad_rows(rows)
        unary[tokens.first, : self.num_tags] += start
        unary[tokens.last, : self.num_tags] += end
        return tokens, Chains(tokens.starts, unary, table)

    def _refuse_forbidden_tags(self, tokens: _Tokens, chains: Chains, labels: np.ndarray) -> None:
        """Name a given tag that has no probability, or two in a row that have none."""
        known = np.flatnonzero(labels >= 0)
        for token in known[chains.unary[known, labels[known]] == -np.inf][:1]:
            raise ValueError(
                f"{place('tags', tokens.index_of(token))} is {self.classes[labels[token]]!r}, "
                "which forbidden_pairs or a score of -inf rules out in that place."
            )
        edges = chains.structure.edges
        before, after = labels[edges.T]
        is_forbidden = chains.tables[0, before.clip(0), after.clip(0)] == -np.inf
        for source, target in edges[is_forbidden & (before >= 0) & (after >= 0)][:1]:
            raise ValueError(
                f"{place('tags', tokens.index_of(target))} is {self.classes[labels[target]]!r} "
                f"after {self.classes[labels[source]]!r}, which forbidden_pairs or a score of -inf "
                "rules out. Mend the tags, or set forbidden_pairs after training."
            )

    @uncompiled
    def forward(
        self,
        emissions: torch.Tensor,
        tags: torch.Tensor,
        mask: torch.Tensor | None = None,
        reduction: str = "sum",
    ) -> torch.Tensor:
        """Return the log likelihood of some tags. Minimise its negative.

        Parameters
        ----------
        emissions : Tensor of shape (length, batch, num_tags)
            The first two dimensions of every tensor are swapped if ``batch_first``.
        tags : integer Tensor of shape (length, batch)
            From 0 to ``num_tags - 1``, or −100 for a token whose tag is unknown.
        mask : Tensor of shape (length, batch), default=None
            True or 1 for the tokens that count, by default all. Nothing is read of the others.
        reduction : {"sum", "mean", "token_mean", "none"}, default="sum"
            ``"mean"`` divides the sum by the sequences, and ``"token_mean"`` by the tokens that
            count and have a tag.

        Returns
        -------
        Tensor of shape (), or (batch,) for ``"none"``
        """
        check_option("reduction", reduction, ["none", "sum", "mean", "token_mean"])
        tokens, chains = self._read(emissions, mask)
        given = as_integers(tags, "tags")
        tokens.check_shape(given, "tags")
        check_labels(given, "tags", self.num_tags, tokens.mask)
        labels = tokens.pick(given)
        if min(chains.unary.min(initial=0), chains.tables.min()) == -np.inf:
            self._refuse_forbidden_tags(tokens, chains, labels)
        loss = StructuredLoss(chains, labels)
        counts = {"mean": len(loss.values), "token_mean": int(np.count_nonzero(labels >= 0))}
        scale = -1 / max(counts.get(reduction, 1), 1)

        def gradients(upstream: np.ndarray) -> tuple[np.ndarray, ...]:
            nodes, tables = loss.gradients(scale * upstream)
            ends = nodes[tokens.first].sum(axis=0), nodes[tokens.last].sum(axis=0)
            return tokens.spread(nodes, emissions), *ends, tables[0]

        value = scale * (loss.values if reduction == "none" else loss.values.sum())
        parameters = self.start_transitions, self.end_transitions, self.transitions
        return with_gradients(value, gradients, emissions, *parameters)

    @uncompiled
    def decode(self, emissions: torch.Tensor, mask: torch.Tensor | None = None) -> list[list[int]]:
        """Find the likeliest tags of each sequence, by the Viterbi algorithm.

        Parameters
        ----------
        emissions, mask
            As in :meth:`forward`.

        Returns
        -------
        list of list of int
            For each sequence, a tag for each token that counts.
        """
        tokens, chains = self._read(emissions, mask)
        labels = chains.best(chains.unary).tolist()
        return [labels[start:stop] for start, stop in pairwise(tokens.starts.tolist())]

    @uncompiled
    def decode_top_k(
        self, emissions: torch.Tensor, k: int, mask: torch.Tensor | None = None
    ) -> tuple[list[list[list[int]]], list[list[float]]]:
        """Find the k likeliest taggings of each sequence, best first, or all if there are fewer.

        Parameters
        ----------
        emissions, mask
            As in :meth:`forward`.
        k : int

        Returns
        -------
        taggings : list of list of list of int
            For each sequence up to k lists, like those of :meth:`decode`.
        log_probabilities : list of list of float
        """
        k = check_integer("k", k)
        _, chains = self._read(emissions, mask)
        log_partitions = chains.maximise(chains.unary).values
        found = chains.several(k)
        logs = [(scores - total).tolist() for (_, scores), total in zip(found, log_partitions)]
        return [labellings.tolist() for labellings, _ in found], logs

    @uncompiled
    def marginals(self, emissions: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """Return the probability of each tag at each token. The result has no gradient.

        Parameters
        ----------
        emissions, mask
            As in :meth:`forward`.

        Returns
        -------
        Tensor of the shape of emissions
            The rows of tokens that do not count are 0.
        """
        tokens, chains = self._read(emissions, mask)
        return like(tokens.spread(chains.maximise(chains.unary).nodes, emissions), emissions)
