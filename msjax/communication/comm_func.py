"""`mindspore.communication.comm_func`: collectives as functions that return new Tensors."""

from __future__ import annotations

import jax

from msjax.communication.management import get_group_rank_from_world_rank
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.ops.collectives import AllGather, AllReduce, Broadcast, ReduceOp, ReduceScatter
from msjax.runtime.process_groups import GlobalComm

__all__ = ["all_reduce", "all_gather_into_tensor", "reduce_scatter_tensor", "broadcast", "barrier"]

_WORLD = GlobalComm.WORLD_COMM_GROUP


class CommHandle:
    """Stands for a collective that was started with `async_op`."""

    def __init__(self, result: Tensor) -> None:
        self._result = result

    def wait(self) -> None:
        """Return once the result has arrived. Using the result waits for it anyway."""
        if current.scope is None:
            jax.block_until_ready(self._result)


def _with_handle(result: Tensor, async_op: bool) -> tuple[Tensor, CommHandle | None]:
    return result, CommHandle(result) if async_op else None


def all_reduce(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str = _WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Return the result of `ops.AllReduce`, and with `async_op` a handle."""
    return _with_handle(AllReduce(op, group)(tensor), async_op)


def all_gather_into_tensor(
    tensor: Tensor, group: str = _WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Return the result of `ops.AllGather`, and with `async_op` a handle."""
    return _with_handle(AllGather(group)(tensor), async_op)


def reduce_scatter_tensor(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str = _WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Return the result of `ops.ReduceScatter`, and with `async_op` a handle."""
    return _with_handle(ReduceScatter(op, group)(tensor), async_op)


def broadcast(tensor: Tensor, src: int = 0, group: str = _WORLD) -> Tensor:
    """Return the tensor that rank `src` holds. That rank is counted in the whole job."""
    return Broadcast(get_group_rank_from_world_rank(src, group), group)((tensor,))[0]


def barrier(group: str = _WORLD) -> None:
    """Return once every rank of the group has called this."""
    CommHandle(AllReduce(group=group)(Tensor(False))).wait()
