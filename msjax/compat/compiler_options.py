"""`compile_config`: the switches of MindSpore's compiler, which programs set by assignment."""

from __future__ import annotations

from typing import Any

from msjax.runtime import context

__all__ = ["compile_config"]

_IN_CONTEXT = {"CHECK_BPROP": "check_bprop", "GRAD_FOR_SCALAR": "grad_for_scalar"}


class _CompileConfig:
    """Two switches are options of `set_context`. The others choose among compiler passes, and have no effect."""

    def __getattr__(self, name: str) -> str:
        if not name.isupper():
            raise AttributeError(name)
        return "1" if name in _IN_CONTEXT and context.options[_IN_CONTEXT[name]] else ""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _IN_CONTEXT:
            context.options[_IN_CONTEXT[name]] = str(value) == "1"
        else:
            vars(self)[name] = value


compile_config = _CompileConfig()
