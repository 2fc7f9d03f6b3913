"""Under a cap on a process's memory, a job that is too large is refused with its size."""

import json
import re
import sys

import pytest
from processes import run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals"),
]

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
