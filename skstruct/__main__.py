"""Run the study: ``python -m skstruct --help``."""

import os
import sys
from contextlib import suppress

from skstruct._study import main

__all__: list[str] = []

if __name__ == "__main__":
    status = main()
    if status == 0:
        sys.exit(status)
    # A study that ends early leaves joblib's threads in the middle of their fits. One that returns
    # from native code while Python shuts down can abort the process, so the shutdown is skipped.
    with suppress(OSError):
        sys.stderr.flush()
        sys.stdout.flush()
    os._exit(status)
