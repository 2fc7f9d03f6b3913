import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler, TargetEncoder

from skstruct import CRFClassifier, Graph
from skstruct.preprocessing import EdgeTransformer, NodeTransformer


def stacked(graphs, field="features"):
    parts = [getattr(graph, field) for graph in graphs]
    return np.vstack([part.toarray() if sp.issparse(part) else part for part in parts])


def test_text_is_vectorised_as_one_corpus_and_the_other_fields_are_kept():
    texts = ["exam dates", "my thesis", "exam results"]
    first = Graph(texts[:2], [(0, 1)], [[2.0]], observed=["course", None])
    X = [first, Graph([]), (pd.Series(texts[2:], index=[7]), None)]
    result = NodeTransformer(TfidfVectorizer()).fit_transform(X)
    assert_allclose(stacked(result), TfidfVectorizer().fit_transform(texts).toarray())
    assert [graph.features.shape for graph in result] == [(2, 5), (0, 5), (1, 5)]
    assert all(sp.issparse(graph.features) for graph in result)
    for field in ("edges", "edge_features", "observed"):
        assert getattr(result[0], field) is getattr(first, field)


@pytest.mark.usual_sklearn
def test_lists_of_dicts_are_chains():
    X = [[], [{"w": "a"}, {"w": "b"}, {"w": "a"}], [{"w": "b"}]]
    result = NodeTransformer(DictVectorizer()).fit(X).transform(X)
    assert [graph.edges.tolist() for graph in result] == [[], [[0, 1], [1, 2]], []]
    assert_array_equal(stacked(result), [[1, 0], [0, 1], [1, 0], [0, 1]])


@pytest.mark.parametrize("form", [sp.csc_matrix, sp.coo_array, sp.lil_matrix, sp.dia_array])
@pytest.mark.usual_sklearn
def test_sparse_features_stay_sparse_even_beside_dense_ones(form):
    X = [Graph(form([[2.0, 0], [0, 1]])), Graph([[4.0, 0]])]
    result = NodeTransformer(MaxAbsScaler()).fit(X).transform(X)
    assert all(sp.issparse(graph.features) for graph in result)
    assert_array_equal(stacked(result), [[0.5, 0], [0, 1], [1, 0]])


FRAME = pd.DataFrame({"size": [1.0, 2.0, 6.0], "kind": ["a", "b", "a"]})


def columns():
    return make_column_transformer(
        (StandardScaler(), ["size"]),
        (OneHotEncoder(sparse_output=False), ["kind"]),
        verbose_feature_names_out=False,
    )


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.usual_sklearn
def test_node_feature_names_pass_through_a_pipeline(order):
    X = [Graph(FRAME[:2], [(0, 1)], [{"link": "x"}]), Graph(FRAME[2:])]
    steps = [NodeTransformer(columns()), EdgeTransformer(DictVectorizer())][::order]
    pipeline = make_pipeline(*steps)
    assert_allclose(stacked(pipeline.fit_transform(X)), columns().fit_transform(FRAME))
    assert pipeline.get_feature_names_out().tolist() == ["size", "kind_a", "kind_b"]


def test_pandas_output_goes_inside_the_graphs():
    X = [Graph(FRAME[:2]), Graph(FRAME[2:])]
    asked = clone(make_pipeline(NodeTransformer(columns())).set_output(transform="pandas"))
    with config_context(transform_output="pandas"):
        configured = NodeTransformer(columns()).fit_transform(X)
    for result in (asked.fit(X).transform(X), configured):
        assert result[1].features.columns.tolist() == ["size", "kind_a", "kind_b"]


@pytest.fixture
def partly_labelled():
    rng = np.random.default_rng(0)
    features, labels, known = rng.normal(size=(40, 3)), np.arange(40) % 2, np.arange(40) % 3 > 0
    y = np.where(known, labels, None)
    return [Graph(features[:25]), Graph(features[25:])], [y[:25], y[25:]], labels, known


def test_an_unsupervised_transformer_fits_on_all_nodes(partly_labelled):
    X, y, _, _ = partly_labelled
    scaler = NodeTransformer(make_pipeline(StandardScaler())).fit(X, y).transformer_[0]
    assert_allclose(scaler.mean_, stacked(X).mean(axis=0))


@pytest.mark.parametrize("wrap", [lambda step: step, make_pipeline])
def test_a_supervised_transformer_fits_on_labelled_nodes(partly_labelled, wrap):
    X, y, labels, known = partly_labelled
    transformer = NodeTransformer(wrap(SelectKBest(k=1)))
    result = transformer.fit_transform(X, y)
    best = f_classif(stacked(X)[known], labels[known])[0].argmax()
    assert_array_equal(stacked(result), stacked(X)[:, [best]])
    assert transformer.get_feature_names_out().tolist() == [f"x{best}"]


@pytest.mark.usual_sklearn
def test_target_encoding_never_shows_a_node_its_own_label():
    # Each labelled node has a category to itself, so cross-fitting leaves it the overall mean.
    categories, labels = np.r_[1, np.arange(20), 0][:, None], [None, *[0, 1] * 10, None]
    result = NodeTransformer(TargetEncoder(smooth=0.0)).fit_transform([categories], [labels])
    assert_allclose(result[0].features.ravel(), [1, *[0.5] * 20, 0])


