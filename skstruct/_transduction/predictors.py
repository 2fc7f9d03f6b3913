"""Predict as a strategy's fit expects: without some of the edges, or through a pool."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._data.batch import Batch
from skstruct._data.labels import encode
from skstruct._data.structure import Structure
from skstruct._model.prediction import Predictor
from skstruct._transduction.guesses import Guesser
from skstruct._transduction.pool import (
    BOLDER,
    Pool,
    find_beliefs,
    first_evidence,
    pulls_on,
    second_evidence,
)
from skstruct._transduction.stacking import Evidence
from skstruct._transduction.surroundings import Scales, Surroundings
from skstruct._transduction.views import Views
from skstruct.inference import SumProductInference
from skstruct.inference._decoding.decoder import Decoder, Job
from skstruct.inference._decoding.observed import clamp
from skstruct.inference._oracles.potentials import explicit, with_unaries


def unaries(job: Job) -> np.ndarray:
    """Return the (n, K) unaries, as they were before any label was ruled out."""
    return explicit(job.unclamped or job.theta).node_table[:, : job.theta.n_labels]


@dataclasses.dataclass(eq=False)
class StrategyPredictor(Predictor):
    """Drops the edges that say nothing, since even a table of zeros ties marginals together."""

    uses_edges: bool
    uses_weightless_edges: bool

    def job(self, batch: Batch, alone: bool = True, structure: Structure | None = None) -> Job:
        if not (self.uses_edges or self.decoder.rules):
            batch = batch.without_edges()
        elif not (self.weights.has_edge_kernel or self.uses_weightless_edges):
            self.weights.check_edge_columns(batch)
            batch = batch.without_weightless_edges()
        return super().job(batch, alone, structure)


class PooledParts(NamedTuple):
    """The parts of one node's (K,) unary that its own features and its neighbours give."""

    unary: np.ndarray  # the estimator's
    estimator: float  # the weight that it gets
    feature_scores: np.ndarray  # (n_used, K): what each feature that is not 0 adds besides
    neighbours: np.ndarray  # (n_neighbours,)
    pulls: np.ndarray  # (n_neighbours, K)


@dataclasses.dataclass(eq=False)
class PooledPredictor(StrategyPredictor):
    """Replaces the estimator's unaries by the pool's logits, which already hold the links' part."""

    scales: Scales
    pool: Pool

    @property
    def has_links(self) -> bool:
        return bool(self.pool.degrees.any())

    def _evidence(self, batch: Batch, job: Job) -> tuple[Surroundings, Evidence, np.ndarray]:
        """Return the batch's surroundings, the first stage's evidence, and its (n, K) beliefs."""
        labels = np.full(batch.n_nodes, -1)
        if batch.observed is not None and batch.observed.known.any():
            labels[batch.observed.known] = encode(batch.observed.values, self.names)
        network = Surroundings(batch, self.names, self.scales)
        views = Views(network, self.pool.basis)
        evidence = first_evidence(views, Guesser(network), self.pool.views, labels, unaries(job))
        return network, evidence, find_beliefs(network, self.pool, evidence, labels)

    def job(self, batch: Batch, alone: bool = True, structure: Structure | None = None) -> Job:
        self.weights.check_edge_columns(batch)
        job = super().job(batch, alone, structure)
        if not batch.n_nodes:
            return job
        network, evidence, beliefs = self._evidence(batch, job)
        logits = second_evidence(network, self.pool, evidence, beliefs).scores(self.pool.second)
        theta = with_unaries(job.theta, pad_rows(logits, -np.inf))
        clamped = clamp(theta, batch, self.names)
        return job._replace(theta=clamped, unclamped=None if clamped is theta else theta)

    def parts(self, batch: Batch, node: int) -> PooledParts:
        job = super().job(batch)
        network, _, beliefs = self._evidence(batch, job)
        weights = self.pool.second
        values = sp.csr_array(batch.features[[node]]).toarray()[0]
        used = np.flatnonzero(values)
        scaled = weights["features"] * (values * self.scales.factor)[used, None]
        return PooledParts(
            unaries(job)[node],
            BOLDER * float(weights["estimator"]),
            scaled * self.pool.views["features"][used],
            *pulls_on(node, network, self.pool, beliefs),
        )


def pooled_predictor(plain: Predictor, stored: dict[str, Any]) -> PooledPredictor:
    """Put a stored pool over the estimator's own predictor. Its marginals are then a softmax."""
    backend = SumProductInference()._abilities(1.0)
    decoder = Decoder(backend, plain.decoder.rules, False, stored["class_weight"])
    return PooledPredictor(
        **vars(dataclasses.replace(plain, decoder=decoder)),
        uses_edges=False,
        uses_weightless_edges=False,
        scales=Scales(**stored["scales"]),
        pool=Pool(**stored["pool"]),
    )
