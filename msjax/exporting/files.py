"""Writing the files of one export, so that a failure leaves the earlier ones whole."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import BinaryIO, TypeAlias

from msjax.train.checkpoint.disk import make_directory, replace

# By its path, the function that fills each file. The one that refers to the others comes first.
Files: TypeAlias = dict[str, Callable[[BinaryIO], object]]


def write_whole(files: Files) -> None:
    """Give no file its name until all are on the disk. The first gets its name last."""
    if not files:
        return
    (path, fill), *others = files.items()

    def write(temporary: str) -> None:
        with open(temporary, "wb") as file:
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        write_whole(dict(others))

    make_directory(os.path.dirname(path))
    replace(path, write)
