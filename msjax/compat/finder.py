"""The import hook that serves `mindspore` and its deep paths from msjax's modules."""

from __future__ import annotations

import importlib
import opcode
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from msjax.base import versions
from msjax.base.errors import missing
from msjax.compat import unavailable
from msjax.compat.lifetimes import lifetimes
from msjax.compat.paths import FUNCTIONS_FIRST, MODULES

_ROOT = "mindspore"
_ABSENT = object()
_SOURCES = dict.fromkeys(unavailable.PATHS, ()) | MODULES


def _note_if_dropped(path: str) -> bool:
    """Return whether the latest release lacks a path. If so, note it, provided that the calling code spells it out.

    So `hasattr`, `import *` and a walk over `dir` say nothing about the release that a program is for.
    """
    gone = [releases for releases in lifetimes(path).values() if versions.LATEST not in releases]
    if gone and not versions.is_chosen:
        frame = sys._getframe(2)
        while frame.f_back and str(frame.f_globals.get("__name__")).startswith(("importlib", "_frozen_importlib")):
            frame = frame.f_back
        if any(path.endswith(f".{name}") or path == name for name in frame.f_code.co_names):
            versions.dropped.setdefault(path, gone[0])
    return bool(gone)


class _Alias(ModuleType):
    """A module of MindSpore's. It looks names up in its sources, so a class is one object by every path."""

    def _sources(self) -> list[ModuleType]:
        return [importlib.import_module(source) for source in _SOURCES[self.__name__.removeprefix(_ROOT)]]

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__name__}.{name}"
        if name == "__all__":
            return [item for item in dir(self) if not item.startswith("_") and item not in ("bool", "int", "float")]
        if path in ("mindspore.__version__", "mindspore.version.__version__"):
            return versions.full_version()
        if path.removeprefix(_ROOT) in _SOURCES and path.removeprefix(_ROOT) not in FUNCTIONS_FIRST:
            return importlib.import_module(path)
        for source in () if name.startswith("__") else self._sources():
            value: Any = getattr(source, name, _ABSENT)
            if value is not _ABSENT and not isinstance(value, ModuleType):
                if not _note_if_dropped(path):
                    setattr(type(self), name, staticmethod(value))
                return value
        if (placeholder := unavailable.find(self.__name__.removeprefix(_ROOT), name)) is not None:
            _note_if_dropped(path)
            return placeholder
        raise AttributeError(missing(path), name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        if not (isinstance(value, _Alias) and value.__name__.removeprefix(_ROOT) in FUNCTIONS_FIRST):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        prefix = self.__name__.removeprefix(_ROOT) + "."
        children = {path.removeprefix(prefix).partition(".")[0] for path in MODULES if path.startswith(prefix)}
        offered = {
            name
            for source in self._sources()
            for name in getattr(source, "__all__", None) or vars(source)
            if not name.startswith("_") and not isinstance(getattr(source, name), ModuleType)
        }
        return sorted({*vars(self), *children, *offered})


def _is_statement(frame: FrameType) -> bool:
    """Whether the import that is running in `frame` began at an `import` statement, and not at a call."""
    while frame.f_back is not None and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame.f_code.co_code[frame.f_lasti] == opcode.opmap["IMPORT_NAME"]


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname.partition(".")[0] != _ROOT:
            return None
        if fullname.removeprefix(_ROOT) in _SOURCES:
            return ModuleSpec(fullname, self, origin="msjax", is_package=True)
        if sys._getframe(1).f_back.f_globals.get("__name__") == "importlib.util":  # type: ignore[union-attr]
            return None  # `find_spec` only asks
        if not _is_statement(sys._getframe(1)):
            raise ModuleNotFoundError(missing(fullname), name=fullname)  # which `__import__` ignores in a `fromlist`
        # With no `name`, Python passes this on for `from ... import` too, rather than writing its own message.
        raise ModuleNotFoundError(missing(fullname))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        # Each has a class of its own, in which it keeps what it has looked up. A graph takes a change of the module's
        # own variables for a write of the program's.
        return type("module", (_Alias,), {})(spec.name)

    def find_distributions(self, context: Any = None) -> list[Any]:
        from msjax.compat.metadata import distributions  # only `importlib.metadata` calls this, and it loads slowly

        return distributions(context)

    def exec_module(self, module: ModuleType) -> None:
        _note_if_dropped(module.__name__)
        sources = _SOURCES[module.__name__.removeprefix(_ROOT)] or (unavailable.__name__,)
        first = importlib.import_module(sources[0])
        vars(module).update(__file__=first.__file__, __doc__=first.__doc__)


def install() -> None:
    """Make `import mindspore` give msjax in this process, even where a real MindSpore is installed."""
    loaded = sys.modules.get(_ROOT)
    if loaded is not None and not isinstance(loaded, _Alias):
        raise RuntimeError("The real mindspore is already imported. Call msjax.compat.install() before importing it.")
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
