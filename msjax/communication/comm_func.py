"""`mindspore.communication.comm_func`: collectives as functions that return new Tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax

from msjax import ops
from msjax.base.checks import check_choice, check_int, check_type
from msjax.communication import unequal
from msjax.communication.management import get_group_rank_from_world_rank
from msjax.core.state import current, write
from msjax.core.tensor import Tensor
from msjax.ops import collectives
from msjax.ops.collectives import AllGather, AllReduce, Broadcast, ReduceOp, ReduceScatter
from msjax.runtime.process_groups import GlobalComm

__all__ = [
    "all_reduce", "all_gather_into_tensor", "reduce_scatter_tensor", "broadcast", "barrier", "reduce",
    "gather_into_tensor", "scatter_tensor", "all_to_all_with_output_shape", "all_to_all_single_with_output_shape",
    "send", "recv", "isend", "irecv", "P2POp", "batch_isend_irecv",
]  # fmt: skip

_WORLD = GlobalComm.WORLD_COMM_GROUP


class CommHandle:
    """Stands for a collective that was started with `async_op`."""

    def __init__(self, result: Tensor) -> None:
        self._result = result

    def wait(self) -> None:
        """Return once the result has arrived. Using the result waits for it anyway."""
        if current.scope is None:
            jax.block_until_ready(self._result)


class Arrival(CommHandle):
    """Stands for tensors that other ranks send. They are written into their places by `wait`."""

    def __init__(self, places: Sequence[tuple[Tensor, Callable[[], Tensor]]]) -> None:
        self._places = list(places)

    def wait(self) -> None:
        while self._places:
            target, collect = self._places[0]
            write(target, collect())
            del self._places[0]


def awaited(target: Tensor, src: int, group: str | None, tag: int) -> tuple[Tensor, Callable[[], Tensor]]:
    """Claim the next tensor that rank `src` sends, for an `Arrival`."""
    check_type("tensor", target, Tensor)
    return target, collectives.expect(target.shape, target.dtype, src, group, check_int("tag", tag))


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


def reduce(tensor: Tensor, dst: int, op: str = ReduceOp.SUM, group: str = _WORLD) -> Tensor:
    """Return the result of `ops.Reduce`. Here and below, ranks are counted in the whole job."""
    return ops.Reduce(get_group_rank_from_world_rank(dst, group), op, group)(tensor)


def gather_into_tensor(tensor: Tensor, dst: int = 0, group: str = _WORLD) -> Tensor:
    """Return the result of `ops.CollectiveGather`."""
    return ops.CollectiveGather(get_group_rank_from_world_rank(dst, group), group)(tensor)


def scatter_tensor(tensor: Tensor, src: int = 0, group: str = _WORLD) -> Tensor:
    """Return the result of `ops.CollectiveScatter`."""
    return ops.CollectiveScatter(get_group_rank_from_world_rank(src, group), group)(tensor)


def _shape(like: Tensor | Sequence[int]) -> tuple[int, ...]:
    return like.shape if isinstance(like, Tensor) else tuple(like)


def all_to_all_with_output_shape(
    output_shape_list: Sequence[Any],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> tuple[tuple[Tensor, ...], CommHandle | None]:
    """Send one tensor to each rank, and return one from each, of the given shapes."""
    parts = unequal.swapped(input_tensor_list, [*map(_shape, output_shape_list)], group or _WORLD)
    return tuple(parts), _with_handle(parts[0], async_op)[1]


def all_to_all_single_with_output_shape(
    output_shape: Tensor | Sequence[int],
    tensor: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> tuple[Tensor, CommHandle | None]:
    """Send some rows to each rank, and return those that arrive. The sizes count rows, and are by default equal."""
    shapes = unequal.row_shapes(_shape(output_shape), output_split_sizes, group := group or _WORLD)
    parts = unequal.swapped(unequal.rows_of(tensor, input_split_sizes, group), shapes, group)
    return _with_handle(ops.cat(parts), async_op)


def send(tensor: Tensor, dst: int = 0, group: str | None = _WORLD, tag: int = 0) -> None:
    """Send a tensor to rank `dst`. This does not wait for that rank."""
    collectives.send(tensor, dst, group, check_int("tag", tag))


def isend(tensor: Tensor, dst: int = 0, group: str | None = _WORLD, tag: int = 0) -> CommHandle:
    """As `send`, with a handle."""
    send(tensor, dst, group, tag)
    return Arrival(())


def recv(tensor: Tensor, src: int = 0, group: str = _WORLD, tag: int = 0) -> Tensor:
    """Return the next tensor that rank `src` sends with `tag`. It must have the shape and dtype of `tensor`."""
    return awaited(tensor, src, group, tag)[1]()


def irecv(tensor: Tensor, src: int = 0, group: str = _WORLD, tag: int = 0) -> tuple[Tensor, CommHandle]:
    """As `recv`, but the result has its values only once its handle has been waited for."""
    result = ops.zeros_like(tensor)
    return result, Arrival([awaited(result, src, group, tag)])


class P2POp:
    """One send or receive of a batch. `op` is `isend`, `irecv` or its name. With `recv_dtype`, `tensor` is a shape."""

    def __init__(
        self, op: Any, tensor: Any, peer: int, group: str | None = None, tag: int = 0, recv_dtype: Any = None
    ) -> None:
        self.sends = check_choice("op", getattr(op, "__name__", op), ("isend", "irecv")) == "isend"
        self.op, self.peer, self.group, self.tag = op, peer, group, tag
        self.tensor = (
            check_type("tensor", tensor, Tensor) if recv_dtype is None else ops.zeros(_shape(tensor), recv_dtype)
        )


def start_batch(p2p_op_list: Sequence[P2POp]) -> list[tuple[Tensor, Callable[[], Tensor]]]:
    """Do the sends of a batch, and claim what it receives."""
    for x in [check_type("an item", x, P2POp) for x in check_type("p2p_op_list", p2p_op_list, list, tuple)]:
        if x.sends:
            send(x.tensor, x.peer, x.group, x.tag)
    return [awaited(x.tensor, x.peer, x.group, x.tag) for x in p2p_op_list if not x.sends]


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> tuple[Tensor, ...]:
    """Return what each item receives, and a zero for one that sends."""
    arrivals = iter(start_batch(p2p_op_list))
    return tuple(ops.zeros((), x.tensor.dtype) if x.sends else next(arrivals)[1]() for x in p2p_op_list)
