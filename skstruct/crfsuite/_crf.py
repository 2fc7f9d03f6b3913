"""The estimator."""

from __future__ import annotations

import dataclasses
import math
import pickle
import time
from collections.abc import Callable
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from skstruct._data.samples import starts_of
from skstruct._fitting.driver import fit_model
from skstruct._fitting.spec import ModelSpec
from skstruct._model.criteria import Likelihood, MaxMargin
from skstruct._model.weights.form import Form
from skstruct._model.weights.linear import LinearKind
from skstruct._solvers.choice import only
from skstruct._solvers.frank_wolfe import FrankWolfe
from skstruct._solvers.loop import Effort
from skstruct._utils.parameters import check_flag, check_integer, check_number, check_option
from skstruct._utils.stored import StoredEstimator, narrowest, publish
from skstruct.crfsuite._features import Vocabulary, as_sentences
from skstruct.crfsuite._labels import check_lengths, read_sentences
from skstruct.crfsuite._tagger import ChainModel, Tagger
from skstruct.crfsuite._training import (
    ImpatientLbfgs,
    find_support,
    read_training,
    warn_of_large_feature,
)
from skstruct.crfsuite.metrics import flat_accuracy_score
from skstruct.crfsuite.utils import flatten
from skstruct.inference import LPInference, SumProductInference

_CRFS, _M3NS = ("lbfgs", "l2sgd"), ("ap", "pa", "arow")
_LEAST_PENALTY = 1e-9  # stands in for none, under which there may be no optimum


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


