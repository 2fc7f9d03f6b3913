"""The estimators: they check parameters, pack the data, choose a solver and store the result."""
