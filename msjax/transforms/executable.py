"""A staged program as a `jax.jit`: passing state in, donating what is safe to, and writing state back."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base import versions
from msjax.base.boxes import Number, Value, is_traced, unbox
from msjax.base.host_arrays import Shared
from msjax.base.jax_internals import is_top_level
from msjax.base.wide_types import wide
from msjax.core.dispatch import Operation
from msjax.core.failure import poisoned, raise_soon
from msjax.core.in_place import may_donate
from msjax.core.state import Compilation, current, lock, on_device, read, write
from msjax.core.tensor import Tensor, wrap
from msjax.runtime import devices
from msjax.runtime.cpu import rewrite
from msjax.runtime.launcher import Launcher
from msjax.transforms.program import Program

_ON_HOST = frozenset({np.ndarray, Shared})
_copy = jax.jit(jnp.copy)  # `device_put` would move the step to another thread


class RunEagerly(Exception):
    """The program cannot serve this call, and has written nothing."""


class _Recorded(Operation):
    @functools.cached_property
    def _launcher(self) -> Launcher:
        return Launcher(self._body, static_argnames=self._attributes)

    def _replay(self, *values: Any, **attributes: Any) -> Any:
        return self._run(*values, prints=False)


class Executable:
    """Runs a Program whose arguments were traced as `stand_ins`."""

    def __init__(self, program: Program, stand_ins: Sequence[Tensor], compilation: Compilation, name: str) -> None:
        self.structure = program.structure
        self.single_use = program.closes_over_tracers  # they belong to a trace of JAX's own that will end
        flags = compilation.flags()
        self._positions = {tensor: i for i, tensor in enumerate(stand_ins)}
        written = [tensor for tensor in program.writes if tensor not in flags]
        self._updated = [tensor for tensor in written if tensor._is_state]
        self._written = [*self._updated, *(tensor for tensor in written if not tensor._is_state)]
        inner = {*flags, *stand_ins, *self._updated}
        self._kept = [tensor for tensor in program.reads if tensor not in inner]
        self._outer = dict.fromkeys([*self._updated, *self._kept], False) | dict.fromkeys(written, True)
        self._numbers = [i for i, like in enumerate(program.outputs) if isinstance(like, Number)]
        # The order of the results: what is written, the outputs, and then those flags that are written.
        ends = [
            flag for flag in (compilation.prints, compilation.refused, compilation.failed) if flag in program.writes
        ]
        self._count = len(program.outputs)
        self._refusal = ends.index(compilation.refused) if compilation.refused in program.writes else None
        self._can_fail, self._prints = compilation.failed in program.writes, compilation.prints in program.writes
        self._calls_back = compilation.calls_back
        inputs = [*self._updated, *self._kept, *stand_ins]

        def run(values: Sequence[Value], prints: bool, *evaluate: Callable[..., Any]) -> list[Value]:
            given = compilation.flags(prints) | dict(zip(inputs, values, strict=True))
            outputs, after = program(given, *evaluate)
            return [*(after[tensor] for tensor in self._written), *outputs, *(after[flag] for flag in ends)]

        def in_place(updated: list[Value], kept: list[Value], arguments: list[Value]) -> list[Value]:
            return run(updated + kept + arguments, True)

        def on_cpu(updated: list[Value], kept: list[Value], arguments: list[Value]) -> list[Value]:
            return run(updated + kept + arguments, True, rewrite.evaluate)

        def flat(*values: Value, prints: bool) -> tuple[Value, ...]:
            return tuple(run(values, prints))

        in_place.__name__ = on_cpu.__name__ = flat.__name__ = name
        self._in_place = Launcher(in_place, on_cpu, donate_argnums=0)
        self._flat, self._recorded = flat, _Recorded(flat, ["prints"], tuned=True, on_host=False)
        self._last_kinds: list[type] | None = None  # of the arguments, since each new mix is a first call to JAX

    @wide
    def run(self, arguments: Sequence[Tensor]) -> list[Any]:
        """Return the outputs."""
        if self._written and self._writes_to_an_alias(arguments):
            raise RunEagerly
        # A program that can fail, or that calls back into Python, must leave its inputs whole.
        if not (self._can_fail or self._calls_back) and current.tape is current.undo is None and is_top_level():
            results = [*map(wrap, self._run_in_place([read(x) for x in arguments]))]
            return self._finish(arguments, self._written[len(self._updated) :], results)
        # A callback runs on another thread, which may need the lock.
        with lock if self._updated and not self._calls_back else contextlib.nullcontext():
            return self._finish(arguments, self._written, self._run_recorded(arguments))

    def _writes_to_an_alias(self, arguments: Sequence[Tensor]) -> bool:
        """The trace took each argument for a tensor of its own, which a write to one of two names would belie."""
        seen: dict[Tensor, bool] = {}
        for stand_in, argument in zip(self._positions, arguments, strict=True):
            base = argument if argument._view is None else argument._view.base
            is_written, other = self._outer.get(stand_in, False), seen.get(base, self._outer.get(base))
            if other is not None and (is_written or other):
                return True
            seen[base] = is_written
        return False

    def _run_in_place(self, values: list[Value]) -> list[Value]:
        """Give the program the memory of the state that it updates, and return its other results."""
        launch, updated = self._in_place.chosen(), self._updated
        with lock:
            kept, kinds = [tensor._value for tensor in self._kept], [*map(type, values)]
            if not _ON_HOST.isdisjoint(map(type, kept)):
                kept = [*map(on_device, self._kept)]
            if updated:
                results = chain.from_iterable(map(launch, [self._donated(kinds == self._last_kinds)], [kept], [values]))
                stored = map(setattr, updated, repeat("_value"), results)
                owned = map(
                    setattr, [self, *updated], chain(["_last_kinds"], repeat("_owned")), chain([kinds], repeat(True))
                )
                # Python looks for Ctrl-C between bytecodes, and none runs from the call to the last assignment.
                collections.deque(chain(stored, owned), 0)
                return list(results)
        return launch([], kept, values)  # arrays that are held here are not donated, so other threads need not wait

    def _donated(self, has_run: bool) -> list[Value]:
        """Copy what is shared. A first call copies all: JAX makes it through Python, where Ctrl-C loses results."""
        return [x._value if has_run and may_donate(x) else _copy(x._value) for x in self._updated]

    def _run_recorded(self, arguments: Sequence[Tensor]) -> Sequence[Tensor]:
        call = functools.partial(self._recorded, *self._updated, *self._kept, *arguments)
        # A call that fails is repeated eagerly, so one that might must not print until it is known not to.
        results = call(prints=not (self._can_fail and self._prints))
        if self._can_fail and results[-1]:
            raise RunEagerly
        if self._can_fail and self._prints:
            results = call(prints=True)
        if self._calls_back:
            jax.block_until_ready([result._value for result in results])
            jax.effects_barrier()
        return results

    def _finish(self, arguments: Sequence[Tensor], written: Sequence[Tensor], results: Sequence[Tensor]) -> list[Any]:
        for tensor, result in zip(written, results, strict=False):
            write(arguments[self._positions[tensor]] if tensor in self._positions else tensor, result)
        outputs: list[Any] = list(results[len(written) : len(written) + self._count])
        for i in self._numbers:
            number = outputs[i]._value
            outputs[i] = (
                wrap(unbox(number)) if versions.before("graph_numbers") or is_traced(number) else number.array.item()
            )
        if self._refusal is not None:
            record = results[len(written) + self._count + self._refusal]._value
            if is_traced(record):  # inside one of JAX's own transforms, which cannot raise
                return [wrap(poisoned(unbox(x._value), record)) for x in outputs]
            raise_soon(record, not devices.defers_checks())
        return outputs
