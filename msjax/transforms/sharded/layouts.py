"""How a sharded program wants each Parameter cut, read from the strategies in its trace."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from jax.sharding import NamedSharding

from msjax.base.jax_internals import Jaxpr, JaxprEqn, Literal, jaxprs_in_params
from msjax.core.parameter import Parameter
from msjax.core.parts import Parts
from msjax.core.sharding import stage_axes
from msjax.core.tensor import Tensor
from msjax.runtime import parallel_context
from msjax.runtime.parallel_context import get_auto_parallel_context
from msjax.runtime.processes.global_arrays import axes_of, cut_further, job_mesh, over, replicated

CONSTRAINT = "sharding_constraint"
_SAME_LAYOUT = frozenset({CONSTRAINT, "convert_element_type", "copy", "optimization_barrier", "stop_gradient"})
Source = tuple[Tensor, tuple[int, ...]]  # a tensor, and the axis of it that each axis of some value is


def equations(jaxpr: Jaxpr, seen: set[int] | None = None) -> Iterator[JaxprEqn]:
    """Yield the equations at any depth, and those of a body that several calls share once."""
    seen = set() if seen is None else seen
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            if id(inner) not in seen:
                seen.add(id(inner))
                yield from equations(inner, seen)


def _follow(jaxpr: Jaxpr, sources: dict[Any, Source], found: dict[Tensor, NamedSharding]) -> list[Source | None]:
    """Note the first constraint that each tensor reaches through casts, transposes and calls. Return the outputs'."""

    def look_up(atoms: Sequence[Any]) -> list[Source | None]:
        return [None if isinstance(atom, Literal) else sources.get(atom) for atom in atoms]

    def paired(variables: Sequence[Any], given: Sequence[Source | None]) -> dict[Any, Source]:
        """A loop or branch has further operands before those of its body."""
        pairs = zip(reversed(variables), reversed(given), strict=False)
        return {x: s for x, s in pairs if s and x.aval.shape == tuple(s[0].shape[axis] for axis in s[1])}

    for equation in jaxpr.eqns:
        if not any(given := look_up(equation.invars)):
            continue
        name, first = equation.primitive.name, given[0]
        if name == CONSTRAINT and first is not None:
            sharding = equation.params["sharding"]
            axes = dict(zip(first[1], axes_of(sharding, len(first[1])), strict=True))
            found.setdefault(first[0], over(job_mesh(), [axes[axis] for axis in sorted(axes)]))
        if name in _SAME_LAYOUT:
            sources |= paired(equation.outvars, given)
        elif name == "transpose" and first is not None:
            sources[equation.outvars[0]] = first[0], tuple(first[1][axis] for axis in equation.params["permutation"])
        for inner in jaxprs_in_params(equation.params):
            sources |= paired(equation.outvars, _follow(inner, paired(inner.invars, given), found))
    return look_up(jaxpr.outvars)


def _spare_axes(weight: Parameter, sharding: NamedSharding) -> list[str]:
    """Return the axes of the mesh over which a weight would be repeated, and is to be cut instead."""
    mesh, stages = job_mesh(), stage_axes(job_mesh())
    if math.prod(sharding.shard_shape(weight.shape)) * weight.itemsize <= parallel_context.cut_threshold():
        return []
    if not (get_auto_parallel_context("enable_parallel_optimizer") and weight.parallel_optimizer):
        return stages
    used = {name for names in axes_of(sharding, weight.ndim) for name in names}
    spare = [name for name in mesh.axis_names if name not in used and name not in stages]
    while 0 < parallel_context.optimizer_group_size() < math.prod(mesh.shape[name] for name in spare):
        del spare[0]
    return stages + spare


def layouts(jaxpr: Jaxpr, inputs: dict[Any, Tensor], state: Sequence[Tensor]) -> list[NamedSharding]:
    """Return how to hold each of `state`. `inputs` gives the Tensor behind each of the jaxpr's variables.

    A Parameter stays as the first program had it, and an optimizer's state is held like the weight that it belongs to.
    """
    asked: dict[Tensor, NamedSharding] = {}
    _follow(jaxpr, {x: (t, tuple(range(t.ndim))) for x, t in inputs.items() if isinstance(t, Parameter)}, asked)

    def layout(tensor: Tensor) -> NamedSharding:
        if isinstance(tensor._view, Parts) and tensor._view.layout_in_programs is not None:
            return tensor._view.layout_in_programs
        if not isinstance(tensor, Parameter):
            return replicated()
        if tensor not in asked and tensor._origin is not None and tensor._origin.shape == tensor.shape:
            return layout(tensor._origin)
        sharding = asked.get(tensor, replicated())
        return cut_further(sharding, tensor.shape, _spare_axes(tensor, sharding))

    return [*map(layout, state)]
