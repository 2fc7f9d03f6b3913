"""The package needs no folder that it can write to."""

import os
import shutil
import sys

import pytest
from processes import PACKAGE, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals"),
]

UNWRITABLE = """
import skstruct
from skstruct.kernels import Kernel  # the public call that compiles least
print(skstruct.__file__, Kernel("poly", degree=2)([[1.0]], [[2.0]])[0, 0])
"""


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
