"""A memory cap, Ctrl-C and folders that cannot be written, each in a process of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import skstruct

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals"),
]
PACKAGE = Path(skstruct.__file__).parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}

CAPPED = """
import json, resource
import numpy as np
import scipy.sparse as sp
from skstruct import *
from skstruct.inference import QPInference

def ring(n_nodes):
    return np.column_stack([np.arange(n_nodes), np.roll(np.arange(n_nodes), 1)])

def fit(model, n_nodes, n_labels):
    graph = Graph(np.ones((n_nodes, 1)), ring(n_nodes))
    return model.fit([graph], [np.arange(n_nodes) % n_labels])

small = StableM3NClassifier(tol=1.0)
wide = fit(StableM3NClassifier(tol=1.0), 100, 100)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, resource.getrlimit(resource.RLIMIT_AS)[1]))
jobs = {
    "classes": lambda: fit(CRFClassifier(), 20_000, 20_000),
    "admm": lambda: fit(StableM3NClassifier(), 20_000, 200),
    "cutting-plane": lambda: fit(StableM3NClassifier(solver="cutting-plane"), 20_000, 200),
    "lbfgs": lambda: fit(CRFClassifier(), 4000, 4000),
    "egt": lambda: fit(EGTM3NClassifier(), 5000, 5000),
    "kernel": lambda: fit(CRFClassifier(kernel="rbf", cache_size=1e5), 30_000, 2),
    "solve": lambda: QPInference().solve(np.zeros((9000, 200)), ring(9000), np.eye(200), 1.0),
    "predict": lambda: wide.predict([Graph(np.ones((50_000, 1)), ring(50_000))]),
    "long chain": lambda: wide.predict_proba([np.ones((10**6, 1))]),
    "many chains": lambda: wide.predict_proba([np.ones((100, 1))] * 20_000),
    "table": lambda: wide.predict_proba(np.ones((2 * 10**6, 1))),
    "forest": lambda: CRFClassifier().fit([np.ones((500_000, 1))], [np.arange(500_000) % 100]),
    "threads": lambda: CRFClassifier(n_jobs=64).fit(
        [sp.eye_array(256, 400_000, format="csr")] * 64, [np.arange(256) % 8] * 64
    ),
    "sparse y": lambda: MultiLabelClassifier().fit(np.ones((10**5, 1)), sp.eye_array(10**5, 3000)),
    "small": lambda: fit(small, 10, 2).classes_.tolist(),
}
for name, job in jobs.items():
    try:
        jobs[name] = str(job())
    except MemoryError as error:
        jobs[name] = str(error)
print(json.dumps(jobs))
"""

INTERRUPTED = """
import signal, warnings
import numpy as np
from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier

signal.signal(signal.SIGINT, signal.default_int_handler)
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
grid = [Graph.grid(rng.normal(size=(120, 120, 3)))], [rng.integers(5, size=120 * 120)]
chains = list(rng.normal(size=(3000, 10, 30))), list(rng.integers(20, size=(3000, 10)))
for model, (X, y) in [
    (StableM3NClassifier(solver="admm"), grid),
    (StableM3NClassifier(solver="admm", n_jobs=2), grid),
    (StableM3NClassifier(solver="douglas-rachford", n_jobs=2), grid),
    (StableM3NClassifier(solver="cutting-plane"), grid),
    (StableM3NClassifier(solver="frank-wolfe"), chains),
    (EGTM3NClassifier(), grid),
    (CRFClassifier(), grid),
]:
    few = Graph.grid(rng.normal(size=(3, 3, 3))) if len(X) == 1 else X[0][:9]
    model.set_params(tol=0, max_iter=30).fit([few], [np.arange(9) % (y[0].max() + 1)])
    model.set_params(C=100, max_iter=10**9)
    try:
        print("fitting", flush=True)
        model.fit(X, y)
        print("finished", model, flush=True)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""

