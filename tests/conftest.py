import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("SKSTRUCT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set SKSTRUCT_DATA to the folder that holds it")
    return Path(folder).resolve()
