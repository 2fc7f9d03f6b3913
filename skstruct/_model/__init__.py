"""The objective and its parts, and predictions from its weights."""
