"""Block-coordinate ADMM, for inference and for learning."""
