"""Running a program with collectives as one of several, over a mesh with a device from each process.

Local arrays go in and come out as this process's copy of "replicated" ones, without being copied. JAX requires that
the processes of a mesh run the same program: from 0.12 on, Gloo tags each message with the program's fingerprint, so
two that differ by one constant wait for each other for ever. So the ranks compare their programs before every run.
Where those differ, each runs its own `Stepwise`, and only the collectives are programs over the mesh.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from msjax.base.jax_internals import eval_context, eval_jaxpr
from msjax.runtime import devices, process_groups
from msjax.runtime.process_groups import Ranks
from msjax.runtime.processes.exchange import AXIS, NeedsPeers, exchange_p, exchanges
from msjax.runtime.processes.stepwise import Stepwise
from msjax.runtime.processes.watchdog import lost_touch, waiting_for

LEAVING = -1  # what a process that has finished announces in place of its next collectives


def everyone() -> Ranks:
    return tuple(range(process_groups.joined.size))


@functools.cache
def device_of_each_rank(platform: str) -> tuple[jax.Device, ...]:
    first = {device.process_index: device for device in reversed(jax.devices(platform))}
    return tuple(first[rank] for rank in sorted(first))


class _OverMesh:
    """A function compiled for the devices of `ranks`, which takes local arrays and returns a list of them."""

    def __init__(
        self,
        function: Callable[..., Any],
        ranks: Ranks,
        platform: str,
        donated: Sequence[int] = (),
        tuning: dict[str, Any] | None = None,
    ) -> None:
        first = device_of_each_rank(platform)
        mesh, spec = Mesh(np.array([first[rank] for rank in sorted(ranks)]), (AXIS,)), PartitionSpec()
        self._sharding, self._local = NamedSharding(mesh, spec), jax.sharding.SingleDeviceSharding(*mesh.local_devices)
        self._compiled = jax.jit(
            jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False),
            donate_argnums=tuple(donated),
            keep_unused=True,  # so that programs that read different arguments have different checksums
            out_shardings=self._sharding,
            # With sharded autotuning, compiling waits for every process of the job to do so.
            compiler_options=tuning if platform == "cpu" else {"xla_gpu_shard_autotuning": False},
        )

    def _shared(self, x: Any) -> Array:
        x = x if getattr(x, "sharding", None) == self._local else jax.device_put(x, self._local)
        return jax.make_array_from_single_device_arrays(x.shape, self._sharding, [x])

    def checksum(self, *arrays: Any) -> int:
        return _checksum(self._compiled.lower(*map(self._shared, arrays)).as_text())

    def __call__(self, *arrays: Any) -> list[Array]:
        return [result.addressable_data(0) for result in self._compiled(*map(self._shared, arrays))]


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode()) >> 1


@functools.cache
def _collective(platform: str, *, kind: str, ranks: Ranks) -> _OverMesh:
    return _OverMesh(lambda x: [exchange_p.bind(x, kind=kind, ranks=ranks)], ranks, platform)


def _on_cpus(kind: str, array: np.ndarray, ranks: Ranks) -> np.ndarray:
    """Run a collective by way of the CPU, so that no GPU is waited for."""
    try:
        # A thread's own choice of 64-bit types must not make this another program than its peers'.
        with eval_context(), jax.enable_x64(False), waiting_for(ranks):
            return np.asarray(_collective("cpu", kind=kind, ranks=ranks)(array)[0])
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise lost_touch(ranks, error) from None


def from_each_rank(array: np.ndarray, ranks: Ranks | None = None) -> np.ndarray:
    """Return the ranks' small arrays, stacked. They must agree on the shape, and on a dtype of at most 32 bits."""
    ranks = ranks or everyone()
    return _on_cpus("gather", array, ranks) if array.size and len(ranks) > 1 else np.stack([array] * len(ranks))


def from_first_rank(value: Any) -> np.ndarray:
    """Return the array that rank 0 has. The ranks must have agreed on its shape and dtype."""
    data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    total = _on_cpus("sum", np.zeros_like(data) if process_groups.joined.rank else data, everyone())
    return total.view(value.dtype).reshape(value.shape)


def announce(ranks: Ranks, first: int, second: int = 0) -> list[list[int]]:
    """Return the two 32-bit numbers that each of `ranks` gives."""
    return from_each_rank(np.array([first, second], np.int32), ranks).tolist()


def agree(plan: str, ranks: Ranks, program: int = 0) -> bool:
    """Wait for `ranks`, and raise unless all are about to do what `plan` describes. Say if all have one `program`."""
    mine = _checksum(plan)
    answers = announce(ranks, mine, program)
    for rank, (theirs, _) in zip(ranks, answers, strict=True):
        if theirs != mine:
            raise RuntimeError(
                f"Rank {process_groups.joined.rank} is about to run {plan:.400}, but rank {rank} "
                f"{'has finished' if theirs == LEAVING else 'is about to run something else'}. The ranks of a group "
                "must run the same collectives, in the same order and on the same shapes, and as many steps."
            )
    return all(theirs == program for _, theirs in answers)


@functools.cache
def meet(ranks: Ranks) -> None:
    """Send a new group's first message while its ranks are in step, since Gloo gives them only 30 s to connect."""
    if len(ranks) > 1:
        agree(f"the making of the group {list(ranks)}", ranks)


class _Program:
    """A function traced for some arguments, with a description of each group's collectives."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], donated: int, tuning: dict[str, Any] | None
    ) -> None:
        steps: dict[Ranks, list[str]] = {}
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
        for equation in exchanges(closed.jaxpr.eqns):
            x: Any = equation.invars[0].aval
            steps.setdefault(equation.params["ranks"], []).append(f"{equation.params['kind']} of {x.dtype}{[*x.shape]}")
        self._plans = [(", ".join(steps[ranks]), ranks) for ranks in sorted(steps)]
        self._closed, self._tree, self._tuning = closed, jax.tree.structure(shapes), tuning
        self._everyone = tuple(sorted({process_groups.joined.rank}.union(*steps)))
        self._whole, self._checksum = None, -1
        if all(len(ranks) == len(self._everyone) for ranks in steps):  # or the ranks' meshes may differ
            first = len(closed.consts)
            self._whole = _OverMesh(
                lambda *arrays: eval_jaxpr(closed.jaxpr, arrays[:first], *arrays[first:]),
                self._everyone,
                devices.current().platform,
                range(first, first + donated),
                tuning,
            )
            self._checksum = self._whole.checksum(*closed.consts, *jax.tree.leaves(args))

    @functools.cached_property
    def _stepwise(self) -> Callable[..., Any]:
        collective = functools.partial(_collective, devices.current().platform)
        return Stepwise(collective, self._tuning).function(self._closed)

    def __call__(self, leaves: list[Any]) -> Any:
        same = [agree(plan, ranks, self._checksum) for plan, ranks in self._plans]
        with waiting_for(self._everyone):
            if self._whole is not None and all(same):
                return jax.tree.unflatten(self._tree, self._whole(*self._closed.consts, *leaves))
            return jax.tree.unflatten(self._tree, self._stepwise(*leaves))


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
