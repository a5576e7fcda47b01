"""Collectives: operators that the processes of a group run together."""

from __future__ import annotations

import functools
import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_axis, check_choice, check_int, check_ints, check_rank, check_type
from msjax.base.errors import Unstageable, bad_value
from msjax.core.aliases import DTypeLike
from msjax.core.dispatch import Kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.runtime import process_groups
from msjax.runtime.process_groups import GlobalComm, Ranks, members
from msjax.runtime.processes import store
from msjax.runtime.processes.exchange import exchange, position
from msjax.transforms.autodiff.custom_gradient import with_gradient

__all__ = [
    "ReduceOp", "AllReduce", "AllGather", "ReduceScatter", "Broadcast", "AlltoAll", "Reduce", "CollectiveGather",
    "CollectiveScatter", "Send", "Receive",
]  # fmt: skip

Arrays = tuple[Array, ...]


class ReduceOp:
    """The ways in which a collective combines the ranks' values."""

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    PROD = "prod"
    AVG = "avg"


def check_op(op: Any) -> str:
    return check_choice("op", op, (ReduceOp.SUM, ReduceOp.MAX, ReduceOp.MIN, ReduceOp.PROD, ReduceOp.AVG))


def together(operation: Kernel, *operands: Any, **attributes: Any) -> Any:
    """Call a kernel that communicates. Its results are never constants, since other ranks' inputs may change."""
    result = operation(*operands, **attributes)
    if current.scope is not None and len(attributes["ranks"]) > 1:
        for tensor in result if isinstance(result, tuple) else (result,):
            current.scope.compilation.recipes.pop(id(tensor._value), None)
    return result


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _extreme(x: Array, op: str, ranks: Ranks) -> Array:
    return exchange(x, op, ranks)


