"""Structured losses and a CRF layer for PyTorch, which nothing else in the package imports."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"skstruct.torch needs PyTorch, which could not be imported ({error}). Get it with "
        "`pip install torch`.",
        name="torch",
    ) from error

from skstruct._utils.stored import publish as _publish
from skstruct.torch._crf import CRF
from skstruct.torch._functions import crf_loss, infer, m3n_loss

__all__ = ["CRF", "crf_loss", "infer", "m3n_loss"]

_publish(CRF, __name__)
