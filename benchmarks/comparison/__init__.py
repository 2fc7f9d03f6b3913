"""These modules measure each side of a side-by-side row, and check that the two agree."""
