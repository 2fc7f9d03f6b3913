"""Compile the loops into an extension while the wheel is built. None of this is installed."""
