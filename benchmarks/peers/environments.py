"""Install each peer in an environment of its own, the first time that it is needed."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks import FOLDER

HOME = FOLDER / ".peers"

# One call of pip for each string: pystruct and AD3 import numpy while they build.
REQUIREMENTS = {
    "pystruct": [
        "pip==21.3.1",
        "numpy==1.19.5 scipy==1.5.4 scikit-learn==0.22.2.post1 joblib==1.1.1 cvxopt==1.2.7",
        "pystruct==0.3.2 ad3==2.2.1",
    ],
    "crfsuite": [f"python-crfsuite==0.9.12 numpy=={version('numpy')}"],
    "sklearn-crfsuite": ["sklearn-crfsuite==0.5.0 python-crfsuite==0.9.12"],
    "pytorch-crf": [f"pytorch-crf==0.7.2 torch==2.13.0 numpy=={version('numpy')}"],
    "maxflow": [f"PyMaxflow==1.3.2 numpy=={version('numpy')}"],
    "toulbar2": [f"pytoulbar2==1.4.0.1 numpy=={version('numpy')}"],
    "highs": [f"scipy=={version('scipy')} numpy=={version('numpy')}"],
}

used: set[str] = set()  # The peers that the current table has run.


def python(peer: str) -> Path:
    """Return the peer's interpreter, after installing the peer if need be."""
    used.add(peer)
    folder = HOME / peer
    interpreter = folder / "bin" / "python"
    receipt = folder / "installed.txt"
    wanted = "\n".join(REQUIREMENTS[peer])
    if not (interpreter.exists() and receipt.exists() and receipt.read_text() == wanted):
        print(f"Installing {peer} in {folder}", flush=True)
        base = find_python36() if peer == "pystruct" else sys.executable
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        for step in REQUIREMENTS[peer]:
            subprocess.run([interpreter, "-m", "pip", "install", "-q", *step.split()], check=True)
        receipt.write_text(wanted)
    return interpreter


def describe_used() -> list[str]:
    """Give the versions in each environment that was used."""
    return [
        f"{REQUIREMENTS[peer][-1].replace(' ', ', ').replace('==', ' ')} "
        f"on {python_version(python(peer))}"
        for peer in sorted(used)
    ]


def python_version(interpreter: str | Path) -> str:
    """Return a string such as "Python 3.6.15", or an empty one if the interpreter does not run."""
    if not shutil.which(interpreter):
        return ""
    return subprocess.run([interpreter, "--version"], capture_output=True, text=True).stdout.strip()


def find_python36() -> str | Path:
    """Return the Python 3.6 on PATH, or else one from conda-forge."""
    prefix = HOME / "python36"
    made = prefix / "bin" / "python"
    for interpreter in ("python3.6", made):
        if python_version(interpreter).startswith("Python 3.6."):
            return interpreter
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if not conda:
        sys.exit("pystruct needs Python 3.6: put python3.6, micromamba or conda on PATH.")
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([conda, "create", *options, "--prefix", prefix, "python=3.6", "pip"], check=True)
    return made
