"""Every example runs without a warning, draws a figure, and prints the results that it should."""

import re
import runpy
from pathlib import Path

import pytest

plt = pytest.importorskip("matplotlib.pyplot")
pytestmark = pytest.mark.filterwarnings("error")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(capsys, monkeypatch):
    """Run an example, and return the numbers in each line that it prints."""
    monkeypatch.setattr(plt, "show", lambda: None)

    def run(name):
        plt.close("all")
        runpy.run_path(str(EXAMPLES / f"plot_{name}.py"))
        assert plt.get_fignums()
        lines = capsys.readouterr().out.splitlines()
        return [[float(text) for text in re.findall(r"(?<= )\d+\.?\d*", line)] for line in lines]

    yield run
    plt.close("all")


def require(folder):
    if not any(folder.glob("*")):
        pytest.skip(f"needs the folder {folder.name} in SKSTRUCT_DATA")


@pytest.mark.long
def test_links_help_on_a_new_school(run, data_dir):
    require(data_dir / "webkb")
    [accuracy, baseline], _ = run("webkb")
    assert accuracy > baseline


@pytest.mark.long
def test_cora_is_filled_in_from_20_labels_a_class(run, data_dir):
    require(data_dir / "cora")
    [[accuracy, baseline]] = run("cora")
    assert accuracy >= 0.8 > baseline + 0.15


@pytest.mark.long
def test_chunks_reach_an_f1_of_93_7_with_no_forbidden_pair(run, data_dir):
    require(data_dir / "conll2000")
    [f1, broken], [baseline_f1, baseline_broken] = run("chunking")
    assert f1 >= 93.7 > baseline_f1
    assert broken == 0 < baseline_broken


@pytest.mark.long
def test_joined_labels_get_more_whole_sets_right_on_yeast(run, data_dir):
    require(data_dir / "yeast")
    [_, baseline_exact], [loss, exact] = run("yeast")
    assert loss <= 0.205
    assert exact > baseline_exact


@pytest.mark.long
def test_a_crf_layer_takes_a_third_off_a_convolutional_networks_error(run, data_dir):
    pytest.importorskip("torch")
    require(data_dir / "ocr")
    [alone], [joined] = run("convolutions")
    assert joined < 0.08
    assert joined <= 2 / 3 * alone


def test_one_cut_turns_a_forests_specks_into_one_object(run):
    pytest.importorskip("skimage")
    [_, n_specks], [area, n_pieces], [score, bound] = run("scribbles")
    assert n_specks > 100
    assert n_pieces == 1
    # The saucer is an ellipse of about 200 by 160 pixels, and the cup rises a little above it.
    assert 0.4 < area < 0.5
    assert score == bound


def test_a_grid_at_least_halves_the_pixel_error(run):
    [baseline], [error] = run("denoising")
    assert error <= baseline / 2


def test_hidden_parts_lower_the_pixel_error(run):
    [plain], [latent] = run("hidden_parts")
    assert latent < 0.75 * plain


def test_links_help_both_kinds_of_node(run):
    alone, linked = run("two_kinds")
    assert linked[0] > alone[0] and linked[1] > alone[1]


def test_superpixels_are_labelled_alike_whichever_way_their_edges_run(run):
    pytest.importorskip("skimage")
    [alone], [linked], [turned] = run("superpixels")
    assert turned == linked > 0.9 > alone


def test_chains_and_a_kernel_each_lower_the_error_on_digits(run):
    [linear, linear_alone], [rbf, rbf_alone] = run("kernels")
    assert rbf < linear < linear_alone
    assert rbf < rbf_alone < linear_alone


def test_one_node_flips_all_eight_lp_labels_and_hardly_moves_the_qp(run):
    [lp], [qp] = run("stability")
    assert lp == 2 * 8
    assert 0 < qp <= (8 * 2) ** 0.5 * 0.02**0.5 / 2


@pytest.mark.parametrize(("name", "folder"), [("chunking", "conll2000"), ("yeast", "yeast")])
def test_without_its_data_an_example_says_what_it_needs(name, folder, run, monkeypatch, tmp_path):
    monkeypatch.setenv("SKSTRUCT_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match=rf"SKSTRUCT_DATA/{folder}.* https://"):
        run(name)
