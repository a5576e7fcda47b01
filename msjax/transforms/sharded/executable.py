"""A staged program as one `jax.jit` over the devices of a whole job, in which XLA places the communication."""

from __future__ import annotations

import contextlib
import functools
import zlib
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array, lax
from jax.sharding import NamedSharding

from msjax.base.errors import unsupported
from msjax.base.wide_types import wide
from msjax.core.in_place import may_donate
from msjax.core.parameter import Parameter
from msjax.core.parts import Parts
from msjax.core.state import Compilation, current, lock, read
from msjax.core.tensor import Tensor, wrap
from msjax.runtime import devices, parallel_context
from msjax.runtime.processes import global_arrays
from msjax.runtime.processes.exchange import exchange_p
from msjax.runtime.processes.global_arrays import is_cut
from msjax.runtime.processes.multiprocess import agree, everyone
from msjax.runtime.processes.watchdog import waiting_for
from msjax.transforms.executable import Executable, RunEagerly, _copy
from msjax.transforms.program import Program
from msjax.transforms.sharded import layouts, state

# Joining the sums of all gradients into one keeps them all whole at once, and Gloo sends them one by one regardless.
_CPU_OPTIONS: dict[str, Any] = {"xla_disable_hlo_passes": "cpu-all-reduce-combiner"}


def _spanning(value: Any) -> Array:
    return value if is_cut(value) else global_arrays.from_whole(value, global_arrays.replicated())


def _copied(value: Array) -> Array:
    if not is_cut(value):
        return _copy(value)
    return global_arrays.from_part(_copy(value.addressable_data(0)), value.sharding, value.shape)  # type: ignore[arg-type]


def _by_rows(x: Array) -> Array:
    mesh = global_arrays.job_mesh()
    if not x.ndim or len(x) % mesh.size:
        return x
    return lax.with_sharding_constraint(x, global_arrays.over(mesh, [mesh.axis_names]))


