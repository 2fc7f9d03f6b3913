"""The parts of the classifiers' docstrings that they share."""

from __future__ import annotations

import inspect
from typing import TypeVar

from skstruct._utils.stored import publish

T = TypeVar("T", bound=type)

_PARTS = {
    "<class_weight>": """\
class_weight : dict or "balanced", default=None
    While fitting, a node's loss and unary are scaled by its class's weight, and those of an edge
    or a clique by the largest of its nodes'; see :doc:`/methods`. On a table, that is what
    ``LinearSVC`` does.
cost_matrix : array-like of shape (n_classes, n_classes), default=None
    Entry ``[true, predicted]`` is the loss of one node, and so the margin that the true label
    should win by. It is in the order of ``classes_``, unless it is a pandas DataFrame that names
    the classes. The diagonal is 0, and by default every other entry is 1.
factor_cost : float, default=0.0
    The loss of each edge or clique whose labels are not all right, beside that of the nodes.""",
    "<shared>": """\
fit_intercept : bool, default=True
    Give each node a constant feature 1. Its weights are regularised like the others.
directed : bool, default=True
    If False, each table of label pairs equals its transpose, unless it is antisymmetric.
edge_constraints : str or list of {None, "symmetric", "antisymmetric", "attractive"}, default=None
    For each edge feature, or one name for all. The table equals its transpose, or minus its
    transpose. An attractive one is symmetric, with no entry below 0 on its diagonal and none above
    0 off it; its feature should not be negative.
forbidden_pairs : list of (label, label), default=None
    Pairs that :meth:`predict` never puts on an edge's source and target; it then finds the
    allowed labelling of highest score, as :class:`~skstruct.inference.ExactInference` does.
    ``(None, b)`` bans ``b`` on nodes with no incoming edge, and ``(a, None)`` bans ``a`` on those
    with no outgoing edge. A pair has a direction even if ``directed=False``; list both orders to
    ban both. :meth:`predict_top_k` heeds them too, and :meth:`predict_proba` if it is asked to.
kernel : {"linear", "poly", "rbf"} or callable, default="linear"
    The kernel on node features; see :class:`~skstruct.kernels.Kernel`.
gamma : {"scale", "auto"} or float, default="scale"
    The scale of ``"poly"`` and ``"rbf"``, as in ``SVC``.
degree : int, default=3
    The degree of ``"poly"``.
coef0 : float, default=1.0
    The constant of ``"poly"``.
edge_kernel : Kernel, default=None
    A :class:`~skstruct.kernels.Kernel` on edge features, so that an edge's table can be a nonlinear
    function of them. A search can vary its parameters, such as ``edge_kernel__gamma``.
cache_size : float, default=500
    The most memory for ``kernel``'s values, in MB, in fitting and in prediction.
max_iter : int, default=None
    The most iterations; by default, a limit that suits the solver.
warm_start : bool, default=False
    On the same data, go on from where the last fit ended, even with another C. On other data,
    or after unpickling, L-BFGS and cutting planes start from ``coef_`` and the rest afresh.
n_jobs : int, default=None
    Threads. None is 1 under every joblib backend, and -1 is one for each core.
random_state : int, RandomState or Generator, default=None
    Seeds the order in which ADMM and Frank-Wolfe visit the data. None is a fixed seed.
verbose : int, default=0
    Show a progress bar if positive.

Attributes
----------
classes_ : ndarray of shape (n_classes,)
coef_ : ndarray of shape (n_classes, n_features)
    With the linear kernel only. It is a sparse matrix after :meth:`sparsify`.
intercept_ : ndarray of shape (n_classes,)
pairwise_coef_ : ndarray of shape (n_tables, n_classes, n_classes)
    One table for each edge feature, or one in all. Rows are the source's labels.
dual_coef_ : ndarray of shape (n_classes, n_support)
    β, in place of ``coef_`` with any other kernel.
support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
    The features of the training nodes whose β is not zero.
gamma_ : float
    The value of ``gamma`` that such a kernel uses.
edge_dual_coef_ : ndarray of shape (n_edge_support, n_classes, n_classes)
    The edges' β, in place of ``pairwise_coef_`` with an ``edge_kernel``.
edge_support_vectors_ : ndarray or sparse matrix of shape (n_edge_support, n_edge_features)
    The features of the training edges that hold a β. Under the kernel, they span all the others.
edge_kernel_ : Kernel
    A copy of ``edge_kernel`` as it was in the fit.
clique_coef_ : ndarray of shape (n_tables, n_classes, ..., n_classes)
    Only if the graphs had cliques. One table for each clique feature, or one in all, with an axis
    for each node of a clique. ``directed`` and ``edge_constraints`` do not act on them.
n_clique_features_in_ : int
    Likewise; 0 if the cliques had no features.
objective_ : float
    A true upper bound on the objective at the fitted weights.
dual_objective_ : float
    A true lower bound on the least objective.
duality_gap_ : float
    ``(objective_ - dual_objective_) / objective_``, or 0 if offsets fit the labels so well that
    the objective is within rounding of 0.
n_iter_ : int
history_ : dict of ndarray
    ``"iteration"``, ``"time"`` in seconds, and the best ``"objective"`` and
    ``"dual_objective"`` so far, each time that the bounds were checked.
n_features_in_ : int
n_edge_features_in_ : int
    0 if the graphs had none.
feature_names_in_ : ndarray of shape (n_features,)
    Only if the features were DataFrames with string column names.""",
}


def public_classifier(cls: T) -> T:
    """Fill in the shared parts, and give the class the public path that stored models name."""
    text = inspect.cleandoc(cls.__doc__ or "")
    for mark, part in _PARTS.items():
        text = text.replace(mark, part)
    cls.__doc__ = text
    return publish(cls, "skstruct")
