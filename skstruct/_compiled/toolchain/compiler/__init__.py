"""All that needs numba. It is imported by the build, and by an install that has no extension."""
