"""Machine code is known by a hash that changes with all the source that decides it."""

import shutil

import pytest
from processes import PACKAGE

from skstruct._compiled.toolchain import digest

NAMES = ["loopy.inference", "algebra.tiles", "second_order.scaled", "exact"]


@pytest.mark.parametrize(
    ("changed", "affected"),
    [
        ("algebra/tiles.py", {"algebra.tiles"}),
        ("algebra/products.py", {"loopy.inference", "second_order.scaled", "exact"}),
        ("trees/soft_messages.py", {"loopy.inference", "second_order.scaled"}),
        ("exact/heap.py", {"exact"}),
        ("toolchain/compiler/products.py", set(NAMES)),
    ],
)
def test_a_change_reaches_whatever_imports_it(changed, affected, tmp_path, monkeypatch):
    def digests():
        return {name: digest.digest_of.__wrapped__(name) for name in NAMES}

    before, whole = digests(), digest.whole_digest()
    ignore = shutil.ignore_patterns("__pycache__")
    monkeypatch.setattr(digest, "SOURCE", tmp_path / "moved")
    shutil.copytree(PACKAGE / "_compiled", digest.SOURCE, ignore=ignore)
    assert (digests(), digest.whole_digest()) == (before, whole)
    with (digest.SOURCE / changed).open("a") as file:
        file.write("#")
    assert {name for name, after in digests().items() if after != before[name]} == affected
    assert digest.whole_digest() != whole
