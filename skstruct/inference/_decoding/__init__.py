"""Labels from potentials: ties, constraints and search."""
