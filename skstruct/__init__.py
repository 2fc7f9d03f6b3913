"""Max-margin Markov networks and conditional random fields for scikit-learn."""

from skstruct.graph import Graph

__version__ = "0.1.0"

__all__ = ["Graph"]
