"""Measure how far a change at one node spreads, and how that varies with kappa."""

from __future__ import annotations

import numbers
from collections.abc import Generator
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from skstruct._data import frames
from skstruct._data.labels import flatten_labels
from skstruct._data.rows import count_rows, stack_rows, take_rows
from skstruct._data.samples import as_graphs, is_table, locate, starts_of
from skstruct._estimators.unwrap import refuse_multi_label, unwrap
from skstruct._estimators.wrapper import Wrapper
from skstruct._utils.parameters import check_integer, check_number
from skstruct._utils.types import Seed
from skstruct.graph import Graph
from skstruct.metrics import node_accuracy
from skstruct.model_selection import TrainOnOneGroup, _one_graph
from skstruct.preprocessing import EdgeTransformer, NodeTransformer

__all__ = ["collective_stability", "stability_curve"]

_BATCH_VALUES = 4_000_000  # about how many numbers the graphs of one predict_proba call may hold
_KAPPAS = tuple(step / 4 for step in range(17))


def _choose_nodes(nodes: Any, n_nodes: int, rng: np.random.RandomState) -> np.ndarray:
    if nodes is None or isinstance(nodes, numbers.Number):
        count = n_nodes if nodes is None else min(check_integer("nodes", nodes), n_nodes)
        return np.sort(rng.choice(n_nodes, count, replace=False))
    nodes = np.array(nodes)
    valid = nodes.ndim == 1 and nodes.size and nodes.dtype.kind in "iu"
    if not valid or nodes.min() < 0 or nodes.max() >= n_nodes:
        raise ValueError(f"nodes must be a count, or a list of numbers from 0 to {n_nodes - 1}.")
    return nodes


def _choose_replacements(
    graph: Graph, nodes: np.ndarray, replacements: Any, rng: np.random.RandomState
) -> tuple[Any, np.ndarray]:
    """Return rows that start with the graph's own, and which of them to try at each node."""
    n_nodes, features = graph.n_nodes, graph.features
    if isinstance(replacements, numbers.Number):
        count = min(check_integer("replacements", replacements), n_nodes - 1)
        if not count:
            raise ValueError(
                "The graph has no other node to take features from: pass replacements."
            )
        steps = np.random.default_rng(rng.randint(2**31 - 1))
        ahead = [1 + steps.choice(n_nodes - 1, count, replace=False) for _ in nodes]
        return features, (nodes[:, None] + ahead) % n_nodes
    count = count_rows(replacements, "replacements")
    shape = getattr(features, "shape", ())
    if not count or (len(shape) > 1 and np.shape(replacements)[1:] != shape[1:]):
        raise ValueError(
            f"replacements has shape {np.shape(replacements)}, but must hold one or more rows like "
            "those of graph.features."
        )
    if frames.is_frame(features):
        names = frames.names(features)
        if not frames.is_frame(replacements):
            replacements = frames.make_frame(replacements, names, frames.library(features))
        if set(frames.names(replacements)) != set(names):
            raise ValueError("replacements must have the same column names as graph.features.")
        replacements = replacements[names]
    return stack_rows([features, replacements]), np.tile(
        n_nodes + np.arange(count), (len(nodes), 1)
    )


def _transform_once(steps: list[Any], graph: Graph) -> tuple[list[Any], Graph]:
    """Apply the leading row-wise steps, which would give every copy the same rows."""
    while steps and isinstance(steps[0], (NodeTransformer, EdgeTransformer)):
        graph = steps[0].transform([graph])[0]
        steps = steps[1:]
    return steps, graph


def _count_values(rows: Any) -> int:
    if rows is None or sp.issparse(rows):
        return 0 if rows is None else 2 * rows.nnz
    return int(np.prod(rows.shape)) if len(getattr(rows, "shape", ())) > 1 else 1000 * len(rows)


