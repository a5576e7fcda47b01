"""What MindSpore's automatic parallelism does to gradients, where programs written for it depend on that."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
from jax import Array

from msjax.core.dispatch import kernel
from msjax.core.living import enrolled
from msjax.core.parameter import Parameter
from msjax.core.state import current, write
from msjax.core.tensor import Tensor
from msjax.runtime import parallel_context
from msjax.runtime.parallel_context import get_auto_parallel_context
from msjax.transforms.structure import flatten, unflatten


def check_whole_batch() -> None:
    """Outside a compiled call a rank sees only its own share, whose gradient is not the batch's."""
    if current.graph is None and parallel_context.cuts_over_job() and parallel_context.batch_strategy() != 1:
        raise RuntimeError(
            "Under SEMI_AUTO_PARALLEL and AUTO_PARALLEL, only a compiled call joins the ranks' shares of a batch, and "
            "this gradient is taken eagerly. Use GRAPH_MODE, jit or AutoParallel, or set full_batch=True."
        )


def accumulate(gradients: Mapping[Tensor, Tensor]) -> None:
    """Add each weight's gradient to its newest clone named "accu_grads", as the backward pass of a pipeline does."""
    if get_auto_parallel_context("pipeline_stages") > 1 or get_auto_parallel_context("grad_accumulation_step") > 1:
        clones = {x._origin: x for x in enrolled() if isinstance(x, Parameter) and x.name.startswith("accu_grads.")}
        for weight, total in clones.items():
            if weight is not None and weight in gradients:
                write(total, total + gradients[weight].astype(total.dtype))


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _divided(x: Array, parts: int) -> Array:
    return x


@_divided.defjvp
def _divided_jvp(parts: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return primals[0], tangents[0] / parts


@kernel()
def _share_of_gradient(x: Array, *, parts: int) -> Array:
    return _divided(x, parts)


def with_partial_sums(differentiate: Callable[..., Any], forward: Callable[..., Any]) -> Any:
    """Return `differentiate(forward)`, where the user's `bprop` stands in for the backward pass of `forward`.

    If a result is a sum over an axis that is cut, each of MindSpore's devices gives `bprop` only its share of the
    gradient, and the user multiplies that by the number of parts.
    """
    parts: list[int] = []

    def noting(*args: Any) -> Any:
        result = forward(*args)
        parts[:] = [vars(x).get("_summed_parts", 1) for x in flatten(result)[0]]
        return result

    leaves, structure = flatten(result := differentiate(noting))
    if max(parts, default=1) == 1:
        return result
    pairs = zip(leaves, parts, strict=True)
    return unflatten(structure, [_share_of_gradient(x, parts=count) if count > 1 else x for x, count in pairs])
