"""Accuracy over nodes and over graphs, and the report by class."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, classification_report

from skstruct import Graph
from skstruct.metrics import graph_accuracy, node_accuracy, node_classification_report


def test_node_accuracy_pools_nodes_and_weighs_graphs():
    y_true, y_pred = [[0, 1, 1], [2]], [[0, 1, 0], [0]]
    assert node_accuracy(y_true, y_pred) == 2 / 4
    assert node_accuracy(y_true, y_pred, sample_weight=[1, 5]) == 2 / 8


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, "b"],
        ["a", np.nan, "b"],
        pd.array(["a", pd.NA, "b"], dtype="string"),
        np.ma.array(["a", "b", "b"], mask=[0, 1, 0]),
    ],
)
def test_unlabelled_nodes_are_skipped(labels):
    assert node_accuracy([labels], [["a", "a", "a"]]) == 0.5


def test_observed_nodes_are_skipped_when_the_graphs_are_given():
    X = [Graph(np.eye(3), observed=[0, None, None]), np.eye(1)]
    y_true, y_pred = [[0, 1, 1], [0]], [[0, 1, 0], [1]]
    assert node_accuracy(y_true, y_pred, X=X) == 1 / 3


def test_flat_labels_score_as_in_scikit_learn():
    y_true, y_pred, weights = pd.Series(["a", "b", "new"]), np.array(["a", "a", "b"]), [3, 2, 1]
    expected = accuracy_score(y_true, y_pred, sample_weight=weights)
    assert node_accuracy(y_true, y_pred, sample_weight=weights, X=np.eye(3)) == expected
    assert node_accuracy(y_true.to_frame(), y_pred, sample_weight=weights) == expected


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "message"),
    [
        ([[0, 1]], [[0]], {}, r"y_true\[0\] has 2 labels"),
        ([[0], [1]], [[0]], {}, "2 label arrays"),
        ([0, 1], [[0, 1]], {}, "one flat array"),
        ([0, 1], [0], {}, "2 labels for 1 rows"),
        ([["0"]], [[0]], {}, "strings in both"),
        ([[0, 1]], [[0, None]], {}, "swapped"),
        ([[None]], [[0]], {}, "No node is left"),
        ([[0, 1]], [[0, 1]], {"sample_weight": [1, 1]}, "one weight for each graph"),
        ([[0]], [[0]], {"X": [np.eye(1)] * 2}, "X has 2 graphs"),
    ],
)
def test_labels_that_cannot_be_compared_are_refused(y_true, y_pred, options, message):
    with pytest.raises(ValueError, match=message):
        node_accuracy(y_true, y_pred, **options)


def test_graph_accuracy_leaves_out_graphs_with_nothing_to_score():
    y_true, y_pred = [[0, None], [0, 1], [], [None]], [[0, 1], [0, 0], [], [1]]
    assert graph_accuracy(y_true, y_pred) == 1 / 2
    assert graph_accuracy(y_true, y_pred, sample_weight=[3, 1, 9, 9]) == 3 / 4


def test_the_report_is_that_of_the_scored_nodes():
    report = node_classification_report(
        [["a", None], ["b", "a"]], [["a", "c"], ["b", "b"]], digits=3
    )
    assert report == classification_report(["a", "b", "a"], ["a", "b", "b"], digits=3)
