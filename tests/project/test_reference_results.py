"""Optima and errors on real data, as other solvers of the same objectives found them."""

import numpy as np
import pytest
from oracles import assert_same_arrays
from sklearn.model_selection import cross_val_score

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, LatentClassifier, StableM3NClassifier
from skstruct.datasets import read_linqs, read_ocr
from skstruct.inference import SumProductInference
from skstruct.model_selection import node_split

# C, κ, min J on Cornell and on Texas by an interior-point method, mean train and test errors.
WEBKB = [
    (0.04, 0, 0.98027, 0.85436, 0.003, 0.246),
    (0.04, 0.5, 5.95208, 5.86898, 0.023, 0.231),
    (0.04, 1, 12.16348, 12.09377, 0.049, 0.238),
    (0.04, 4, 55.59096, 54.87907, 0.123, 0.269),
    (1, 0, 1.33653, 1.15420, 0.001, 0.283),
    (1, 0.5, 22.28913, 23.02254, 0.002, 0.277),
    (1, 1, 61.43545, 65.39135, 0.006, 0.270),
    (1, 4, 493.42327, 527.34915, 0.009, 0.252),
    (25, 0, 1.33653, 1.15420, 0.000, 0.284),
    (25, 0.5, 36.35023, 31.98246, 0.000, 0.313),
    (25, 1, 116.57936, 107.96267, 0.000, 0.308),
    (25, 4, 1334.86272, 1378.05534, 0.001, 0.298),
]


@pytest.fixture(scope="module")
def schools(data_dir):
    folder, names = data_dir / "webkb", ["cornell", "texas", "washington", "wisconsin"]
    pairs = [read_linqs(folder / f"{name}.content.gz", folder / f"{name}.cites") for name in names]
    return [graph for graph, _ in pairs], [labels for _, labels in pairs]


@pytest.fixture(scope="module")
def ocr(data_dir):
    """Fold 1 for training, and the other nine for testing."""
    X, y, folds = read_ocr(data_dir / "ocr" / "letter.data.gz")
    parts = np.flatnonzero(folds == 1), np.flatnonzero(folds != 1)
    return [([X[i] for i in part], [y[i] for i in part]) for part in parts]


def error(model, X, y):
    return np.mean(np.concatenate(model.predict(X)) != np.concatenate(y))


def assert_holds(model, low, high):
    """The bounds reach into an interval that is known to hold min J."""
    assert model.dual_objective_ <= high and low <= model.objective_
    assert model.duality_gap_ <= model.tol


def train_on_each_school(model, schools, optima, rounding):
    (X, y), errors = schools, []
    for i in range(4):
        model.set_params(fit_intercept=False).fit([X[i]], [y[i]])
        if i < len(optima):
            assert_holds(model, optima[i] - rounding, optima[i] + rounding)
        others = X[:i] + X[i + 1 :], y[:i] + y[i + 1 :]
        errors.append((error(model, [X[i]], [y[i]]), error(model, *others)))
    return np.mean(errors, axis=0)


@pytest.mark.parametrize(("C", "kappa", "cornell", "texas", "train", "test"), WEBKB)
def test_webkb_optima_and_errors_match(schools, C, kappa, cornell, texas, train, test):
    model = StableM3NClassifier(C, kappa=kappa)
    errors = train_on_each_school(model, schools, [cornell, texas], 5e-6)
    assert errors == pytest.approx([train, test], abs=0.005)


@pytest.mark.parametrize(
    ("entropy", "C", "optima", "test"),
    [
        ("tree-reweighted", 0.1, [7.7225, 6.2853], 0.210),
        ("tree-reweighted", 0.3, [12.8305, 10.5611], 0.209),
        ("separable", 0.1, [], 0.247),
    ],
)
def test_the_crfs_webkb_optima_and_errors_match(schools, entropy, C, optima, test):
    model = CRFClassifier(C, inference=SumProductInference(entropy=entropy))
    assert train_on_each_school(model, schools, optima, 5e-5)[1] == pytest.approx(test, abs=0.005)


@pytest.mark.parametrize(("kappa", "optimum"), [(0, 0.98027), (0.5, 5.95208)])
def test_cutting_planes_hold_cornells_optimum(schools, kappa, optimum):
    model = StableM3NClassifier(0.04, kappa=kappa, solver="cutting-plane", tol=1e-2)
    model.set_params(fit_intercept=False).fit(schools[0][:1], schools[1][:1])
    assert_holds(model, optimum - 5e-6, optimum + 5e-6)


@pytest.mark.long
@pytest.mark.parametrize("school", range(4))
@pytest.mark.parametrize("C", [0.04, 1])
def test_egt_holds_the_lp_optimum_of_each_school(schools, C, school):
    data = [schools[0][school]], [schools[1][school]]
    tight = StableM3NClassifier(C, kappa=0, fit_intercept=False).fit(*data)
    model = EGTM3NClassifier(C, fit_intercept=False).fit(*data)
    assert_holds(model, tight.dual_objective_, tight.objective_)
    if school < 2:
        optimum = next(row for row in WEBKB if row[:2] == (C, 0))[2 + school]
        assert_holds(model, optimum - 5e-6, optimum + 5e-6)