TIMED_OUT = """
import json, signal, time, warnings
import numpy as np
from sklearn.preprocessing import FunctionTransformer
from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.inference import LPInference
from skstruct.preprocessing import NodeTransformer

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
def handler(*_):
    raise TimeoutError
signal.signal(signal.SIGALRM, handler)

def tangle(n_nodes):
    return Graph(rng.normal(size=(n_nodes, 5)), rng.integers(n_nodes, size=(4 * n_nodes, 2)))

chain, labels = rng.normal(size=(60_000, 1)), np.arange(60_000) % 400
many = CRFClassifier(max_iter=1).fit([chain[:400]], [labels[:400]])
lp = StableM3NClassifier(kappa=0, tol=1).fit([tangle(10)], [np.arange(10) % 5])
lp.coef_, lp.pairwise_coef_ = 0.1 * np.eye(5), rng.normal(size=(1, 5, 5)) - 2 * np.eye(5)
ruled = StableM3NClassifier(tol=1, forbidden_pairs=[(a, a) for a in range(5)])
ruled.fit([tangle(10)], [np.arange(10) % 5])
ruled.coef_, ruled.pairwise_coef_ = np.eye(5), np.zeros((1, 5, 5))
ruled.predict([np.eye(5)]), lp.predict([np.eye(5)]), many.predict([chain[:2]])
graph, slow = tangle(300), FunctionTransformer(lambda rows: time.sleep(5) or rows)
jobs = {
    "crf": lambda: CRFClassifier().fit([chain], [labels]),
    "egt": lambda: EGTM3NClassifier().fit([chain], [labels]),
    "marginals": lambda: many.predict_proba([chain]),
    "lp": lambda: lp.predict([tangle(30_000)]),
    "threads": lambda: lp.set_params(n_jobs=2).predict([tangle(30_000)] * 2),
    "transformer": lambda: NodeTransformer(slow).fit_transform([np.eye(2)], [[0, None]]),
    "search": lambda: ruled.predict([Graph.grid(rng.normal(size=(12, 12, 5)), 8)]),
    "highs": lambda: LPInference(engine="highs").solve(graph.features, graph.edges, -9 * np.eye(5)),
}
delays = {}
for name, job in jobs.items():
    due = time.monotonic() + 0.4
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.4)
        while True:
            job()
    except TimeoutError:
        delays[name] = time.monotonic() - due
print(json.dumps(delays))
"""

UNWRITABLE = """
import skstruct
from skstruct.kernels import Kernel  # the public call that compiles least
print(skstruct.__file__, Kernel("poly", degree=2)([[1.0]], [[2.0]])[0, 0])
"""


def run(script, **options):
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": 300} | options
    process = subprocess.run([sys.executable, "-c", script], **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def under_a_cap():
    return json.loads(run(CAPPED))


@pytest.mark.parametrize("job", re.findall(r'"([^"]+)": lambda', CAPPED)[:-1])
def test_a_job_too_large_for_a_memory_cap_is_refused_with_its_size(under_a_cap, job):
    sizes = re.search(r"need about ([\d.]+) GB.*only ([\d.]+) GB", under_a_cap[job])
    assert sizes, under_a_cap[job]
    assert float(sizes[2]) <= 1.1 < float(sizes[1])


def test_a_small_job_still_runs_under_the_cap(under_a_cap):
    assert under_a_cap["small"] == "[0, 1]"


def test_ctrl_c_ends_a_long_fit_of_every_solver_within_two_seconds():
    command, delays = [sys.executable, "-c", INTERRUPTED], []
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            while process.stdout.readline() == "fitting\n":
                time.sleep(0.2)
                process.send_signal(signal.SIGINT)
                began = time.monotonic()
                assert process.stdout.readline() == "interrupted\n"
                delays.append(time.monotonic() - began)
            assert process.wait(5) == 0
        finally:
            process.kill()
    assert len(delays) == 7 and max(delays) < 2


@pytest.mark.long
def test_the_package_runs_where_no_cache_folder_can_be_made(tmp_path):
    """Permissions do not bind root, but nobody can make a folder where a file stands."""
    copy, blocked = tmp_path / "skstruct", tmp_path / "blocked"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [blocked, *(init.with_name("__pycache__") for init in copy.rglob("__init__.py"))]:
        path.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "folder"))
    before = set(tmp_path.rglob("*"))
    output = run(UNWRITABLE, cwd=tmp_path, env=os.environ | folders | {"PYTHONPATH": str(tmp_path)})
    assert output.strip() == f"{copy / '__init__.py'} 9.0"
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.long
def test_any_exception_from_a_handler_ends_long_work_within_two_seconds():
    delays = json.loads(run(TIMED_OUT))
    assert len(delays) == 8 and max(delays.values()) < 2, delays
