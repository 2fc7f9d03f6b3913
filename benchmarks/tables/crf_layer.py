"""Time the CRF layer of skstruct.torch and that of pytorch-crf, each in a process."""

import math
from collections.abc import Iterator

from benchmarks.processes import Result, run_task
from benchmarks.report import Row, format_seconds

SHAPES = [(1, 30, 9), (32, 64, 9), (32, 128, 17), (32, 128, 50), (16, 512, 9), (16, 64, 217)]


def compare(ours: Result, peer: Result, work: str) -> str:
    """Give the ratio of two times, and the times."""
    times = " / ".join(format_seconds(side[work]) for side in (ours, peer))
    return f"**{peer[work] / ours[work]:.0f}×**: {times}"


def crf_layer() -> Iterator[Row]:
    """Time skstruct.torch.CRF beside pytorch-crf, in training and in decoding."""
    task = "peers.run_torch.measure"
    for batch, length, n_tags in SHAPES:
        shape = {"batch": batch, "length": length, "n_tags": n_tags}
        peer = run_task(task, peer="pytorch-crf", package="torchcrf", **shape)
        ours = run_task(task, package="skstruct.torch", **shape)
        if not math.isclose(ours["loss"], peer["loss"], rel_tol=1e-5):
            raise RuntimeError(f"The losses differ at {shape}: {ours['loss']}, {peer['loss']}.")
        if ours["taggings"] != peer["taggings"]:
            raise RuntimeError(f"The decoded tags differ at {shape}.")
        yield {
            "Batch": batch,
            "Length": length,
            "Tags": n_tags,
            "Forward and backward": compare(ours, peer, "training"),
            "Decoding": compare(ours, peer, "decoding"),
        }
