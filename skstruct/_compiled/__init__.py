"""Compiled loops. They trust their indices, allocate nothing and release the GIL.

No index may be negative. Shapes are written with n for the nodes of a batch, m for its edges and K
for the labels.

``padded K`` is K rounded up to a multiple of ``LANES``, so that every loop runs over whole SIMD
registers; an argument named ``width`` is this number. A vector of label scores has padded K
entries. A table of label pairs is K such rows laid end to end, so the pair (a, b) is found at a ·
padded K + b.

A *position* is a node's place in the order that an algorithm visits them. A *span* is a range of
items, given as its first and one past its last. ``interrupted`` is a flag of shape (1,), which
another thread sets on Ctrl-C.
"""
