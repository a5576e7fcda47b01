"""Saying on a terminal that a compilation is under way, so that a long one is not taken for a hang."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

PATIENCE = 4.0  # seconds


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    text = f"msjax: compiling '{name}' for its first call. Later calls with these shapes will not wait for that."
    timer = threading.Timer(PATIENCE, print, [text], {"file": sys.stderr, "flush": True})
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
