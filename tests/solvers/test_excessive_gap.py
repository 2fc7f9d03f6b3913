"""The excessive gap technique keeps its condition, and that condition is the one defined."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import (
    Learning,
    assert_same_optimum,
    enumerate_scores,
    potentials,
    random_data,
    weights,
)
from scipy.linalg import block_diag
from scipy.special import log_softmax, logsumexp
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from solvers.test_certificates import SETTINGS, assert_certified, cut_short, learning_problem

from skstruct import EGTM3NClassifier, Graph, MultiLabelClassifier, StableM3NClassifier
from skstruct._solvers.excessive_gap import entropy
from skstruct.datasets import make_digit_chains, make_linked_pages
from skstruct.inference import QPInference

FORMS = [("forest", "sum-product"), ("forest", "qp"), ("cycles", "qp"), ("cycles", "exact")]


def excess_of(history):
    return history["current_dual_objective"] - history["smoothed_objective"]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize(("shape", "inference"), FORMS)
def test_every_stage_ends_with_an_excess_and_a_lower_temperature(shape, inference, setting):
    omega = "exact" if inference == "exact" else "lp"
    _, minimum, options, fit = learning_problem(shape, setting, omega, 0, True)
    history = EGTM3NClassifier(inference=inference, **options).fit(**fit).history_
    assert (excess_of(history)[1:] > 0).all() and excess_of(history)[0] >= 0
    assert (np.diff(history["temperature"]) < 0).all()
    assert history["current_dual_objective"].max() <= minimum + 1e-7
    assert history["current_objective"].min() >= minimum - 1e-7


def on_simplex(values):
    sums = np.sort(values)[::-1].cumsum()
    return np.maximum(values - ((sums - 1) / np.arange(1, len(values) + 1)).max(), 0)


@pytest.mark.parametrize("cost", [0, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_the_squared_forms_first_excess_is_at_most_that_of_dense_algebra(seed, cost):
    """The first stage has 8 steps, from the truth, with ρ = 3 at nodes and 10 at edges."""
    X, y = random_data(seed, "cycles", n_graphs=2, n_nodes=4)
    problem = Learning(X, y, "lp", 0)
    sizes = [3] * 8 + [9] * sum(graph.n_edges for graph in X)
    cuts, penalty = np.cumsum(sizes)[:-1], np.repeat(np.where(np.equal(sizes, 3), 3, 10), sizes)
    # x has the weights, a message for each constraint, and a constant for each node and edge.
    constants = block_diag(*[np.ones((size, 1)) for size in sizes])
    theta = np.hstack([problem.design, problem.polytope.matrix.T, constants])
    ridge = np.diag(np.arange(theta.shape[1]) < problem.design.shape[1]).astype(float)
    metric, truth = theta.T @ (theta / penalty[:, None]), problem.truth
    # The edges' costs are a constant part of θ. Their nearest form to 0 is what messages leave.
    offset = Learning(X, y, "lp", 0, factor_cost=cost).loss - problem.loss
    messages = theta[:, problem.design.shape[1] :]
    root = penalty**-0.5
    offset -= messages @ np.linalg.lstsq(root[:, None] * messages, root * offset, rcond=1e-12)[0]

    def lagrangian(x, mu):
        return x @ ridge @ x / 2 + (theta @ x + offset) @ (mu - truth) + problem.loss @ mu

    def solve(matrix, right):
        return np.linalg.lstsq(matrix, right, rcond=1e-12)[0]

    responses, marginals = [np.zeros(theta.shape[1])], [truth, truth]
    for k in range(1, 9):
        pull = theta.T @ (truth - 2 * marginals[-1] + marginals[-2])
        responses.append(solve(ridge + metric, metric @ responses[-1] + pull))
        pushed = truth + (theta @ sum(responses) + k * (problem.loss + offset)) / penalty
        marginals.append(np.concatenate([on_simplex(part) for part in np.split(pushed, cuts)]))
    x, mu, alpha = sum(responses) / 8, marginals[-1], sum(marginals[2:]) / 8
    smoothed = lagrangian(x, mu) - penalty @ (mu - truth) ** 2 / 16
    best = solve(ridge + metric / 8, theta.T @ (truth - alpha))
    expected = lagrangian(best, alpha) + np.square(theta @ best + offset) @ (1 / penalty) / 16
    expected -= smoothed
    history = cut_short(EGTM3NClassifier(factor_cost=cost), 10, X=X, y=y).history_
    assert 0.5 * expected < excess_of(history)[0] <= expected + 1e-9


class PlainMetric:
    """M is the identity."""

    def __init__(self, data):
        self.diagonal = 1 + data.weights.zeros()

    def follow(self, passes):
        pass

    def solve(self, vector, factor, out):
        out[...] = vector / (1 + factor)


def test_the_entropy_forms_excess_is_what_enumeration_gives(monkeypatch):
    X, y = random_data(0, "forest", n_nodes=4)
    stages = []

    def model_of(iterate, w):
        return SimpleNamespace(**iterate.objective.weights.export(w.copy()))

    def margins(model):
        """For each graph, the loss-augmented score of every labelling over the truth's."""
        for graph, labels in zip(X, y):
            unary, edges, pairwise = potentials(model, graph)
            labellings, scores = enumerate_scores(unary + 1 - np.eye(3)[labels], edges, pairwise)
            yield scores - scores[(labellings == labels).all(axis=1)]

    class Watched(entropy._Iterate):
        def open_stage(self, *arguments):
            mean, total = model_of(self, self.gibbs.weights), self.gibbs.total
            self.log_centre = [log_softmax(total * scores) for scores in margins(mean)]
            super().open_stage(*arguments)

        def close_stage(self):
            T, w = 1 / self.taken, model_of(self, self.w)
            smoothed = np.square(weights(w)).sum() / 2
            smoothed += sum(T * logsumexp(c + s / T) for c, s in zip(self.log_centre, margins(w)))
            v, prox = self.centre + self.offset, T * self.scale
            z = (v + prox * self.centre) / (1 + prox)
            dual = self.loss + z @ z / 2 - z @ v + prox * np.square(z - self.centre).sum() / 2
            stages.append(dual - smoothed)
            return super().close_stage()

    monkeypatch.setattr(entropy, "choose_metric", PlainMetric)
    monkeypatch.setattr(entropy, "_Iterate", Watched)
    history = cut_short(EGTM3NClassifier(), 41, X=X, y=y).history_
    assert len(stages) == 4 and excess_of(history)[1:] == pytest.approx(stages, abs=1e-9)


