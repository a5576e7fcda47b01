"""The one JAX primitive under every collective, with its rules for each transform.

A process traces it as an ordinary operation on local arrays. It lowers only inside a program that `multiprocess`
has laid over the devices of all the processes concerned, and elsewhere raises `NeedsPeers` to ask for that.
"""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.jax_internals import Primitive, ad, batching, mlir
from msjax.runtime import process_groups
from msjax.runtime.process_groups import Ranks

_PREFIX = "ranks "
_TRANSPOSES = {"sum": "sum", "gather": "scatter", "scatter": "gather", "swap": "swap"}

exchange_p = Primitive("exchange")


class NeedsPeers(RuntimeError):
    """A program with a collective is being compiled for this process alone."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "A collective runs inside one of JAX's own transforms or an exported program, where the other processes "
            "cannot join it. Use mindspore's jit, grad or vmap instead."
        )


def exchange(x: Array, kind: str, ranks: Ranks) -> Array:
    """Run a collective among `ranks`.

    "sum", "max" and "min" keep the shape. "gather" adds a first axis with an entry from each rank, "scatter" sums
    and takes this rank's entry of that axis, and "swap" sends each entry to its rank.
    """
    if len(ranks) == 1:
        return x[None] if kind == "gather" else x[0] if kind == "scatter" else x
    if x.dtype == bool:
        return exchange(x.astype(jnp.int32), kind, ranks).astype(bool)
    return exchange_p.bind(x, kind=kind, ranks=ranks)


def axis_name(ranks: Ranks) -> str:
    """Name the axis of a mesh by its ranks, which is how the lowering learns them."""
    return _PREFIX + " ".join(map(str, ranks))


def is_here(everyone: Ranks) -> Array:
    """Return a True that XLA cannot see through."""
    return lax.axis_index(axis_name(everyone)) == everyone.index(process_groups.joined.rank)


def after(condition: Array, x: Array, everyone: Ranks) -> Array:
    """Return `x`, for a `condition` that always holds, as a value that XLA can neither fold nor have sooner."""
    return lax.select(condition, x, jnp.broadcast_to(lax.axis_index(axis_name(everyone)).astype(x.dtype), x.shape))


@exchange_p.def_abstract_eval
def _outline(x: Any, *, kind: str, ranks: Ranks) -> Any:
    shape = (len(ranks), *x.shape) if kind == "gather" else x.shape[1:] if kind == "scatter" else x.shape
    return x.update(shape=shape, weak_type=False, sharding=x.sharding.update(spec=(None,) * len(shape)))


@exchange_p.def_impl
def _refuse(x: Array, *, kind: str, ranks: Ranks) -> Array:
    raise NeedsPeers


def _collective(x: Array, *, kind: str, ranks: Ranks, everyone: Ranks, on_cpu: bool) -> Array:
    # XLA takes all processes to run one program, and would turn the sum of what looks equal on all into a product.
    x = after(is_here(everyone), x, everyone)
    size, name, mine = len(ranks), axis_name(everyone), ranks.index(process_groups.joined.rank)
    # Only this process's group matters, but XLA wants the other devices in groups too.
    order = [everyone.index(rank) for rank in ranks] + [i for i, rank in enumerate(everyone) if rank not in ranks]
    groups = None if ranks == everyone else [order[i : i + size] for i in range(0, len(order), size)]
    if kind in ("sum", "max", "min"):
        return {"sum": lax.psum, "max": lax.pmax, "min": lax.pmin}[kind](x, name, axis_index_groups=groups)
    # Only a reduction allows groups of unequal sizes, and Gloo's own scatter gives up on a rank that is 30 s late.
    if len(everyone) % size or (kind == "scatter" and on_cpu):
        spaced = x if kind == "scatter" else jnp.zeros((size, *x.shape), x.dtype).at[mine].set(x)
        total = lax.psum(spaced, name, axis_index_groups=groups)
        return total if kind == "gather" else total[mine] if kind == "scatter" else total[:, mine]
    if kind == "gather":
        return lax.all_gather(x, name, axis_index_groups=groups)
    if kind == "scatter":
        return lax.psum_scatter(x, name, axis_index_groups=groups)
    return lax.all_to_all(x, name, 0, 0, axis_index_groups=groups)


def _lower(context: Any, x: Any, **params: Any) -> Any:
    axes = getattr(context.module_context.axis_context, "manual_axes", ())
    name = next((axis for axis in axes if str(axis).startswith(_PREFIX)), None)
    if name is None:
        raise NeedsPeers
    everyone = tuple(map(int, name.removeprefix(_PREFIX).split()))
    on_cpu = "cpu" in context.module_context.platforms
    return mlir.lower_fun(functools.partial(_collective, everyone=everyone, on_cpu=on_cpu, **params), False)(context, x)


def _transpose(cotangent: Array, _: Any, *, kind: str, ranks: Ranks) -> list[Array]:
    return [exchange(cotangent, _TRANSPOSES[kind], ranks)]


def _batch(operands: tuple[Array], axes: tuple[int], *, kind: str, ranks: Ranks) -> tuple[Array, int]:
    result = exchange(jnp.moveaxis(operands[0], axes[0], -1), kind, ranks)
    return result, result.ndim - 1


mlir.register_lowering(exchange_p, _lower)
ad.deflinear2(exchange_p, _transpose)  # "max" and "min" are not linear, so their callers give them a rule
batching.primitive_batchers[exchange_p] = _batch
