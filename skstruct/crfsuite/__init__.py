"""The interfaces of sklearn-crfsuite and python-crfsuite: change the import, and keep the rest."""

from skstruct.crfsuite import metrics, scorers, utils
from skstruct.crfsuite._crf import CRF
from skstruct.crfsuite._sentences import ItemSequence
from skstruct.crfsuite._tagger import Tagger
from skstruct.crfsuite._trainer import Trainer

__all__ = ["CRF", "ItemSequence", "Tagger", "Trainer", "metrics", "scorers", "utils"]
