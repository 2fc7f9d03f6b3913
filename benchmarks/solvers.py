"""Time ADMM and the paper's cutting planes on one WebKB school, to the same gap."""

from common import (
    best_time,
    format_seconds,
    load_webkb,
    rst_table,
    timed,
    use_one_thread,
    write_result,
)

from skstruct import StableM3NClassifier
from skstruct.inference import QPInference

SETTING = {"C": 0.04, "kappa": 0.5, "fit_intercept": False, "tol": 1e-2}
METHODS = {
    "ADMM": {"solver": "admm"},
    "Douglas–Rachford": {"solver": "douglas-rachford"},
    "cutting planes, compiled inference": {"solver": "cutting-plane"},
    "cutting planes, cvxopt with a sparse KKT solver": {
        "solver": "cutting-plane",
        "inference": QPInference(engine="cvxopt"),
    },
}


def main() -> None:
    graph, labels = load_webkb("cornell")
    rows, times = [], []
    for name, parameters in METHODS.items():
        model = StableM3NClassifier(**SETTING, **parameters)
        clock = timed if "inference" in parameters else best_time
        times.append(clock(lambda model=model: model.fit([graph], [labels]))[0])
        cost = f"{times[-1] / times[0]:.0f}×"
        gap = f"{model.duality_gap_:.1e}"
        rows.append([name, format_seconds(times[-1]), cost, model.n_iter_, gap])
    table = rst_table(["Solver", "Time", "Against ADMM", "Iterations", "Gap"], rows)
    method = "Cornell, C = {C}, κ = {kappa}, no intercept, tol = {tol}.".format(**SETTING)
    print(write_result("solvers", method, table).read_text())


if __name__ == "__main__":
    use_one_thread()
    main()
