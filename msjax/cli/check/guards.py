"""The code with which a program copes with a MindSpore that lacks something."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable
from enum import IntFlag, auto

from msjax.base.versions import RELEASES


class Guard(IntFlag):
    """The failures that the surrounding code survives, or never reaches."""

    NONE = 0
    IMPORT = auto()
    ATTRIBUTE = auto()
    CALL = auto()
    UNREACHED = auto()  # perhaps, for all that the check can tell
    CURED = auto()  # where it is skipped, nothing is missing at all
    CAUGHT = IMPORT | ATTRIBUTE | CALL
    SKIPPED = UNREACHED | ((1 << len(RELEASES)) - 1) << 5  # and a bit for each release that never reaches the code


def skipped_in(releases: Iterable[str]) -> Guard:
    return Guard(sum(1 << 5 + RELEASES.index(release) for release in releases))


_CAUGHT = {
    "ImportError": Guard.IMPORT,
    "ModuleNotFoundError": Guard.IMPORT,
    "AttributeError": Guard.ATTRIBUTE,
    "NameError": Guard.ATTRIBUTE,
    "TypeError": Guard.CALL,
    "ValueError": Guard.CALL,
    "NotImplementedError": Guard.CALL,
    "Exception": Guard.CAUGHT,
    "BaseException": Guard.CAUGHT,
}
_PROBES = re.compile(r"^TYPE_CHECKING$|(?i:(^|_)(ms|mindspore)_?(\w*_)?version|version\w*_(ms|mindspore)(_|$))")


def last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


@functools.lru_cache(4096)
def is_probe_name(name: str) -> bool:
    """Whether a name from another file, such as MS_VERSION, says that it tells releases apart."""
    return _PROBES.search(name) is not None


def caught(exceptions: list[ast.expr]) -> Guard:
    guard = Guard.NONE
    for node in exceptions:
        guard |= caught(node.elts) if isinstance(node, ast.Tuple) else _CAUGHT.get(last_name(node), Guard.NONE)
    return guard


def gives_up(block: list[ast.stmt]) -> bool:
    """Whether a block ends by raising or exiting."""
    match block[-1:]:
        case [ast.Raise()]:
            return True
        case [ast.Expr(ast.Call(function))]:
            return last_name(function) in ("exit", "_exit", "quit")
    return False


def leaves(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], (ast.Return, ast.Continue, ast.Break))


def survived(handlers: list[ast.ExceptHandler]) -> Guard:
    guard = Guard.NONE
    for handler in handlers:
        if not gives_up(handler.body):
            guard |= Guard.CAUGHT if handler.type is None else caught([handler.type])
    return guard
