"""A folder of networks, each a pair of .content and .cites files."""

import gzip

import pytest

from skstruct.datasets._linqs_folder import read_linqs_folder

pytestmark = pytest.mark.filterwarnings("error")


def test_a_folder_gives_its_pairs_sorted_by_name(tmp_path):
    (tmp_path / "b.content").write_text("p 1 x\nq 0 y")
    (tmp_path / "b.cites.gz").write_bytes(gzip.compress(b"p q"))
    (tmp_path / "a.1.content.gz").write_bytes(gzip.compress(b"r 1 z"))
    for name in ("a.1.cites", "README", "._b.content"):
        (tmp_path / name).touch()
    names, graphs, ys = read_linqs_folder(tmp_path)
    assert names == ["a.1", "b"]
    assert [(graph.n_edges, y.tolist()) for graph, y in zip(graphs, ys)] == [
        (0, ["z"]),
        (1, ["x", "y"]),
    ]


def test_a_missing_empty_or_incomplete_folder_is_explained(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        read_linqs_folder(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="has no graphs"):
        read_linqs_folder(tmp_path)
    (tmp_path / "a.cites").touch()
    with pytest.raises(ValueError, match=r"has no a\.content beside it"):
        read_linqs_folder(tmp_path)
