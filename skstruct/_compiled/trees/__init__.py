"""Exact message passing on trees."""
