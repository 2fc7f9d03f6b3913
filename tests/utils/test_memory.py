"""The manual's formulas and the check both follow what is measured, and see every limit."""

import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    LatentClassifier,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
    TransductiveClassifier,
)
from skstruct._utils import memory
from skstruct.crfsuite import CRF

MODELS = {
    "admm": StableM3NClassifier(solver="admm", max_iter=11),
    "douglas-rachford": StableM3NClassifier(solver="douglas-rachford", max_iter=11),
    "frank-wolfe": StableM3NClassifier(solver="frank-wolfe", max_iter=3),
    "cutting-plane": StableM3NClassifier(solver="cutting-plane", kappa=0, max_iter=5),
    "lbfgs": CRFClassifier(tol=0, max_iter=9),
    "egt-entropy": EGTM3NClassifier(inference="sum-product", max_iter=5),
    "egt-squared": EGTM3NClassifier(inference="qp", max_iter=11),
}
SHAPES = {"chains": (10_000, 12, 4), "cycles": (2000, 7, 4), "wide": (500, 12, 20_000)}


def data(shape, n, K, d):
    rng = np.random.default_rng(0)
    entries = np.ones(n), rng.integers(d, size=n), np.arange(n + 1)
    features = sp.csr_array(entries, (n, d)) if shape == "wide" else rng.normal(size=(n, d))
    labels = rng.integers(K, size=n)
    if shape == "cycles":
        return [Graph(features, rng.integers(n, size=(3 * n, 2)))], [labels]
    return [features[i : i + 10] for i in range(0, n, 10)], np.split(labels, n // 10)


def by_the_manual(name, shape, n, K, d):
    W, m = -(-K // 4) * 4, 3 * n if shape == "cycles" else 0.9 * n
    V, messages = (d + 1 + K) * W, (n * W + (22 * W + 6) * (n + m)) * (shape == "cycles")
    own = {
        "admm": 4 * V + 3 * n * W + (2 * K + 6) * m * W + 8 * m,
        "douglas-rachford": 9 * V + (8 * W + 8) * n + (1.5 * K**2 + 12) * m,
        "frank-wolfe": 4 * V + 16 * n + 10 * n,
        "cutting-plane": (4 + 5) * V,
        "lbfgs": (48 if V < 2e5 else 20) * V + messages,
        "egt-entropy": 16 * V + 3 * n * W + messages,
        "egt-squared": 9 * V + (12 * W + 8) * n + (2.5 * K**2 + 12) * m,
    }
    return 8 * ((W + 14) * n + n * d * (shape == "chains") + own[name])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        (n, s)
        for n in MODELS
        for s in SHAPES
        if s != "cycles" or n not in ("frank-wolfe", "cutting-plane")
    ],
)
def test_the_formulas_and_the_check_are_within_a_quarter_of_the_peak(name, shape, monkeypatch):
    model, (X, y), checked = clone(MODELS[name]), data(shape, *SHAPES[shape]), []
    model.fit(*data(shape, 50, 3, 4))  # loads the compiled code

    def fits(n_numbers):
        checked.append(8 * n_numbers + tracemalloc.get_traced_memory()[0])
        return True

    monkeypatch.setattr(memory, "fits", fits)
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert by_the_manual(name, shape, *SHAPES[shape]) == pytest.approx(peak, rel=0.25)
    assert max(checked) == pytest.approx(peak, rel=0.25)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("length", [10, 4000])
@pytest.mark.parametrize("kind", [CRFClassifier, EGTM3NClassifier])
def test_chains_of_order_2_need_no_table_of_triples_for_each_node(kind, length):
    n_labels, rng = 20, np.random.default_rng(0)

    def peak(n_nodes):
        X = [Graph.chain(rng.normal(size=(length, 4)), order=2) for _ in range(n_nodes // length)]
        y = [rng.integers(n_labels, size=length) for _ in X]
        tracemalloc.start()
        try:
            kind(max_iter=2).fit(X, y).predict(X)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(4000)  # loads the compiled code
    numbers_a_node = (peak(8000) - peak(4000)) / 4000 / 8
    assert numbers_a_node < 2 * n_labels**2


@pytest.mark.parametrize(
    ("line", "folder", "name", "unlimited"),
    [
        ("0::/jobs/7/step", "", "memory.max", "max"),
        ("4:cpu,memory:/jobs/7/step", "memory", "memory.limit_in_bytes", str(2**63 - 4096)),
    ],
    ids=["v2", "v1"],
)
@pytest.mark.parametrize("level", ["", "jobs", "jobs/7/step"])
def test_the_tightest_of_nested_control_groups_counts(
    line, folder, name, unlimited, level, tmp_path, monkeypatch
):
    for group in ("", "jobs", "jobs/7", "jobs/7/step"):
        (tmp_path / folder / group).mkdir(exist_ok=True)
        (tmp_path / folder / group / name).write_text(f"{10**8 if group == level else unlimited}\n")
    (tmp_path / "cgroup").write_text(f"1:pids:/other\n{line}\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=0, vms=0))
    with pytest.raises(MemoryError, match=r"only 0\.1 GB"):
        CRFClassifier().fit([np.ones((3000, 1))], [np.arange(3000)])


def test_the_machines_memory_counts_on_a_system_without_linuxs_files(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=5e8))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=2e8, vms=0))
    with pytest.raises(MemoryError, match=r"only 0\.3 GB"):
        CRFClassifier().fit([np.ones((3000, 1))], [np.arange(3000)])


N_CLASSES = 5000
WORDS = np.arange(N_CLASSES).reshape(-1, 10)  # as if the words had been passed as the tags
CHAINS = list(np.ones((len(WORDS), 10, 1)))


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (CRFClassifier(class_weight="balanced"), CHAINS, list(WORDS)),
        (CRFClassifier(kernel="rbf", edge_constraints="attractive"), CHAINS, list(WORDS)),
        (StableM3NClassifier(), CHAINS, list(WORDS)),
        (EGTM3NClassifier(), CHAINS, list(WORDS)),
        (StableM3NClassifierCV(), CHAINS, list(WORDS)),
        (TransductiveClassifier(), CHAINS, list(WORDS)),
        (LatentClassifier(n_states=1), CHAINS, list(WORDS)),
        (LatentClassifier(n_states=N_CLASSES // 2), CHAINS, list(WORDS % 2)),
        (LatentClassifier(n_states=10**12), CHAINS, list(WORDS % 2)),
        (MultiLabelClassifier(), np.ones((2, 1)), np.eye(2, N_CLASSES)),
        (CRF(), [[["word"]] * 10] * len(WORDS), WORDS.astype(str).tolist()),
        (CRF("ap"), [[["word"]] * 10] * len(WORDS), WORDS.astype(str).tolist()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_too_many_labels_are_refused_before_any_table_is_made(model, X, y, monkeypatch):
    model = clone(model)
    CRFClassifier(max_iter=1, tol=1).fit([np.eye(2)], [[0, 1]])  # loads the compiled code
    monkeypatch.setattr(memory, "memory_limit", lambda: 4e8)
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match="would need"):
            model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < N_CLASSES**2  # the bytes of one table of flags
