"""The parameter-server context, which programs set only to turn the server off."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_bool, check_choice
from msjax.base.errors import unsupported

__all__ = ["get_ps_context", "reset_ps_context", "set_ps_context"]


def set_ps_context(*, enable_ps: bool = False, **kwargs: Any) -> None:
    """Accept `enable_ps=False`, and refuse everything else."""
    if check_bool("enable_ps", enable_ps) or kwargs:
        raise unsupported("a parameter server or its options. Train with data parallelism, under msrun")


def get_ps_context(attr_key: str) -> bool:
    check_choice("attr_key", attr_key, ("enable_ps",))
    return False


def reset_ps_context() -> None:
    """Turn the parameter server off, as it always is."""
