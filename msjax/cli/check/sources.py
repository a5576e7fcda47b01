"""Finding a project's programs, notebooks and requirements, and parsing them."""

from __future__ import annotations

import ast
import os
import stat
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msjax.cli.check import notebooks, requirements

LARGEST = 2 << 20  # bytes; a syntax tree takes about a hundred times its source
_LARGEST_NOTEBOOK = 64 << 20  # with its outputs
_INSTALLED = frozenset({"__pycache__", "node_modules", "site-packages", "dist-packages"})


class Unreadable(Exception):
    """A file cannot be checked."""

    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason)
        self.line = line


@dataclass
class Source:
    tree: ast.Module
    text: str
    requirements: dict[int, str] = field(default_factory=dict)  # text that may state some, by the line before it
    bad_cells: list[Unreadable] = field(default_factory=list)


def is_code(path: str) -> bool:
    return path.lower().endswith((".py", ".ipynb"))


def _is_skipped(parent: str, name: str) -> bool:
    is_environment = any(os.path.exists(os.path.join(parent, name, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
    return name.startswith(".") or name in _INSTALLED or is_environment


def project_files(roots: list[str], on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Yield each root that is a file, and the files to read under the others. Links are followed, each target once."""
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
            is_source = (is_code(name) or requirements.lists_them(child)) and not name.startswith(".")
            if not _is_skipped(path, name) if os.path.isdir(child) else is_source:
                (links if os.path.islink(child) else pending).append(child)


def _parse(code: str | bytes, start: int = 0) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.increment_lineno(ast.parse(code), start) if start else ast.parse(code)
    except SyntaxError as error:
        raise Unreadable(error.msg, start + (error.lineno or 0)) from None
    except ValueError as error:
        raise Unreadable(str(error), start) from None
    except (RecursionError, MemoryError):
        raise Unreadable("it nests too deeply for Python's parser", start) from None


def _notebook(content: bytes) -> Source:
    try:
        cells = {number * notebooks.CELL: cell for number, cell in notebooks.code_cells(content).items()}
    except ValueError as error:
        raise Unreadable(str(error)) from None
    source = Source(ast.Module([], []), "\n".join(cells.values()))
    if len(source.text) > LARGEST:
        raise Unreadable(f"it has {len(source.text):,} characters of code, and the limit is {LARGEST:,}")
    for start, cell in cells.items():
        if "install" in cell:
            source.requirements[start] = cell
        try:
            source.tree.body += _parse(cell, start).body
        except Unreadable:  # only now, since a line of Python can begin with the % or != of an expression
            try:
                source.tree.body += _parse(notebooks.without_magics(cell), start).body
            except Unreadable as error:
                source.bad_cells.append(error)
    return source


def read(path: str, is_code: bool) -> Source:
    """Read a Python file, a notebook or, unless `is_code`, a list of requirements."""
    is_notebook = path.lower().endswith(".ipynb")
    limit = _LARGEST_NOTEBOOK if is_notebook else LARGEST
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is not a regular file")
        if status.st_size > limit:
            raise Unreadable(f"it has {status.st_size:,} bytes, and the limit is {limit:,}")
        with open(path, "rb") as file:
            content = file.read()
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None
    if is_notebook:
        return _notebook(content)
    text = content.decode(errors="replace")
    return Source(_parse(content if is_code else ""), text, {0: text} if requirements.lists_them(path) else {})
