"""The weights: their layout in a vector, and the maps between them and the potentials."""
