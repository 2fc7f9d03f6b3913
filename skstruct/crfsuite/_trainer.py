"""python-crfsuite's trainer."""

from __future__ import annotations

import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from skstruct._utils.parameters import check_integer, check_option
from skstruct._utils.stored import publish
from skstruct.crfsuite._corpus import Corpus
from skstruct.crfsuite._crf import CRF
from skstruct.crfsuite._files.model import FilePath, check_writable
from skstruct.crfsuite._labels import read_tagging
from skstruct.crfsuite._sentences import as_sentence
from skstruct.crfsuite._settings import read_algorithm, read_settings


class _Parameter(NamedTuple):
    algorithms: str  # those that take it, or "" for all
    argument: str | None  # the parameter of ``CRF`` that it sets, or None if it has no effect
    default: bool | int | float | str | None  # None if it depends on the algorithm


_PARAMETERS = {
    "feature.minfreq": _Parameter("", "min_freq", 0.0),
    "feature.possible_states": _Parameter("", "all_possible_states", False),
    "feature.possible_transitions": _Parameter("", "all_possible_transitions", False),
    "c1": _Parameter("lbfgs", "c1", 0.0),
    "c2": _Parameter("lbfgs l2sgd", "c2", 1.0),
    "c": _Parameter("pa", "c", 1.0),
    "max_iterations": _Parameter("", "max_iterations", None),
    "epsilon": _Parameter("lbfgs ap pa arow", "epsilon", None),
    "period": _Parameter("lbfgs l2sgd", "period", 10),
    "delta": _Parameter("lbfgs l2sgd", "delta", 1e-5),
    "num_memories": _Parameter("lbfgs", None, 6),
    "linesearch": _Parameter("lbfgs", None, "MoreThuente"),
    "max_linesearch": _Parameter("lbfgs", None, 20),
    "calibration.eta": _Parameter("l2sgd", None, 0.1),
    "calibration.rate": _Parameter("l2sgd", None, 2.0),
    "calibration.samples": _Parameter("l2sgd", None, 1000.0),
    "calibration.candidates": _Parameter("l2sgd", None, 10),
    "calibration.max_trials": _Parameter("l2sgd", None, 20),
    "type": _Parameter("pa", None, 1),
    "error_sensitive": _Parameter("pa", None, True),
    "averaging": _Parameter("pa", None, True),
    "variance": _Parameter("arow", None, 1.0),
    "gamma": _Parameter("arow", None, 1.0),
}


def _converted(name: str, value: Any, kind: type) -> Any:
    """Give a value its parameter's type. CRFsuite takes every value as text, so text serves too."""
    if kind is str:
        return str(value)
    try:
        return kind(float(value))
    except (TypeError, ValueError, OverflowError):
        wanted = "a boolean, 1 or 0" if kind is bool else "a finite number"
        raise ValueError(f"The parameter {name} must be {wanted}; got {value!r}.") from None


