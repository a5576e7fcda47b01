"""Private names of MindSpore's that programs import all the same."""

from __future__ import annotations

from typing import Any

import jax

from msjax.core.primitive import Primitive
from msjax.nn.cell.cell import Cell


class _CellGraphExecutor:
    def compile(self, obj: Cell, *args: Any, phase: str = "predict", **kwargs: Any) -> tuple[str, bool]:
        """Trace a Cell for these inputs without running it."""
        obj.compile(*args, **kwargs)
        return phase, True


class _PyNativeExecutor:
    def sync(self) -> None:
        """Wait for the work that has been dispatched."""
        jax.block_until_ready(jax.live_arrays())


_cell_graph_executor = _CellGraphExecutor()
_pynative_executor = _PyNativeExecutor()


def _get_cache_prim(cls: type[Primitive]) -> type[Primitive]:
    """Return `cls`. Making a Primitive compiles nothing here, so there is nothing to cache."""
    return cls
