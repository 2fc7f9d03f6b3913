"""Max-margin Markov networks and conditional random fields for scikit-learn."""

from skstruct import crfsuite as crfsuite
from skstruct._estimators.crf import CRFClassifier
from skstruct._estimators.egt import EGTM3NClassifier
from skstruct._estimators.latent import LatentClassifier
from skstruct._estimators.multi_label import MultiLabelClassifier
from skstruct._estimators.search import StableM3NClassifierCV
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.transductive import TransductiveClassifier
from skstruct._install import build_info, precompile
from skstruct.graph import Graph

__version__ = "0.1.0"

__all__ = [
    "CRFClassifier",
    "EGTM3NClassifier",
    "Graph",
    "LatentClassifier",
    "MultiLabelClassifier",
    "StableM3NClassifier",
    "StableM3NClassifierCV",
    "TransductiveClassifier",
    "build_info",
    "precompile",
]
