"""What a ``CRF`` does with its weights, whether they come from a fit, a file or a pickle."""

from __future__ import annotations

import operator
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skstruct._data.samples import object_array
from skstruct._utils.parameters import check_flag, check_integer
from skstruct._utils.stored import State, StoredEstimator
from skstruct._utils.types import LabelPairs
from skstruct._utils.warn import warn
from skstruct.crfsuite._decoding import ChainModel
from skstruct.crfsuite._files.model import FilePath, read_model, write_model
from skstruct.crfsuite._labels import (
    BySentence,
    check_lengths,
    each_tagging,
    require_complete,
)
from skstruct.crfsuite._sentences import each_sentence
from skstruct.crfsuite._settings import read_settings
from skstruct.crfsuite._tagger import Tagger
from skstruct.crfsuite._weights import ChainWeights, PairValues
from skstruct.crfsuite.metrics import flat_accuracy_score
from skstruct.crfsuite.utils import flatten
from skstruct.inference._decoding.rules import check_forbidden_pairs, read_rules

Self = TypeVar("Self", bound="ChainEstimator")
_FORBIDDEN = -1e6  # the weight of a forbidden transition in a file, which must be finite
# The attributes that hold what has been learned, those that are built from them on first use, and
# those that tell how the last fit went.
_LEARNED = ("_classes", "_names", "_states", "_table", "_curvature", "_pull", "_class_weight")
_CACHES = ("_free_model", "_ruled_model", "_tagger", "_weights_by_pair", "_rows")
_OF_A_FIT = ("objective_", "dual_objective_", "duality_gap_", "n_iter_", "history_", "_accuracy")


