"""Ctrl-C and other signals end long work promptly, each in a process of its own."""

import json
import signal
import subprocess
import sys
import time

import pytest
from processes import ENVIRONMENT, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals"),
]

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
def test_any_exception_from_a_handler_ends_long_work_within_two_seconds():
    delays = json.loads(run(TIMED_OUT))
    assert len(delays) == 8 and max(delays.values()) < 2, delays
