"""Inference over a whole batch of graphs, repeated as the potentials change."""
