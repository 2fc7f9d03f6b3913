"""Time a CRF layer on random batches: that of pytorch-crf, or that of skstruct.torch."""

import importlib
from typing import Any

import torch

from benchmarks.measuring import best_time


def measure(package: str, batch: int, length: int, n_tags: int) -> dict[str, Any]:
    """Return the times of a training step and of decoding, with the results of both."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    emissions = torch.randn(batch, length, n_tags, requires_grad=True)
    tags = torch.randint(n_tags, (batch, length))
    mask = torch.arange(length) < torch.randint(length // 3, length + 1, (batch, 1))
    layer = importlib.import_module(package).CRF(n_tags, batch_first=True)
    for _, parameter in sorted(layer.named_parameters()):
        torch.nn.init.normal_(parameter)

    def step() -> float:
        emissions.grad = None
        layer.zero_grad()
        loss = -layer(emissions, tags, mask)
        loss.backward()
        return loss.item()

    training, loss = best_time(step, repeats=200, budget=3)
    with torch.no_grad():
        decoding, taggings = best_time(lambda: layer.decode(emissions, mask), 200, 3)
    return {"training": training, "decoding": decoding, "loss": loss, "taggings": taggings}
