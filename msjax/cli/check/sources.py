"""Finding a project's Python files, and parsing them."""

from __future__ import annotations

import ast
import os
import stat
import warnings
from collections.abc import Callable, Iterator

LARGEST = 2 << 20  # bytes; a syntax tree takes about a hundred times its source
_INSTALLED = frozenset({"__pycache__", "node_modules", "site-packages", "dist-packages"})


class Unreadable(Exception):
    """A file cannot be checked."""

    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason)
        self.line = line


def _is_skipped(parent: str, name: str) -> bool:
    is_environment = any(os.path.exists(os.path.join(parent, name, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
    return name.startswith(".") or name in _INSTALLED or is_environment


def python_files(roots: list[str], on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Yield each root that is a file, and the Python files under the others. Links are followed, each target once."""
    seen: set[str] = set()

    def is_new(path: str) -> bool:
        known = (real := os.path.realpath(path)) in seen
        seen.add(real)
        return not known

    pending = roots[::-1]
    links: list[str] = []  # they wait, so that a file is reported under its own name
    while pending or links:
        path = pending.pop() if pending else links.pop()
        if not is_new(path):
            continue
        if not os.path.isdir(path):
            yield path
            continue
        try:
            names = sorted(os.listdir(path), reverse=True)
        except OSError as error:
            on_error(error)
            continue
        for name in names:
            child = os.path.normpath(os.path.join(path, name))
            is_source = name.lower().endswith(".py") and not name.startswith(".")
            if not _is_skipped(path, name) if os.path.isdir(child) else is_source:
                (links if os.path.islink(child) else pending).append(child)


def parse(path: str) -> ast.Module | None:
    """Return a file's syntax tree, or None if the file parses but never mentions MindSpore."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is not a regular file")
        if status.st_size > LARGEST:
            raise Unreadable(f"it has {status.st_size:,} bytes, and the limit is {LARGEST:,}")
        with open(path, "rb") as file:
            source = file.read()
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None
    except SyntaxError as error:
        raise Unreadable(error.msg, error.lineno or 0) from None
    except ValueError as error:
        raise Unreadable(str(error)) from None
    except (RecursionError, MemoryError):
        raise Unreadable("it nests too deeply for Python's parser") from None
    return tree if b"mindspore" in source else None
