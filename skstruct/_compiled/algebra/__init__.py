"""Arithmetic on vectors, tables and rows of features."""
