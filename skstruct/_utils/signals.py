"""Let an exception from a signal handler through code that forgives errors."""

from __future__ import annotations

import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


def _is_from_a_handler(error: Exception) -> bool:
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


@contextmanager
def forgiving() -> Iterator[None]:
    """Suppress any error but one that a handler raised, such as a caller's timeout."""
    try:
        yield
    except Exception as error:
        if _is_from_a_handler(error):
            raise
