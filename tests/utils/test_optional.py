"""cvxopt is required only where it has wheels, and its absence is explained."""

import sys
from importlib.metadata import requires

import numpy as np
import pytest
from oracles import random_data
from packaging.requirements import Requirement

from skstruct import StableM3NClassifier
from skstruct.inference import QPInference


@pytest.mark.parametrize(
    "model",
    [StableM3NClassifier(solver="cutting-plane"), QPInference(engine="cvxopt")],
    ids=["solver", "engine"],
)
def test_each_use_of_a_missing_cvxopt_says_how_to_get_it(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxopt", None)
    with pytest.raises(ImportError, match=r"needs cvxopt.*conda install.*pip install cvxopt"):
        if isinstance(model, QPInference):
            model.solve(np.eye(2), [(0, 1)], np.eye(2), 1.0)
        else:
            model.fit(*random_data(0, "forest"))


@pytest.mark.parametrize(
    ("python", "system", "machine", "has_wheel"),
    [
        ("3.10", "linux", "x86_64", True),
        ("3.14", "linux", "aarch64", True),
        ("3.14", "win32", "AMD64", True),
        ("3.13", "darwin", "arm64", True),
        ("3.15", "linux", "x86_64", False),
        ("3.13", "win32", "ARM64", False),
    ],
)
def test_cvxopt_is_required_only_where_it_has_wheels(python, system, machine, has_wheel):
    [marker] = [r.marker for r in map(Requirement, requires("skstruct")) if r.name == "cvxopt"]
    platform = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    assert marker.evaluate(platform) == has_wheel
