"""Sparse weights over named features: reading tokens, scoring them, and the sums of a fit."""
