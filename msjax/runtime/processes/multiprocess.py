"""Running a program with collectives as one of several, over a mesh with a device from each process.

Local arrays go in and come out as this process's copy of "replicated" ones, without being copied. Each process
compiles its own program, and they may differ in all but their collectives, which are compared before every run.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from msjax.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, eval_context, jaxprs_in_params
from msjax.runtime import devices, process_groups
from msjax.runtime.jaxprs import bind, call_body, walk
from msjax.runtime.process_groups import Ranks
from msjax.runtime.processes.exchange import NeedsPeers, after, axis_name, exchange_p, is_here
from msjax.runtime.processes.watchdog import waiting_for

LEAVING = -1  # what a process that has finished announces in place of its next collectives


@functools.cache
def _sharding(ranks: Ranks, platform: str) -> NamedSharding:
    first = {device.process_index: device for device in reversed(jax.devices(platform))}
    return NamedSharding(Mesh(np.array([first[rank] for rank in ranks]), (axis_name(ranks),)), PartitionSpec())


def _over(
    sharding: NamedSharding,
    function: Callable[..., Any],
    donated: Sequence[int] = (),
    tuning: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """Return `function` compiled for a mesh, taking local arrays and returning a list of them."""
    (device,) = sharding.mesh.local_devices
    options: dict[str, Any] = {"xla_gpu_shard_autotuning": False}  # or compiling waits for every process to do so
    if device.platform == "cpu":
        options = tuning or {}
    mapped = jax.shard_map(
        function, mesh=sharding.mesh, in_specs=sharding.spec, out_specs=sharding.spec, check_vma=False
    )
    compiled = jax.jit(mapped, donate_argnums=tuple(donated), out_shardings=sharding, compiler_options=options)
    local = jax.sharding.SingleDeviceSharding(device)

    def shared(x: Any) -> Array:
        x = x if getattr(x, "sharding", None) == local else jax.device_put(x, device)
        return jax.make_array_from_single_device_arrays(x.shape, sharding, [x])

    return lambda *arrays: [result.addressable_data(0) for result in compiled(*map(shared, arrays))]


@functools.cache
def _announcer(ranks: Ranks) -> Callable[..., Any]:
    return _over(_sharding(ranks, "cpu"), lambda x: [exchange_p.bind(x, kind="gather", ranks=ranks)])


def announce(number: int, ranks: Ranks) -> list[int]:
    """Return the 32-bit number that each of `ranks` gives. It goes by the CPU, so that no GPU is waited for."""
    try:
        with eval_context(), waiting_for(ranks):
            return np.asarray(_announcer(ranks)(np.int32(number))[0]).tolist()
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise RuntimeError(
            f"Rank {process_groups.joined.rank} has lost touch with the ranks {list(ranks)}: one has died. {error}"
        ) from None


def agree(plan: str, ranks: Ranks) -> None:
    """Wait for `ranks`, and raise unless they are all about to do what `plan` describes."""
    mine = zlib.crc32(plan.encode()) >> 1
    for rank, theirs in zip(ranks, announce(mine, ranks), strict=True):
        if theirs != mine:
            raise RuntimeError(
                f"Rank {process_groups.joined.rank} is about to run {plan:.400}, but rank {rank} "
                f"{'has finished' if theirs == LEAVING else 'is about to run something else'}. The ranks of a group "
                "must run the same collectives, in the same order and on the same shapes, and as many steps."
            )


@functools.cache
def meet(ranks: Ranks) -> None:
    """Send a new group's first message while its ranks are in step, since Gloo gives them only 30 s to connect."""
    if len(ranks) > 1:
        agree(f"the making of the group {list(ranks)}", ranks)


def _exchanges(equations: Sequence[JaxprEqn]) -> Iterator[JaxprEqn]:
    for equation in equations:
        if equation.primitive is exchange_p:
            yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from _exchanges(inner.eqns)


def _has_numbers(x: Any) -> bool:
    return x.size > 0 and not jnp.issubdtype(x.dtype, jax.dtypes.extended)


def _waiting(values: Sequence[Any], turn: Array, everyone: Ranks) -> list[Any]:
    """Return `values`, with the smallest of them made to depend on `turn`."""
    arrays = [jnp.asarray(x) for x in values]
    for _, i in sorted((x.size, i) for i, x in enumerate(arrays) if _has_numbers(x))[:1]:
        arrays[i] = after(turn, arrays[i], everyone)
    return arrays