def test_a_supervised_edge_transformer_gets_the_pair_of_labels_on_each_labelled_edge():
    seen = []

    def score(features, labels):
        seen.append((features.ravel().tolist(), labels.tolist()))
        return np.ones(1)

    edges, features = [(0, 1), (1, 2), (1, 1), (1, 0)], [[1.0], [2.0], [3.0], [4.0]]
    X = [Graph(np.eye(3), edges, features), Graph(np.eye(3)[:2], [(1, 0)], [[5.0]])]
    y = [["a", "b", None], ["c", "c"]]
    result = EdgeTransformer(SelectKBest(score, k=1)).fit_transform(X, y)
    assert seen == [([1, 4, 5], ["a->b", "b->a", "c->c"])]
    assert stacked(result, "edge_features").ravel().tolist() == [1, 2, 3, 4, 5]


@pytest.mark.usual_sklearn
def test_graphs_without_edges_get_empty_features_of_the_fitted_width():
    linked = Graph(np.eye(3), [(0, 1), (1, 2)], [{"k": "a"}, {"k": "b"}])
    transformer = EdgeTransformer(DictVectorizer()).fit([linked, Graph(np.eye(3))])
    assert transformer.transform([Graph(np.eye(3))])[0].edge_features.shape == (0, 2)


def test_a_table_is_transformed_as_nodes_and_has_no_edges():
    table = np.array([[1.0], [3.0]])
    pipeline = make_pipeline(EdgeTransformer(DictVectorizer()), NodeTransformer(StandardScaler()))
    assert_array_equal(pipeline.fit_transform(table), [[-1], [1]])
    assert_array_equal(pipeline.transform(table + 1), [[0], [2]])


def test_arguments_are_left_alone_even_by_a_transformer_that_works_in_place():
    X, scaler = [Graph(np.array([[1.0], [3.0]]))], StandardScaler(copy=False)
    before = copy.deepcopy(X)
    NodeTransformer(scaler).fit(X).transform(X)
    assert_array_equal(X[0].features, before[0].features)
    assert not hasattr(scaler, "mean_")


@pytest.mark.parametrize(
    ("transformer", "X", "message"),
    [
        (NodeTransformer(StandardScaler()), [np.eye(2), np.eye(3)], r"X\[1\].features has shape"),
        (NodeTransformer(columns()), [FRAME, FRAME[["kind", "size"]]], "different column names"),
        (NodeTransformer(TfidfVectorizer()), [FRAME], "2 rows for 3 nodes"),
        (NodeTransformer(StandardScaler()), [Graph([])], "no nodes"),
        (EdgeTransformer(StandardScaler()), [np.eye(2)], r"X\[0\].edge_features has 0 rows"),
    ],
)
def test_features_that_do_not_line_up_are_refused(transformer, X, message):
    with pytest.raises(ValueError, match=message):
        transformer.fit_transform(X)


def test_transforming_needs_a_fit():
    with pytest.raises(NotFittedError):
        NodeTransformer(StandardScaler()).transform([np.eye(2)])


def weighted_graphs():
    features = [np.array([[0.0], [2.0]]), np.array([[10.0], [12.0]])]
    return [Graph(rows, [(0, 1), (1, 0)], rows) for rows in features], [np.array([0, 1])] * 2


@pytest.mark.parametrize("kind", [NodeTransformer, EdgeTransformer])
@pytest.mark.parametrize(("asks", "mean"), [(True, 3.5), (False, 6), (None, 6)])
def test_routed_weights_reach_a_transformer_that_asks_for_them(kind, asks, mean):
    with config_context(enable_metadata_routing=True):
        scaler = make_pipeline(StandardScaler().set_fit_request(sample_weight=asks))
        model = make_pipeline(kind(scaler), CRFClassifier().set_fit_request(sample_weight=True))
        model.fit(*weighted_graphs(), sample_weight=[3, 1])
        if asks is None:  # the caller's own scaler still has its request unset
            with pytest.raises(UnsetMetadataPassedError):
                scaler.fit(np.eye(2), sample_weight=[3, 1])
    assert model[0].transformer_[0].mean_ == [mean]


@pytest.mark.usual_sklearn
def test_keywords_reach_a_transformer_by_graph_or_by_node():
    model, (X, y) = (
        make_pipeline(NodeTransformer(StandardScaler()), CRFClassifier()),
        weighted_graphs(),
    )
    for weights, mean in [([3, 1], 3.5), ([[1, 0], [0, 1]], 6), ([[0, 1], 0], 2)]:
        assert model.fit(X, y, nodetransformer__sample_weight=weights)[0].transformer_.mean_ == [
            mean
        ]
    with pytest.raises(ValueError, match=r"metadata of X\[1\] has 3 entries"):
        model[0].fit(X, y, sample_weight=[[1, 1], [1, 1, 1]])
