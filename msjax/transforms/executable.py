"""A staged program as a `jax.jit`: passing state in, donating what is safe to, and writing state back."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from msjax.core.boxes import Number, Value, unbox
from msjax.core.cpu import rewrite
from msjax.core.dispatch import Operation
from msjax.core.launcher import Launcher
from msjax.core.state import FOREIGN_WRITE, Compilation, current, read, write
from msjax.core.tensor import Tensor, wrap
from msjax.transforms.program import Program
from msjax.transforms.structure import unflatten

_VALUE, _OWNED = operator.itemgetter("_value"), operator.itemgetter("_owned")


@jax.jit
def _copies(arrays: list[Value]) -> list[Value]:
    return jax.tree.map(jnp.copy, arrays)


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
        self._can_fail = compilation.failed in program.writes
        self._written = [tensor for tensor in program.writes if tensor not in flags]
        self._positions = {tensor: i for i, tensor in enumerate(stand_ins)}
        self._updated = [tensor for tensor in self._written if tensor not in inner]
        self._kept = [tensor for tensor in program.reads if tensor not in inner and tensor not in program.writes]
        self.state = self._updated + self._kept
        self._prints = compilation.echo in program.writes
        # A program that can fail, or that calls back into Python, must leave its inputs whole.
        self._donates = not (self._can_fail or compilation.calls_back) and all(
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

        def in_place(updated: list[Value], others: list[Value]) -> tuple[list[Value], list[Value]]:
            return run(updated + others, True)[:2]

        def on_cpu(updated: list[Value], others: list[Value]) -> tuple[list[Value], list[Value]]:
            return run(updated + others, True, rewrite.evaluate)[:2]

        def flat(*values: Value, echo: bool) -> tuple[Value, ...]:
            return tuple(itertools.chain(*run(values, echo)))

        in_place.__name__ = on_cpu.__name__ = flat.__name__ = name
        self._in_place = Launcher(in_place, on_cpu, donate_argnums=0)
        self._recorded = _Recorded(flat, ["echo"], tuned=True)
        # A call reaches hundreds of Parameters, and their dicts are three times as quick as their attributes.
        self._updated_fields, self._kept_fields = list(map(vars, self._updated)), list(map(vars, self._kept))
        for fields in self._updated_fields:
            fields.setdefault("_owned", False)

    def __call__(self, arguments: Sequence[Tensor]) -> Any:
        if self._donates and current.tape is None and current.undo is None:
            outputs = self._run_in_place(arguments)
            return wrap(outputs[0]) if self.structure is None else unflatten(self.structure, map(wrap, outputs))
        # A call that fails is repeated eagerly, so one that might must not print until it is known not to.
        results = self._recorded(*self.state, *arguments, echo=not (self._can_fail and self._prints))
        if self._can_fail and results[-1]:
            raise ReachedRaise
        if self._can_fail and self._prints:
            results = self._recorded(*self.state, *arguments, echo=True)
        if self._calls_back:
            jax.block_until_ready([result._value for result in results])
            jax.effects_barrier()
        for tensor, result in zip(self._written, results, strict=False):
            write(arguments[self._positions[tensor]] if tensor in self._positions else tensor, result)
        return unflatten(self.structure, results[len(self._written) :])

    def _run_in_place(self, arguments: Sequence[Tensor]) -> list[Value]:
        others = list(map(_VALUE, self._kept_fields))
        for tensor in arguments:
            others.append(tensor._value if tensor._view is None else read(tensor))
        if not self._updated:
            return self._in_place.chosen()([], others)[1]
        donated = list(map(_VALUE, self._updated_fields))
        shared = (
            [] if all(map(_OWNED, self._updated_fields)) else [i for i, t in enumerate(self._updated) if not t._owned]
        )
        if len(shared) == len(donated):  # the first call, for which no copying program is worth compiling
            donated = jax.device_put(donated, may_alias=False)
        elif shared:
            for i, array in zip(shared, _copies([donated[i] for i in shared]), strict=True):
                donated[i] = array
        done: list[Any] = []
        try:
            # Through `extend`, no Ctrl-C can fall between giving the old arrays away and holding the new ones.
            done.extend(itertools.starmap(self._in_place.chosen(), [(donated, others)]))
            self._store(done[0][0], shared)
        except KeyboardInterrupt:
            if done:
                self._store(done[0][0], shared)
            raise
        return done[0][1]

    def _store(self, values: Sequence[Value], shared: Sequence[int]) -> None:
        if isinstance(values[0], jax.core.Tracer):
            raise RuntimeError(FOREIGN_WRITE)
        for fields, value in zip(self._updated_fields, values, strict=True):
            fields["_value"] = value
        for i in shared:
            self._updated[i]._owned = True
