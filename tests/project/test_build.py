"""An install compiles the loops where it can, and otherwise depends on numba."""

import shutil
import sysconfig
from email import message_from_string
from pathlib import Path

import pytest
from processes import run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
METADATA = """
from pathlib import Path
from build_tools import backend
requirements = backend.get_requires_for_build_{kind}()
folder = backend.prepare_metadata_for_build_{kind}(".")
Path("found").write_text(f"Build: {{requirements}}\\n" + Path(folder, "METADATA").read_text())
"""


@pytest.fixture
def clone(tmp_path):
    for name in ("skstruct", "build_tools"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def where_numba_is_needed(clone, kind, **variables):
    """Return whether the build needs numba, and whether the installed package does."""
    run(METADATA.format(kind=kind), cwd=clone, **{"SKSTRUCT_LOOPS": ""} | variables)
    metadata = message_from_string((clone / "found").read_text())
    required = [line for line in metadata.get_all("Requires-Dist") if "extra ==" not in line]
    assert "scipy" in str(required)
    return "numba" in metadata["Build"], "numba" in str(required)


def test_with_a_compiler_only_the_build_needs_numba(clone):
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if sysconfig.get_platform() != "linux-x86_64" or not (shutil.which("gcc") and has_headers):
        pytest.skip("needs gcc and Python's headers, on Linux on x86-64")
    assert where_numba_is_needed(clone, "wheel") == (True, False)


@pytest.mark.parametrize(
    ("kind", "variables"),
    [
        ("wheel", {"CC": "false"}),
        ("wheel", {"CC": "no-such-compiler"}),
        ("wheel", {"LDSHARED": "false"}),
        ("wheel", {"CFLAGS": "-nostdinc"}),
        ("wheel", {"_PYTHON_HOST_PLATFORM": "macosx-14.0-arm64"}),
        ("wheel", {"SKSTRUCT_LOOPS": "numba"}),
        ("editable", {}),
    ],
    ids=str,
)
def test_otherwise_only_the_installed_package_does(clone, kind, variables):
    assert where_numba_is_needed(clone, kind, **variables) == (False, True)
