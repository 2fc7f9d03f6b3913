"""PyTorch is optional, so the examples that need it are collected only where it is installed."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("torch") else ["skstruct/torch", "doc/guide/neural.rst"]
