"""Asking about syntax trees, and making them from templates."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterable, Iterator, Set
from typing import Any

RUNTIME, ORIGINAL = "_ms", "_ms_original"
RETURNED, RESULT = "_ms_returned", "_ms_result"

LOOPS = (ast.For, ast.While)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def walk(nodes: Iterable[ast.AST], stop: tuple[type, ...] = SCOPES) -> Iterator[ast.AST]:
    """Yield nodes and their descendants, without entering those of the `stop` types."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, stop):
            pending += [
                c for c in ast.iter_child_nodes(node) if not (isinstance(node, ast.comprehension) and c is node.target)
            ]


def chain(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """Return the root of `root[i][j]`, and the indices."""
    if not isinstance(node, ast.Subscript):
        return node, []
    root, indices = chain(node.value)
    return root, [*indices, node.slice]


def assigned_in(nodes: Iterable[ast.AST], rebound: Set[str] = frozenset()) -> set[str]:
    """Return the variables that may be bound, with those of `rebound` that have an item assigned."""
    names: set[str] = set()
    for node in walk(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            names |= {root.id} & rebound if isinstance(root := chain(node)[0], ast.Name) else set()
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            names.add(name)  # of a def, a class, an exception or a pattern
    return names


def loads_in(node: ast.AST) -> collections.Counter[str]:
    names = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    names += [n.target.id for n in ast.walk(node) if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name)]
    return collections.Counter(names)


def read_before_bound(nodes: Iterable[ast.AST], bound: set[str]) -> set[str]:
    """Return the variables that are read where nothing earlier can have bound them. `bound` gains what `nodes` bind."""
    found: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found |= {node.id} - bound
        elif isinstance(node, ast.If):
            found |= read_before_bound([node.test], bound)
            found |= read_before_bound(node.body, set(bound)) | read_before_bound(node.orelse, set(bound))
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found |= ({node.target.id} - bound) | read_before_bound([node.value], bound)
        elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
            found |= read_before_bound(reversed(list(ast.iter_child_nodes(node))), bound)
        elif isinstance(node, ast.For):
            found |= read_before_bound([node.iter, node.target, *node.body, *node.orelse], bound)
        elif isinstance(node, ast.IfExp):
            found |= read_before_bound([node.test, node.body, node.orelse], bound)
        elif not isinstance(node, (*SCOPES, *_COMPREHENSIONS, ast.ExceptHandler, ast.pattern)):
            found |= read_before_bound(ast.iter_child_nodes(node), bound)
        if isinstance(node, (ast.Name, ast.stmt, ast.ExceptHandler, ast.pattern, *_COMPREHENSIONS)):
            bound |= assigned_in([node])
    return found


def needs_its_frame(function: ast.FunctionDef) -> bool:
    """Whether a function yields, or looks at its own variables, so that its blocks cannot become functions."""
    return any(
        isinstance(node, (ast.Yield, ast.YieldFrom, ast.Await)) or looks_at_frame(node) for node in walk(function.body)
    )


def looks_at_frame(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return False
    return node.func.id in ("eval", "exec") or (node.func.id in ("locals", "vars", "dir") and not node.args)


def statements(template: str, at: ast.AST, **parts: ast.expr | list[ast.stmt]) -> list[Any]:
    """Parse `template`, placed at the line of `at`, with `parts` in place of the names that they are given under."""
    tree = ast.parse(template)
    for node in ast.walk(tree):
        if "lineno" in node._attributes:
            ast.copy_location(node, at)
            node.end_lineno, node.end_col_offset = node.lineno, node.col_offset  # type: ignore[attr-defined]

    class Fill(ast.NodeTransformer):
        def visit_Expr(self, node: ast.Expr) -> Any:
            block = parts.get(node.value.id) if isinstance(node.value, ast.Name) else None
            return block if isinstance(block, list) else self.generic_visit(node)

        def visit_Name(self, node: ast.Name) -> Any:
            return parts.get(node.id, node)

    return Fill().visit(tree).body


def expression(template: str, at: ast.AST, **parts: ast.expr) -> ast.expr:
    return statements(template, at, **parts)[0].value
