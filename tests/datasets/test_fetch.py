import gzip
import hashlib
import http.server
import io
import os
import socket
import tarfile
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from skstruct._study import main
from skstruct.datasets import _fetch, fetch_cora, fetch_ocr, fetch_webkb

FILES = {"cora.content": b"1 0 1 x\n2 1 0 y\n", "cora.cites": b"1 2\n"}


def archive(files, prefix="cora/"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(prefix + name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return stream.getvalue()


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """A local server, which also stands in for every default address."""
    state = SimpleNamespace(body=archive(FILES), status=200, paths=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.paths.append(self.path)
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        state.url = f"http://127.0.0.1:{httpd.server_port}"
        for name in ("_WEBKB", "_CORA", "_OCR"):
            monkeypatch.setattr(_fetch, name, getattr(_fetch, name)._replace(url=state.url))
        threading.Thread(target=httpd.serve_forever, args=(0.005,), daemon=True).start()
        yield state
        httpd.shutdown()


@pytest.fixture
def home(server, monkeypatch, tmp_path):
    """An empty cache, for a made-up Cora."""
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()}
    monkeypatch.setattr(_fetch, "_CORA", _fetch._CORA._replace(checksums=checksums))
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))
    return tmp_path / "home"


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_a_data_set_is_downloaded_once(server, home):
    for cora in (fetch_cora(url=server.url + "/mirror"), fetch_cora(data_home=home)):
        assert cora.data[0].edges.tolist() == [[1, 0]]
        assert (cora.target[0].tolist(), cora.groups.tolist()) == (["x", "y"], ["cora"])
        assert "McCallum" in cora.DESCR
    assert server.paths == ["/mirror"]


@pytest.mark.parametrize("prefix", ["", "./deep/er/", "../"])
def test_paths_in_the_archive_do_not_decide_what_is_written(server, home, tmp_path, prefix):
    server.body = archive({**FILES, "README": b"hello"}, prefix)
    fetch_cora()
    assert files_in(tmp_path) == ["home/cora/cora.cites.gz", "home/cora/cora.content.gz"]


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, archive({**FILES, "cora.cites": b"2 1\n"}), "checksum of cora.cites"),
        (200, archive(FILES)[:-30], "damaged or incomplete"),
        (200, b"<html>Please sign in</html>", "checksum"),
        (200, b"", "checksum"),
        (404, b"", "404"),
    ],
    ids=["changed", "truncated", "web page", "empty", "not found"],
)
def test_a_bad_download_is_refused_and_leaves_nothing(server, home, status, body, message):
    server.status, server.body = status, body
    with pytest.raises(OSError, match=message):
        fetch_cora()
    assert files_in(home) == []


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_without_a_connection_the_message_says_where_to_put_the_files(home, listening):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        with pytest.raises(OSError, match=r"by hand and put cora\.content, cora\.cites") as caught:
            fetch_cora(url=f"http://127.0.0.1:{dead.getsockname()[1]}", timeout=0.05)
    assert str(home / "cora") in str(caught.value)


def test_files_put_in_place_by_hand_need_no_download(server, home):
    with pytest.raises(OSError, match="download_if_missing=True"):
        fetch_cora(download_if_missing=False)
    (home / "cora").mkdir()
    for name, data in FILES.items():
        (home / "cora" / name).write_bytes(data)
    assert fetch_cora().data[0].n_nodes == 2
    assert server.paths == []


@pytest.mark.parametrize("damage", [b"2 1\n", gzip.compress(b"1 2\n")[:-5]], ids=["edited", "cut"])
def test_a_corrupt_cache_is_noticed_and_mended(home, damage):
    fetch_cora()
    (home / "cora" / "cora.cites.gz").write_bytes(damage)
    with pytest.raises(OSError, match="is corrupt"):
        fetch_cora(download_if_missing=False)
    with pytest.warns(UserWarning, match="is corrupt"):
        assert fetch_cora().data[0].edges.tolist() == [[1, 0]]


def test_a_failed_write_leaves_no_partial_file(home, monkeypatch):
    def fail(*args):
        raise OSError("disk full")

    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="Could not write"):
        fetch_cora()
    assert files_in(home) == []


def test_webkb_has_its_published_size(server, data_dir, tmp_path):
    server.body = archive({p.name: p.read_bytes() for p in (data_dir / "webkb").iterdir()})
    webkb = fetch_webkb(data_home=tmp_path)
    assert webkb.groups.tolist() == ["cornell", "texas", "washington", "wisconsin"]
    assert [graph.features.shape for graph in webkb.data] == [
        (n_nodes, 1703) for n_nodes in (195, 187, 230, 265)
    ]
    assert [graph.n_edges for graph in webkb.data] == [304, 328, 446, 530]
    assert [(labels == "staff").sum() for labels in webkb.target] == [19, 1, 9, 10]


def test_cora_has_its_published_size(data_dir):
    cora = fetch_cora(data_home=data_dir, download_if_missing=False)
    assert (cora.data[0].features.shape, cora.data[0].n_edges) == ((2708, 1433), 5429)
    assert (cora.target[0] == "Theory").sum() == 351


def test_ocr_has_its_published_size(server, data_dir, tmp_path):
    server.body = (data_dir / "ocr" / "letter.data.gz").read_bytes()
    ocr = fetch_ocr(data_home=tmp_path)
    assert np.bincount(ocr.groups).tolist() == [626, 704, 684, 698, 693, 651, 739, 717, 690, 675]
    assert np.concatenate(ocr.data).shape == (52152, 128)
    assert "".join(ocr.target[0]) == "ommanding"


def test_the_command_fetches_webkb_and_prints_the_table_of_its_folder(
    server, home, data_dir, capsys
):
    server.body = archive({path.name: path.read_bytes() for path in (data_dir / "webkb").iterdir()})
    options, tables = ["--C", "0.04", "--kappa", "0.5"], []
    for source in ("--fetch", "--fetch", str(data_dir / "webkb")):
        assert main([source, *options]) == 0
        tables.append(capsys.readouterr().out)
    assert len(set(tables)) == len(server.paths) == 1
    assert float(tables[0].split()[-2]) == pytest.approx(0.231, abs=0.003)


def test_a_failed_fetch_tells_the_commands_user_what_to_do(server, home, capsys):
    server.status = 404
    assert main(["--fetch"]) == 1
    assert "give a FOLDER, or get" in capsys.readouterr().err
