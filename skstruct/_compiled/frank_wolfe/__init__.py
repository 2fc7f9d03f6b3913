"""Pairwise Frank-Wolfe on trees, for inference and for learning."""