def collective_stability(
    estimator: BaseEstimator,
    graph: Any,
    *,
    nodes: Any = 50,
    replacements: Any = 3,
    random_state: Seed = None,
) -> Bunch:
    """Measure how much all the marginals move when one node's features are replaced.

    Each trial replaces the features of one node, infers again, and takes the L1 distance between
    the old and the new node marginals, summed over the graph. Flipping one label costs 2.

    The uniform collective stability β of Huang et al. (2013) is the largest such change over all
    inputs, so ``max`` is a lower estimate of it. Under QP inference no change exceeds
    √(nK)·‖Δθ‖₂ / (2κ), for n nodes, K classes and a change Δθ in the potentials.

    Parameters
    ----------
    estimator : fitted estimator or pipeline
        It must have ``predict_proba``, and label graphs. The labels of a multi-label model share
        one row of features, so no node of it can be changed alone.
    graph : Graph
        The graph to change, in the form that the estimator takes. It is left as it is.
    nodes : int, array-like of int or None, default=50
        How many nodes to sample (at most all), or which nodes to change. None means all.
    replacements : int or rows like those of ``graph.features``, default=3
        How many other nodes' features to try at each node (at most all), or the rows to try.
        Another node's offsets come with its features.
    random_state : int, RandomState instance or None, default=None
        Controls the sampling.

    Returns
    -------
    result : :class:`~sklearn.utils.Bunch`
        ``changes`` of shape (n_changed_nodes, n_replacements); ``nodes``, the node of each row;
        and the ``max`` and ``mean`` of the changes.

    Examples
    --------
    >>> from skstruct import Graph, StableM3NClassifier
    >>> graph = Graph.chain([[-1.0], [-0.5], [0.5], [1.0]])
    >>> model = StableM3NClassifier(kappa=1.0).fit([graph], [[0, 0, 1, 1]])
    >>> collective_stability(model, graph, random_state=0).changes.shape
    (4, 3)
    """
    steps, model = unwrap(estimator, "predict_proba")
    refuse_multi_label(model)
    graph = _one_graph(graph)
    rng = check_random_state(random_state)
    if not (n_nodes := graph.n_nodes):
        raise ValueError("The graph has no nodes, so there is none to change.")
    before = estimator.predict_proba([graph])[0]
    nodes = _choose_nodes(nodes, n_nodes, rng)
    rows, sources = _choose_replacements(graph, nodes, replacements, rng)
    steps, pool = _transform_once(steps, graph.replace(features=rows))

    def changed(node: int, source: int) -> Graph:
        index = np.arange(n_nodes)
        index[node] = source
        offsets = graph.offsets
        if offsets is not None and source < n_nodes:
            offsets = take_rows(offsets, index)
        return pool.replace(features=take_rows(pool.features, index), offsets=offsets)

    size = before.size + graph.n_edges * before.shape[1] ** 2
    size += _count_values(pool.features) + _count_values(pool.edge_features)
    step = max(1, _BATCH_VALUES // size)
    trials = list(zip(np.repeat(nodes, sources.shape[1]), sources.ravel()))
    changes = np.empty(len(trials))
    for start in range(0, len(trials), step):
        copies = [changed(*trial) for trial in trials[start : start + step]]
        for transformer in steps:
            copies = transformer.transform(copies)
        after = model.predict_proba(copies)
        changes[start : start + step] = [np.abs(marginals - before).sum() for marginals in after]
    return Bunch(
        changes=changes.reshape(sources.shape),
        nodes=nodes,
        max=float(changes.max()),
        mean=float(changes.mean()),
    )


def _unfitted(estimator: BaseEstimator) -> tuple[Any, Any]:
    """Return an unfitted copy of a model, and the classifier within that copy that has C."""
    if isinstance(estimator, FrozenEstimator):
        return _unfitted(estimator.estimator)
    model = inner = clone(estimator)
    if isinstance(model, Pipeline):
        last, inner = _unfitted(model[-1])
        model.steps[-1] = (model.steps[-1][0], last)
    elif isinstance(model, Wrapper):
        refuse_multi_label(model)
        inner = model._new_estimator()
        model = inner if model._fits_plainly else model.set_params(estimator=inner)
    return model, inner


def _largest_change(model: BaseEstimator, graphs: list[Graph], n_trials: int, seed: int) -> float:
    """Spread the trials over the nodes of all graphs that have a second node to copy from."""
    rng = np.random.RandomState(seed)
    starts = starts_of([graph.n_nodes if graph.n_nodes > 1 else 0 for graph in graphs])
    places = np.array([locate(starts, node) for node in _choose_nodes(n_trials, starts[-1], rng)])
    changes = [
        collective_stability(
            model,
            graphs[index],
            nodes=places[places[:, 0] == index, 1],
            replacements=1,
            random_state=rng,
        ).max
        for index in np.unique(places.reshape(-1, 2)[:, 0])
    ]
    return max(changes, default=np.nan)


def _run_fold(
    estimator: BaseEstimator,
    setting: dict[str, float],
    train: Any,
    test: Any,
    n_trials: int,
    seed: int,
) -> list[float]:
    model, inner = _unfitted(estimator)
    inner.set_params(**setting)
    model.fit(*train)
    errors = [1 - node_accuracy(y, model.predict(X), X=X) for X, y in (train, test)]
    return [*errors, _largest_change(model, test[0], n_trials, seed) if n_trials else np.nan]


def _grid(name: str, values: Any, above: float | None = None) -> np.ndarray:
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of one or more numbers; got {values!r}.")
    return np.array([check_number(f"{name}[{i}]", v, above=above) for i, v in enumerate(values)])


def _trace_curve(
    estimator: BaseEstimator,
    X: Any,
    y: Any,
    *,
    Cs: Any,
    kappas: Any,
    n_trials: int,
    n_jobs: int | None,
    random_state: Seed,
    verbose: int,
    cv: Any = None,
    groups: Any = None,
) -> Generator[tuple[Bunch, tuple[int, int]], None, None]:
    """Fill in a curve point by point. Yield it, NaN where unfinished, with each new position."""
    if is_table(X):
        raise ValueError("X is a plain table, but stability concerns linked nodes: pass graphs.")
    graphs, labels = as_graphs(X), list(y)
    flatten_labels(labels, [graph.n_nodes for graph in graphs])
    _, model = _unfitted(estimator)
    parameters = model.get_params(deep=False)
    if "C" not in parameters or (kappas is not None and "kappa" not in parameters):
        name, cure = (
            ("kappa", "leave kappas out") if "C" in parameters else ("C", "pass a classifier")
        )
        raise ValueError(f"{type(model).__name__} has no parameter {name} to vary: {cure}.")
    Cs = _grid("Cs", [parameters["C"]] if Cs is None else Cs, above=0)
    if "kappa" in parameters:
        kappas = _grid("kappas", _KAPPAS if kappas is None else kappas)
    n_trials = check_integer("n_trials", n_trials, least=0)
    splitter = TrainOnOneGroup() if cv is None else check_cv(cv)
    folds = [
        [([graphs[i] for i in side], [labels[i] for i in side]) for side in split]
        for split in splitter.split(graphs, labels, groups)
    ]
    # Every setting meets the same changes, so that differences between settings are not noise.
    seeds = check_random_state(random_state).randint(2**31 - 1, size=len(folds))
    rows = [{}] if kappas is None else [{"kappa": kappa} for kappa in kappas.tolist()]
    results = np.full((3, len(Cs), len(rows), len(folds)), np.nan)
    outcomes = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(_run_fold)(estimator, {"C": C, **row}, train, test, n_trials, seed)
        for C, row, ((train, test), seed) in product(Cs.tolist(), rows, zip(folds, seeds))
    )
    with tqdm(total=results[0].size, unit="fit", disable=not verbose, leave=False) as bar:
        for outcome, (i, j, fold) in zip(outcomes, np.ndindex(results[0].shape)):
            results[:, i, j, fold] = outcome
            bar.update()
            if fold == len(folds) - 1:
                train_error, test_error, stability = results.mean(axis=-1)
                curve = Bunch(Cs=Cs, kappas=kappas, train_error=train_error, test_error=test_error)
                curve.difference = test_error - train_error
                curve.stability = stability if n_trials else None
                curve.fold_train_error, curve.fold_test_error = results[:2]
                yield curve, (i, j)


