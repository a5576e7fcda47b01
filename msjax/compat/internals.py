"""Private names of MindSpore's compiler and operators that programs import all the same."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.sparse import RowTensor
from msjax.nn.cell.cell import Cell

_F = TypeVar("_F", bound=Callable[..., Any])

prim_arg_register = prim_attr_register
RowTensorInner = RowTensor


class _CellGraphExecutor:
    def compile(self, obj: Cell, *args: Any, phase: str = "predict", **kwargs: Any) -> tuple[str, bool]:
        """Trace a Cell for these inputs without running it."""
        obj.compile(*args, **kwargs)
        return phase, True


_cell_graph_executor = _CellGraphExecutor()


def _get_cache_prim(cls: type[Primitive]) -> type[Primitive]:
    """Return `cls`. Making a Primitive compiles nothing here, so there is nothing to cache."""
    return cls


def _primexpr(fn: Callable[..., Any] | None = None, get_instance: bool = True, name: str | None = None) -> Any:
    """Return the function that it decorates. Tracing already runs Python on whatever is constant."""
    return _primexpr if fn is None else fn


def _function_forbid_reuse(func: _F) -> _F:
    """Return `func`. Each call of a function is traced afresh, so two that draw random numbers never share them."""
    return func


def _set_prim_op_user_data(prim: Primitive, key: str, value: Any) -> Primitive:
    return prim.add_prim_attr(key, value)


class StubTensor:
    """MindSpore's class of results that are still being computed. Those are Tensors here, so it has no instances."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("A StubTensor cannot be made. Make a Tensor.")
