"""Douglas-Rachford splitting of the dual, with the weights solved for in every sweep.

A few directions of the weights are shared by all nodes: the features' mean, the intercept and the
tables. A coordinate step pays their whole curvature, and a linear solve does not.
"""