@_extreme.defjvp
def _extreme_jvp(op: str, ranks: Ranks, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # As in MindSpore, each rank that ties for the extreme gets the whole gradient.
    result = _extreme(primals[0], op, ranks)
    return result, exchange(jnp.where(primals[0] == result, tangents[0], 0), "sum", ranks)


def _reduced(x: Array, op: str, ranks: Ranks) -> Array:
    if op == ReduceOp.PROD:
        return exchange(x, "gather", ranks).prod(0, dtype=x.dtype)
    if op in (ReduceOp.MAX, ReduceOp.MIN):
        return _extreme(x, op, ranks)
    total = exchange(x, "sum", ranks)
    return total if op == ReduceOp.SUM else lax.div(total, jnp.asarray(len(ranks), x.dtype))


def _summed_at_once(arrays: Sequence[Array], ranks: Ranks) -> Arrays:
    """Return the sum of each array over the ranks, from one message for each dtype."""
    results = list(arrays)
    for dtype in dict.fromkeys(x.dtype for x in arrays):
        chosen = [i for i, x in enumerate(arrays) if x.dtype == dtype]
        total = exchange(jnp.concatenate([arrays[i].ravel() for i in chosen]), "sum", ranks)
        ends = list(itertools.accumulate(arrays[i].size for i in chosen))
        for i, part in zip(chosen, jnp.split(total, ends[:-1]), strict=True):
            results[i] = part.reshape(arrays[i].shape)
    return tuple(results)


def _parts(x: Array, axis: int, count: int) -> Array:
    if x.shape[axis] % count:
        raise bad_value(f"axis {axis} of shape {x.shape} does not divide among {count} ranks.")
    return jnp.stack(jnp.split(x, count, axis))


@kernel(tuned=True)
def _all_reduce(x: Array, *, op: str, ranks: Ranks) -> Array:
    return _reduced(x, op, ranks)


@kernel(tuned=True)
def _all_gather(x: Array, *, ranks: Ranks) -> Array:
    check_rank("input_x", x, at_least=1)
    return exchange(x, "gather", ranks).reshape(len(ranks) * len(x), *x.shape[1:])


@kernel(tuned=True)
def _reduce_scatter(x: Array, *, op: str, ranks: Ranks) -> Array:
    check_rank("input_x", x, at_least=1)
    parts = _parts(x, 0, len(ranks))
    return exchange(parts, "scatter", ranks) if op == ReduceOp.SUM else _reduced(parts, op, ranks)[position(ranks)]


@kernel(tuned=True)
def _all_to_all(x: Array, *, split: int, concat: int, ranks: Ranks) -> Array:
    parts = exchange(_parts(x, check_axis(split, x.ndim, "split_dim"), len(ranks)), "swap", ranks)
    return jnp.concatenate(list(parts), check_axis(concat, x.ndim, "concat_dim"))


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _from_root(arrays: Arrays, root: int, ranks: Ranks) -> Arrays:
    is_root = position(ranks) == root
    return _summed_at_once([jnp.where(is_root, x, jnp.zeros_like(x)) for x in arrays], ranks)


@_from_root.defjvp
def _from_root_jvp(root: int, ranks: Ranks, primals: tuple[Arrays], tangents: tuple[Arrays]) -> tuple[Any, Any]:
    # MindSpore hands each rank its own gradient back. The true one is their sum on the root, and zero elsewhere.
    return _from_root(primals[0], root, ranks), tangents[0]


@kernel(tuned=True)
def _broadcast(*arrays: Array, root: int, ranks: Ranks) -> Arrays:
    return _from_root(arrays, root, ranks)


@kernel(tuned=True)
def _reduce_gradients(*grads: Array, degree: int, ranks: Ranks) -> Arrays:
    totals = _summed_at_once([x.astype(jnp.promote_types(x.dtype, jnp.float32)) for x in grads], ranks)
    return tuple((total / degree).astype(x.dtype) for total, x in zip(totals, grads, strict=True))


def reduce_gradients(grads: Sequence[Tensor], degree: int, group: str | None) -> tuple[Tensor, ...]:
    """Return each gradient's sum over a group, taken in at least float32 and divided by `degree`."""
    return together(_reduce_gradients, *grads, degree=degree, ranks=members(group)) if grads else ()


class _Collective(Primitive):
    group: str

    def _run(self, operation: Kernel, *inputs: Tensor, **attributes: Any) -> Any:
        tensors = [check_type("input_x", x, Tensor) for x in inputs]
        return together(operation, *tensors, ranks=members(self.group), **attributes)

    @property
    def rank(self) -> int:
        return members(self.group).index(process_groups.joined.rank)

    @property
    def rank_size(self) -> int:
        return len(members(self.group))


class _Reduction(_Collective):
    @prim_attr_register
    def __init__(self, op: str = ReduceOp.SUM, group: str = GlobalComm.WORLD_COMM_GROUP) -> None:
        self.op, self.group = check_op(op), check_type("group", group, str)


class AllReduce(_Reduction):
    """Combine the ranks' tensors elementwise, and give every rank the result."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._run(_all_reduce, input_x, op=self.op)


class ReduceScatter(_Reduction):
    """Combine the ranks' tensors elementwise, and give each rank its own part of the first axis."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._run(_reduce_scatter, input_x, op=self.op)


class AllGather(_Collective):
    """Join the ranks' tensors along the first axis, and give every rank the result."""

    @prim_attr_register
    def __init__(self, group: str = GlobalComm.WORLD_COMM_GROUP) -> None:
        self.group = check_type("group", group, str)

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._run(_all_gather, input_x)


class Broadcast(_Collective):
    """Give every rank the tuple of tensors that `root_rank` holds. That rank is counted within the group."""

    @prim_attr_register
    def __init__(self, root_rank: int, group: str = GlobalComm.WORLD_COMM_GROUP) -> None:
        self.root_rank, self.group = check_int("root_rank", root_rank, 0), check_type("group", group, str)

    def __call__(self, input_x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        root = check_int("root_rank", self.root_rank, 0, self.rank_size - 1)
        return self._run(_broadcast, *input_x, root=root) if check_type("input_x", input_x, tuple, list) else ()


class AlltoAll(_Collective):
    """Cut a tensor along `split_dim`, send one part to each rank, and join what arrives along `concat_dim`."""

    @prim_attr_register
    def __init__(
        self, split_count: int, split_dim: int, concat_dim: int, group: str = GlobalComm.WORLD_COMM_GROUP
    ) -> None:
        self.split_count, self.group = check_int("split_count", split_count, 1), check_type("group", group, str)
        self.split_dim, self.concat_dim = check_int("split_dim", split_dim), check_int("concat_dim", concat_dim)

    def __call__(self, input_x: Tensor) -> Tensor:
        if self.split_count != self.rank_size:
            raise bad_value(f"'split_count' must be the group's size, {self.rank_size}, but got {self.split_count}.")
        return self._run(_all_to_all, input_x, split=self.split_dim, concat=self.concat_dim)


class _Rooted(_Collective):
    def _on_root(self, root: int, result: Tensor) -> Tensor:
        """Return `result` on one rank of the group, and on the others MindSpore's tensor of one zero."""
        if check_int("dest_rank", root, 0, self.rank_size - 1) == self.rank:
            return result
        return _zero_after(result)


@kernel()
def _zero_after(x: Array) -> Array:
    """XLA must not drop the collective that gave `x`, which the other ranks wait for."""
    return lax.optimization_barrier((jnp.zeros(1, x.dtype), x))[0]


class Reduce(_Rooted):
    """As `AllReduce`, but only `dest_rank`, counted within the group, gets the result."""

    @prim_attr_register
    def __init__(self, dest_rank: int, op: str = ReduceOp.SUM, group: str = GlobalComm.WORLD_COMM_GROUP) -> None:
        self.dest_rank, self.op, self.group = dest_rank, check_op(op), check_type("group", group, str)

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._on_root(self.dest_rank, self._run(_all_reduce, input_x, op=self.op))


class CollectiveGather(_Rooted):
    """As `AllGather`, but only `dest_rank`, counted within the group, gets the result."""

    @prim_attr_register
    def __init__(self, dest_rank: int, group: str = GlobalComm.WORLD_COMM_GROUP) -> None:
        self.dest_rank, self.group = dest_rank, check_type("group", group, str)

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._on_root(self.dest_rank, self._run(_all_gather, input_x))


@kernel(tuned=True)
def _scatter(x: Array, *, root: int, ranks: Ranks) -> Array:
    return _reduce_scatter.function(jnp.where(position(ranks) == root, x, jnp.zeros_like(x)), op="sum", ranks=ranks)


class CollectiveScatter(_Collective):
    """Give each rank its own part of the first axis of the tensor that `src_rank`, counted within the group, holds."""

    @prim_attr_register
    def __init__(self, src_rank: int = 0, group: str = GlobalComm.WORLD_COMM_GROUP) -> None:
        self.src_rank, self.group = src_rank, check_type("group", group, str)

    def __call__(self, input_x: Tensor) -> Tensor:
        return self._run(_scatter, input_x, root=check_int("src_rank", self.src_rank, 0, self.rank_size - 1))


def check_eager() -> None:
    if current.scope is not None:
        raise Unstageable("it sends to one rank, or exchanges objects or parts of unequal sizes")


def channel_with(peer: int, group: str | None, tag: int | str) -> str:
    """Return the name under which messages to and from another rank of a group are kept in order."""
    check_eager()
    if check_int("the other rank", peer) not in (ranks := members(group)) or peer == process_groups.joined.rank:
        raise bad_value(f"rank {process_groups.joined.rank} needs another rank of {list(ranks)}, but got {peer}.")
    return f"{zlib.crc32(repr(ranks).encode())} {tag}"


def send(x: Tensor, target: int, group: str | None, tag: int | str) -> None:
    """Send a tensor to a rank, as the whole job counts them, without waiting for it to be taken."""
    store.post(target, channel_with(target, group, tag), check_type("tensor", x, Tensor).asnumpy())


def expect(shape: Sequence[int], dtype: Any, source: int, group: str | None, tag: int | str) -> Callable[[], Tensor]:
    """Claim the next tensor that a rank sends, and return the function that waits for it."""
    collect = store.expect(source, channel_with(source, group, tag))

    def checked() -> Tensor:
        if ((x := Tensor(collect())).shape, x.dtype) != (tuple(shape), dtype):
            raise bad_value(f"rank {source} sent {x.dtype}{[*x.shape]}, but {dtype}{[*shape]} was expected.")
        return x

    return checked


class Send(_Collective):
    """Send a tensor to the `Receive` of `dest_rank`, counted within the group. Its gradient comes back."""

    @prim_attr_register
    def __init__(
        self,
        sr_tag: int,
        dest_rank: int,
        group: str = GlobalComm.WORLD_COMM_GROUP,
        group_back: str = GlobalComm.WORLD_COMM_GROUP,
    ) -> None:
        self.sr_tag, self.dest_rank, self.group = check_int("sr_tag", sr_tag), dest_rank, group

    def __call__(self, input_x: Tensor) -> Tensor:
        peer = members(self.group)[check_int("dest_rank", self.dest_rank, 0, self.rank_size - 1)]
        send(input_x, peer, self.group, self.sr_tag)

        def backward(*_: Any) -> list[Tensor]:
            return [expect(input_x.shape, input_x.dtype, peer, self.group, f"back {self.sr_tag}")()]

        return with_gradient(input_x.value, [input_x], backward)


class Receive(_Collective):
    """Return the tensor that `src_rank`, counted within the group, sends.

    If it is called on a tensor that is being differentiated, the result's gradient is sent back.
    """

    @prim_attr_register
    def __init__(
        self,
        sr_tag: int,
        src_rank: int,
        shape: Sequence[int],
        dtype: DTypeLike,
        group: str = GlobalComm.WORLD_COMM_GROUP,
        group_back: str = GlobalComm.WORLD_COMM_GROUP,
    ) -> None:
        self.sr_tag, self.src_rank, self.group = check_int("sr_tag", sr_tag), src_rank, group
        self.shape, self.dtype = check_ints("shape", shape, low=0), dtype

    def __call__(self, x: Tensor | None = None) -> Tensor:
        peer = members(self.group)[check_int("src_rank", self.src_rank, 0, self.rank_size - 1)]
        result = expect(self.shape, self.dtype, peer, self.group, self.sr_tag)()

        def backward(inputs: Any, output: Tensor, gradient: Tensor) -> list[None]:
            send(gradient, peer, self.group, f"back {self.sr_tag}")
            return [None]

        return result if x is None else with_gradient(result.value, [x], backward)
