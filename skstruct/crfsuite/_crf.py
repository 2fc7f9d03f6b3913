"""sklearn-crfsuite's estimator: its parameters, and the ways to fit it."""

from __future__ import annotations

import time
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skstruct._data.labels import check_sample_weight
from skstruct._model.prior import ASSUMED_CURVATURE
from skstruct._utils.stored import publish
from skstruct._utils.types import ClassWeight, LabelPairs
from skstruct._utils.warn import warn
from skstruct.crfsuite._base import ChainEstimator
from skstruct.crfsuite._corpus import Chains, Corpus
from skstruct.crfsuite._files.model import FilePath, check_writable
from skstruct.crfsuite._settings import Settings, read_settings
from skstruct.crfsuite._training import Learned, train
from skstruct.crfsuite._weights import PairValues
from skstruct.inference._decoding.rules import check_forbidden_pairs


def _read_chains(X: Any, y: Any, sample_weight: ArrayLike | None, classes: list[Any]) -> Chains:
    corpus = Corpus.of(X, y)
    return corpus.chains(check_sample_weight(sample_weight, len(corpus), "sentence"), classes)


class CRF(ChainEstimator):
    """A tagger of sentences with sklearn-crfsuite's interface.

    ``X`` is a list of sentences, each a list of tokens, and ``y`` a list of lists of strings. A
    token is a list of feature names or a dict. In a dict, a number or a boolean is its key's value,
    a string makes the feature ``"key:string"``, and a nested dict, list or set has ``"key:"`` put
    before each of its names. A feature that a token repeats has the sum of its values.

    The fit minimises the loss, summed over sentences, plus c1 · ‖w‖₁ + c2 · ‖w‖². Every parameter
    that is None takes the default given here.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}, default="lbfgs"
        The first two train the CRF, by L-BFGS. The others train the M³N, by Frank-Wolfe. Capitals
        serve too, as do ``"averaged-perceptron"`` and ``"passive-aggressive"``.
    min_freq : float, default=0
        A feature has a weight for a label only if its values on that label's tokens sum to at least
        this, and two labels only if they follow each other this often. So values that may be
        negative, such as those of word vectors, need a negative ``min_freq`` like -1e9; at 0 they
        lose about half of their weights, as they do in CRFsuite.
    all_possible_states, all_possible_transitions : bool, default=False
        Give weights also to the pairs that never occur, unless ``min_freq`` is above 0.
    c1 : float, default=0
    c2 : float, default=1
        For the M³N it must be above 0. Its default there is 5 / ``c``, and less in proportion
        with under 5,000 tokens.
    max_iterations : int, default=None
        The most passes over the data, reached without a warning: by default, or if 0, 5,000 for the
        CRF and 100 for the M³N. If some tokens have no label, this is for each round of the fit.
    epsilon : float, default=None
        Stop at this ``duality_gap_``: by default 3e-4 for the CRF and 0.05 for the M³N.
    period : int, default=10
    delta : float, default=1e-5
        The CRF also stops when ``period`` steps lower its objective by less than this share.
    c : float, default=1
        See ``c2``.
    verbose : bool, default=False
        Show a progress bar, and the accuracy on ``X_dev``.
    model_filename : str or path, default=None
        A file in CRFsuite's format. :meth:`fit` writes it, and a model that has not been fitted
        opens it on first use.
    trainer_cls : None
        Anything else is refused.
    num_memories, linesearch, max_linesearch, pa_type, error_sensitive, averaging, variance, gamma
        No effect.
    calibration_eta, calibration_rate, calibration_samples, calibration_candidates
        No effect.
    calibration_max_trials, keep_tempfiles
        No effect.
    class_weight : dict or "balanced", default=None
        The M³N weighs each token in the fit. The CRF is fitted unweighted, as
        :class:`~skstruct.CRFClassifier` is: each token's marginal is then multiplied by these
        weights, and :meth:`predict` takes each token's likeliest label.
    forbidden_pairs : list of (label, next label), default=None
        Pairs that no predicted tagging has. ``(None, a)`` means that a may not start a sentence,
        and ``(a, None)`` that it may not end one. They have no effect on the fit.
    n_jobs : int, default=None
        Threads for the fit.

    Attributes
    ----------
    objective_, dual_objective_, duality_gap_ : float
        True bounds on the objective above, and their relative difference. If some tokens have no
        label the objective is not convex, and the lower bound is that of the fit's last round.
    n_iter_ : int
    history_ : dict of ndarray
        As in :class:`~skstruct.CRFClassifier`.

    Examples
    --------
    >>> from skstruct.crfsuite import CRF
    >>> X = [[{"word": "Paris", "title": True}, {"word": "sleeps", "title": False}]]
    >>> crf = CRF(c1=0.1, c2=0.1).fit(X, [["B-LOC", "O"]])
    >>> crf.predict([[{"word": "Rome", "title": True}, {"word": "sleeps"}]])
    [['B-LOC', 'O']]
    """

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: FilePath | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: type | None = None,
        *,
        class_weight: ClassWeight = None,
        forbidden_pairs: LabelPairs = None,
        n_jobs: int | None = None,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.linesearch = linesearch
        self.max_linesearch = max_linesearch
        self.calibration_eta = calibration_eta
        self.calibration_rate = calibration_rate
        self.calibration_samples = calibration_samples
        self.calibration_candidates = calibration_candidates
        self.calibration_max_trials = calibration_max_trials
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.verbose = verbose
        self.model_filename = model_filename
        self.keep_tempfiles = keep_tempfiles
        self.trainer_cls = trainer_cls
        self.class_weight = class_weight
        self.forbidden_pairs = forbidden_pairs
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        """Check all the parameters, before any data is read."""
        if self.trainer_cls is not None:
            raise ValueError(
                "trainer_cls has nothing to replace here; leave it out, and see history_."
            )
        check_forbidden_pairs(self.forbidden_pairs)
        return read_settings(vars(self))

    def _adopt(
        self, classes: list[Any], names: list[str], learned: Learned, attributes: dict[str, Any]
    ) -> None:
        self._forget()
        self._keep(classes, names, learned.weights)
        if learned.curvature.any():
            self._curvature = learned.curvature.packed(np.float32)
        if learned.pull.any():
            self._pull = learned.pull.packed(np.float32)
        self.__dict__.update(attributes)
        self._accuracy = None

    def _fit_chains(self, settings: Settings, chains: Chains, began: float) -> None:
        """Start afresh, and keep nothing of the pairs whose weight ends at 0."""
        learned, attributes = train(settings, chains, None, began)
        weights = learned.weights
        used = np.flatnonzero(np.diff(weights.states.indptr))
        states = learned.curvature.states.multiply(weights.states.astype(bool))
        kept = weights, learned.curvature._replace(states=states.tocsr()), weights.zeros_like()
        learned = Learned(*(part.of_features(used) for part in kept))
        self._adopt(chains.classes, [chains.names[j] for j in used.tolist()], learned, attributes)

    def fit(
        self,
        X: Any,
        y: Any,
        X_dev: Any = None,
        y_dev: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> CRF:
        """Train on sentences and their labels, and write ``model_filename`` if that is set.

        Parameters
        ----------
        X : iterable of sentences
            Each is encoded as it comes, so a generator saves the memory of its dicts.
        y : iterable of lists of labels
            A sentence's labels may be one string, if each is a letter. None or NaN marks a token
            whose label is unknown; the CRF then sums over its labels, and the M³N takes the best.
        X_dev, y_dev : like X and y, default=None
            They are scored once, at the end, into ``training_log_.last_iteration``.
        sample_weight : array-like of shape (n_sentences,), default=None
            A weight of 2 counts as the sentence twice, for ``min_freq`` too, so keep the mean
            of the weights near 1.

        Returns
        -------
        self
        """
        began = time.perf_counter()
        settings = self._settings()
        if self.model_filename is not None:
            check_writable(self.model_filename)
        if (X_dev is None) != (y_dev is None):
            raise ValueError("Pass both X_dev and y_dev, or neither.")
        held_out = Corpus() if X_dev is None else Corpus.of(X_dev, y_dev, "X_dev", "y_dev")
        self._fit_chains(settings, _read_chains(X, y, sample_weight, []), began)
        if max(held_out.labels, default=-1) >= 0:
            self._accuracy = self.score(*held_out.sentences(np.ones(len(held_out), bool)))
            if self.verbose:
                print(f"Accuracy on X_dev: {self._accuracy:.4f}")
        if self.model_filename is not None:
            self.save(self.model_filename)
        return self

    @cached_property
    def _rows(self) -> dict[str, int]:
        """The position of each feature. A stream keeps it from one batch to the next."""
        return {name: row for row, name in enumerate(self._names)}

    def _learned(self, settings: Settings) -> Learned:
        """Return what the model has learned, with stand-ins for the parts that it lacks."""
        weights = PairValues.unpacked(self._states, self._table)
        if hasattr(self, "_curvature"):
            curvature = PairValues.unpacked(*self._curvature)
        else:
            curvature = weights.where_not_zero(ASSUMED_CURVATURE * settings.penalty(0))
        pull = PairValues.unpacked(*self._pull) if hasattr(self, "_pull") else weights.zeros_like()
        return Learned(weights, curvature, pull)

    def partial_fit(self, X: Any, y: Any, *, sample_weight: ArrayLike | None = None) -> CRF:
        """Go on from the present model with one more batch, which may have new features and labels.

        The model may come from a fit, a pickle or ``model_filename``, or there may be none yet.
        The batch is fitted under a Gaussian prior that sums up the earlier data, so give each
        sentence once. ``objective_`` and the bounds are those of that batch's own problem, and say
        nothing of the distance to one fit on all the data. ``min_freq`` counts within the batch.
        ``model_filename`` is not written; call :meth:`save`. It needs the CRF, and ``c2`` above 0.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`.

        Returns
        -------
        self
        """
        began = time.perf_counter()
        settings = self._settings()
        settings.require_incremental()
        if not self.__sklearn_is_fitted__():
            if self.model_filename is not None:
                warn(
                    f"There is no model in {self.model_filename!r}, so partial_fit starts from "
                    "nothing. It does not write that file either; call save."
                )
            chains = _read_chains(X, y, sample_weight, [])
            trained = train(settings.of_classes(chains.classes), chains, None, began)
            self._adopt(chains.classes, chains.names, *trained)
            return self
        self._require_weights()
        chains = _read_chains(X, y, sample_weight, self._classes)

        # Only the batch's own features take part, so an iteration's cost is that of the batch.
        row_of = self._rows
        new_names = [name for name in chains.names if name not in row_of]
        new_rows = {name: row for row, name in enumerate(new_names, len(row_of))}
        names = self._names + new_names
        rows = np.array([row_of.get(name, new_rows.get(name)) for name in chains.names], int)
        before = [part.grown(len(names), len(chains.classes)) for part in self._learned(settings)]
        prior = Learned(*(part.of_features(rows) for part in before))
        learned, attributes = train(settings.of_classes(chains.classes), chains, prior, began)

        after = (old.updated(rows, new) for old, new in zip(before, learned))
        self._adopt(chains.classes, names, Learned(*after), attributes)
        row_of.update(new_rows)
        self._rows = row_of
        return self


publish(CRF, "skstruct.crfsuite")
