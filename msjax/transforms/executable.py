"""A staged program as a `jax.jit`: passing state in, donating what is safe to, and writing state back."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from msjax.base.boxes import Number, Value, unbox
from msjax.base.jax_internals import is_top_level
from msjax.base.wide_types import wide
from msjax.core.dispatch import Operation
from msjax.core.state import Compilation, current, lock, read, write
from msjax.core.tensor import Tensor, wrap
from msjax.runtime.cpu import rewrite
from msjax.runtime.launcher import Launcher
from msjax.transforms.program import Program
from msjax.transforms.structure import unflatten


class ReachedRaise(Exception):
    """The program took a path that ends in `raise`. It has written nothing."""


class _Recorded(Operation):
    def _replay(self, *values: Any, **attributes: Any) -> Any:
        return self._run(*values, echo=False)


class Executable:
    """Runs a Program whose arguments were traced as `stand_ins`."""

    def __init__(self, program: Program, stand_ins: Sequence[Tensor], compilation: Compilation, name: str) -> None:
        self.structure = program.structure
        self.single_use = program.closes_over_tracers  # they belong to a trace of JAX's own that will end
        flags = {compilation.failed, compilation.echo}
        inner = flags | set(stand_ins)
        self.can_fail = compilation.failed in program.writes
        self._written = [tensor for tensor in program.writes if tensor not in flags]
        self._positions = {tensor: i for i, tensor in enumerate(stand_ins)}
        self._updated = [tensor for tensor in self._written if tensor not in inner]
        self._kept = [tensor for tensor in program.reads if tensor not in inner and tensor not in program.writes]
        self.state = self._updated + self._kept
        self._prints = compilation.echo in program.writes
        # A program that can fail, or that calls back into Python, must leave its inputs whole.
        self.donates = not (self.can_fail or compilation.calls_back) and all(
            tensor._is_state and tensor not in inner for tensor in self._written
        )
        self._calls_back = compilation.calls_back
        inputs = [*self.state, *stand_ins]

        def run(
            values: Sequence[Value], echo: bool, *evaluate: Callable[..., Any]
        ) -> tuple[list[Value], list[Value], list[Value]]:
            given: dict[Tensor, Any] = {compilation.failed: np.False_, compilation.echo: np.bool_(echo)}
            outputs, written = program(given | dict(zip(inputs, values, strict=True)), *evaluate)
            outputs = [unbox(value) if isinstance(value, Number) else value for value in outputs]
            ends = [written[flag] for flag in (compilation.echo, compilation.failed) if flag in written]
            return [written[tensor] for tensor in self._written], outputs, ends

        def in_place(updated: list[Value], kept: list[Value], arguments: list[Value]) -> Any:
            return [*itertools.chain(*run(updated + kept + arguments, True))]

        def on_cpu(updated: list[Value], kept: list[Value], arguments: list[Value]) -> Any:
            return [*itertools.chain(*run(updated + kept + arguments, True, rewrite.evaluate))]

        def flat(*values: Value, echo: bool) -> tuple[Value, ...]:
            return tuple(itertools.chain(*run(values, echo)))

        in_place.__name__ = on_cpu.__name__ = flat.__name__ = name
        self._in_place = Launcher(in_place, on_cpu, donate_argnums=0)
        self._recorded = _Recorded(flat, ["echo"], tuned=True)
        self._has_run = False

    @wide
    def run(self, arguments: Sequence[Tensor]) -> Any:
        if self.donates and current.tape is None and current.undo is None and is_top_level():
            return unflatten(self.structure, map(wrap, self._run_in_place([read(x) for x in arguments])))
        # A callback runs on another thread, which may need the lock.
        with lock if self._updated and not self._calls_back else contextlib.nullcontext():
            return self._run_recorded(arguments)

    def _run_in_place(self, values: list[Value]) -> Iterable[Value]:
        """Give the program the memory of the state that it updates, and return its outputs."""
        launch = self._in_place.chosen()
        with lock:
            kept = [tensor._value for tensor in self._kept]
            if self._updated or any(tensor._owned for tensor in self._kept):
                results = itertools.chain.from_iterable(map(launch, [self._donated()], [kept], [values]))
                # Python looks for Ctrl-C between bytecodes, and none runs from the call to the last assignment.
                collections.deque(map(setattr, self._updated, itertools.repeat("_value"), results), 0)
                for tensor in self._updated:
                    tensor._owned = True
                self._has_run = True
                return list(results)
        return launch([], kept, values)  # no call can take these arrays away, so other threads need not wait

    def _donated(self) -> list[Value]:
        """Copy what is shared. A first call copies all: JAX makes it through Python, where Ctrl-C loses results."""
        arrays = [tensor._value for tensor in self._updated]
        if shared := [i for i, tensor in enumerate(self._updated) if not (tensor._owned and self._has_run)]:
            for i, array in zip(shared, jax.device_put([arrays[i] for i in shared], may_alias=False), strict=True):
                arrays[i] = array
        return arrays

    def _run_recorded(self, arguments: Sequence[Tensor]) -> Any:
        # A call that fails is repeated eagerly, so one that might must not print until it is known not to.
        results = self._recorded(*self.state, *arguments, echo=not (self.can_fail and self._prints))
        if self.can_fail and results[-1]:
            raise ReachedRaise
        if self.can_fail and self._prints:
            results = self._recorded(*self.state, *arguments, echo=True)
        if self._calls_back:
            jax.block_until_ready([result._value for result in results])
            jax.effects_barrier()
        for tensor, result in zip(self._written, results, strict=False):
            write(arguments[self._positions[tensor]] if tensor in self._positions else tensor, result)
        return unflatten(self.structure, results[len(self._written) :])
