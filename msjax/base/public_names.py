"""The names under which classes and functions are pickled, which stay the same when a file moves."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Any


class _PublicModule(str):
    """A `__module__` that reads as the public namespace, and as a key of `sys.modules` finds the defining file.

    Pickle writes the text. `inspect.getsource` and `typing.get_type_hints` use the key, and fail on a plain string.
    """

    defining: str

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self.defining)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.defining)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def publish(*namespaces: str) -> None:
    """Name each class and function of msjax after the first of these imported modules that offers it.

    What `msjax.core` defines keeps its name: stored Tensors name those files, so they never move.
    """
    for namespace in namespaces:
        for name, value in vars(sys.modules[namespace]).items():
            if not isinstance(value, (type, FunctionType)) or value.__qualname__ != name:
                continue
            if isinstance(value, type) and issubclass(value, Warning):
                continue  # pytest-xdist sends a warning's module between processes, and takes only a plain string
            defining = value.__module__
            if type(defining) is not str or not defining.startswith("msjax.") or defining.startswith("msjax.core."):
                continue
            public = _PublicModule(namespace)
            public.defining = defining
            line = vars(value).get("__firstlineno__")
            value.__module__ = public
            if line is not None:  # Python 3.13 finds a class's source by it, and drops it when the module is set
                value.__firstlineno__ = line  # type: ignore[union-attr]
