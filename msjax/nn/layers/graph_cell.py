"""GraphCell: an exported network as a Cell."""

from __future__ import annotations

from typing import Any

import jax
from jax import Array
from jax.export import Exported

from msjax.base.errors import bad_type, unsupported
from msjax.core.dispatch import Operation, as_tensor
from msjax.nn.cell.cell import Cell

__all__ = ["GraphCell"]


class GraphCell(Cell):
    """Runs the program that `mindspore.load` returned. Its weights are constants of that program."""

    def __init__(self, graph: Exported, params_init: Any = None, obf_random_seed: Any = None) -> None:
        super().__init__()
        if not isinstance(graph, Exported):
            raise bad_type(f"'graph' must be what mindspore.load returned, but got {graph!r:.80}.")
        if params_init or obf_random_seed is not None:
            raise unsupported("'params_init' or 'obf_random_seed', since an exported program has its weights built in")

        def run(*arrays: Array) -> tuple[Array, ...]:
            args, kwargs = jax.tree.unflatten(graph.in_tree, arrays)
            return tuple(jax.tree.leaves(graph.call(*args, **kwargs)))

        self.graph, self._operation = graph, Operation(run)

    def construct(self, *inputs: Any) -> Any:
        tensors = jax.tree.leaves(inputs, lambda value: not isinstance(value, (tuple, list, dict)))
        if len(tensors) != len(self.graph.in_avals):
            raise bad_type(f"the program takes {list(self.graph.in_avals)}, but got {len(tensors)} inputs.")
        return jax.tree.unflatten(self.graph.out_tree, self._operation(*map(as_tensor, tensors)))
