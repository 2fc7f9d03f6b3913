"""Every reader takes an open file as it takes a path."""

import gzip
import io
import zipfile

import pytest
from reader_samples import EXPECTED, NETWORK, ROWS, typed

from skstruct.datasets import read_conll, read_conllu, read_linqs, read_ocr


def from_an_archive(text):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("member", text)
    return zipfile.ZipFile(stream).open("member")


OPENERS = {
    "text": io.StringIO,
    "text with a mark": lambda text: io.StringIO("\ufeff" + text.replace("\n", "\r\n")),
    "bytes": lambda text: io.BytesIO(text.encode("utf-16")),
    "gzipped bytes": lambda text: io.BytesIO(gzip.compress(text.encode())),
    "gzip.open": lambda text: gzip.open(io.BytesIO(gzip.compress(text.encode()))),  # noqa: SIM115
    "zip": from_an_archive,
}


@pytest.mark.parametrize("opened", OPENERS.values(), ids=OPENERS)
def test_an_open_file_gives_the_clean_result_and_stays_open(opened):
    files = {kind: opened(typed(rows)) for kind, rows in ROWS.items()}
    graph, y = read_linqs(files["content"], files["cites"])
    assert (graph.features.toarray().tolist(), graph.edges.tolist(), y.tolist()) == NETWORK
    assert [tags.tolist() for tags in read_conll(files["conll"])[1]] == EXPECTED["conll"][1]
    assert [word.tolist() for word in read_ocr(files["ocr"])[1]] == EXPECTED["ocr"][1]
    assert read_conllu(opened("1\té\t_\tX\t_\t_\t0\troot\t_\t_\n"))[0][0].features[0, 0] == "é"
    assert not any(file.closed for file in files.values())


def test_a_message_names_the_open_file(tmp_path):
    (path := tmp_path / "tags.txt").write_bytes(b"a b N\nc V\nd e N\n\xe9 f N\n")
    with (
        path.open(encoding="latin-1") as file,
        pytest.raises(ValueError, match=r"tags.txt, line 2"),
    ):
        read_conll(file)
    with path.open(encoding="utf-8") as file, pytest.raises(ValueError, match=r"txt was opened as"):
        read_conll(file)


def test_links_that_were_read_already_are_not_taken_for_none():
    cites = io.StringIO(typed(ROWS["cites"]))
    cites.read()
    with pytest.raises(ValueError, match=r"<StringIO> has been read to its end"):
        read_linqs(io.StringIO(typed(ROWS["content"])), cites)


def test_what_cannot_apply_is_refused():
    with pytest.raises(ValueError, match="leave encoding out"):
        read_conll(io.StringIO("a N\n"), encoding="latin-1")
    with pytest.raises(TypeError, match="a path or an open file; got a list"):
        read_conll(["a N"])
