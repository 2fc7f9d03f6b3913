"""
Kernels on chains of digits
===========================

Read noisy handwritten digits that mostly count upwards. The chain supplies the order, and a kernel
a better reading of each image. The images are scikit-learn's digits.
"""

import matplotlib.pyplot as plt

from skstruct import Graph, StableM3NClassifierCV
from skstruct.datasets import make_digit_chains
from skstruct.plotting import PairwiseDisplay

X, y = make_digit_chains(200, noise=0.3, random_state=0)
digits = [Graph(chain) for chain in X]

for kernel in ["linear", "rbf"]:
    model = StableM3NClassifierCV([0.03, 0.3, 3], [0], cv=3, kernel=kernel, tol=1e-2)
    alone = 1 - model.fit(digits[:100], y[:100]).score(digits[100:], y[100:])
    chained = 1 - model.fit(X[:100], y[:100]).score(X[100:], y[100:])
    print(f"{kernel} kernel: error {chained:.3f} on chains, {alone:.3f} without edges")

# %%
# The kernel acts on nodes alone, so the table of label pairs can still be read: it has learned to
# count.

PairwiseDisplay.from_estimator(model)
plt.show()