class ChainEstimator(StoredEstimator):
    """Keeps the weights as a pickle holds them, and builds all else from those on first use."""

    _not_stored = _CACHES
    model_filename: FilePath | None
    forbidden_pairs: LabelPairs
    history_: dict[str, np.ndarray]
    _accuracy: float | None  # on X_dev
    _class_weight: np.ndarray | None = None  # (K,): those that act in prediction

    @property
    def _was_trained(self) -> bool:
        """Whether the weights come from a fit, and not straight from a file."""
        return hasattr(self, "history_")

    def _forget(self, names: tuple[str, ...] = (*_LEARNED, *_CACHES, *_OF_A_FIT)) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _keep(self, classes: list[Any], names: list[str], weights: PairValues) -> None:
        self._names = names
        self._states, self._table = weights.packed(np.float64)
        self._classes = classes  # last, since another thread takes it to mean that all are there

    def __sklearn_is_fitted__(self) -> bool:
        """A model that has not been fitted stands for its file, unless that is missing or empty."""
        if hasattr(self, "_classes"):
            return True
        path = self.model_filename
        return path is not None and os.path.isfile(path) and os.path.getsize(path) > 0

    def _require_weights(self) -> None:
        if hasattr(self, "_classes"):
            return
        if self.model_filename is not None:
            classes, names, *weights = read_model(self.model_filename)
            self._keep(classes, names, PairValues(*weights))
        check_is_fitted(self)

    def __getstate__(self) -> State:
        """A pickle holds the weights of a file, and so does not depend on that.

        A file that cannot be read is no reason to stop, since a fit may be about to replace it.
        """
        with suppress(OSError, ValueError):
            self._require_weights()
        return super().__getstate__()

    def set_params(self: Self, **params: Any) -> Self:
        """Set parameters. ``forbidden_pairs`` needs no new fit.

        A model that was opened from a file, and not fitted, also heeds a new ``model_filename`` or
        ``class_weight``.
        """
        if not self._was_trained:
            is_moved = params.get("model_filename") not in (None, self.model_filename)
            self._forget((*_LEARNED, *_CACHES) if is_moved else _CACHES)
        return super().set_params(**params)

    @cached_property
    def _free_model(self) -> ChainModel:
        self._require_weights()
        values = PairValues.unpacked(self._states, self._table)
        weights = ChainWeights(self._classes, self._names, *values).without_zeros()
        if self._was_trained:
            return ChainModel(weights, self._class_weight)
        settings = read_settings(vars(self))
        class_weight = settings.weigh_classes(self._classes, None) if settings.is_crf else None
        return ChainModel(weights, class_weight)

    @property
    def _model(self) -> ChainModel:
        """The model under the present ``forbidden_pairs``, which are read again if they change."""
        pairs = self.forbidden_pairs
        if pairs is None:
            return self._free_model
        seen, model = self.__dict__.get("_ruled_model", ((), None))
        is_same = np.iterable(pairs) and len(seen) == operator.length_hint(pairs)
        if model is None or not (is_same and all(map(operator.is_, seen, pairs))):
            check_forbidden_pairs(pairs)
            model = self._free_model.under(read_rules(pairs, object_array(self._classes)))
            self._ruled_model = tuple(pairs), model
        return model

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger()

    def predict(self, X: Any) -> list[list[Any]]:
        """Return the likeliest tagging of each sentence that meets ``forbidden_pairs``.

        The result is a list of lists. It can also be indexed by a mask or by a list of positions,
        and ``cross_val_predict`` can join it to others.
        """
        model = self._model
        return BySentence(flatten(map(model.labels, model.in_chunks(X))))

    def predict_single(self, xseq: Any) -> list[Any]:
        """Return the likeliest tagging of one sentence."""
        model = self._model
        return model.labels(self._tagger._take(model, xseq))[0]

    def predict_marginals(
        self, X: Any, *, constrained: bool = False
    ) -> list[list[dict[Any, float]]]:
        """Return a dict of each label's probability, for each token of each sentence.

        If ``constrained``, they are the probabilities given that ``forbidden_pairs`` is met.
        """
        model = self._model
        check_flag("constrained", constrained)
        chunks = (model.marginals(scored, constrained) for scored in model.in_chunks(X))
        return BySentence(flatten(chunks))

    def predict_marginals_single(
        self, xseq: Any, *, constrained: bool = False
    ) -> list[dict[Any, float]]:
        """Do as :meth:`predict_marginals` does, for one sentence."""
        model = self._model
        check_flag("constrained", constrained)
        return model.marginals(self._tagger._take(model, xseq), constrained)[0]

    def predict_top_k(self, X: Any, k: int) -> tuple[list[list[list[Any]]], list[list[float]]]:
        """Find each sentence's k likeliest taggings that meet ``forbidden_pairs``, best first.

        A CRF's ``class_weight`` is ignored.

        Returns
        -------
        taggings : list
            For each sentence, a list of k distinct taggings, or of all if it has fewer.
        scores : list
            For each sentence, a list of those taggings' sums of weights. They differ from the
            logarithms of the probabilities by a constant; :meth:`labelling_log_proba` gives those.
        """
        k = check_integer("k", k)
        model = self._model
        found = flatten(model.top_k(scored, k) for scored in model.in_chunks(X))
        return BySentence(pair[0] for pair in found), BySentence(pair[1] for pair in found)

    def labelling_log_proba(self, X: Any, y: Any) -> list[float]:
        """Return the log probability of each sentence's whole tagging; −∞ if a label is unknown.

        Like the marginals, it is a fitted probability only for ``"lbfgs"`` and ``"l2sgd"``.
        ``forbidden_pairs`` and ``class_weight`` are ignored.
        """
        model, taggings = self._free_model, list(each_tagging(y, "y"))
        sentences = [sentence for sentence, _ in each_sentence(X)]
        check_lengths(list(map(len, sentences)), "X", taggings, "y")
        for index, labels in enumerate(taggings):
            require_complete(labels, f"y[{index}]")
        remaining = iter(taggings)
        return flatten(model.log_proba(scored, remaining) for scored in model.in_chunks(sentences))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy over the labelled tokens. ``sample_weight`` is for the sentences."""
        return flat_accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def save(self, path: FilePath) -> None:
        """Write the model in CRFsuite's format, which python-crfsuite and :class:`Tagger` open.

        The file has the weights alone, and its labels are strings. A forbidden pair of labels gets
        a weight of −1,000,000. A rule for the first or the last label has no place in the file, nor
        has a CRF's ``class_weight``; those are left out with a warning.
        """
        model = self._model
        weights, rules = model.weights, model.rules
        if rules is not None:
            transitions = np.where(rules.pairs, _FORBIDDEN, weights.transitions)
            weights = weights._replace(transitions=transitions)
        write_model(weights, path)
        if rules is not None and (rules.starts.any() or rules.ends.any()):
            warn(
                "CRFsuite's format has no rules for the first or the last label, so the file keeps "
                "only those forbidden_pairs that name two labels."
            )
        if model.class_weight is not None:
            warn(
                "CRFsuite's format has no place for class_weight, so the file tags as the "
                "unweighted model does. CRF(model_filename=..., class_weight={...}) weighs it."
            )

    def _fitted(self, read: Callable[[], Any]) -> Any:
        if not self.__sklearn_is_fitted__():
            return None
        self._require_weights()
        return read()

    @property
    def classes_(self) -> list[Any] | None:
        """The labels, in order of first appearance. This and those below are None before a fit."""
        return self._fitted(lambda: list(self._classes))

    @property
    def attributes_(self) -> list[str] | None:
        """The features that have a weight other than 0."""
        return self._fitted(lambda: list(self._free_model.weights.names))

    @property
    def num_attributes_(self) -> int | None:
        """The length of ``attributes_``."""
        return self._fitted(lambda: len(self._free_model.weights.names))

    @property
    def state_features_(self) -> dict[tuple[str, Any], float] | None:
        """The weights other than 0, by (feature, label)."""
        return self._fitted(lambda: self._weights_by_pair[0])

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float] | None:
        """The weights other than 0, by (label, next label)."""
        return self._fitted(lambda: self._weights_by_pair[1])

    @cached_property
    def _weights_by_pair(self) -> tuple[dict, dict]:
        weights = self._free_model.weights
        return weights.state_features(), weights.transition_features()

    @property
    def size_(self) -> int | None:
        """The bytes of the model's pickle."""
        return self._fitted(lambda: len(pickle.dumps(self)))

    @property
    def tagger_(self) -> Tagger | None:
        """A :class:`Tagger` with this model. The methods for a single sentence also ``set`` it."""
        return self._fitted(lambda: self._tagger._with_model(self._model))

    @property
    def training_log_(self) -> SimpleNamespace | None:
        """Has ``iterations`` and ``last_iteration``: dicts of ``num``, ``loss`` and ``time``.

        It is None for a model that was opened from a file.
        """
        if not self._was_trained:
            return None
        history = self.history_
        columns = history["iteration"], history["objective"], np.diff(history["time"], prepend=0)
        rows = zip(*(column.tolist() for column in columns))
        steps = [dict(zip(("num", "loss", "time"), row)) for row in rows]
        steps[-1]["active_features"] = len(self._states[0]) + int(np.count_nonzero(self._table))
        if self._accuracy is not None:
            steps[-1]["item_accuracy_float"] = self._accuracy
        return SimpleNamespace(iterations=steps, last_iteration=steps[-1])
