"""From what a model is, and its data, to its fitted attributes."""
