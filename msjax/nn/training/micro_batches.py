"""Cells that run a batch in several parts, for gradient accumulation and pipelines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_int, check_number, check_type
from msjax.base.errors import bad_value, named
from msjax.core.parameter import Parameter
from msjax.core.sharding import spread_rows
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.runtime import parallel_context
from msjax.transforms.recompute import checkpointed_map

__all__ = ["GradAccumulationCell", "MicroBatchInterleaved", "PipelineCell", "PipelineGradReducer"]


class _MicroBatch(Cell):
    """Takes a number and a batch, and returns that one of `micro_size` equal parts. Libraries build on it."""

    def __init__(self, micro_size: int) -> None:
        super().__init__()
        self.micro_size = check_int("the number of parts", micro_size, 1)
        self.strided_slice = ops.StridedSlice()  # which the wrapper marks, to say what the parts are for

    def construct(self, i: int, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not inputs or any(len(x) % self.micro_size for x in inputs):
            raise bad_value(f"inputs of shapes {[x.shape for x in inputs]} do not cut into {self.micro_size} parts.")
        if "grad_accu_num" in self.strided_slice.attrs and parallel_context.is_automatic():
            parallel_context.set_auto_parallel_context(grad_accumulation_step=self.micro_size)
        return tuple(spread_rows(ops.chunk(x, self.micro_size)[i]) for x in inputs)


class _InParts(Cell):
    _takes_turns = True  # compiled, the parts are a loop, which runs each again for its gradient to save memory

    def __init__(self, network: Cell, micro_size: int) -> None:
        super().__init__(auto_prefix=False)
        self.network = check_type("network", network, Cell)
        self._part, self.micro_size = _MicroBatch(micro_size), micro_size

    def construct(self, *inputs: Tensor) -> Tensor:
        if current.scope is None or self.micro_size == 1 or not self._takes_turns:
            return ops.addn([self.network(*self._part(i, *inputs)) for i in range(self.micro_size)])
        stacks = [
            x.reshape(self.micro_size, *part.shape) for x, part in zip(inputs, self._part(0, *inputs), strict=True)
        ]
        results = checkpointed_map(self.network, *(spread_rows(stack, 1) for stack in stacks))
        return results.sum(0, dtype=results.dtype)


class GradAccumulationCell(_InParts):
    """Cuts each input's batch into `micro_size` equal parts, and returns the sum of the network's results on them."""

    def __init__(self, network: Cell, micro_size: int) -> None:
        super().__init__(network, micro_size)
        self._part.strided_slice.add_prim_attr("grad_accu_num", micro_size)


class MicroBatchInterleaved(_InParts):
    """As `GradAccumulationCell`, for parts that MindSpore overlaps with communication."""

    _takes_turns = False

    def __init__(self, network: Cell, interleave_num: int = 2) -> None:
        super().__init__(network, interleave_num)
        self.interleave_num = interleave_num


class PipelineCell(_InParts):
    """As `GradAccumulationCell`, for the option `pipeline_stages`. The two dicts number Cells by their paths."""

    def __init__(
        self,
        network: Cell,
        micro_size: int,
        stage_config: dict[str, int] | None = None,
        segment_config: dict[str, int] | None = None,
    ) -> None:
        super().__init__(network, micro_size)
        cells = dict(network.cells_and_names())
        for mark, numbers in (("pipeline_stage", stage_config), ("pipeline_segment", segment_config)):
            for path, number in (numbers or {}).items():
                if (cell := network if path == str(network) else cells.get(path)) is None:
                    raise named(KeyError, f"the network has no Cell {path!r}. It has {[*filter(None, cells)]!r:.400}.")
                setattr(cell, mark, check_int(path, number, 0))


class PipelineGradReducer(Cell):
    """Takes the gradients of a `PipelineCell`, which are sums over its parts, and divides them by `scale_sense`."""

    def __init__(
        self, parameters: Iterable[Parameter], scale_sense: float = 1.0, opt_shard: bool | None = None
    ) -> None:
        super().__init__(auto_prefix=False)
        self._count = len(list(parameters))
        self.scale_sense = Parameter(float(check_number("scale_sense", scale_sense)), "scale_sense")

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if len(grads) != self._count:
            raise bad_value(f"there are {self._count} Parameters, but {len(grads)} gradients.")
        return tuple(grad / self.scale_sense.astype(grad.dtype) for grad in grads)


def micro_batches_in(network: Any) -> int:
    """Return the number of parts whose gradients a network accumulates, which is 1 for an ordinary one."""
    cells = (cell for _, cell in network.cells_and_names())
    return next((cell.micro_size for cell in cells if isinstance(cell, (GradAccumulationCell, PipelineCell))), 1)
