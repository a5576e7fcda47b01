"""`mindspore.mint.distributed`: groups and collectives with PyTorch's arguments, which write their results in place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_shape, check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.communication import comm_func, management, unequal
from msjax.communication.comm_func import Arrival, CommHandle, P2POp, awaited
from msjax.communication.objects import (
    all_gather_object,
    broadcast_object_list,
    gather_object,
    recv_object_list,
    scatter_object_list,
    send_object_list,
)
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.collectives import ReduceOp
from msjax.runtime import process_groups
from msjax.runtime.process_groups import WORLD_NAMES, GlobalComm

__all__ = [
    "init_process_group", "destroy_process_group", "is_available", "is_initialized", "get_backend", "get_rank",
    "get_world_size", "new_group", "get_global_rank", "get_group_rank", "get_process_group_ranks", "all_reduce",
    "reduce", "all_gather", "all_gather_into_tensor", "reduce_scatter", "reduce_scatter_tensor", "all_to_all",
    "all_to_all_single", "broadcast", "barrier", "ReduceOp", "gather", "scatter", "all_gather_into_tensor_uneven",
    "reduce_scatter_tensor_uneven", "send", "recv", "isend", "irecv", "P2POp", "batch_isend_irecv",
    "all_gather_object", "gather_object", "broadcast_object_list", "scatter_object_list", "send_object_list",
    "recv_object_list",
]  # fmt: skip


def _named(group: str | None) -> str:
    return GlobalComm.WORLD_COMM_GROUP if group is None else group


def init_process_group(
    backend: str = "hccl",
    init_method: str | None = None,
    timeout: Any = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """As `communication.init`. The job is the one that the environment describes, which the arguments must match."""
    if init_method not in (None, "env://") or group_name or any(x is not None for x in (timeout, store, device_id)):
        raise unsupported("'init_method', 'timeout', 'store', 'group_name' or 'device_id'; start the job with msrun")
    place = process_groups.launched()
    if world_size not in (-1, place.size) or rank not in (-1, place.rank):
        raise bad_value(f"got rank={rank} and world_size={world_size}, but this is rank {place.rank} of {place.size}.")
    management.init(backend)


def destroy_process_group(group: str | None = None) -> None:
    """Forget one group, or by default all of them."""
    if _named(group) in WORLD_NAMES:
        management.release()
    else:
        management.destroy_group(_named(group))


def is_available() -> bool:
    """Return True, since every install of JAX can communicate."""
    return True


def is_initialized() -> bool:
    """Whether `init_process_group` or `communication.init` has been called."""
    return GlobalComm.INITED


def get_backend(group: str | None = None) -> str:
    """Return the backend's name, as it was asked for."""
    process_groups.members(group)
    return GlobalComm.BACKEND


def get_rank(group: str | None = None) -> int:
    """Return this process's position in a group."""
    return management.get_rank(_named(group))


def get_world_size(group: str | None = None) -> int:
    """Return the number of processes in a group."""
    return management.get_group_size(_named(group))


def get_process_group_ranks(group: str | None = None) -> list[int]:
    """Return the ranks in a group, as the whole job counts them."""
    return management.get_process_group_ranks(_named(group))


def get_global_rank(group: str | None, group_rank: int) -> int:
    """Return the rank in the job of the process at a position in a group."""
    return management.get_world_rank_from_group_rank(_named(group), group_rank)


def get_group_rank(group: str | None, global_rank: int) -> int:
    """Return the position in a group of the process with a rank in the job."""
    return management.get_group_rank_from_world_rank(global_rank, _named(group))


def new_group(
    ranks: list[int] | None = None,
    timeout: Any = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: Any = None,
) -> str:
    """Make a group of ranks in rising order, and return its name. The other arguments only tune MindSpore."""
    if ranks is None:
        return GlobalComm.WORLD_COMM_GROUP
    ordered = sorted(check_type("ranks", ranks, list, tuple))
    management.create_group(name := "_".join(map(str, ["group", *ordered])), ordered)
    return name


def _store(targets: Sequence[Tensor], results: Sequence[Tensor], async_op: bool) -> CommHandle | None:
    if len(targets) != len(results):
        raise bad_value(f"the group has {len(results)} ranks, but the list has {len(targets)} tensors.")
    for target, result in zip(targets, results, strict=True):
        check_shape("the output", check_type("the output", target, Tensor), result.shape)
        if target.dtype != result.dtype:
            raise bad_type(f"the output must be {result.dtype}, like the input, but is {target.dtype}.")
    for target, result in zip(targets, results, strict=True):
        write(target, result)
    return CommHandle(results[0]) if async_op else None


