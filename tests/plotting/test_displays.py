import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from skstruct import Graph, StableM3NClassifier
from skstruct.datasets import make_linked_pages
from skstruct.plotting import (
    ConvergenceDisplay,
    GraphDisplay,
    PairwiseDisplay,
    StabilityCurveDisplay,
)
from skstruct.preprocessing import NodeTransformer


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fitted():
    X, y = make_linked_pages(2, 30, n_classes=3, n_features=30, words_per_node=4, random_state=0)
    pipeline = make_pipeline(NodeTransformer(MaxAbsScaler()), StableM3NClassifier(0.1, kappa=0.5))
    return pipeline.fit(X[:1], y[:1]), X, y


def texts(items):
    return [item.get_text() for item in items]


def test_importing_the_displays_imports_neither_matplotlib_nor_networkx():
    code = "import sys, skstruct.plotting; print({'matplotlib', 'networkx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_matplotlib_comes_with_its_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        PairwiseDisplay(np.eye(2)).plot(ax=object())


def test_only_wrong_nodes_that_are_labelled_and_unobserved_are_ringed():
    graph = Graph.chain(np.eye(4), observed=["$_$", None, None, None])
    positions, ax = np.arange(8).reshape(4, 2), plt.subplots()[1]
    display = GraphDisplay.from_predictions(
        graph, ["_b", "_b", None, "$_$"], ["$_$"] * 4, positions=positions, ax=ax
    )
    assert_array_equal(ax.collections[-1].get_offsets(), positions[[1]])
    assert texts(ax.get_legend().get_texts()) == [r"\$_\$", "_b", "observed", "wrong (1)"]
    display.figure_.canvas.draw()


@pytest.mark.usual_sklearn
def test_a_pipeline_is_drawn_with_its_errors(fitted):
    pipeline, X, y = fitted
    display = GraphDisplay.from_estimator(pipeline, X[1], y[1])
    assert_array_equal(display.errors_, np.flatnonzero(pipeline.predict(X[1:])[0] != y[1]))


def test_the_layout_of_a_grid_is_nearly_that_grid():
    positions = GraphDisplay(Graph.grid(np.zeros((6, 9)))).plot().positions_
    assert np.corrcoef(pdist(positions), pdist(np.argwhere(np.ones((6, 9)))))[0, 1] > 0.99


@pytest.mark.parametrize("edges", [None, [(0, 0), (1, 2), (2, 1)], [(0, i) for i in range(1, 7)]])
def test_the_layout_keeps_nodes_apart(edges):
    assert pdist(GraphDisplay(Graph(np.eye(9), edges)).plot().positions_).min() > 0.5


def test_labels_and_positions_must_cover_the_graph():
    with pytest.raises(ValueError, match="y_true has 1 labels"):
        GraphDisplay(Graph(np.eye(2)), [0]).plot()
    with pytest.raises(ValueError, match="each of the 2 nodes"):
        GraphDisplay(Graph(np.eye(2)), positions={0: (0, 0)}).plot()


def test_the_pairwise_table_has_sources_for_rows_and_zero_at_the_middle():
    display = PairwiseDisplay([[1, -3], [-0.01, 2]], display_labels=["a", "b"]).plot()
    cells = {text.get_position(): text.get_text() for text in display.ax_.texts}
    assert cells == {(0, 0): "1.0", (1, 0): "-3.0", (0, 1): "0.0", (1, 1): "2.0"}
    assert display.im_.get_clim() == (-3, 3)


@pytest.mark.usual_sklearn
def test_the_pairwise_table_is_found_inside_a_search_over_a_pipeline(fitted):
    pipeline, X, y = fitted
    search = GridSearchCV(pipeline, {}, cv=2).fit(X, y)
    display, model = PairwiseDisplay.from_estimator(search), search.best_estimator_[-1]
    assert_array_equal(display.im_.get_array(), model.pairwise_coef_[0])
    assert texts(display.ax_.get_yticklabels()) == sorted(set(np.concatenate(y)))
    with pytest.raises(ValueError, match="1 tables"):
        PairwiseDisplay.from_estimator(search, edge_feature=1)
    with pytest.raises(NotFittedError):
        PairwiseDisplay.from_estimator(StableM3NClassifier())


@pytest.mark.usual_sklearn
def test_convergence_ends_at_the_certified_gap_and_bounds(fitted):
    pipeline, model = fitted[0], fitted[0][-1]
    gap = ConvergenceDisplay.from_estimator(pipeline, name="admm")
    assert gap.lines_[0].get_ydata()[-1] == pytest.approx(model.duality_gap_)
    assert texts(gap.ax_.get_legend().get_texts()) == ["admm"]
    upper, lower = ConvergenceDisplay.from_estimator(pipeline, x="time", kind="bounds").lines_
    assert (upper.get_ydata()[-1], lower.get_ydata()[-1]) == (
        model.objective_,
        model.dual_objective_,
    )
    assert_array_equal(upper.get_xdata(), model.history_["time"])


def curve_of(values, Cs, kappas):
    errors = dict.fromkeys(["train_error", "test_error", "difference"], np.array(values))
    return {"Cs": Cs, "kappas": kappas, **errors}


def test_stability_lines_are_five_point_averages_of_the_points_in_order_of_kappa():
    curve = curve_of([[0, 0, 0, 0, 0, 0, 15]], [1], [0, 1, 2, 4, 5, 6, 3])
    display = StabilityCurveDisplay(curve).plot(plt.subplots(3)[1])
    assert_allclose(display.lines_[1, 0].get_ydata(), [0, 0, 3, 3, 3, 0, 0])
    assert display.ax_[1].collections[0].get_offsets()[3].tolist() == [3, 15]


def test_a_curve_without_kappa_is_drawn_against_c():
    display = StabilityCurveDisplay(curve_of([[0.3], [0.2]], [1, 10], None)).plot(plt.subplots()[1])
    assert display.lines_[0, 0].get_xydata().tolist() == [[1, 0.3], [10, 0.2]]
    assert display.ax_[-1].get_xlabel() == "C"


@pytest.mark.usual_sklearn
def test_measured_stability_adds_a_panel_with_a_line_for_each_c(fitted):
    display = StabilityCurveDisplay.from_estimator(*fitted, Cs=[0.1, 1], kappas=[1], n_trials=2)
    assert display.lines_.shape == (4, 2)
    assert texts(display.ax_[0].get_legend().get_texts()) == ["C = 0.1", "C = 1"]


@pytest.mark.parametrize("names", [[2, 0, 1], ["c", "a", "b"], [(0, 1), (5, 5), (1, 0)]], ids=str)
def test_a_networkx_layout_is_matched_by_name_in_any_order(names):
    nx = pytest.importorskip("networkx")
    network = nx.path_graph(names)
    graph = Graph.from_networkx(network).replace(observed=None)
    positions = nx.shell_layout(network, [sorted(names)])
    display = GraphDisplay.from_predictions(graph, [0, 1, 0], positions=positions)
    assert display.positions_.tolist() == [positions[name].tolist() for name in names]


@pytest.mark.parametrize("kind", ["gap", "bounds"])
def test_any_text_names_a_fit(kind):
    history = {"iteration": [1, 2], "objective": [4.0, 2.0], "dual_objective": [0.0, 1.5]}
    ax = ConvergenceDisplay(history, name="_first").plot(kind=kind).ax_
    ConvergenceDisplay(history, name=r"$\no$").plot(ax, kind=kind).figure_.canvas.draw()
    names = {text.get_text().split(":")[0] for text in ax.get_legend().get_texts()}
    assert names == {"_first", r"\$\no\$"}
