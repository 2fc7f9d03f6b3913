"""Validation: every accepted X and y is recognised, checked and flattened here."""
