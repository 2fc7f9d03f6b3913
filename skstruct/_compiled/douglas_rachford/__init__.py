"""Douglas-Rachford splitting of the dual of LP and QP models.

The iterate is z, and ρ is the penalty of a node or an edge. One side takes z to marginals μ, each
on its own simplex. The other takes the reflection v = 2μ − z to consistent marginals y. Then z
moves by stride · (y − μ). R stands for the row sums or the column sums of an edge's v.
"""
