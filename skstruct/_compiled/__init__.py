"""Compiled loops. They trust their indices, allocate nothing and release the GIL.
No index may be negative.

A vector of K label scores is padded to ``padded(K)`` entries, and a table of label pairs is K
such rows laid end to end, so that every loop runs over whole SIMD registers.
"""
