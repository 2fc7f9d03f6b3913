"""Exact inference on chains of order 2, in O(K³) a node."""
