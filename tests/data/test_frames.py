"""pandas and polars frames keep their names and dtypes, and their missing labels are missing."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skstruct import CRFClassifier, Graph, MultiLabelClassifier, StableM3NClassifierCV
from skstruct.metrics import node_accuracy
from skstruct.preprocessing import EdgeTransformer, NodeTransformer
from skstruct.stability import collective_stability

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
both = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
VALUES = np.random.default_rng(0).normal(size=(12, 2)) * [1, 100]
LABELS = (VALUES[:, 0] > 0).astype(int)


def frame(library, **more):
    return library.DataFrame({"a": VALUES[:, 0], "b": VALUES[:, 1], **more})


@both
@pytest.mark.parametrize("steps", [[], [NodeTransformer(StandardScaler())]], ids=["bare", "scaled"])
def test_reordered_columns_are_refused(library, steps):
    model = make_pipeline(*steps, CRFClassifier()).fit([frame(library)], [LABELS])
    with pytest.raises(ValueError, match="same order"):
        model.predict([frame(library)[["b", "a"]]])


@both
@pytest.mark.usual_sklearn
def test_a_transformer_picks_columns_by_name_whatever_their_order(library):
    table = frame(library, kind=list("xyz") * 4)
    columns = make_column_transformer((StandardScaler(), ["a"]), (OneHotEncoder(), ["kind"]))
    step = NodeTransformer(columns).fit([table[:5], table[5:]])
    scaled = (VALUES[:, 0] - VALUES[:, 0].mean()) / VALUES[:, 0].std()
    [graph] = step.transform([table[["kind", "b", "a"]]])
    assert_allclose(graph.features, np.column_stack([scaled, np.tile(np.eye(3), (4, 1))]))


@both
@pytest.mark.parametrize("kind", [NodeTransformer, EdgeTransformer])
@pytest.mark.usual_sklearn
def test_a_transformer_sees_and_returns_the_dtypes_given(library, kind):
    table = frame(library, count=np.arange(12, dtype=np.int8), flag=LABELS > 0, text=list("xy") * 6)
    edges = np.column_stack([np.arange(6), np.roll(np.arange(6), 1)])
    X = [Graph(part, edges, part) for part in (table[:6], table[6:])]
    for graph in kind(FunctionTransformer()).fit_transform(X):
        for result in (graph.features, graph.edge_features):
            assert type(result) is type(table) and list(result.dtypes) == list(table.dtypes)


@pytest.mark.usual_sklearn
def test_columns_whose_types_differ_between_graphs_are_joined():
    step = NodeTransformer(FunctionTransformer())
    parts = [pd.DataFrame({"a": pd.Categorical([name])}) for name in "xy"]
    assert step.fit_transform(parts)[1].features["a"].cat.categories.tolist() == ["x", "y"]
    parts = [pl.DataFrame({"a": [value], "b": [text]}) for value, text in [(1, None), (0.5, "x")]]
    assert [g.features.rows() for g in step.fit_transform(parts)] == [[(1.0, None)], [(0.5, "x")]]
    with pytest.raises(ValueError, match="column 'a' holds Int64 and String"):
        step.fit([pl.DataFrame({"a": [1]}), pl.DataFrame({"a": ["x"]})])
    with pytest.raises(ValueError, match="mixes frames of pandas and polars"):
        step.fit([frame(pd), frame(pl)])


@both
def test_partly_labelled_frames_go_through_a_selector(library):
    step = NodeTransformer(SelectKBest(k=1)).set_output(transform=library.__name__)
    [graph] = step.fit_transform([frame(library)], [[None, *LABELS[1:]]])
    assert_array_equal(graph.features["a"], VALUES[:, 0])


@both
@pytest.mark.parametrize(
    "value", ["01234", datetime.date(2020, 1, 2), datetime.timedelta(1)], ids=str
)
def test_a_column_that_is_not_a_number_is_refused_by_name(library, value):
    table = frame(library, odd=[value] * 12)
    jobs = [
        (CRFClassifier(), [table], [LABELS]),
        (CRFClassifier(), table, LABELS),
        (CRFClassifier(), [Graph.chain(VALUES, edge_features=table[1:])], [LABELS]),
        (MultiLabelClassifier(), table, np.eye(2, dtype=int)[LABELS]),
    ]
    for model, X, y in jobs:
        with pytest.raises(ValueError, match="has the column 'odd'"):
            model.fit(X, y)


@both
def test_flags_decimals_and_small_integers_are_numbers(library):
    more = {"c": LABELS > 0, "d": [decimal.Decimal("0.5")] * 12, "e": np.arange(12, dtype=np.uint8)}
    plain = np.column_stack([VALUES, *more.values()]).astype(float)
    fits = [CRFClassifier().fit([X], [LABELS]).coef_ for X in (frame(library, **more), plain)]
    assert_array_equal(*fits)


def test_an_empty_frame_whose_columns_have_no_type_is_an_empty_graph():
    X = [frame(pd), pd.DataFrame(columns=["a", "b"])]
    assert list(map(len, CRFClassifier().fit(X, [LABELS, []]).predict(X))) == [12, 0]


@both
@pytest.mark.usual_sklearn
def test_a_series_of_text_reaches_a_transformer_as_a_series(library):
    X = [Graph.chain(library.Series(["a b", "c"]))] * 2
    result = NodeTransformer(FunctionTransformer()).fit_transform(X)[1].features
    assert isinstance(result, library.Series) and list(result) == ["a b", "c"]


def test_pandas_columns_may_share_a_name():
    table = pd.concat([pd.DataFrame(VALUES)] * 2, axis=1)
    assert CRFClassifier().fit([table], [LABELS]).n_features_in_ == 4


@both
def test_frames_of_nodes_and_links_are_joined(library):
    nodes = library.DataFrame({"id": ["p", "q"], "size": [3, 4], "seen": [None, "x"]})
    links = library.DataFrame({"source": ["z", "q"], "target": ["p", "p"], "clicks": [1, 2]})
    with pytest.warns(UserWarning, match="Dropped 1 of 2 links.*'z'"):
        graph = Graph.from_pandas(nodes, links, edge_features="clicks", observed="seen")
    assert type(graph.features) is type(graph.edge_features) is type(nodes)
    assert (list(graph.features["size"]), list(graph.edge_features["clicks"])) == ([3, 4], [2])
    assert graph.edges.tolist() == [[1, 0]]
    assert node_accuracy([["x", "x"]], [["x", "y"]], X=[graph]) == 1


def test_an_adjacency_frame_with_its_columns_in_another_order_is_refused():
    with pytest.raises(ValueError, match="different orders"):
        Graph.from_adjacency(np.eye(2), pd.DataFrame(np.eye(2), ["p", "q"], ["q", "p"]))


@both
def test_stability_takes_replacements_as_rows_or_by_name(library):
    def changes(features, replacements):
        model = make_pipeline(NodeTransformer(StandardScaler()), CRFClassifier())
        model.fit([features], [LABELS])
        return collective_stability(
            model, features, nodes=[0, 5], replacements=replacements
        ).changes

    table, expected = frame(library), changes(VALUES, VALUES[:2])
    assert_allclose(changes(table, VALUES[:2]), expected, atol=1e-9)
    assert_allclose(changes(table, table[:2][["b", "a"]]), expected, atol=1e-9)


@both
def test_a_search_keeps_a_tables_names_in_every_fold(library):
    def scoring(model, X, y):
        return float(list(X.columns) == model.feature_names_in_.tolist() == ["a", "b"])

    search = StableM3NClassifierCV([1], [0.1], cv=2, scoring=scoring)
    assert search.fit(frame(library), LABELS).best_score_ == 1


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_a_pipeline_with_frames_for_output_is_stored_by_skops(output):
    skops = pytest.importorskip("skops.io")
    model = make_pipeline(NodeTransformer(StandardScaler()), CRFClassifier())
    data = skops.dumps(model.set_output(transform=output).fit([frame(pd)], [LABELS]))
    loaded = skops.loads(data, trusted=skops.get_untrusted_types(data=data))
    assert_array_equal(*(m.predict_proba([frame(pd)])[0] for m in (model, loaded)))
    assert list(loaded[0].transform([frame(pd)[:0]])[0].features.columns) == ["a", "b"]


BIG, DAYS = 2**53, np.array(["2020-01-01", "2021-01-01", "NaT"], "M8[ms]")
MISSING = {
    "polars integers": (pl.Series([BIG, BIG + 1, None]), [BIG, BIG + 1]),
    "polars strings": (pl.Series(["a", "b", None]), ["a", "b"]),
    "polars categories": (pl.Series(["a", "b", None], dtype=pl.Categorical), ["a", "b"]),
    "polars flags": (pl.Series([False, True, None]), [False, True]),
    "polars NaN": (pl.Series([1.0, 2.0, np.nan]), [1, 2]),
    "polars dates": (pl.Series(DAYS), DAYS[:2].tolist()),
    "pandas integers": (pd.array([BIG, BIG + 1, None]), [BIG, BIG + 1]),
    "pandas dates": (pd.Series(DAYS), DAYS[:2].tolist()),
    "dates": (DAYS, DAYS[:2].tolist()),
    "durations": (DAYS - DAYS[0], (DAYS - DAYS[0])[:2].tolist()),
    "NaN among strings": (["a", "b", np.float32("nan")], ["a", "b"]),
    "NaT among strings": (["a", "b", np.datetime64("NaT")], ["a", "b"]),
    "a decimal NaN": (["a", "b", decimal.Decimal("nan")], ["a", "b"]),
    "None": ([1, 2, None], [1, 2]),
}


@pytest.mark.parametrize("name", MISSING)
def test_every_kind_of_missing_label_is_missing(name):
    labels, classes = MISSING[name]
    model = CRFClassifier().fit([np.eye(3)], [labels])
    assert model.classes_.tolist() == classes
    assert model.score([np.eye(3)], [labels]) == 1
    with pytest.raises(ValueError, match="missing labels, first in row 2"):
        model.fit(np.eye(3), labels)


def test_a_frame_of_labels_has_a_row_for_each_graph():
    y = pl.DataFrame({"first": [BIG, BIG], "second": [BIG + 1, None]})
    assert CRFClassifier().fit([np.eye(2)] * 2, y).classes_.tolist() == [BIG, BIG + 1]


def test_a_masked_entry_among_sets_of_labels_is_refused():
    with pytest.raises(ValueError, match="first in row 1"):
        MultiLabelClassifier().fit(np.eye(2), np.ma.array(np.eye(2), mask=[[0, 0], [0, 1]]))
