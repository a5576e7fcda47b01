"""What each name of a file may stand for, at each point in it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

# A meaning is the set of things that a name may be: dotted paths under "mindspore", these three, and beside
# PROBE a key to the values that it has in each release.
OTHER, IMPORTED, PROBE = "<other>", "<imported from elsewhere>", "<tells what MindSpore has>"
Meaning = frozenset[str]
Bindings = dict[str, Meaning]
UNKNOWN: Meaning = frozenset({OTHER})


def paths_of(meaning: Meaning) -> list[str]:
    return sorted(item for item in meaning if item[0] != "<")


class Scope:
    """A module, class, function or comprehension. Each open branch of it has a layer of bindings."""

    def __init__(self, parent: Scope | None = None, *, is_class: bool = False) -> None:
        # Code inside a class does not see the class's own names.
        self.parent: Scope | None = parent.parent if parent is not None and parent.is_class else parent
        self.is_class: bool = is_class
        self.layers: list[Bindings] = [{}]
        self.shared: set[str] = set()  # declared global or nonlocal

    def _own(self, name: str) -> Meaning | None:
        for layer in reversed(self.layers):
            if name in layer:
                return layer[name]
        return None

    def find(self, name: str) -> Meaning | None:
        meaning = self._own(name)
        return self.parent.find(name) if meaning is None and self.parent is not None else meaning

    def owner(self, name: str) -> Scope | None:
        """Return the scope that binds a name."""
        return self if self._own(name) is not None else self.parent and self.parent.owner(name)

    def bind(self, name: str, meaning: Meaning) -> None:
        self.layers[-1][name] = meaning

    @contextmanager
    def branch(self) -> Iterator[Bindings]:
        """Keep the bindings of code that may not run apart, until `join` merges them."""
        self.layers.append({})
        yield self.layers[-1]
        self.layers.pop()

    def join(self, branches: list[Bindings]) -> None:
        """Go on after one of `branches`, without knowing which."""
        options: dict[str, list[Meaning]] = {}
        for branch in branches:
            for name, meaning in branch.items():
                options.setdefault(name, []).append(meaning)
        for name, meanings in options.items():
            before = self._own(name) if len(meanings) < len(branches) else None
            self.bind(name, (before or frozenset()).union(*meanings))
