"""What a pickle of an estimator holds."""

from __future__ import annotations

from typing import Any

from sklearn.base import BaseEstimator

# Raise it whenever stored attributes change, and have __setstate__ migrate the older formats.
FORMAT_VERSION = 1
_KEY = "_skstruct_format"


class StoredEstimator(BaseEstimator):
    """Pickles parameters and fitted arrays under a format version, without solver state."""

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_warm"}
        return {**state, _KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.get(_KEY)
        if version != FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {version}, but this release of "
                f"skstruct reads formats up to {FORMAT_VERSION}. Upgrade skstruct to open it."
            )
        self.__dict__.update({name: value for name, value in state.items() if name != _KEY})
