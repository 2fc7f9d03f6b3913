"""A data term whose sums run over the partitions of a Dask bag."""
