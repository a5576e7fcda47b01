"""Making files and folders that only their owner can read, as MindSpore does."""

from __future__ import annotations

import os
from pathlib import Path


def make_private_folder(path: str | os.PathLike[str]) -> None:
    """Make a folder and its missing parents. `os.makedirs` would give its mode to the last alone."""
    folder = Path(path).absolute()
    for missing in [x for x in (*reversed(folder.parents), folder) if not x.is_dir()]:
        missing.mkdir(0o700, exist_ok=True)


def private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)
