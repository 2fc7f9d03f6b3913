"""Tasks that decode a model over hidden states in terms of their classes."""

from __future__ import annotations

import numpy as np

from skstruct._utils.threads import Threads
from skstruct.inference._decoding.decoder import Decoder, Job
from skstruct.inference._oracles.abilities import Omega


class ByClass:
    """``names`` has the class of each state, and the states of a class stand together."""

    def __init__(self, names: np.ndarray) -> None:
        is_first = np.append(True, names[1:] != names[:-1])
        self.first = np.flatnonzero(is_first)  # (n_classes,): the first state of each
        self.class_of_state = np.cumsum(is_first) - 1
        self.is_plain = bool(is_first.all())

    def summed(self, marginals: np.ndarray) -> np.ndarray:
        """Turn (n, n_states) marginals into those of the classes."""
        return np.add.reduceat(marginals, self.first, axis=1)

    def marginals(self, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
        return self.summed(decoder.marginals(job, threads))

    def states(self, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
        """Give the likeliest state of the likeliest class, unless only whole labellings do."""
        if self.is_plain or decoder.rules is not None or decoder.backend.omega is Omega.NONE:
            return decoder.labels(job, threads)
        marginals = decoder.marginals(job, threads)
        classes = self.summed(marginals).argmax(axis=1)
        return np.where(self.class_of_state == classes[:, None], marginals, -1.0).argmax(axis=1)

    def scores(self, decoder: Decoder, job: Job, threads: Threads) -> np.ndarray:
        parts, marginals = decoder.score_parts(job, threads)
        return self.pooled(decoder, parts.final, marginals)

    def pooled(self, decoder: Decoder, by_state: np.ndarray, marginals: np.ndarray) -> np.ndarray:
        """Score each class from the (n, n_states) scores and marginals of its states.

        That is their soft maximum under entropy, and otherwise their maximum. A class that wins
        only by the sum of its marginals is lifted to the top.
        """
        if self.is_plain:
            return by_state
        if decoder.backend.omega is Omega.ENTROPY:
            kappa = decoder.backend.kappa
            scores = kappa * np.logaddexp.reduceat(by_state / kappa, self.first, axis=1)
        else:
            scores = np.maximum.reduceat(by_state, self.first, axis=1)
        weight = np.exp(decoder.class_shift(by_state.shape[1]))
        classes = self.summed(marginals * weight).argmax(axis=1)
        behind = np.flatnonzero(scores.argmax(axis=1) != classes)
        scores[behind, classes[behind]] = np.nextafter(scores[behind].max(axis=1), np.inf)
        return scores
