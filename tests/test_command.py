import csv
import re
import signal
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier
from skstruct._study import main
from skstruct.datasets import make_linked_pages

NAMES = ["007", "=1+1"]
X, Y = make_linked_pages(2, 30, n_classes=3, n_features=20, words_per_node=5, random_state=0)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "schools"
    folder.mkdir()
    for name, graph, labels in zip(NAMES, X, Y):
        rows = enumerate(zip(graph.features.toarray().astype(int), labels))
        pages = ["\t".join([f"p{i}", *map(str, words), label]) for i, (words, label) in rows]
        (folder / f"{name}.content").write_text("\n".join(pages))
        (folder / f"{name}.cites").write_text("\n".join(f"p{j}\tp{i}" for i, j in graph.edges))
    return folder


def run(capsys, *arguments):
    try:
        status = main(list(map(str, arguments)))
    except SystemExit as exit:
        status = exit.code
    return status, *capsys.readouterr()


def table(out):
    return np.array([line.split() for line in out.splitlines()[1:]], dtype=float)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        (["--kappa", 2], StableM3NClassifier(kappa=2)),
        (["--model", "egt"], EGTM3NClassifier()),
        (["--model", "crf"], CRFClassifier()),
    ],
)
def test_the_table_holds_the_mean_errors_of_the_chosen_model(folder, capsys, options, model):
    status, out, err = run(capsys, folder, "--C", 0.05, *options, "--n-jobs", 2)
    model.set_params(C=0.05, fit_intercept=False, random_state=0)
    errors = []
    for train, test in ((0, 1), (1, 0)):
        predicted = model.fit([X[train]], [Y[train]]).predict(X)
        errors.append([np.mean(predicted[i] != Y[i]) for i in (train, test)])
    train, test = np.mean(errors, axis=0)
    assert_allclose(table(out)[:, -3:], [[train, test, test - train]], atol=6e-4)
    assert (status, "kappa" in out, "0/2" in err) == (0, "--kappa" in options, False)


def test_a_terminal_gets_a_progress_bar(folder, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "0/2" in run(capsys, folder, "--C", 0.05, "--kappa", 1)[2]


def test_fetch_and_a_folder_exclude_each_other(folder, capsys):
    status, _, err = run(capsys, folder, "--fetch")
    assert status == 2 and "not both" in err


def test_the_files_hold_the_table_and_no_name_starts_a_cell(folder, capsys):
    options = ["--C", 0.05, "--kappa", 1, 0.5, "--stability", "--csv", "a.csv", "--plot", "a.png"]
    status, out, _ = run(capsys, folder, *options)
    with open("a.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:6] == ["C", "kappa", "train_error", "test_error", "difference", "stability"]
    assert header[-2:] == [f"test_error_trained_on_{name}" for name in NAMES]
    rows = np.array(rows, dtype=float)
    assert_allclose(rows[:, :6], table(out), atol=6e-4)
    assert_allclose(rows[:, -2:].mean(axis=1), rows[:, 3])
    assert status == 0
    assert plt.imread("a.png").std() > 0


def test_without_a_folder_it_says_that_the_schools_are_generated(capsys):
    status, out, err = run(capsys, "--C", 0.04, "--kappa", 1)
    assert (status, len(table(out)), "generated schools" in err) == (0, 1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--C 0", "above 0"),
        ("--kappa nan", "0 or more"),
        ("--kappa -1", "0 or more"),
        ("--C 1 schools", "FOLDER goes before"),
        ("--model svm", "invalid choice"),
        ("--model crf --kappa 1", "has no kappa"),
        ("--n-jobs 0", "cannot be 0"),
        ("nowhere --csv a.csv", "does not exist"),
        (".", "has no graphs"),
        ("--csv nowhere/a.csv", "--csv cannot write"),
        ("--plot schools", "--plot cannot write"),
        ("--plot a.txt", "end it in .png"),
        ("--plot a.png --csv ./a.png", "its own file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(folder, capsys, arguments, message):
    status, out, err = run(capsys, *arguments.split())
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert message in err
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "two or more"),
        ("p0\t1\t0\ta\np1\t0\t1\tb", "=1+1.content has 2 features"),
        ("".join(f"p{i}" + "\t1" * 20 + "\ta\n" for i in range(2)), "fewer than two classes"),
    ],
)
def test_unusable_graphs_are_named_and_an_old_table_is_kept(folder, capsys, content, message):
    for suffix, text in ((".content", content), (".cites", "p0\tp1")):
        path = folder / (NAMES[1] + suffix)
        path.unlink() if content is None else path.write_text(text)
    old = folder.parent / "old.csv"
    old.write_text("earlier results")
    status, _, err = run(capsys, folder, "--csv", old)
    assert (status, message in err, old.read_text()) == (1, True, "earlier results")


def test_a_missing_matplotlib_is_reported_before_any_work(folder, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    status, out, err = run(capsys, folder, "--plot", "a.png")
    assert (status, out, err.count("\n"), "pip install matplotlib" in err) == (1, "", 1, True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_quietly_and_keeps_the_finished_rows(folder):
    kappas = map(str, range(1, 5000))
    options = ["--csv", "a.csv", "--plot", "a.png", "--n-jobs", "2", "--kappa", *kappas]
    with subprocess.Popen(
        [sys.executable, "-m", "skstruct", folder, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on its own deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            printed = [process.stdout.readline() for _ in range(3)]
            process.send_signal(signal.SIGINT)
            err = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in err, "warning" in err) == (130, False, False)
    saved = np.loadtxt("a.csv", delimiter=",", skiprows=1, ndmin=2)
    assert_allclose(saved[:1, :5], table("".join(printed[:2])), atol=6e-4)
    assert plt.imread("a.png").std() > 0


def test_on_webkb_the_errors_are_those_of_the_exact_optima(data_dir, capsys):
    status, out, err = run(capsys, data_dir / "webkb", "--C", 0.04, "--kappa", 0.5, 4)
    assert_allclose(table(out)[:, 2:4], [[0.023, 0.231], [0.123, 0.269]], atol=0.005)
    assert (status, "warning" in err) == (0, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text, other: re.sub(r"(?m)\t([a-z]+)$", r"\tx\1", text), "share no class"),
        (lambda text, other: text.replace(Y[0][0], Y[0][0].upper()), f"spells '{Y[0][0]}'"),
        (lambda text, other: other, "hold the same nodes"),
        (lambda text, other: re.sub(r"\t\d+", r"\t1", text), "have the same features"),
        (lambda text, other: re.sub(r"(?m)^(p\d+)(.*)", r"\1\2\1", text), "30 classes for 30"),
    ],
)
def test_input_that_makes_the_table_meaningless_gets_a_warning(folder, capsys, change, message):
    path, other = (folder / f"{name}.content" for name in NAMES[::-1])
    path.write_text(change(path.read_text(), other.read_text()))
    status, out, err = run(capsys, folder, "--C", 0.01, "--kappa", 1)
    assert (status, len(table(out))) == (0, 1)
    assert re.search(f"skstruct: warning: .*{message}", err)


def test_a_graph_without_links_gets_a_warning(folder, capsys):
    (folder / "007.cites").write_text("")
    assert "warning: 007.cites links no two" in run(capsys, folder, "--C", 1, "--kappa", 1)[2]
