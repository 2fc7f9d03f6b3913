"""One fit on a real cluster of two worker processes, on the loopback address."""

import asyncio
import os
import pickle
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from clique_oracles import random_cliques
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    Learning,
    assert_same_arrays,
    assert_same_optimum,
    random_data,
    with_candidates,
    with_offsets,
)
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct._shards import shard, workers
from skstruct._shards.cluster import Cluster
from skstruct.distributed import DaskClassifier
from skstruct.kernels import Kernel

distributed, db = pytest.importorskip("distributed"), pytest.importorskip("dask.bag")
dask = pytest.importorskip("dask")
pytestmark = pytest.mark.long
Stable = StableM3NClassifier
MODELS = {"m3n": Stable(), "egt": EGTM3NClassifier(0.3), "crf": CRFClassifier()}


@contextmanager
def new_cluster(n_workers=2, **options):
    options |= {"n_workers": n_workers, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def started():
    with new_cluster() as client:
        yield client


def tasks_left(client):
    for _ in range(200):
        if not (
            names := client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        ):
            break
        time.sleep(0.05)
    return names


@pytest.fixture
def client(started):
    yield started
    assert tasks_left(started) == []
    states = started.run(lambda: len(shard._STATES))
    assert not any(states.values())


def as_bag(*partitions):
    """Each partition is a list of items."""
    return db.from_sequence([pickle.dumps(p) for p in partitions], 1).map(pickle.loads).flatten()


def uneven(X, y, *weights):
    """The first partition lacks class 2, the second is empty, and the third has no edge."""
    items = list(zip(X, y, *weights))
    return as_bag(items[:1], [], items[1:2], items[2:5], items[5:])


def data(shape, n_edge_features=0, n_graphs=12):
    X, y = random_data(
        0, shape.replace("chains", "forest"), n_graphs, n_edge_features=n_edge_features
    )
    X = [Graph.chain(graph.features) for graph in X] if shape == "chains" else X
    X[1], y[0] = Graph(X[1].features), y[0] % 2
    return X, y


def assert_same_fit(client, estimator, X, y, weight=None):
    model = DaskClassifier(estimator, client=client).fit(
        uneven(X, y, *[weight][: weight is not None])
    )
    alone = clone(estimator).fit(X, y, weight)
    assert_same_optimum(model, alone)
    assert (
        model.duality_gap_ <= estimator.tol
        and model.estimator_.get_params().keys() == alone.get_params().keys()
    )
    assert_array_equal(model.classes_, alone.classes_)
    return model, alone


@pytest.mark.parametrize("shape", ["chains", "cycles"])
@pytest.mark.parametrize("name", MODELS)
def test_the_bounds_overlap_those_of_one_process(client, name, shape):
    assert_same_fit(client, MODELS[name], *data(shape))


def test_the_bounds_hold_the_optimum_of_cvxopt(client):
    X, y = data("cycles", n_graphs=6)
    model, problem = DaskClassifier(client=client).fit(uneven(X, y)), Learning(X, y, "qp", 0.1)
    assert (
        model.dual_objective_ - 1e-7
        <= problem.minimum()
        <= problem.at(model)
        <= model.objective_ + 1e-7
    )


OPTIONS = {
    "lp": Stable(
        kappa=0, tol=1e-2, class_weight="balanced", cost_matrix=[[0, 1, 2], [1, 0, 1], [2, 1, 0]]
    ),
    "signs": Stable(
        l1_ratio=0.2, edge_constraints=["attractive", "antisymmetric"], warm_start=True
    ),
    "smoothed": Stable(inference="sum-product", kappa=1, class_weight={0: 2, 1: 0}),
    "exact": Stable(0.1, inference="exact", tol=1e-2),
    "entropy": EGTM3NClassifier(0.1, inference="sum-product", class_weight={0: 2}),
    "squared": EGTM3NClassifier(edge_constraints=["attractive", None], class_weight={0: 2}),
    "factor-cost": Stable(factor_cost=0.5, class_weight={0: 2}),
    "factor-cost-egt": EGTM3NClassifier(factor_cost=0.5, inference="sum-product", tol=0.05),
    "theory": EGTM3NClassifier(1e-3, step="theory", tol=0.05),
    "crf": CRFClassifier(l1_ratio=0.5, class_weight="balanced", directed=False),
}


@pytest.mark.parametrize("name", MODELS)
def test_offsets_carry_over_without_features(client, name):
    X, y = data("mixed")
    X = [graph.replace(features=None) for graph in with_offsets(X)]
    assert_same_fit(client, MODELS[name], X, y)


@pytest.mark.parametrize("name", OPTIONS)
def test_other_options_carry_over(client, name):
    X, y = data("mixed", 2)
    X = [
        g.replace(edge_features=abs(g.edge_features)) if g.n_edges else g
        for g in with_candidates(X, y)
    ]
    y[3] = [None, *y[3][1:]]
    model, alone = assert_same_fit(client, OPTIONS[name], X, y, np.arange(1, 13) % 4)
    assert model.estimator_.class_weight == alone.class_weight and not hasattr(
        model.estimator_, "_warm"
    )
    assert_allclose(*(getattr(m, "class_weight_", 0) for m in (model, alone)))


@pytest.mark.parametrize(
    "estimator",
    [CRFClassifier(), EGTM3NClassifier(factor_cost=0.5), Stable(0.1, inference="exact", tol=1e-2)],
    ids=["crf", "egt", "exact"],
)
@pytest.mark.parametrize("shape", ["chain", "mixed"])
def test_cliques_carry_over_though_a_partition_has_none(client, estimator, shape):
    X, y = random_cliques(0, shape, n_nodes=(5, 2, 4, 5, 3, 6, 4), n_features=2)
    model, alone = assert_same_fit(client, estimator, X, y)
    assert model.estimator_.clique_coef_.shape == alone.clique_coef_.shape == (2, 3, 3, 3)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", ["unscaled", "words"])
def test_features_may_be_unscaled_or_many(client, name, form):
    X, y = data("mixed")
    words = [sp.random(5, 1500, 0.01, random_state=seed, format="csr") for seed in range(12)]
    rows = words if form == "words" else [graph.features * [1, 30, 300] + 100 for graph in X]
    estimator = clone(MODELS[name]).set_params(tol=0.05 if name == "egt" else 1e-2)
    assert_same_fit(client, estimator, [g.replace(features=x) for g, x in zip(X, rows)], y)


def test_bags_are_predicted_and_scored_and_the_model_needs_no_dask(client):
    X, y = data("mixed")
    X = [graph.replace(features=pd.DataFrame(graph.features, columns=list("uvw"))) for graph in X]
    y, X[1] = (
        [np.array(["ant", "bee", "caterpillar"])[k] for k in y],
        X[1].replace(observed=["ant"] * 5),
    )
    with client.as_current():
        model = clone(DaskClassifier(CRFClassifier())).fit(uneven(X, y))
        alone = model.estimator_
        assert model.score(uneven(X, y)) == pytest.approx(alone.score(X, y))
        assert_same_arrays(client.compute(model.predict(uneven(X, y)), sync=True), alone.predict(X))
        marginals = client.compute(model.predict_proba(as_bag(X[:3], [], X[3:])), sync=True)
    assert_same_arrays(marginals, alone.predict_proba(X))
    assert (
        alone.feature_names_in_.tolist() == list("uvw")
        and b"dask" not in pickle.dumps(alone).lower()
    )
    assert clone(model.set_params(client=client)).client is client
    assert_same_arrays(pickle.loads(pickle.dumps(model)).predict(X), alone.predict(X))


def test_many_partitions_are_added_up_on_the_workers_and_each_is_read_once(client, tmp_path):
    X, y = data("chains", n_graphs=20)

    def load(index):
        (tmp_path / f"{index}-{time.monotonic_ns()}").touch()
        return X[index], y[index]

    model = DaskClassifier(CRFClassifier(), client=client).fit(db.range(20, 20).map(load))
    assert_same_optimum(model, CRFClassifier().fit(X, y))
    assert len(list(tmp_path.iterdir())) == 20


def before_round(monkeypatch, number, action):
    ask, count = Cluster.ask, []

    def counting(cluster, *calls):
        count.append(None)
        if number(len(count)):
            action(cluster)
        return ask(cluster, *calls)

    monkeypatch.setattr(Cluster, "ask", counting)
    return count


@pytest.mark.parametrize(("name", "number"), [("m3n", 21), ("m3n", 15), ("egt", 20), ("crf", 9)])
def test_a_killed_worker_changes_the_result_only_within_tol(monkeypatch, name, number):
    killed = []

    def kill(cluster):
        holder = cluster.homes[max(cluster.homes)]
        killed.append(client.run(os.getpid, workers=[holder])[holder])
        os.kill(killed[0], signal.SIGKILL)

    before_round(monkeypatch, lambda count: count == number, kill)
    with new_cluster() as client:  # its own, since Dask does not always restart a worker
        model, alone = assert_same_fit(client, MODELS[name], *data("cycles"))
    assert killed and model.history_["dual_objective"].max() <= alone.objective_
    assert model.objective_ == pytest.approx(alone.objective_, rel=1.01 * alone.tol)


@pytest.mark.parametrize("name", ["m3n", "crf"])
def test_a_shard_that_is_read_from_disk_for_every_pass_keeps_its_state(name):
    (X, y), fits = data("cycles"), []
    for target in (False, 1e-12):
        with (
            dask.config.set({"distributed.worker.memory.target": target}),
            new_cluster(1) as client,
        ):
            fits.append(DaskClassifier(MODELS[name], client=client).fit(uneven(X, y)))
            counts = client.run(lambda dask_worker: dict(dask_worker.data.cumulative_metrics))
    assert next(iter(counts.values()))["disk-read", "count"] > fits[1].n_iter_
    assert fits[1].n_iter_ <= 1.5 * fits[0].n_iter_
    assert_same_optimum(*fits)


@pytest.mark.parametrize("n_partitions", [2, 3, 4])
def test_a_few_partitions_stay_with_their_state_beside_another_job(client, n_partitions):
    (X, y), is_done = data("cycles"), threading.Event()
    bag = db.from_sequence(zip(X, y), npartitions=n_partitions)
    alone = DaskClassifier(client=client).fit(bag)

    def other_job():
        while not is_done.wait(0.02):
            client.submit(time.sleep, 0.03, pure=False).result()

    job = threading.Thread(target=other_job)
    job.start()
    try:
        beside = DaskClassifier(Stable(max_iter=2 * alone.n_iter_), client=client).fit(bag)
    finally:
        is_done.set()
        job.join()
    assert_allclose(beside.history_["objective"], alone.history_["objective"], rtol=1e-9)


@pytest.mark.parametrize("change", ["longer", "empty", "features", "labels", "none"])
def test_a_partition_that_comes_back_different_is_an_error_that_names_it(
    monkeypatch, tmp_path, change
):
    (X, y), flag = data("cycles"), tmp_path / "changed"
    names = np.array(["ant", "bee", "cat"])

    def load(index):
        graphs, labels = X[index::2], y[index::2]
        if index == 1 and flag.exists() and change != "none":
            graphs, labels = {
                "longer": (X, y),
                "empty": ([], []),
                "features": ([g.replace(features=g.features + 1e-9) for g in graphs], labels),
                "labels": (graphs, [own[::-1] for own in labels]),
            }[change]
        # A set lists its strings in another order in each process.
        graphs = [graph.replace(candidates=[set(names.tolist())] * 5) for graph in graphs]
        return [(graph, names[own]) for graph, own in zip(graphs, labels)]

    def kill(cluster):
        flag.touch()
        os.kill(client.run(os.getpid)[cluster.homes[1]], signal.SIGKILL)

    before_round(monkeypatch, lambda count: count == 12, kill)
    with new_cluster() as client:
        model, bag = DaskClassifier(client=client), db.range(2, 2).map(load).flatten()
        if change == "none":
            assert_same_optimum(model.fit(bag), Stable().fit(X, y))
        else:
            with pytest.raises(ValueError, match=r"Partition 1 was lost.*has changed"):
                model.fit(bag)


def test_state_that_would_pause_a_worker_is_refused_though_each_partition_would_fit():
    def chains(seed):  # 40 classes make about 50 MB of state
        rng = np.random.default_rng(seed)
        return [(rng.normal(size=(100, 3)), rng.integers(40, size=100)) for _ in range(23)]

    with new_cluster(1, memory_limit="750MB") as client:
        with pytest.raises(MemoryError, match=r"on worker tcp.*would need.*before it pauses"):
            DaskClassifier(client=client).fit(db.range(10, 10).map(chains).flatten())
        assert client.submit(abs, -1).result(timeout=10) == 1


def test_a_worker_that_stays_paused_ends_the_fit_with_an_error(monkeypatch):
    def fill_memory(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-6

    def pause(cluster):
        client.run(fill_memory)
        time.sleep(1)

    monkeypatch.setattr(workers, "_PATIENCE", 2)
    before_round(monkeypatch, lambda count: count == 5, pause)
    with new_cluster(1) as client:
        with pytest.raises(MemoryError, match="has paused for lack of memory"):
            DaskClassifier(client=client).fit(uneven(*data("cycles")))
        assert not any(client.run(lambda: len(shard._STATES)).values())


def test_an_asynchronous_client_is_refused(client):
    async def fit():
        async with distributed.Client(client.scheduler.address, asynchronous=True) as other:
            DaskClassifier(client=other).fit(as_bag([(GOOD, LABELS)]))

    with pytest.raises(TypeError, match="asynchronous client"):
        asyncio.run(fit())


def test_whole_labellings_of_a_bag_are_those_of_the_fitted_model(client):
    X, y = data("mixed")
    model = DaskClassifier(CRFClassifier(), client=client).fit(uneven(X, y))
    for method in ("labelling_score", "labelling_log_proba"):
        found = client.compute(getattr(model, method)(uneven(X, y)), sync=True)
        assert_allclose(found, getattr(model.estimator_, method)(X, y))
    pairs = client.compute(model.predict_top_k(as_bag(X[:3], [], X[3:]), 2), sync=True)
    for found, expected in zip(zip(*pairs), model.estimator_.predict_top_k(X, 2)):
        assert_same_arrays(found, expected)


def test_partitions_may_be_generators_and_graphs_lists(client):
    X, y = data("cycles")

    def load(numbers):
        for number in numbers:
            yield [X[number].features, X[number].edges], y[number]

    bag = db.range(12, 6).map_partitions(load)
    model = DaskClassifier(CRFClassifier(), client=client).fit(bag)
    assert model.score(bag) == pytest.approx(model.estimator_.score(X, y))
    assert_same_arrays(client.compute(model.predict(bag), sync=True), model.predict(X))


def test_ctrl_c_leaves_nothing_on_the_cluster_but_the_users_own_bag(client, monkeypatch):
    bag = client.persist(uneven(*data("cycles")))

    def interrupt(cluster):
        shards = list(cluster.shards.values())
        cluster.running = cluster.client.map(id, shards, pure=False)  # a pass is under way
        raise KeyboardInterrupt  # a real SIGINT is ignored by a job in the background

    before_round(monkeypatch, lambda count: count == 5, interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        DaskClassifier(client=client).fit(bag)
    assert client.compute(bag.count(), sync=True) == 12
    client.cancel(bag)
    assert tasks_left(client) == [] and caught.traceback


GOOD, LABELS = Graph.chain(np.eye(3)), [0, 1, 2]
NAN = Graph.chain(np.diag([1, np.nan, 1]))


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([(GOOD, LABELS), (NAN, LABELS)], r"partition 2.*X\[1\].features contains NaN at node 1"),
        ([(GOOD, [0, 1])], r"partition 2.*y\[0\] has 2 labels"),
        ([(GOOD, LABELS), GOOD], "partition 2.*Item 1, a Graph, is not"),
        ([(np.eye(3), np.array([(0, 1)]))], "partition 2.*Item 0, a tuple, is not"),
        ([[(GOOD, LABELS)] * 2], "partition 2.*flatten the bag"),
        ([(GOOD, None)], "partition 2.*with an array of labels"),
        ([(GOOD, LABELS, -1)], r"partition 2.*weight"),
        ([(np.eye(3, 4), LABELS)], "number of features.*3 in partition 0 and 4 in partition 2"),
        (
            [(GOOD.replace(edge_features=np.eye(2)), LABELS)],
            "edge features.*0 in partition 0 and 2",
        ),
        ([(GOOD, list("abc"))], "partition 2 holds strings but partition 0 holds numbers"),
    ],
)
def test_bad_input_is_named_by_its_partition_and_graph(client, items, message):
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        DaskClassifier(client=client).fit(as_bag([(GOOD, LABELS)], [], items))
    assert tasks_left(client) == [] and caught.traceback


@pytest.mark.parametrize(
    ("estimator", "items", "message"),
    [
        (CRFClassifier(kernel="rbf"), [(GOOD, LABELS)], "kernel='rbf'.*cannot run on partitions"),
        (Stable(edge_kernel=Kernel("rbf")), [(GOOD, LABELS)], "edge_kernel.*cannot run on parti"),
        (Stable(), [(Graph.chain(np.eye(3), order=2), LABELS)], "cliques"),
        (Stable(solver="admm"), [(GOOD, LABELS)], "cannot run on a cluster.*'douglas-rachford'"),
        (Stable(), [], "The bag is empty"),
        (Stable(), [(GOOD, [0, 0, None])], "only one class"),
        (Stable(), [(GOOD, LABELS, 0)], "zero weight"),
        (Stable(cost_matrix=[[0, 1], [1, 0]]), [(GOOD, LABELS)], "^cost_matrix has shape"),
    ],
)
def test_what_cannot_be_fitted_is_refused(client, estimator, items, message):
    with pytest.raises(ValueError, match=message):
        DaskClassifier(estimator, client=client).fit(as_bag(items, []))


def test_a_list_or_a_missing_client_is_refused():
    with pytest.raises(TypeError, match="Dask bag"):
        DaskClassifier().fit([GOOD], [LABELS])
    with pytest.raises(ValueError, match="no Dask client"):
        DaskClassifier().fit(as_bag([(GOOD, LABELS)]))


def test_a_short_fit_warns_and_verbose_shows_the_bar(client, capsys):
    with pytest.warns(ConvergenceWarning, match="stopped after 3 iterations"):
        DaskClassifier(Stable(max_iter=3, verbose=1), client=client).fit(uneven(*data("cycles")))
    assert re.search("douglas-rachford.*gap=", capsys.readouterr().err)


def test_the_manuals_example_runs(tmp_path):
    page = (Path(__file__).parents[1] / "doc" / "guide" / "parallel.rst").read_text(
        encoding="utf-8"
    )
    code = page.split(".. code-block:: python\n")[-1].split("\n- ")[0]
    (script := tmp_path / "example.py").write_text(textwrap.dedent(code), encoding="utf-8")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    gap, accuracy, count = map(float, done.stdout.split())
    assert gap <= 1e-3 and accuracy > 0.9 and count == 400
