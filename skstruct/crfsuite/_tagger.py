"""python-crfsuite's tagger."""

from __future__ import annotations

import math
from contextlib import closing
from types import SimpleNamespace
from typing import Any

from skstruct._utils.stored import publish
from skstruct.crfsuite._decoding import ChainModel, Scored
from skstruct.crfsuite._files.model import FilePath, as_path, parse_model, read_model
from skstruct.crfsuite._labels import check_length, read_tagging, require_complete


class Tagger:
    """Tags one sentence at a time with a model file, as python-crfsuite's ``Tagger`` does.

    It keeps the last sentence that it was given, and :meth:`probability` and :meth:`marginal` are
    about that one. Threads may share a tagger as long as they only call ``tag(xseq)``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skstruct.crfsuite import CRF, Tagger
    >>> sentence = [{"word": "Quito"}, {"word": "wakes"}]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "places.crfsuite")
    ...     CRF().fit([sentence], [["B-LOC", "O"]]).save(path)
    ...     tagger = Tagger()
    ...     _ = tagger.open(path)
    >>> tagger.tag(sentence), tagger.marginal("B-LOC", 0) > 0.5
    (['B-LOC', 'O'], True)
    """

    _opened: ChainModel | None = None
    _scored: Scored | None = None
    _marginals: list[dict[Any, float]] | None = None

    def _use(self, model: ChainModel | None, scored: Scored | None = None) -> None:
        self._opened = model
        self._scored = scored
        self._marginals = None

    def _with_model(self, model: ChainModel) -> Tagger:
        """Take a model, and keep the sentence. Its scores must be those of the same weights."""
        self._opened = model
        return self

    def _take(self, model: ChainModel, xseq: Any) -> Scored:
        """Take a model and a sentence, and return its scores, which no other thread can replace."""
        scored = model.score_one(xseq)
        self._use(model, scored)
        return scored

    @property
    def _model(self) -> ChainModel:
        if self._opened is None:
            raise ValueError("The tagger is not opened. Call open with the name of a model file.")
        return self._opened

    @property
    def _sentence(self) -> Scored:
        return self._scored or self._model.score_one([])

    def open(self, name: FilePath) -> closing[Tagger]:
        """Read a model file, and return a context manager that closes the tagger at its end.

        A damaged file is a ``ValueError``, and leaves the tagger as it was.
        """
        self._use(ChainModel(read_model(name)))
        return closing(self)

    def open_inmemory(self, value: bytes) -> closing[Tagger]:
        """Do as :meth:`open` does, given the bytes of a model file."""
        self._use(ChainModel(parse_model(bytes(memoryview(value)), "The model in memory")))
        return closing(self)

    def close(self) -> None:
        """Let go of the model."""
        self._use(None)

    def labels(self) -> list[Any]:
        """Return the model's labels."""
        return list(self._model.classes)

    def set(self, xseq: Any) -> None:
        """Take a sentence, which is a list of tokens; see :class:`CRF` for their forms."""
        self._take(self._model, xseq)

    def tag(self, xseq: Any = None) -> list[Any]:
        """Return the likeliest tagging of a sentence, by default the last one."""
        model = self._model
        return model.labels(self._sentence if xseq is None else self._take(model, xseq))[0]

    def probability(self, yseq: Any) -> float:
        """Return the probability of a tagging of the last sentence; 0 if a label is unknown."""
        scored, labels = self._sentence, read_tagging(yseq, "yseq")
        check_length(scored.sizes[0], "xseq", labels, "yseq")
        require_complete(labels, "yseq")
        return math.exp(self._model.log_proba(scored, [labels])[0])

    def marginal(self, y: Any, pos: int) -> float:
        """Return the probability that token ``pos`` of the last sentence has the label y."""
        marginals = self._marginals or self._model.marginals(self._sentence)[0]
        self._marginals = marginals
        if not -len(marginals) <= pos < len(marginals):
            raise IndexError(f"pos is {pos}, but the sentence has {len(marginals)} tokens.")
        if y not in marginals[pos]:
            raise KeyError(f"{y!r} is not among the model's labels {self.labels()}.")
        return marginals[pos][y]

    def info(self) -> SimpleNamespace:
        """Return the model's contents, as five dicts.

        ``state_features`` has the weights by (feature, label), and ``transitions`` has them by
        (label, next label). ``labels`` and ``attributes`` give each name its number, and ``header``
        has ``num_labels`` and ``num_attrs``; those numbers are strings, as in python-crfsuite.
        """
        weights = self._model.weights
        return SimpleNamespace(
            header={"num_labels": str(len(weights.classes)), "num_attrs": str(len(weights.names))},
            labels={label: str(index) for index, label in enumerate(weights.classes)},
            attributes={name: str(index) for index, name in enumerate(weights.names)},
            transitions=weights.transition_features(),
            state_features=weights.state_features(),
        )

    def dump(self, filename: FilePath | None = None) -> None:
        """Print :meth:`info` in the layout of CRFsuite's dump, or write it to a file in UTF-8."""
        info = self.info()
        sections = {
            "FILEHEADER": [f"{key}: {value}" for key, value in info.header.items()],
            "LABELS": [f"{number:>5}: {label}" for label, number in info.labels.items()],
            "ATTRIBUTES": [f"{number:>5}: {name}" for name, number in info.attributes.items()],
            "TRANSITIONS": [f"(1) {a} --> {b}: {w:f}" for (a, b), w in info.transitions.items()],
            "STATE_FEATURES": [
                f"(0) {name} --> {label}: {w:f}" for (name, label), w in info.state_features.items()
            ],
        }
        text = ""
        for title, lines in sections.items():
            text += f"{title} = {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n\n"
        if filename is None:
            print(text, end="")
        else:
            as_path(filename).write_text(text, "utf-8", "surrogateescape")


publish(Tagger, "skstruct.crfsuite")