def stability_curve(
    estimator: BaseEstimator,
    X: Any,
    y: Any,
    *,
    Cs: Any = None,
    kappas: Any = None,
    cv: Any = None,
    groups: Any = None,
    n_trials: int = 20,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> Bunch:
    """Cross-validate the errors and the stability of a model over a grid of C and kappa.

    This is the experiment of Huang et al. (2013). Within a fold, errors are pooled over the nodes
    of the graphs on each side; the curve is the mean over folds.

    Parameters
    ----------
    estimator : estimator or pipeline
        ``C`` and ``kappa`` are set on a clone of it, of its last step, or of the estimator that a
        wrapper holds. A search or a ``DaskClassifier`` stands for its plain model, and a frozen
        estimator for the one within.
    X : sequence of Graph
        The graphs.
    y : sequence of array-like
        One array of labels for each graph.
    Cs : array-like of float, default=None
        The default is the estimator's own ``C``.
    kappas : array-like of float, default=None
        The default is 0 to 4 in steps of 0.25. A model without ``kappa`` gets a single column.
    cv : int, splitter or iterable of (train, test), default=None
        Splits the graphs. The default is :class:`~skstruct.model_selection.TrainOnOneGroup`.
    groups : array-like of shape (n_graphs,), default=None
        Passed to the splitter.
    n_trials : int, default=20
        How many test nodes a fold changes, one at a time, as in :func:`collective_stability`.
        Each costs an inference on one graph. 0 leaves stability unmeasured.
    n_jobs : int, default=None
        How many fits run at once.
    random_state : int, RandomState instance or None, default=None
        Picks the changes, which are the same for every setting.
    verbose : int, default=0
        If positive, show a progress bar on standard error.

    Returns
    -------
    curve : :class:`~sklearn.utils.Bunch`
        ``Cs`` and ``kappas`` (None for a model without kappa). Of shape (n_Cs, n_kappas):
        ``train_error``, ``test_error``, their ``difference``, and ``stability``, the mean of the
        folds' largest changes (smaller is more stable; None if unmeasured). Of shape
        (n_Cs, n_kappas, n_folds): ``fold_train_error`` and ``fold_test_error``.

    Examples
    --------
    >>> from skstruct import Graph, StableM3NClassifier
    >>> X = [Graph.chain([[-1.0], [-0.5], [0.5], [1.0]])] * 2
    >>> curve = stability_curve(StableM3NClassifier(), X, [[0, 0, 1, 1]] * 2, kappas=[0.1, 1])
    >>> curve.difference
    array([[0., 0.]])
    """
    options: dict[str, Any] = {
        "n_trials": n_trials,
        "random_state": random_state,
        "verbose": verbose,
    }
    for curve, _ in _trace_curve(  # noqa: B007
        estimator, X, y, Cs=Cs, kappas=kappas, cv=cv, groups=groups, n_jobs=n_jobs, **options
    ):
        pass
    return curve
