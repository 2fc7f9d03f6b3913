import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler

from skstruct import CRFClassifier, Graph, StableM3NClassifier, stability
from skstruct.datasets import make_linked_pages, read_linqs
from skstruct.inference import LPInference, QPInference
from skstruct.preprocessing import NodeTransformer
from skstruct.stability import collective_stability, stability_curve


class Echo(BaseEstimator):
    """Takes each node's features for its marginals, and notes how many graphs each call has."""

    def fit(self, X=None, y=None):
        self.calls_ = []
        return self

    def predict_proba(self, X):
        self.calls_.append(len(X))
        return [
            g.features.toarray() if sp.issparse(g.features) else np.array(g.features) for g in X
        ]


class Fixed:
    """Infers with the features as unary potentials and a given pairwise table."""

    def __init__(self, backend, pairwise, kappa):
        self.backend, self.pairwise, self.kappa = backend, pairwise, kappa
        self.gaps = []

    def predict_proba(self, X):
        results = [
            self.backend.solve(g.features, g.edges, self.pairwise, kappa=self.kappa) for g in X
        ]
        self.gaps += [max(result.upper_bound - result.value, 0) for result in results]
        return [result.node_marginals for result in results]


ROWS = np.array([[1.0, 0.0], [0.0, 2.0], [4.0, 4.0]])


@pytest.mark.parametrize(
    "form",
    [np.array, np.ndarray.tolist, sp.coo_matrix, lambda a: pd.DataFrame(a, columns=["u", "v"])],
)
def test_a_change_is_the_l1_distance_between_marginals(form):
    graph = Graph(form(ROWS))
    result = collective_stability(Echo().fit(), graph, random_state=0)
    assert_array_equal(np.sort(result.changes), [[3, 7], [3, 6], [6, 7]])
    assert (result.nodes.tolist(), result.max, result.mean) == ([0, 1, 2], 7, 32 / 6)
    given = collective_stability(Echo().fit(), graph, nodes=[2, 0], replacements=[[0, 0], [1, 0]])
    assert_array_equal(given.changes, [[8, 7], [1, 0]])
    assert_array_equal(Echo().fit().predict_proba([graph])[0], ROWS)


@pytest.mark.parametrize("first", [[], [FunctionTransformer()]])
def test_a_pipeline_has_its_raw_items_replaced(first):
    graph = Graph(["cat", "dog dog"], [(0, 1)])
    pipeline = make_pipeline(*first, NodeTransformer(CountVectorizer()), Echo()).fit([graph])
    result = collective_stability(pipeline, graph, replacements=["cat dog", "unseen"])
    assert_array_equal(result.changes, [[1, 1], [2, 2]])


def test_changed_graphs_go_in_few_calls_of_bounded_size(monkeypatch):
    graph, whole, parts = Graph(np.arange(200.0).reshape(100, 2)), Echo().fit(), Echo().fit()
    expected = collective_stability(whole, graph, random_state=0)
    monkeypatch.setattr(stability, "_BATCH_VALUES", 10_000)
    assert_array_equal(collective_stability(parts, graph, random_state=0).changes, expected.changes)
    assert whole.calls_ == [1, 150]
    assert max(parts.calls_) * graph.features.size <= 10_000


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"nodes": [3]}, "from 0 to 2"),
        (ROWS, {"nodes": 0}, "nodes must be"),
        (ROWS, {"replacements": [1.0, 0.0]}, "one or more rows"),
        (ROWS[:1], {}, "no other node"),
        (ROWS[:0], {}, "no nodes"),
    ],
)
def test_changes_that_cannot_be_made_are_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        collective_stability(Echo().fit(), Graph(rows), **options)


@pytest.mark.parametrize("seed", range(12))
def test_no_change_exceeds_the_bound_that_strong_convexity_gives(seed):
    rng = np.random.default_rng(seed)
    n, K, kappa = rng.integers(3, 9), rng.integers(2, 5), 10 ** rng.uniform(-1, 1)
    ring = [(i, (i + 1) % n) for i in range(n)]
    graph = Graph(rng.normal(size=(n, K)), ring + [rng.permutation(n)[:2] for _ in range(n)])
    # Small steps, because for large ones the bound exceeds the trivial 2n.
    rows = graph.features[0] + rng.normal(scale=0.3 * kappa, size=(5, K))
    model = Fixed(QPInference(tol=1e-8), rng.normal(size=(K, K)), kappa)
    result = collective_stability(model, graph, nodes=[0], replacements=rows)
    bound = np.sqrt(n * K) * np.linalg.norm(rows - graph.features[0], axis=1) / (2 * kappa)
    # A solution within a gap of the optimum is within √(gap / κ) of it in the 2-norm.
    error = 2 * np.sqrt(n * K * max(model.gaps) / kappa)
    assert (result.changes[0] <= bound + error).all()
    assert error < bound.min() < 2 * n


