"""One process of a job that msrun started: the `msjax` command, leaving at once when the program fails."""

from __future__ import annotations

import atexit
import os
import sys

from msjax.cli.main import main
from msjax.runtime import process_groups


def _leave_now(status: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SystemExit as stop:
        if stop.code and process_groups.joined.size > 1:  # an orderly exit waits for the other ranks to finish
            atexit.register(_leave_now, stop.code if isinstance(stop.code, int) else 1)
        raise
