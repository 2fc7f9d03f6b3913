"""Backends that maximise θ·μ − κΩ(μ) given potentials and edges."""

from skstruct._utils.stored import publish as _publish
from skstruct.inference._base import Inference
from skstruct.inference._lp import LPInference
from skstruct.inference._map import ExactInference
from skstruct.inference._qp import QPInference
from skstruct.inference._result import InferenceResult
from skstruct.inference._sum_product import SumProductInference

__all__ = [
    "ExactInference",
    "Inference",
    "InferenceResult",
    "LPInference",
    "QPInference",
    "SumProductInference",
]

for _name in __all__:
    _publish(globals()[_name], __name__)
