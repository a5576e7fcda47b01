"""The one JAX primitive under every collective, with its rules for each transform.

A process traces it as an ordinary operation on local arrays. It lowers only inside a program that `multiprocess`
has laid over the devices of its group, and elsewhere raises `NeedsPeers` to ask for that. It lowers to the same
code on every rank.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.jax_internals import JaxprEqn, Primitive, ad, batching, jaxprs_in_params, mlir
from msjax.runtime.process_groups import Ranks

AXIS = "msjax ranks"  # of the mesh that has a device from each rank of a group, in the order of their numbers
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
    and takes this rank's entry of that axis, and "swap" sends each entry to its rank. "place" is for `position`.
    """
    if len(ranks) == 1:
        return x[None] if kind == "gather" else x[0] if kind == "scatter" else x
    if x.dtype == bool:
        return exchange(x.astype(jnp.int32), kind, ranks).astype(bool)
    return exchange_p.bind(x, kind=kind, ranks=ranks)


def position(ranks: Ranks) -> Array:
    """Return this process's position in `ranks`, as a value that is known only when the program runs."""
    return exchange(jnp.zeros((), jnp.int32), "place", ranks)


def exchanges(equations: Sequence[JaxprEqn]) -> Iterator[JaxprEqn]:
    """Yield the collectives among `equations`, at any depth."""
    for equation in equations:
        if equation.primitive is exchange_p:
            yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from exchanges(inner.eqns)


@exchange_p.def_abstract_eval
def _outline(x: Any, *, kind: str, ranks: Ranks) -> Any:
    shape = (len(ranks), *x.shape) if kind == "gather" else x.shape[1:] if kind == "scatter" else x.shape
    return x.update(shape=shape, weak_type=False, sharding=x.sharding.update(spec=(None,) * len(shape)))


@exchange_p.def_impl
def _refuse(x: Array, *, kind: str, ranks: Ranks) -> Array:
    raise NeedsPeers


def _collective(x: Array, *, kind: str, ranks: Ranks, on_cpu: bool) -> Array:
    index, order = lax.axis_index(AXIS), [sorted(ranks).index(rank) for rank in ranks]
    groups = None if order == sorted(order) else [order]
    mine = jnp.asarray([ranks.index(rank) for rank in sorted(ranks)], jnp.int32)[index] if groups else index
    if kind == "place":
        return mine
    # XLA is told that the inputs are equal on all ranks, and would turn their sum into a product.
    x = lax.select(lax.optimization_barrier(index) >= 0, x, jnp.broadcast_to(index.astype(x.dtype), x.shape))
    if kind in ("sum", "max", "min"):
        return {"sum": lax.psum, "max": lax.pmax, "min": lax.pmin}[kind](x, AXIS)
    if kind == "gather":
        return lax.all_gather(x, AXIS, axis_index_groups=groups)
    if kind == "swap":
        return lax.all_to_all(x, AXIS, 0, 0, axis_index_groups=groups)
    # Gloo's own scatter gives up on a rank that is 30 s late.
    return lax.psum(x, AXIS)[mine] if on_cpu else lax.psum_scatter(x, AXIS, axis_index_groups=groups)


def _lower(context: Any, x: Any, **params: Any) -> Any:
    if AXIS not in getattr(context.module_context.axis_context, "manual_axes", ()):
        raise NeedsPeers
    on_cpu = "cpu" in context.module_context.platforms
    return mlir.lower_fun(functools.partial(_collective, on_cpu=on_cpu, **params), False)(context, x)


def _transpose(cotangent: Array, _: Any, *, kind: str, ranks: Ranks) -> list[Array]:
    return [exchange(cotangent, _TRANSPOSES[kind], ranks)]


def _batch(operands: tuple[Array], axes: tuple[int], *, kind: str, ranks: Ranks) -> tuple[Array, int]:
    result = exchange(jnp.moveaxis(operands[0], axes[0], -1), kind, ranks)
    return result, result.ndim - 1


mlir.register_lowering(exchange_p, _lower)
ad.deflinear2(exchange_p, _transpose)  # "max" and "min" are not linear, so their callers give them a rule
batching.primitive_batchers[exchange_p] = _batch
