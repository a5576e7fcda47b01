"""Telling the methods of datasets and NumPy's arrays from a Tensor's of the same name, such as `repeat`."""

from __future__ import annotations

import ast
import re
from collections.abc import Container

from msjax.cli.check.guards import last_name
from msjax.cli.check.scopes import Scope

_ONLY_OF_DATASETS = frozenset({
    "batch", "padded_batch", "bucket_batch_by_length", "map", "flat_map", "project", "shuffle", "skip",
    "create_dict_iterator", "create_tuple_iterator", "get_dataset_size",
})  # fmt: skip
_GIVES_ARRAY = frozenset({"np", "numpy", "asnumpy"})
_NAMES_A_DATASET = re.compile(r"(?i:data_?set|data_?loader)|(^|_)ds\d*(_|$)")
_Variable = tuple[Scope | None, str]


def _links(node: ast.expr) -> list[ast.expr]:
    """Return `a.b().c`, `a.b()`, `a.b` and `a`. A subscript ends the chain, since a row is no dataset."""
    links = [node]
    while isinstance(node, (ast.Attribute, ast.Call)):
        links.append(node := node.func if isinstance(node, ast.Call) else node.value)
    return links


def _variable(node: ast.expr, scope: Scope) -> _Variable | None:
    """Return the `x` or `self.x` whose methods a chain calls."""
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    if isinstance(node, ast.Name):
        return scope.owner(node.id), node.id
    return (None, node.attr) if isinstance(node, ast.Attribute) else None


class Receivers:
    """What one file shows of the objects whose methods it calls."""

    def __init__(self) -> None:
        self._calls: list[tuple[ast.Call, _Variable | None]] = []
        self._datasets: set[_Variable | None] = set()
        self._arrays: set[_Variable | None] = set()

    def _is_dataset(self, node: ast.expr, variable: _Variable | None) -> bool:
        called = [last_name(link.func) for link in _links(node) if isinstance(link, ast.Call)]
        spelled = [*called, variable[1]] if variable else called
        return (variable is not None and variable in self._datasets) or any(map(_NAMES_A_DATASET.search, spelled))

    def _is_array(self, node: ast.expr, variable: _Variable | None) -> bool:
        is_known = variable is not None and variable in self._arrays
        return is_known or not _GIVES_ARRAY.isdisjoint(map(last_name, _links(node)))

    def assigned(self, target: ast.expr, value: ast.expr, scope: Scope) -> None:
        if isinstance(target, (ast.Name, ast.Attribute)):
            source, variable = _variable(value, scope), _variable(target, scope)
            if self._is_dataset(value, source):
                self._datasets.add(variable)
            (self._arrays.add if self._is_array(value, source) else self._arrays.discard)(variable)

    def called(self, call: ast.Call, method: ast.Attribute, scope: Scope) -> None:
        variable = _variable(method.value, scope)
        if method.attr in _ONLY_OF_DATASETS:
            self._datasets.add(variable)
        if not self._is_array(method.value, variable):
            self._calls.append((call, variable))

    def methods(self, wanted: Container[str]) -> list[tuple[str, ast.Call]]:
        """Return the calls of the `wanted` methods, but for an array's, and those that a dataset shares with Tensor."""
        named = [(last_name(call.func), call, variable) for call, variable in self._calls]
        return [
            (name, call)
            for name, call, variable in named
            if name in wanted and (name in _ONLY_OF_DATASETS or not self._is_dataset(call, variable))
        ]
