"""Exact inference on cycles: elimination, the search that it guides, and minimum cuts."""
