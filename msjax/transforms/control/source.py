"""Finding a function's source, and compiling its rewrite against the same closure and globals."""

from __future__ import annotations

import ast
import copy
import dis
import functools
import inspect
import linecache
import warnings
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from msjax.transforms.control.syntax import Rewriter
from msjax.transforms.control.trees import ORIGINAL, RUNTIME

_SUSPENDS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_Definition = ast.FunctionDef | ast.Lambda


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@functools.lru_cache(4096)
def names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """Return the variables that a function takes from outside it, and the attributes that it names."""
    steps = [step for inner in _codes(code) for step in dis.get_instructions(inner)]
    variables = {step.argval for step in steps if step.opname.endswith("_GLOBAL")} | set(code.co_freevars)
    attributes = {step.argval for step in steps if step.opname.endswith(("_ATTR", "_METHOD"))}
    return frozenset(variables - {"__class__"}), frozenset(attributes)


def _fingerprint(code: CodeType) -> tuple[Any, ...]:
    return code.co_firstlineno, code.co_names, tuple(repr(c) for c in code.co_consts if isinstance(c, (int, float)))


@functools.lru_cache(32)
def _parsed(source: str) -> tuple[list[_Definition], set[tuple[Any, ...]]]:
    """Return the functions that a file defines, and the fingerprints of their code."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it first read the file
            tree = ast.parse(source)
            module = compile(tree, "<source>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return [], set()
    return [n for n in ast.walk(tree) if isinstance(n, _Definition)], set(map(_fingerprint, _codes(module)))


def _spans(node: ast.Lambda, code: CodeType) -> bool:
    start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
    places = [((line, left), (last, right)) for line, last, left, right in code.co_positions() if left or right]
    return all(start <= first and final <= end for first, final in places)


def _definition(code: CodeType) -> _Definition | None:
    definitions, fingerprints = _parsed("".join(linecache.getlines(code.co_filename)))
    found = [
        node
        for node in definitions
        if min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
        and getattr(node, "name", "<lambda>") == code.co_name
        and (isinstance(node, ast.FunctionDef) or _spans(node, code))
    ]
    if not found:
        return None
    node = found[-1]  # the innermost, of lambdas nested on one line
    # The file may have been edited since it was imported. Import hooks change the code of `assert`, though.
    current = _fingerprint(code) in fingerprints or any(isinstance(n, ast.Assert) for n in ast.walk(node))
    return node if current else None


@functools.lru_cache(4096)
def _rewritten_code(code: CodeType, filename: str, qualified_name: str, stages: bool) -> CodeType | None:
    """The file and the name complete the cache key: equal code objects can come from different places."""
    node = _definition(code)
    if node is None:
        return None
    node = copy.deepcopy(node)
    body = node.body if isinstance(node, ast.FunctionDef) else [ast.copy_location(ast.Return(node.body), node.body)]
    function: Any = ast.copy_location(ast.parse("def _ms_function(): pass").body[0], node)
    function.args, function.body = node.args, body
    scopes = qualified_name.split(".")[:-1]
    classes = [name for name, after in zip(scopes, [*scopes[1:], ""], strict=False) if "<locals>" not in (name, after)]
    for part in ast.walk(function) if classes else ():  # Python would have done this inside the class
        field = {ast.Attribute: "attr", ast.Name: "id", ast.arg: "arg"}.get(type(part), "")
        if (name := getattr(part, field, "")).startswith("__") and not name.endswith("__"):
            setattr(part, field, f"_{classes[-1].lstrip('_')}{name}")
    # The enclosing function is never run. It makes the original's free variables free in the rewrite too.
    module: Any = ast.parse(f"def _ms_enclosing({', '.join((RUNTIME, ORIGINAL, *code.co_freevars))}): pass")
    module.body[0].body = [Rewriter(names_in(code)[0], stages).visit(function)]
    with warnings.catch_warnings(action="ignore"):
        compiled = compile(ast.fix_missing_locations(module), filename, "exec", dont_inherit=True)
    result = next(inner for inner in _codes(compiled) if inner.co_name == "_ms_function")
    return result.replace(co_name=code.co_name, co_qualname=qualified_name)


def is_rewritten(function: FunctionType) -> bool:
    return RUNTIME in function.__code__.co_freevars or function.__code__.co_qualname.startswith("_ms_")


def rewrite(function: FunctionType, runtime: Any, stages: bool) -> FunctionType:
    """Return `function` as calls of `runtime`, or unchanged if its source is not at hand.

    Its control flow is rewritten too if it `stages`.
    """
    code = function.__code__
    if code.co_flags & _SUSPENDS:
        return function
    linecache.lazycache(code.co_filename, function.__globals__)
    new = _rewritten_code(code, code.co_filename, code.co_qualname, stages)
    if new is None:
        return function
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells |= {RUNTIME: CellType(runtime), ORIGINAL: CellType(function)}
    closure = tuple(cells[name] for name in new.co_freevars)
    result = FunctionType(new, function.__globals__, function.__name__, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result
