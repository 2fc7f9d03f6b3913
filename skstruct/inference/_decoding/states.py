"""Tasks that decode a model over hidden states in terms of their classes."""

from __future__ import annotations

import numpy as np

from skstruct._utils.threads import Threads
from skstruct.inference._decoding.decoder import Decoder, Job
from skstruct.inference._oracles.abilities import Omega


class ByClass:
    """``owner`` rises, and has the class of each state."""

    def __init__(self, owner: np.ndarray) -> None:
        self.owner, self.first = owner, np.flatnonzero(np.diff(owner, prepend=-1))

    def _summed(self, marginals: np.ndarray) -> np.ndarray:
        return np.add.reduceat(marginals, self.first, axis=1)

    def marginals(self, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
        return self._summed(decoder.marginals(job, threads))

    def states(self, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
        """The likeliest state of the likeliest class, unless only whole labellings will do."""
        is_plain = len(self.first) == len(self.owner)
        if is_plain or decoder.rules is not None or decoder.backend.omega is Omega.NONE:
            return decoder.labels(job, threads)
        marginals = decoder.marginals(job, threads)
        classes = self._summed(marginals).argmax(axis=1)
        return np.where(self.owner == classes[:, None], marginals, -1.0).argmax(axis=1)

    def scores(self, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
        """The soft maximum of a class's states under entropy, and otherwise their maximum.

        A class that wins only by the sum of its marginals is lifted to the top.
        """
        parts, marginals = decoder.score_parts(job, threads)
        if len(self.first) == len(self.owner):
            return parts.final
        if decoder.backend.omega is Omega.ENTROPY:
            kappa = decoder.backend.kappa
            scores = kappa * np.logaddexp.reduceat(parts.final / kappa, self.first, axis=1)
        else:
            scores = np.maximum.reduceat(parts.final, self.first, axis=1)
        classes = self._summed(marginals * np.exp(decoder.class_shift(len(self.owner)))).argmax(
            axis=1
        )
        behind = np.flatnonzero(scores.argmax(axis=1) != classes)
        scores[behind, classes[behind]] = np.nextafter(scores[behind].max(axis=1), np.inf)
        return scores
