"""Give a warning at the line of the user's own code that led to it."""

from __future__ import annotations

import sys
import traceback
import warnings

# A call may reach skstruct through these, as from a pipeline or a search.
_PACKAGES_BETWEEN = ("skstruct", "sklearn", "joblib", "contextlib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the innermost caller that is in none of those packages."""
    level = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _PACKAGES_BETWEEN:
            break
        level += 1
    warnings.warn(message, category, stacklevel=level)