@pytest.mark.parametrize(
    ("model", "low", "high", "expected"),
    [
        (StableM3NClassifier(0.1, kappa=0), 230.380, 230.382, 0.197),
        (CRFClassifier(), 2092.3695, 2092.3705, 0.197),
        (StableM3NClassifier(inference="sum-product", kappa=1), 3332.0115, 3332.0125, 0.191),
    ],
    ids=["m3n", "crf", "smoothed-crf"],
)
def test_ocr_optima_and_errors_match(ocr, model, low, high, expected):
    assert_holds(model.fit(*ocr[0]), low, high)
    assert error(model, *ocr[1]) == pytest.approx(expected, abs=0.005)


@pytest.fixture(scope="module")
def ocr_of_order_2(ocr):
    return [([Graph.chain(word, order=2) for word in X], y) for X, y in ocr]


def test_the_crf_of_order_2_has_the_reference_optimum_and_error(ocr_of_order_2):
    train, (X, y) = ocr_of_order_2
    model = CRFClassifier().fit(*train)
    assert_holds(model, 922.55, 922.65)
    likeliest = model.classes_[np.vstack(model.predict_proba(X)).argmax(axis=1)]
    assert np.mean(likeliest != np.concatenate(y)) == pytest.approx(0.094, abs=0.002)
    assert error(model, X, y) < 0.1


@pytest.mark.long
def test_egt_of_order_2_errs_on_under_11_percent_of_the_letters(ocr_of_order_2):
    model = EGTM3NClassifier().fit(*ocr_of_order_2[0])
    assert model.duality_gap_ <= model.tol
    assert error(model, *ocr_of_order_2[1]) < 0.11


@pytest.mark.long
def test_adaptive_egt_needs_few_passes_on_ocr(ocr):
    model = EGTM3NClassifier(0.1, tol=1e-3, max_iter=300).fit(*ocr[0])
    assert_holds(model, 230.380, 230.382)
    gaps = 1 - model.history_["dual_objective"] / model.history_["objective"]
    assert model.history_["iteration"][gaps <= 1e-2][0] <= 80


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "low", "high", "most"),
    [
        ({"C": 1, "kernel": "poly", "gamma": 1 / 32}, 508, 515, 0.12),
        ({"C": 3, "kernel": "rbf", "gamma": 0.04}, 1812, 1835, 0.105),
    ],
    ids=["cubic", "rbf"],
)
def test_kernels_reach_their_ocr_errors(ocr, options, low, high, most):
    model = StableM3NClassifier(kappa=0, tol=0.05, fit_intercept=False, **options).fit(*ocr[0])
    assert_holds(model, low, high)
    assert error(model, *ocr[1]) <= most


def test_the_crfs_marginals_and_objective_are_crfsuites(ocr, tmp_path):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    (X, y), unseen, C = (part[::7] for part in ocr[0]), ocr[1][0][::300], 0.5

    def attributes(word):
        return [["bias", *map(str, np.flatnonzero(pixels))] for pixels in word]

    settings = {"c1": 0, "c2": 1 / (2 * C), "epsilon": 1e-7, "delta": 1e-10}
    settings |= {"feature.possible_states": 1, "feature.possible_transitions": 1}
    trainer = pycrfsuite.Trainer("lbfgs", settings | {"feature.minfreq": -1e9}, verbose=False)
    for word, letters in zip(X, y):
        trainer.append(attributes(word), letters.tolist())
    trainer.train(str(tmp_path / "model"))
    model, expected = CRFClassifier(C, tol=1e-10).fit(X, y), []
    assert model.objective_ == pytest.approx(C * trainer.logparser.last_iteration["loss"], rel=1e-6)
    tagger = pycrfsuite.Tagger()
    with tagger.open(str(tmp_path / "model")):
        best = [tagger.tag(attributes(word)) for word in unseen]
        for word in unseen:
            tagger.set(attributes(word))
            classes = model.classes_.tolist()
            expected.append([[tagger.marginal(k, i) for k in classes] for i in range(len(word))])
    assert_same_arrays(model.predict_proba(unseen), expected, atol=1e-3)
    assert_same_arrays(model.predict(unseen), best)


@pytest.mark.long
def test_cora_with_a_tenth_hidden_is_filled_in_with_an_accuracy_of_87_percent(data_dir):
    graph, subjects = read_linqs(data_dir / "cora/cora.content.gz", data_dir / "cora/cora.cites")
    X, y, folds = node_split(graph, subjects, cv=10)
    assert cross_val_score(StableM3NClassifier(C=0.03, kappa=0), X, y, cv=folds).mean() >= 0.87


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator", [CRFClassifier(), StableM3NClassifier(0.1, kappa=0, tol=1e-2)], ids=str
)
def test_half_labelled_words_teach_more_than_their_labelled_letters(estimator, ocr):
    ((X, y), test), rng = ocr, np.random.default_rng(0)
    half = [np.where(rng.random(len(word)) < 0.5, None, word) for word in y]
    dropped, latent = (m.fit(X, half) for m in (estimator, LatentClassifier(estimator, 1)))
    assert error(latent, *test) < error(dropped, *test) - 0.005
