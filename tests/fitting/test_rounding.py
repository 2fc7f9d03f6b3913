"""Large kernel fits step under a rounded kernel, but their bounds are those of the exact one."""

import functools

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_optimum
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from solvers.test_certificates import MODELS, assert_certified, learning_problem

from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier
from skstruct._compiled.toolchain.simd import zeros
from skstruct._fitting import rounding
from skstruct._model.weights import kernel
from skstruct._model.weights.gram import ExactGram
from skstruct._model.weights.rounded_gram import RoundedGram
from skstruct._utils.threads import Threads
from skstruct.datasets import make_digit_chains
from skstruct.kernels import Kernel

KERNELS = {
    "rbf": (Kernel("rbf", 0.3), lambda a, b: np.exp(-0.3 * cdist(a, b, "sqeuclidean"))),
    "poly": (Kernel("poly", 0.5), lambda a, b: (0.5 * a @ b.T + 1) ** 3),
    "callable": (Kernel(pairwise_kernels), lambda a, b: a @ b.T),
}


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("outliers", [0, 3, 700])
@pytest.mark.parametrize("name", KERNELS)
def test_rounded_products_are_close_whichever_rows_are_cached(name, outliers, form):
    """The cache holds under half of the rows, and each round asks for other ones."""
    rng, (own, reference) = np.random.default_rng(0), KERNELS[name]
    rows = rng.normal(size=(1101, 4))
    rows[:outliers, 0] += 1e7
    expected = reference(rows, rows)
    length = np.sqrt(expected.diagonal())
    gram = RoundedGram(ExactGram(own, form(rows), 1.5))
    gram.side = 64
    for count in (1101, 300, 300, 300, 7, 600):
        nodes = rng.permutation(max(count, 400))[:count] + (count == 300) * 700
        change = zeros(count, 4)
        change[:, :3] = rng.normal(size=(count, 3)) * (rng.random((count, 3)) < 0.5)
        change /= length[nodes, None]
        out = zeros(1101, 4)
        gram.add_product(out, nodes, change, Threads())
        errors = (out - expected[:, nodes] @ change) / length[:, None]
        assert np.abs(errors).max() < 5 * gram.error * np.sqrt(count)
        some = nodes[:50]
        errors = (
            (gram.square(some) - expected[np.ix_(some, some)]) / length[some] / length[some, None]
        )
        assert np.abs(errors).max() < 2 * gram.error


def test_the_exact_pass_gives_the_whole_product_though_it_skips_rows_of_zeros():
    rng = np.random.default_rng(0)
    rows, table = rng.normal(size=(90, 3)), rng.normal(size=(90, 2)) * (rng.random((90, 1)) < 0.4)
    product = ExactGram(Kernel(), rows, 0.01).times(table)
    assert_allclose(product, rbf_kernel(rows, gamma=1) @ table, atol=1e-12)


@pytest.fixture
def certifications(monkeypatch):
    """Round the kernel of the smallest fits too, and list the fits that were then certified."""
    calls, certify = [], rounding._certify
    monkeypatch.setattr(kernel, "FEWEST_ROUNDED", 0)
    monkeypatch.setattr(rounding, "_certify", lambda *args: calls.append(1) or certify(*args))
    return calls


def coarsen(monkeypatch, factor):
    """Make the rounded kernel wrong by a factor, which no estimate of the error expects."""
    init = RoundedGram.__init__

    def wrong(self, exact):
        init(self, exact)
        self.step *= factor

    monkeypatch.setattr(RoundedGram, "__init__", wrong)


SOLVERS = ["admm-qp", "douglas-rachford-lp", "frank-wolfe-qp", "cutting-plane-qp", "lbfgs", "crf"]
SOLVERS += ["egt-adaptive", "egt-squared", "egt-theory"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("factor", [1.0, 0.7, 1.4])
@pytest.mark.parametrize(
    ("name", "shape"),
    [(n, s) for n in SOLVERS for s in ("forest", "cycles") if s == "forest" or "frank" not in n],
)
def test_bounds_hold_the_exact_optimum_however_wrong_the_rounding(
    certifications, monkeypatch, name, shape, factor
):
    coarsen(monkeypatch, factor)
    model, omega, kappa = MODELS[name]
    problem, minimum, options, fit = learning_problem(shape, "kernel", omega, kappa, name != "crf")
    model = clone(model).set_params(**options, tol=1e-2)
    for max_iter in (1, 13):
        assert_certified(clone(model).set_params(max_iter=max_iter).fit(**fit), problem, minimum)
    assert_certified(model.fit(**fit), problem, minimum)
    assert model.duality_gap_ <= 1e-2 and len(certifications) >= 3
    history = model.history_
    assert (np.diff(history["iteration"]) > 0).all() and history["iteration"][-1] == model.n_iter_
    assert (np.diff(history["objective"]) <= 0).all()
    assert history["objective"][-1] == model.objective_
    if name.startswith("egt"):
        assert history["current_dual_objective"].max() <= minimum + 1e-7
        assert (history["smoothed_objective"] <= history["current_dual_objective"]).all()


@pytest.mark.parametrize(
    "name", ["admm-qp", "douglas-rachford-qp", "frank-wolfe-qp", "egt-adaptive"]
)
def test_no_rounding_reaches_a_warm_start_under_the_exact_kernel(certifications, monkeypatch, name):
    coarsen(monkeypatch, 0.99)
    model, omega, kappa = MODELS[name]
    problem, minimum, options, fit = learning_problem(
        "forest", "kernel-and-all", omega, kappa, True
    )
    model = clone(model).set_params(**options, tol=0.05, warm_start=True).fit(**fit)
    assert certifications
    monkeypatch.setattr(kernel, "FEWEST_ROUNDED", np.inf)
    assert_certified(model.set_params(tol=1e-4).fit(**fit), problem, minimum)


def test_a_tol_that_rounding_could_not_meet_is_fitted_under_the_exact_kernel(certifications):
    StableM3NClassifier(kernel="rbf", tol=1e-7).fit(*make_moons(100, noise=0.2, random_state=0))
    assert not certifications


@functools.cache
def many_chains():
    return make_digit_chains(300, random_state=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        StableM3NClassifier(kappa=0, kernel="rbf"),
        EGTM3NClassifier(kernel="poly", C=0.02),
        CRFClassifier(kernel="rbf", cache_size=16),
    ],
    ids=repr,
)
def test_a_large_fit_has_the_optimum_of_the_exact_kernel_on_any_threads(monkeypatch, model):
    X, y = many_chains()
    assert sum(map(len, y)) >= kernel.FEWEST_ROUNDED
    rounded, threaded = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 2))
    monkeypatch.setattr(kernel, "FEWEST_ROUNDED", np.inf)
    exact = clone(model).fit(X, y)
    assert_same_optimum(rounded, exact)
    assert_same_optimum(threaded, exact)
    assert rounded.objective_ != exact.objective_
    assert_array_equal(
        np.concatenate(rounded.predict(X[:20])), np.concatenate(exact.predict(X[:20]))
    )
