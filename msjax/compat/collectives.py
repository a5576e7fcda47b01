"""The collectives that `mindspore.ops` offers too: those of `mint.distributed`, and a few more spellings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.communication import comm_func, distributed
from msjax.communication.comm_func import CommHandle
from msjax.communication.distributed import *  # noqa: F403
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.sharding import reshard, shard
from msjax.core.tensor import Tensor

__all__ = ["all_to_all_v_c", "gather_into_tensor", "scatter_tensor", "reshard", "Reshard"]
__all__ += distributed.__all__


def gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, dst: int = 0, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """As `all_gather_into_tensor`, but only rank `dst` has its `output_tensor` written."""
    is_target = distributed.get_group_rank(group, dst) == distributed.get_rank(group)
    joined = ops.AllGather(distributed._named(group))(input_tensor)
    if is_target:
        return distributed._store([output_tensor], [joined], async_op)
    own = ops.chunk(joined, distributed.get_world_size(group))[distributed.get_rank(group)]
    return distributed._store([input_tensor], [own], async_op)  # its own values, so that the collective is not dropped


def scatter_tensor(
    output_tensor: Tensor, input_tensor: Tensor, src: int = 0, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """Cut the `input_tensor` of rank `src` along its first axis, and write this rank's part into `output_tensor`."""
    parts = list(ops.chunk(input_tensor, distributed.get_world_size(group)))
    return distributed.scatter(output_tensor, parts, src, group, async_op)


def all_to_all_v_c(
    output: Tensor, input: Tensor, send_count_matrix: Sequence[Sequence[int]], group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:  # fmt: skip
    """`all_to_all_single` in which rank `i` sends `send_count_matrix[i][j]` rows to rank `j`."""
    rank = distributed.get_rank(group)
    received, sent = [row[rank] for row in send_count_matrix], list(send_count_matrix[rank])
    return distributed.all_to_all_single(output, input, received, sent, group, async_op)


def inner_comm_isend_op(input: Tensor, dst: int, group: str, tag: int) -> tuple[Tensor, CommHandle]:
    """Return `input`, and the handle of `isend` to a rank that is counted within the group."""
    return input, comm_func.isend(input, distributed.get_global_rank(group, dst), group, tag)


def inner_comm_irecv_op(
    tag: int, src: int, shape: Sequence[int], group: str, dtype: dtypes.Type
) -> tuple[Tensor, CommHandle]:
    """`comm_func.irecv` from a rank that is counted within the group."""
    return comm_func.irecv(ops.zeros(tuple(shape), dtype), distributed.get_global_rank(group, src), group, tag)


class Reshard(Primitive):
    """Operator form of `reshard`, which takes each Layout, or a strategy, in a tuple."""

    @prim_attr_register
    def __init__(self, in_layout: Any, out_layout: Any, in_strategy: Any) -> None:
        self._cut = shard(ops.identity, in_strategy or in_layout, None if in_strategy else out_layout)

    def __call__(self, tensor: Tensor) -> Tensor:
        return self._cut(tensor)


class _VirtualDataset(Primitive):
    """Returns its inputs as a tuple. In MindSpore it marks where automatic parallelism splits the data."""

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        return inputs
