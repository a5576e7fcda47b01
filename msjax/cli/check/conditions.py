"""Working out, for each release, the value of an expression that asks what MindSpore has."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from msjax.base import versions
from msjax.cli.check import names
from msjax.cli.check.guards import is_probe_name, last_name

Values = dict[str, Any]  # by release
_ORDERS: dict[type, Any] = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    **_ORDERS,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}
_NUMBERED = re.compile(r"\d{1,3}(\.\d{1,3}){0,2}")
_VERSION_PATHS = ("mindspore.__version__", "mindspore.version.__version__")
_CASTS: dict[str, Any] = {"int": int, "float": float, "str": str, "tuple": tuple, "list": list}


class _Unknown(Exception):
    """Only running the program would give the value."""


def _parsed(text: str) -> tuple[int, ...]:
    return (*map(int, text.split(".")), 0, 0)[:3]


def _texts() -> Values:
    return {release: f"{release}.0" for release in versions.RELEASES} | {versions.version: versions.full_version()}


class Evaluator:
    """`resolve` gives what a name or a chain of attributes stands for: one path of MindSpore's, Values, or None."""

    def __init__(self, resolve: Callable[[ast.expr], str | Values | None]) -> None:
        self._resolve = resolve

    def values(self, node: ast.expr) -> Values | None:
        try:
            return {release: self._value(node, release, text) for release, text in _texts().items()}
        except (_Unknown, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return None

    def holds_in(self, test: ast.expr) -> frozenset[str] | None:
        """Return the releases in which a test is true, if that is known."""
        values = self.values(test)
        return None if values is None else frozenset(release for release, value in values.items() if value)

    def misordered(self, node: ast.Compare) -> frozenset[str] | None:
        """If a version is compared as text or as a float, return the releases that this puts in the wrong place."""
        sides = [node.left, *node.comparators]
        for order, left, right in zip(node.ops, sides, sides[1:], strict=False):
            version, bound = (right, left) if isinstance(left, ast.Constant) else (left, right)
            limit = bound.value if isinstance(bound, ast.Constant) else None
            if type(order) not in _ORDERS or not isinstance(limit, (str, float)) or not _NUMBERED.match(str(limit)):
                continue
            values = _texts() if is_probe_name(last_name(version)) else self.values(version)
            if values == _texts() and isinstance(limit, str) and _NUMBERED.fullmatch(limit):
                return frozenset(r for r, v in values.items() if (v < limit) != (_parsed(v) < _parsed(limit)))
            if values and len(set(map(str, values.values()))) > 2 and type(values[versions.LATEST]) is type(limit):
                return frozenset(release for release in values if release.endswith(".10"))
        return None

    def _value(self, node: ast.expr | None, release: str, text: str) -> Any:
        def value(part: ast.expr | None) -> Any:
            return None if part is None else self._value(part, release, text)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name() | ast.Attribute() if found := self._resolve(node):
                if isinstance(found, dict):
                    return found[release]
                if found in _VERSION_PATHS:
                    return text
            case ast.Tuple(items) | ast.List(items):
                return (tuple if isinstance(node, ast.Tuple) else list)(map(value, items))
            case ast.UnaryOp(ast.Not(), operand):
                return not value(operand)
            case ast.BoolOp(join, operands):
                return (all if isinstance(join, ast.And) else any)(map(value, operands))
            case ast.Compare(left, orders, others):
                sides = [value(side) for side in (left, *others)]
                return all(_COMPARISONS[type(order)](*sides[i : i + 2]) for i, order in enumerate(orders))
            case ast.Subscript(whole, ast.Slice(lower, upper, step)):
                return value(whole)[value(lower) : value(upper) : value(step)]
            case ast.Subscript(whole, index):
                return value(whole)[value(index)]
            case ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(name))], []):
                if isinstance(path := self._resolve(owner), str):
                    return not isinstance(names.lookup(f"{path}.{name}"), names.Absent)
            case ast.Call(ast.Name("map"), [ast.Name("int"), items], []):
                return list(map(int, value(items)))
            case ast.Call(ast.Name(cast), [argument], []) if cast in _CASTS:
                return _CASTS[cast](value(argument))
            case ast.Call(ast.Attribute(owner, "split" | "startswith" as method), arguments, []):
                return getattr(str, method)(value(owner), *map(value, arguments))
            case ast.Call(function, [argument], []) if last_name(function) in ("parse", "parse_version", "Version"):
                return _parsed(value(argument))
        raise _Unknown
