"""The list of tables.

A table is a function that yields its rows, each as a dict from column headings to cells. A row
with other headings starts a new part. The function may also yield a paragraph as a string, or a
matplotlib figure. Its name is the table's name, and ``--list`` shows its docstring's first line.
"""

TABLES = [
    "side_by_side.side_by_side",
    "side_by_side.side_by_side_exact",
    "tagging.tagging",
    "batches.batches",
    "crf_layer.crf_layer",
    "compilation.compilation",
    "scale.scale",
    "cluster.cluster",
    "solvers.solvers",
    "excessive_gap.excessive_gap",
    "convergence.convergence",
    "kernel.kernel",
    "second_order.second_order",
    "tuning.path_search",
    "tuning.one_school",
    "yeast.yeast",
    "latent.latent",
    "one_network.one_network",
]
