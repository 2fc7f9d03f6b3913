"""An objective whose sums run over the partitions of a Dask bag."""