class ShardedExecutable(Executable):
    """Parameters stay cut between calls. Every other result comes back whole, on each rank's own device."""

    def __init__(self, program: Program, stand_ins: Sequence[Tensor], compilation: Compilation, name: str) -> None:
        super().__init__(program, stand_ins, compilation, name)
        self._program, self._name, self._state = program, name, [*self._updated, *self._kept]
        found = list(layouts.equations(program._jaxpr))
        self._has_strategy = any(x.primitive.name == layouts.CONSTRAINT for x in found)
        self._has_collective = any(x.primitive is exchange_p for x in found)
        self.differentiates = any("transpose(" in str(x.source_info.name_stack) for x in reversed(found))
        self._compiled: dict[Any, tuple[Any, str]] = {}

    @property
    def spans_job(self) -> bool:
        """Whether the ranks must run this together. A function with no Parameter or strategy stays a rank's own."""
        if parallel_context.cuts_over_job():
            return self._has_strategy or any(isinstance(tensor, Parameter) for tensor in self._state)
        return any(is_cut(tensor._value) for tensor in self._state)

    @functools.cached_property
    def _layouts(self) -> list[NamedSharding]:
        jaxpr, places = self._program._jaxpr, self._program._inputs
        inputs = {x: place[0] for x, place in zip(jaxpr.constvars, places, strict=True) if place}
        return layouts.layouts(jaxpr, inputs, self._state)

    def _compile(self, given: list[Any], prints: bool, donates: bool) -> tuple[Any, str]:
        """Return the program, and a description that the ranks compare. Compiling first keeps them in step."""
        if self._has_collective:
            raise unsupported(
                f"collectives such as AllReduce inside the sharded program '{self._name}'. It computes on whole "
                "tensors, so leave them out, or call them outside it"
            )
        count, whole = len(self._updated), global_arrays.replicated()
        # With no strategy at all, MindSpore's default is for each rank to take its share of the batch.
        cuts_rows = not self._has_strategy

        def run(updated: list[Any], kept: list[Any], arguments: list[Any]) -> Any:
            arguments = jax.tree.map(_by_rows, arguments) if cuts_rows else arguments
            results = self._flat(*updated, *kept, *arguments, prints=prints)
            return list(results[:count]), list(results[count:])

        likes = [
            jax.ShapeDtypeStruct(x.shape, x._value.dtype, sharding=layout)
            for x, layout in zip(self._state, self._layouts, strict=True)
        ]
        run.__name__ = self._name
        jitted = jax.jit(run, out_shardings=(self._layouts[:count], whole), donate_argnums=(0,) if donates else ())
        lowered = jitted.lower(likes[:count], likes[count:], given)
        shapes = [[*x.shape] for x in jax.tree.leaves(given)]
        plan = f"the sharded program '{self._name}' ({zlib.crc32(lowered.as_text().encode()):08x}) on {shapes}"
        return lowered.compile(_CPU_OPTIONS if devices.is_cpu else None), plan

    def _arrays(self, plan: str) -> list[Array]:
        """Wait for the other ranks to come to the same `plan`, and return the state as the program takes it."""
        ready = [*map(state.is_ready, self._state, self._layouts)]
        if agree(plan, everyone(), all(ready)) and all(ready):
            return [tensor._value for tensor in self._state]
        return state.settle(self._state, self._layouts, ready)

    @wide
    def place(self) -> None:
        """Cut the Parameters as the program needs them, without running it."""
        with lock:
            self._arrays(f"the cutting of the Parameters of '{self._name}' as {[x.spec for x in self._layouts]}")
        for listener in parallel_context.layout_listeners:
            listener(self._state)

    def _launch(self, given: list[Any], prints: bool, donates: bool) -> tuple[list[Array], list[Tensor]]:
        key = prints, donates, *(x.sharding for x in jax.tree.leaves(given))
        if key not in self._compiled:
            if not self._compiled:
                self.place()
            compiled, plan = self._compile(given, prints, donates)
            agree(plan, everyone())
            state.check_copies(jax.tree.leaves(given))
            self._compiled[key] = compiled, plan
        compiled, plan = self._compiled[key]
        shared = [donates and not may_donate(x) for x in self._updated]
        arrays = self._arrays(plan)
        arrays[: len(shared)] = [_copied(x) if copy else x for x, copy in zip(arrays, shared, strict=False)]
        arrays = [
            jax.make_array_from_single_device_arrays(x.shape, layout, [x]) if x.is_fully_addressable else x
            for x, layout in zip(arrays, self._layouts, strict=True)
        ]
        with waiting_for(everyone()):
            written, others = compiled(arrays[: len(shared)], arrays[len(shared) :], given)
            if devices.is_cpu:
                jax.block_until_ready((written, others))
        return written, [wrap(jax.tree.map(lambda x: x.addressable_data(0), value)) for value in others]

    @wide
    def run(self, arguments: Sequence[Tensor]) -> list[Any]:
        if self._written and self._writes_to_an_alias(arguments):
            raise RunEagerly
        given = jax.tree.map(_spanning, [x._value if isinstance(x._view, Parts) else read(x) for x in arguments])
        donates = not (self._can_fail or self._calls_back) and current.undo is None
        with contextlib.nullcontext() if self._calls_back else lock:  # which a callback may need, on its own thread
            written, results = self._launch(given, not (self._can_fail and self._prints), donates)
            if self._can_fail and results[-1]:
                raise RunEagerly
            if self._can_fail and self._prints:
                written, results = self._launch(given, True, donates)
            for tensor, value in zip(self._updated, written, strict=True):
                if current.undo is not None:
                    current.undo.setdefault(tensor, tensor._value)
                local = value.addressable_data(0) if value.is_fully_replicated else value
                tensor._value, tensor._owned = state.trust(local), True
        return self._finish(arguments, self._written[len(self._updated) :], results)