@pytest.mark.parametrize(("shape", "inference"), [*FORMS[:3], ("cycles", "sum-product")])
def test_bounds_are_true_at_every_stop(shape, inference):
    X, y = random_data(1, shape, n_nodes=4, n_edge_features=2)
    problem = Learning(X, y, "lp", 0, C=3)
    minimum, model = problem.minimum(), EGTM3NClassifier(3, inference=inference)
    for max_iter in (1, 2, 3, 4, 10, 11, 12, 13, 22, 60):
        short = cut_short(model, max_iter, X=X, y=y)
        assert_certified(short, problem, minimum)
        assert short.n_iter_ == max_iter and (excess_of(short.history_) >= 0).all()
    assert_certified(model.set_params(tol=1e-4).fit(X, y), problem, minimum)


def test_on_chains_the_gap_falls_at_least_as_the_square_of_the_passes():
    X, y = make_digit_chains(40, random_state=0)
    history = cut_short(EGTM3NClassifier(0.1), 480, X=X, y=y).history_
    k, gap = history["iteration"], history["objective"] - history["dual_objective"]
    assert np.polyfit(np.log(k[k >= 40]), np.log(gap[k >= 40]), 1)[0] <= -2


@pytest.mark.parametrize(("shape", "same"), [("forest", "sum-product"), ("mixed", "qp")])
def test_auto_is_the_entropy_on_forests_and_the_squared_norm_elsewhere(shape, same):
    X, y = random_data(0, shape)
    auto, named = (EGTM3NClassifier(inference=name).fit(X, y) for name in ("auto", same))
    assert_array_equal(weights(auto), weights(named))


def test_a_search_varies_the_prox_function_and_every_one_has_the_same_optimum():
    X, y = random_data(0, "mixed", n_graphs=6)
    grid = {"inference": ["auto", "sum-product", "qp", QPInference()]}
    search = GridSearchCV(EGTM3NClassifier(), grid, cv=2, error_score="raise").fit(X, y)
    for parameters in search.cv_results_["params"]:
        assert_same_optimum(search.best_estimator_, EGTM3NClassifier(**parameters).fit(X, y))


def test_the_papers_step_refuses_the_squared_norm():
    with pytest.raises(ValueError, match=r"step='theory'.*entropy.*inference='auto'"):
        EGTM3NClassifier(step="theory", inference="qp").fit(*random_data(0, "forest"))


@pytest.mark.parametrize("inference", ["sum-product", "qp"])
def test_a_warm_start_goes_on_from_the_last_fit(inference):
    X, y = make_digit_chains(30, random_state=0)
    model = EGTM3NClassifier(0.1, inference=inference, warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.fit(X, y).n_iter_ < cold / 2
    assert_same_optimum(model.set_params(C=0.3).fit(X, y), clone(model).fit(X, y))


def test_the_squared_norm_takes_over_where_sum_product_stalls_on_cycles():
    X, y = make_linked_pages(1, 150, random_state=0)
    model = EGTM3NClassifier(25, inference="sum-product", max_iter=1500).fit(X, y)
    assert_same_optimum(model, StableM3NClassifier(25, kappa=0).fit(X, y))
    assert (excess_of(model.history_) >= 0).all()


def test_wide_dense_features_that_are_correlated_and_unscaled_take_few_passes():
    rng = np.random.default_rng(0)
    labels = np.cumsum(rng.random(400) < 0.2) % 3
    features = 0.1 * rng.normal(size=(3, 250))[labels] + 0.3 * rng.normal(size=(400, 250))
    features += 100 + 3 * rng.normal(size=(400, 5)) @ rng.normal(size=(5, 250))
    X, y = np.split(features, 40), np.split(labels, 40)
    assert EGTM3NClassifier(max_iter=499).fit(X, y).duality_gap_ <= 1e-2


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_nodes_without_any_features_leave_only_the_tables_to_learn(kernel):
    X, y = random_data(0, "forest")
    X = [Graph(0 * graph.features, graph.edges) for graph in X]
    problem = Learning(X, y, "lp", 0, fit_intercept=False)
    for inference in ("sum-product", "qp"):
        model = EGTM3NClassifier(inference=inference, fit_intercept=False, kernel=kernel, coef0=0)
        assert (
            model.fit(X, y).dual_objective_ - 1e-7 <= problem.minimum() <= model.objective_ + 1e-7
        )


@pytest.mark.parametrize("structure", ["tree", "full"])
def test_multi_label_models_have_the_optimum_of_the_other_solvers(structure):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3)) * [1, 10, 100]
    y = (X / [1, 10, 100] @ rng.normal(size=(3, 4)) + rng.normal(size=(60, 4)) > 0).astype(int)
    models = EGTM3NClassifier(tol=1e-3), StableM3NClassifier(kappa=0)
    assert_same_optimum(*(MultiLabelClassifier(model, structure).fit(X, y) for model in models))