def all_reduce(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """`ops.AllReduce`, in place."""
    return _store([tensor], [ops.AllReduce(op, _named(group))(tensor)], async_op)


def reduce(
    tensor: Tensor, dst: int, op: str = ReduceOp.SUM, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """As `all_reduce`, but only rank `dst` has its tensor changed."""
    is_target = get_group_rank(group, dst) == get_rank(group)
    result = ops.AllReduce(op, _named(group))(tensor)
    return _store([tensor], [result if is_target else tensor], async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """`ops.AllGather`, into `output_tensor`."""
    return _store([output_tensor], [ops.AllGather(_named(group))(input_tensor)], async_op)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """Write each rank's tensor into its place in `tensor_list`. Their shapes may differ."""
    return _store(tensor_list, unequal.gathered(tensor, _shapes(tensor_list), _named(group)), async_op)


def _shapes(tensors: Sequence[Tensor]) -> list[tuple[int, ...]]:
    return [check_type("the output", x, Tensor).shape for x in check_type("the list", tensors, list, tuple)]


def all_gather_into_tensor_uneven(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """As `all_gather_into_tensor`, where the sizes say how many rows each rank has."""
    shapes = unequal.row_shapes(_shapes([output])[0], output_split_sizes, _named(group))
    return _store([output], [ops.cat(unequal.gathered(input, shapes, _named(group)))], async_op)


def gather(
    tensor: Tensor, gather_list: Sequence[Tensor] | None, dst: int = 0, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """As `all_gather` for tensors of one shape, but only rank `dst` needs a list, and has it written."""
    is_target = get_group_rank(group, dst) == get_rank(group)
    parts = unequal.gathered(tensor, _shapes([tensor]) * get_world_size(group), _named(group))
    if is_target:
        return _store(unequal.one_each(gather_list, _named(group)), parts, async_op)
    return _store([tensor], [parts[get_rank(group)]], async_op)  # its own values, so that the collective is not dropped


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None,
    src: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """Write into `tensor` what rank `src` has at this rank's place in `scatter_list`. No other needs a list."""
    root = get_group_rank(group, src)
    parts = (
        unequal.one_each(scatter_list, _named(group)) if root == get_rank(group) else [tensor] * get_world_size(group)
    )
    return _store([tensor], ops.unstack(ops.CollectiveScatter(root, _named(group))(ops.stack(parts))), async_op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: str = ReduceOp.SUM, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """`ops.ReduceScatter`, into `output`."""
    return _store([output], [ops.ReduceScatter(op, _named(group))(input)], async_op)


def reduce_scatter_tensor_uneven(
    output: Tensor,
    input: Tensor,
    input_split_sizes: Sequence[int] | None = None,
    op: str = ReduceOp.SUM,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """As `reduce_scatter_tensor`, where the sizes say how many rows each rank gets."""
    return reduce_scatter(output, unequal.rows_of(input, input_split_sizes, _named(group)), op, group, async_op)


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: str = ReduceOp.SUM,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """Combine the tensors that the ranks have at this rank's place in `input_list`, into `output`."""
    return _store([output], [unequal.scattered(input_list, op, _named(group))], async_op)


def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """Send one tensor to each rank, and take one from each. Their shapes may differ."""
    parts = unequal.swapped(input_tensor_list, _shapes(output_tensor_list), _named(group))
    return _store(output_tensor_list, parts, async_op)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """Send some rows to each rank, and write those that arrive into `output`. By default their numbers are equal."""
    sizes = output_split_sizes, input_split_sizes
    return _store([output], [comm_func.all_to_all_single_with_output_shape(output, input, *sizes, group)[0]], async_op)


def broadcast(tensor: Tensor, src: int, group: str | None = None, async_op: bool = False) -> CommHandle | None:
    """Write into `tensor` what rank `src` has in it."""
    return _store([tensor], [comm_func.broadcast(tensor, src, _named(group))], async_op)


def barrier(group: str | None = None, async_op: bool = False, device_ids: Any = None) -> CommHandle | None:
    """Return once every rank of the group has called this."""
    comm_func.barrier(_named(group))
    return CommHandle(Tensor(False)) if async_op else None


def send(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> None:
    """Send a tensor to rank `dst`. This does not wait for that rank."""
    comm_func.send(tensor, dst, group, tag)


def isend(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> CommHandle:
    """As `send`, with a handle."""
    return comm_func.isend(tensor, dst, group, tag)


def irecv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> CommHandle:
    """Return a handle, whose `wait` writes into `tensor` the next that rank `src` sends with `tag`."""
    return Arrival([awaited(tensor, src, group, tag)])


def recv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> int:
    """As `irecv`, at once. It returns 0."""
    irecv(tensor, src, group, tag).wait()
    return 0


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[CommHandle]:
    """Start several sends and receives, and return a list of one handle for them all."""
    return [Arrival(comm_func.start_batch(p2p_op_list))]
