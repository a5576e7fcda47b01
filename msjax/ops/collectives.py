"""Collectives: operators that the processes of a group run together."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_axis, check_choice, check_int, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.core.dispatch import Kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.runtime import process_groups
from msjax.runtime.process_groups import GlobalComm, Ranks, members
from msjax.runtime.processes.exchange import exchange, position

__all__ = ["ReduceOp", "AllReduce", "AllGather", "ReduceScatter", "Broadcast", "AlltoAll"]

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
