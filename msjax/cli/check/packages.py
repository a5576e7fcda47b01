"""What a file needs of packages other than MindSpore: that they are installed, and that NumPy still has its names."""

from __future__ import annotations

import ast
import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterator

import numpy as np

from msjax.base import old_numpy, versions

_NUMPY = frozenset(dir(np)) | frozenset(vars(np))


def imported(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Yield the line and the top-level package of each import that runs whenever the file does."""
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name.partition(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.lineno, node.module.partition(".")[0]


@functools.cache
def is_installed(package: str) -> bool:
    return package == "mindspore" or package in sys.modules or importlib.util.find_spec(package) is not None


def is_nearby(package: str, file: str) -> bool:
    """Whether a module of this name lies in the working folder, beside `file`, or in a folder above it."""
    folders = [os.getcwd(), os.path.dirname(os.path.abspath(file))]
    while (parent := os.path.dirname(folders[-1])) != os.path.dirname(parent):
        folders.append(parent)
    return any(os.path.exists(os.path.join(folder, package + end)) for folder in folders for end in ("", ".py"))


def _unguarded(tree: ast.Module) -> Iterator[ast.AST]:
    """Yield the nodes that are neither in a `try` nor under a test of what a package has."""
    pending: list[ast.AST] = [tree]
    while pending:
        yield (node := pending.pop())
        tested = ast.walk(node.test) if isinstance(node, (ast.If, ast.IfExp)) else ()
        probes = any(getattr(x, "id", None) == "hasattr" or getattr(x, "attr", None) == "__version__" for x in tested)
        if not probes and not (isinstance(node, ast.Try) and node.handlers):
            pending += ast.iter_child_nodes(node)


def removed_from_numpy(tree: ast.Module, text: str) -> Iterator[tuple[int, str, frozenset[str]]]:
    """Yield the line and name of each use of something that NumPy lacks, and the releases that bring it back."""
    imports = (alias for node in tree.body if isinstance(node, ast.Import) for alias in node.names)
    aliases = {alias.asname or alias.name for alias in imports if alias.name == "numpy"}
    if _NUMPY.issuperset(name for alias in aliases for name in re.findall(rf"\b{alias}\.(\w+)", text)):
        return
    found, assigned = [], set()
    for node in _unguarded(tree):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in aliases and node.attr not in _NUMPY:
            found.append(node)
        elif isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
            assigned.add(node.arg if isinstance(node, ast.arg) else node.id)
    assigned |= {node.attr for node in found if isinstance(node.ctx, ast.Store)}
    for node in found:
        if assigned.isdisjoint((node.attr, ast.unparse(node.value))):
            groups = [versions.OLD_IN[group] for group, names in old_numpy.NAMES.items() if node.attr in names]
            if groups or not hasattr(np, node.attr):
                yield node.lineno, f"numpy.{node.attr}", frozenset().union(*groups)
