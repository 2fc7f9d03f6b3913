"""Put a value that was worked out in numpy into PyTorch's graph, with its gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import torch

from skstruct.torch._tensors import as_array, like

# Maps the gradient of the final loss at a value to its gradients at the inputs of that value.
Gradients = Callable[[np.ndarray], Sequence[np.ndarray]]
Function = TypeVar("Function", bound=Callable[..., Any])


def uncompiled(function: Function) -> Function:
    """Keep ``torch.compile`` out of a function, whose numpy it would redo in float32."""
    return cast(Function, torch.compiler.disable(function))


class _NoSecondDerivative(torch.autograd.Function):
    """Passes a gradient on as it is, and objects if that is differentiated in its turn.

    ``once_differentiable`` would often let the second derivative count as 0, without a word.
    """

    @staticmethod
    def forward(context: Any, gradient: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
        return gradient.clone()

    @staticmethod
    def backward(context: Any, *upstream: torch.Tensor) -> None:
        raise NotImplementedError(
            "The losses of skstruct.torch have no second derivative: their gradients are "
            "marginals, which are worked out outside PyTorch."
        )


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, value: np.ndarray, gradients: Gradients, *inputs: torch.Tensor
    ) -> torch.Tensor:
        context.gradients = gradients
        context.inputs = inputs  # their values are not read again, so they may change in place
        device = inputs[0].device
        if inputs[0].element_size() < 4 and torch.is_autocast_enabled(device.type):
            return torch.from_numpy(value).to(device, torch.float32)  # as PyTorch's own losses are
        return like(value, inputs[0])

    @staticmethod
    @uncompiled
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        arrays = context.gradients(as_array(upstream, "the gradient").astype(np.float64))
        found = list(map(like, arrays, context.inputs))
        if torch.is_grad_enabled():  # create_graph=True
            found = [_NoSecondDerivative.apply(part, upstream, *context.inputs) for part in found]
        return None, None, *found


def with_gradients(value: np.ndarray, gradients: Gradients, *inputs: torch.Tensor) -> torch.Tensor:
    """Return a value as a tensor like the first of the inputs, which it was worked out from."""
    return _KnownGradient.apply(np.asarray(value), gradients, *inputs)