class CRF(StoredEstimator):
    """A tagger of sentences with sklearn-crfsuite's interface.

    ``X`` is a list of sentences, each a list of tokens, and ``y`` a list of lists of strings. A
    token is a list of feature names or a dict. In a dict, a number or a boolean is its key's value,
    a string makes the feature ``"key:string"``, and a nested dict, list or set has ``"key:"`` put
    before each of its names.

    The fit minimises the loss, summed over sentences, plus c1 · ‖w‖₁ + c2 · ‖w‖². Every parameter
    that is None takes the default given here.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}, default="lbfgs"
        The first two train the CRF, by L-BFGS. The others train the M³N, by Frank-Wolfe.
    min_freq : float, default=0
        A feature has a weight for a label only if its values on that label's tokens sum to at least
        this, and two labels only if they follow each other this often.
    all_possible_states, all_possible_transitions : bool, default=False
        Give weights also to the pairs that never occur, unless ``min_freq`` is above 0.
    c1 : float, default=0
    c2 : float, default=1
        For the M³N it must be above 0. Its default there is 5 / ``c``, and less in proportion
        with under 5,000 tokens.
    max_iterations : int, default=None
        The most passes over the data, reached without a warning: by default, or if 0, 5,000 for the
        CRF and 100 for the M³N.
    epsilon : float, default=None
        Stop at this ``duality_gap_``: by default 3e-4 for the CRF and 0.05 for the M³N.
    period : int, default=10
    delta : float, default=1e-5
        The CRF also stops when ``period`` steps lower its objective by less than this share.
    c : float, default=1
        See ``c2``.
    verbose : bool, default=False
        Show a progress bar, and the accuracy on ``X_dev``.
    model_filename, trainer_cls : None
        Anything else is refused. Store a model with pickle or joblib.
    num_memories, linesearch, max_linesearch, pa_type, error_sensitive, averaging, variance, gamma
        No effect.
    calibration_eta, calibration_rate, calibration_samples, calibration_candidates
        No effect.
    calibration_max_trials, keep_tempfiles
        No effect.
    n_jobs : int, default=None
        Threads for the fit.

    Attributes
    ----------
    objective_, dual_objective_, duality_gap_ : float
        True bounds on the objective above, and their relative difference.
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

    _not_stored = ("_model", "_tagger", "_features")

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
        model_filename: str | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: type | None = None,
        *,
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
        self.n_jobs = n_jobs

    def _refuse_files(self) -> None:
        if self.model_filename is not None:
            raise ValueError(
                f"model_filename is {self.model_filename!r}, but skstruct neither reads nor writes "
                "CRFsuite's model files. Leave it out, fit, and store the model with pickle."
            )
        if self.trainer_cls is not None:
            raise ValueError(
                "trainer_cls has nothing to replace here; leave it out, and see history_."
            )

    def _spec(self, n_tokens: int, is_crf: bool) -> ModelSpec:
        """Return the model that the parameters describe, with a weight for every pair."""
        c1 = check_number("c1", _or(self.c1, 0))
        c = check_number("c", _or(self.c, 1), above=0)
        usual = 1 if is_crf else min(n_tokens, 5000) / 1000 / c
        c2 = check_number("c2", _or(self.c2, usual), above=None if is_crf else 0)
        whole = max(c1 + 2 * c2, _LEAST_PENALTY)
        count = math.ceil(check_number("max_iterations", _or(self.max_iterations, 0)))
        tol = check_number("epsilon", _or(self.epsilon, 3e-4 if is_crf else 0.05))
        solvers = only(FrankWolfe)
        if is_crf:
            period = check_integer("period", _or(self.period, 10), least=0)
            delta = check_number("delta", _or(self.delta, 1e-5))
            solvers = only(partial(ImpatientLbfgs, period, delta))
        return ModelSpec(
            criterion=Likelihood() if is_crf else MaxMargin(),
            C=1 / whole,
            l1_ratio=c1 / whole,
            form=Form(LinearKind()),
            backend=(SumProductInference() if is_crf else LPInference())._abilities(1.0),
            solvers=solvers,
            effort=Effort(tol, count or (5000 if is_crf else 100), bool(self.verbose)),
            n_jobs=self.n_jobs,
        )

    def _flag(self, name: str) -> bool:
        value = _or(getattr(self, name), False)
        return check_flag(name, bool(value) if value in (0, 1) else value)

    def fit(self, X: Any, y: Any, X_dev: Any = None, y_dev: Any = None) -> CRF:
        """Train on lists of sentences and of their labels, and return self.

        ``X_dev`` and ``y_dev`` are scored once, at the end, into ``training_log_.last_iteration``.
        """
        began = time.perf_counter()
        self._refuse_files()
        min_freq = check_number("min_freq", _or(self.min_freq, 0), least=-math.inf)
        flags = self._flag("all_possible_states"), self._flag("all_possible_transitions")
        if (X_dev is None) != (y_dev is None):
            raise ValueError("Pass both X_dev and y_dev, or neither.")
        if X_dev is not None:
            X_dev, y_dev = as_sentences(X_dev, "X_dev"), read_sentences(y_dev, "y_dev")
            check_lengths(list(map(len, X_dev)), "X_dev", y_dev, "y_dev")
            Vocabulary([]).encode(X_dev, "X_dev[{}]".format)
        data, classes, names = read_training(X, y)
        is_crf = check_option("algorithm", _or(self.algorithm, "lbfgs"), _CRFS + _M3NS) in _CRFS
        spec = self._spec(len(data.labels), is_crf)
        spec = dataclasses.replace(spec, form=Form(find_support(data, is_crf, min_freq, *flags)))
        cast(sp.csr_array, data.batch.features).eliminate_zeros()
        fit: dict[str, Any] = fit_model(spec, spec.prepare(data), began=began).attributes
        states = sp.csr_array(fit["coef_"].T)
        used = np.flatnonzero(np.diff(states.indptr))
        states = states[used]
        for name in self._not_stored:
            self.__dict__.pop(name, None)
        self._classes = classes
        self._names = [names[j] for j in used.tolist()]
        self._table = fit["pairwise_coef_"][0]
        self._states = states.data, *map(narrowest, (states.indices, np.diff(states.indptr)))
        # CRFsuite's objective is ours over C.
        self.objective_ = fit["objective_"] / spec.C
        self.dual_objective_ = fit["dual_objective_"] / spec.C
        self.duality_gap_ = fit["duality_gap_"]
        self.n_iter_ = fit["n_iter_"]
        self.history_ = {
            k: v / spec.C if "objective" in k else v for k, v in fit["history_"].items()
        }
        if not is_crf and not self.max_iterations and self.duality_gap_ > 0.5:
            warn_of_large_feature(data, names)
        self._accuracy = self.score(X_dev, y_dev) if X_dev else None
        if self.verbose and X_dev:
            print(f"Accuracy on X_dev: {self._accuracy:.4f}")
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_classes")

    @cached_property
    def _model(self) -> ChainModel:
        if not self.__sklearn_is_fitted__():
            self._refuse_files()
            check_is_fitted(self)
        data, labels, counts = self._states
        shape = len(self._names), len(self._classes)
        states = sp.csr_array((data, labels.astype(np.int32), starts_of(counts)), shape)
        return ChainModel(self._classes, self._names, states, self._table)

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self._model)

    def predict(self, X: Any) -> list[list[Any]]:
        """Return the likeliest tagging of each sentence, as a list of lists."""
        return flatten(map(self._model.labels, self._model.in_chunks(as_sentences(X))))

    def predict_single(self, xseq: Any) -> list[Any]:
        """Return the likeliest tagging of one sentence."""
        return self._model.labels(self._tagger.set(xseq))[0]

    def predict_marginals(self, X: Any) -> list[list[dict[Any, float]]]:
        """Return a dict of each label's probability, for each token of each sentence."""
        return flatten(map(self._model.marginals, self._model.in_chunks(as_sentences(X))))

    def predict_marginals_single(self, xseq: Any) -> list[dict[Any, float]]:
        """Return a dict of each label's probability, for each token of one sentence."""
        return self._model.marginals(self._tagger.set(xseq))[0]

    def labelling_log_proba(self, X: Any, y: Any) -> list[float]:
        """Return the log probability of each sentence's whole tagging; −∞ if a label is unknown.

        Like the marginals, it is a fitted probability only for ``"lbfgs"`` and ``"l2sgd"``.
        """
        model, sentences, y = self._model, as_sentences(X), read_sentences(y, "y")
        check_lengths(list(map(len, sentences)), "X", y, "y")
        taggings = iter(y)
        return flatten(model.log_proba(part, taggings) for part in model.in_chunks(sentences))

    def score(self, X: Any, y: Any) -> float:
        """Return the share of tokens whose label is right."""
        return flat_accuracy_score(y, self.predict(X))

    def _fitted(self, read: Callable[[], Any]) -> Any:
        self._refuse_files()
        return read() if self.__sklearn_is_fitted__() else None

    @property
    def classes_(self) -> list[Any] | None:
        """The labels, in order of first appearance. This and those below are None before a fit."""
        return self._fitted(lambda: list(self._classes))

    @property
    def attributes_(self) -> list[str] | None:
        """The features that have a weight other than 0."""
        return self._fitted(lambda: list(self._names))

    @property
    def num_attributes_(self) -> int | None:
        """The length of ``attributes_``."""
        return self._fitted(lambda: len(self._names))

    @property
    def state_features_(self) -> dict[tuple[str, Any], float] | None:
        """The weights other than 0, by (feature, label)."""
        return self._fitted(lambda: self._features[0])

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float] | None:
        """The weights other than 0, by (label, next label)."""
        return self._fitted(lambda: self._features[1])

    @cached_property
    def _features(self) -> tuple[dict, dict]:
        return self._model.state_features(), self._model.transition_features()

    @property
    def size_(self) -> int | None:
        """The bytes of the model's pickle."""
        return self._fitted(lambda: len(pickle.dumps(self)))

    @property
    def tagger_(self) -> Tagger | None:
        """Has ``set``, ``tag``, ``probability``, ``marginal``, ``labels`` and ``info``.

        The methods for a single sentence also ``set`` it.
        """
        return self._fitted(lambda: self._tagger)

    @property
    def training_log_(self) -> SimpleNamespace | None:
        """Has ``iterations`` and ``last_iteration``: dicts of ``num``, ``loss`` and ``time``."""
        return self._fitted(self._log)

    def _log(self) -> SimpleNamespace:
        history = self.history_
        columns = history["iteration"], history["objective"], np.diff(history["time"], prepend=0)
        rows = zip(*(column.tolist() for column in columns))
        steps = [dict(zip(("num", "loss", "time"), row)) for row in rows]
        steps[-1]["active_features"] = len(self._states[0]) + int(np.count_nonzero(self._table))
        if self._accuracy is not None:
            steps[-1]["item_accuracy_float"] = self._accuracy
        return SimpleNamespace(iterations=steps, last_iteration=steps[-1])


publish(CRF, "skstruct.crfsuite")