class Trainer:
    """Collects sentences and writes a model file, as python-crfsuite's ``Trainer`` does.

    It trains the model of :class:`CRF`, whose parameters it has under CRFsuite's own names.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}, default="lbfgs"
    params : dict, default=None
        See :meth:`params` for the names.
    verbose : bool, default=True
        Show a progress bar, and then hand the log to the methods whose names start with ``on_``.

    Attributes
    ----------
    logparser : object
        After :meth:`train`, it has ``iterations`` and ``last_iteration``, as
        :attr:`CRF.training_log_` does.

    Examples
    --------
    >>> from skstruct.crfsuite import Trainer
    >>> trainer = Trainer(params={"c2": 0.1}, verbose=False)
    >>> trainer.append([{"word": "Quito"}, {"word": "wakes"}], ["B-LOC", "O"])
    >>> trainer.train("")  # the name of a file, or "" for none
    >>> trainer.logparser.last_iteration["active_features"]
    3
    """

    logparser: SimpleNamespace | None = None

    def __init__(
        self,
        algorithm: str | None = None,
        params: Mapping[str, Any] | None = None,
        verbose: bool = True,
    ) -> None:
        self.verbose = verbose
        self.clear()
        self.select("lbfgs" if algorithm is None else algorithm)
        self.set_params(params or {})

    def clear(self) -> None:
        """Remove all the sentences."""
        self._corpus = Corpus()
        self._groups: list[int] = []

    def append(self, xseq: Any, yseq: Any, group: int = 0) -> None:
        """Encode a sentence and its labels; see :meth:`CRF.fit`. ``group`` is for a holdout."""
        group = check_integer("group", group, least=-(2**31))
        self._corpus.append(as_sentence(xseq, "xseq"), "xseq", read_tagging(yseq, "yseq"), "yseq")
        self._groups.append(group)

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Choose the algorithm, and give all its parameters their defaults."""
        check_option("type", type, ["crf1d"])
        self._algorithm = read_algorithm(algorithm)
        settings = read_settings({"algorithm": self._algorithm})
        defaults = {"max_iterations": settings.most_passes, "epsilon": settings.epsilon}
        self._defaults = {
            name: defaults.get(name, parameter.default)
            for name, parameter in _PARAMETERS.items()
            if not parameter.algorithms or self._algorithm in parameter.algorithms.split()
        }
        self._given: dict[str, Any] = {}

    def params(self) -> list[str]:
        """Return the names of the algorithm's parameters."""
        return list(self._defaults)

    def get(self, name: str) -> Any:
        """Return the value of a parameter."""
        if name not in self._defaults:
            raise ValueError(
                f"Parameter not found: {name!r}. Those of {self._algorithm!r} are {self.params()}."
            )
        return self._given.get(name, self._defaults[name])

    def get_params(self) -> dict[str, Any]:
        """Return the values of all the parameters, by name."""
        return self._defaults | self._given

    def set(self, name: str, value: Any) -> None:
        """Set a parameter."""
        self._given[name] = _converted(name, value, type(self.get(name)))

    def set_params(self, params: Mapping[str, Any]) -> None:
        """Set the parameters in a dict."""
        for name, value in params.items():
            self.set(name, value)

    def help(self, name: str) -> str:
        """Say what a parameter does here."""
        self.get(name)
        argument = _PARAMETERS[name].argument
        return f"See {argument} in skstruct.crfsuite.CRF." if argument else "It has no effect."

    def train(self, model: FilePath, holdout: int = -1) -> None:
        """Fit the sentences and write the model to a file, unless its name is empty.

        If ``holdout`` is 0 or more, the sentences of that group are left out, and scored at the end
        into ``logparser.last_iteration``.
        """
        began = time.perf_counter()
        arguments = {_PARAMETERS[name].argument: value for name, value in self._given.items()}
        crf = CRF(self._algorithm, verbose=self.verbose)
        crf.set_params(**{name: value for name, value in arguments.items() if name})
        settings = crf._settings()
        if model:
            check_writable(model)
        is_held_out = (np.array(self._groups, int) == holdout) & (holdout >= 0)
        chains = self._corpus.chains(1.0 * ~is_held_out, [])
        self._report("on_start", f"Training on {chains.data.batch.n_graphs:,} sentences.\n")
        crf._fit_chains(settings, chains, began)
        if is_held_out.any():
            crf._accuracy = crf.score(*self._corpus.sentences(is_held_out))
        if model:
            crf.save(model)
        self.logparser = log = crf.training_log_
        assert log is not None
        for info in log.iterations:
            line = ", ".join(f"{key}={value:g}" for key, value in info.items())
            self._report("on_iteration", f"{line}\n", info)
        self._report("on_end", f"The relative duality gap is {crf.duality_gap_:.2g}.\n")

    def _report(self, event: str, log: str, *details: object) -> None:
        self.message(log)
        if self.verbose:
            getattr(self, event)(log, *details)

    def message(self, message: str) -> None:
        """Receive each line of the log, whatever ``verbose`` is. A subclass may override this."""

    def on_start(self, log: str) -> None:
        """Print the first line of the log, before the fit."""
        print(log, end="")

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        """Print an iteration's line, after the fit. ``info`` is its item of ``logparser``."""
        print(log, end="")

    def on_end(self, log: str) -> None:
        """Print the last line of the log."""
        print(log, end="")


publish(Trainer, "skstruct.crfsuite")