def test_one_node_flips_every_lp_label_but_barely_moves_the_qp():
    unary = np.zeros((8, 2))
    unary[0] = 0.1, 0
    ring = Graph(unary, [(i, (i + 1) % 8) for i in range(8)])
    change = {"nodes": [0], "replacements": [[0, 0.1]]}
    lp = collective_stability(Fixed(LPInference(tol=1e-7), np.eye(2), 0), ring, **change)
    qp = collective_stability(Fixed(QPInference(tol=1e-7), np.eye(2), 1), ring, **change)
    assert lp.max == pytest.approx(2 * 8, abs=1e-2)
    assert 0 < qp.max <= np.sqrt(8 * 2) * np.hypot(0.1, 0.1) / 2


@pytest.fixture(scope="module")
def schools():
    X, y = make_linked_pages(3, 40, n_classes=3, n_features=30, words_per_node=6, random_state=0)
    small = make_linked_pages(1, 15, n_classes=3, n_features=30, words_per_node=6, random_state=1)
    return X[:2] + small[0], y[:2] + small[1]


@pytest.mark.usual_sklearn
def test_curve_errors_are_pooled_over_nodes_and_averaged_over_folds(schools):
    X, y = schools
    pipeline = make_pipeline(NodeTransformer(MaxAbsScaler()), StableM3NClassifier(random_state=0))
    curve = stability_curve(pipeline, X, y, Cs=[0.02, 1], kappas=[0.5, 3], n_trials=0)
    train, test = [], []
    for fold in range(3):
        model = StableM3NClassifier(0.02, kappa=3, random_state=0).fit([X[fold]], [y[fold]])
        wrong = [predicted != true for predicted, true in zip(model.predict(X), y)]
        train.append(wrong.pop(fold).mean())
        test.append(np.concatenate(wrong).mean())
    assert_allclose(curve.fold_test_error[0, 1], test)
    assert curve.train_error[0, 1] == pytest.approx(np.mean(train))
    assert curve.difference[0, 1] == pytest.approx(np.mean(test) - np.mean(train))
    assert curve.stability is None


def test_curve_stability_with_every_node_changed_is_the_largest_change():
    X, y = [Graph.chain([[-1.0], [2.0]]), Graph.chain([[3.0], [-1.0]])], [[0, 1], [1, 0]]
    model = StableM3NClassifier(kappa=2, random_state=0)
    curve = stability_curve(model, X, y, kappas=[2], cv=[([0], [1])])
    same = [Graph.chain([[value]] * 2) for value in (3.0, -1.0)]
    before, *after = model.fit(X[:1], y[:1]).predict_proba([X[1], *same])
    assert curve.stability[0, 0] == pytest.approx(max(np.abs(a - before).sum() for a in after))


def test_a_model_without_kappa_gets_one_column(schools, capsys):
    curve = stability_curve(CRFClassifier(), *schools, Cs=[0.01, 0.1], n_trials=2, verbose=1)
    assert (curve.kappas, curve.test_error.shape, curve.stability.shape) == (None, (2, 1), (2, 1))
    assert "0/6" in capsys.readouterr().err
    with pytest.raises(ValueError, match="no parameter kappa"):
        stability_curve(CRFClassifier(), *schools, kappas=[1])


def test_a_bad_grid_is_refused(schools):
    with pytest.raises(ValueError, match=r"kappas\[1\]"):
        stability_curve(StableM3NClassifier(), *schools, kappas=[1, np.nan])


def test_on_webkb_stability_improves_as_kappa_grows(data_dir):
    folder = data_dir / "webkb"
    X, y = zip(
        *(
            read_linqs(folder / f"{n}.content.gz", folder / f"{n}.cites")
            for n in ("cornell", "texas")
        )
    )
    model = StableM3NClassifier(0.04, fit_intercept=False, random_state=0)
    curve = stability_curve(model, X, y, kappas=[0, 0.5, 4], n_trials=30, random_state=0)
    assert (np.diff(curve.stability[0]) < 0).all()
