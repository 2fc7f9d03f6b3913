"""Transformers of graphs, for the steps of a pipeline before the model."""

from skstruct.preprocessing._links import EdgeFeatures
from skstruct.preprocessing._neighbours import NeighborFeatures
from skstruct.preprocessing._scores import NodeScores
from skstruct.preprocessing._wrappers import EdgeTransformer, NodeTransformer

__all__ = ["EdgeFeatures", "EdgeTransformer", "NeighborFeatures", "NodeScores", "NodeTransformer"]