def _ordered(param: Any, everyone: Ranks) -> Any:
    """Return a parameter of a loop or branch, with the collectives of any body that it holds put in order."""
    if type(param) is tuple:
        return tuple(_ordered(item, everyone) for item in param)
    body = ClosedJaxpr(param, ()) if isinstance(param, Jaxpr) else param
    if not isinstance(body, ClosedJaxpr) or not any(_exchanges(body.jaxpr.eqns)):
        return param

    def run(*inputs: Array) -> list[Any]:
        return _waiting(*_in_order(body.jaxpr, [*body.consts, *inputs], is_here(everyone), everyone), everyone)

    outlines: list[Any] = body.in_avals
    traced = jax.make_jaxpr(run)(*(jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in outlines))
    return traced if body is param else traced.jaxpr


def _in_order(jaxpr: Jaxpr, inputs: Sequence[Any], turn: Array, everyone: Ranks) -> tuple[list[Any], Array]:
    """Evaluate `jaxpr` so that XLA can neither drop nor reorder its collectives, as it might on some ranks only.

    `turn` is always true. Each collective reads it, and the next one is computed from the result.
    """

    def apply(equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
        nonlocal turn
        if not any(_exchanges([equation])):
            return bind(equation, operands, equation.params)
        if (body := call_body(equation)) is not None:
            inner, turn = _in_order(body.jaxpr, [*body.consts, *operands], turn, everyone)
            return inner
        operands = _waiting(operands, turn, everyone)
        results = bind(equation, operands, {name: _ordered(x, everyone) for name, x in equation.params.items()})
        for result in filter(_has_numbers, results):
            turn &= is_here(everyone) | (result.ravel()[0] == 0)
        return results

    outputs = walk(jaxpr, inputs, apply)
    return outputs, turn


class _Program:
    """A function traced for some arguments and laid over a mesh, with a description of each group's collectives."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], donated: int, tuning: dict[str, Any] | None
    ) -> None:
        steps: dict[Ranks, list[str]] = {}
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
        for equation in _exchanges(closed.jaxpr.eqns):
            x: Any = equation.invars[0].aval
            steps.setdefault(equation.params["ranks"], []).append(f"{equation.params['kind']} of {x.dtype}{[*x.shape]}")
        self.plans = [(", ".join(steps[ranks]), ranks) for ranks in sorted(steps)]
        self._tree, self._constants = jax.tree.structure(shapes), closed.consts
        everyone = self._everyone = tuple(sorted({process_groups.joined.rank}.union(*steps)))

        def run(*arrays: Array) -> list[Any]:
            results, turn = _in_order(closed.jaxpr, arrays, is_here(everyone), everyone)
            return [*results, turn]

        first = len(closed.consts)
        self._run = _over(_sharding(everyone, devices.current().platform), run, range(first, first + donated), tuning)

    def __call__(self, leaves: list[Any]) -> Any:
        for plan, ranks in self.plans:
            agree(plan, ranks)
        with waiting_for(self._everyone):
            return jax.tree.unflatten(self._tree, self._run(*self._constants, *leaves)[:-1])


def _outline(x: Any) -> Any:
    """Tell arguments apart as `jax.typeof` does, at a fraction of its cost."""
    return getattr(x, "aval", None) or jax.typeof(x)


class Spread:
    """Calls `local` until that meets a collective, and from then on runs `function` together with other processes.

    Keyword arguments are static. With `donates`, the first argument's buffers are given up. `tuning` holds
    options for the CPU's compiler.
    """

    def __init__(
        self, local: Callable[..., Any], function: Callable[..., Any], donates: bool, tuning: dict[str, Any] | None
    ) -> None:
        self._local, self._function, self._donates, self._tuning = local, function, donates, tuning
        self._programs: dict[Any, _Program] = {}

    def __call__(self, *args: Any, **static: Any) -> Any:
        if not self._programs:
            try:
                return self._local(*args, **static)
            except NeedsPeers:
                pass
        leaves, tree = jax.tree.flatten(args)
        key = tree, tuple(map(_outline, leaves)), tuple(static.items())
        if (program := self._programs.get(key)) is None:
            donated = len(jax.tree.leaves(args[0])) if self._donates else 0
            program = self._programs[key] = _Program(
                functools.partial(self._function, **static), args, donated, self._tuning
            )
        return program(leaves)
