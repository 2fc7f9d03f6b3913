"""Run the study: ``python -m skstruct --help``."""

import sys

from skstruct._study import main

__all__: list[str] = []

if __name__ == "__main__":
    sys.exit(main())
