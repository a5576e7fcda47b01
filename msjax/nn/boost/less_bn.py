"""A network whose last dense layers compare directions only."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_int, check_type
from msjax.core.aliases import Init
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import CellList, SequentialCell
from msjax.nn.layers.linear import Dense

__all__ = ["CommonHeadLastFN", "LessBN"]


class CommonHeadLastFN(Cell):
    """The cosine between the input and each row of `weight`, plus `bias`, times a learned `multiplier`."""

    def __init__(
        self, in_channels: int, out_channels: int, weight_init: Init = "normal", bias_init: Init = "zeros",
        has_bias: bool = True,
    ) -> None:  # fmt: skip
        super().__init__()
        shape = check_int("out_channels", out_channels, 1), check_int("in_channels", in_channels, 1)
        self.weight = Parameter(initializer(weight_init, shape), "weight")
        self.multiplier = Parameter(initializer("ones", 1), "multiplier")
        self.has_bias = check_bool("has_bias", has_bias)
        self.bias = Parameter(initializer(bias_init, out_channels), "bias") if has_bias else None
        self.activation: Any = None
        self.normalize = ops.L2Normalize(axis=-1)

    def construct(self, x: Tensor) -> Tensor:
        y = self.multiplier * ops.dense(self.normalize(x), self.normalize(self.weight), self.bias)
        return y if self.activation is None else self.activation(y)


def _replace_last_dense(parent: Cell, name: str, dense: Dense) -> None:
    head = CommonHeadLastFN(dense.in_channels, dense.out_channels, "zeros", has_bias=False)
    head.weight, head.activation, head._precision = dense.weight, dense.activation, dense._precision
    head.multiplier.requires_grad, head.training = dense.weight.requires_grad, dense.training
    if isinstance(parent, (SequentialCell, CellList)):
        parent[list(parent).index(dense)] = head
    else:
        parent.insert_child_to_cell(name, head)
    head.update_parameters_name(f"{dense.param_prefix}.")


class LessBN(Cell):
    """Calls `network`. With `fn_flag`, the last `Dense` of each Cell in it becomes a `CommonHeadLastFN` with no bias.

    Every batch normalisation stays, as in MindSpore's PYNATIVE_MODE. Its graph compiler drops some of them.
    """

    def __init__(self, network: Cell, fn_flag: bool = False) -> None:
        super().__init__()
        self.network = check_type("network", network, Cell)
        if "less_bn" in network.get_flags():
            return
        network.add_flags(less_bn=True).update_cell_prefix()
        for _, parent in list(network.cells_and_names()) if check_bool("fn_flag", fn_flag) else ():
            if found := [(name, cell) for name, cell in parent.name_cells().items() if isinstance(cell, Dense)]:
                _replace_last_dense(parent, *found[-1])

    def construct(self, *inputs: Any) -> Any:
        return self.network(*inputs)
