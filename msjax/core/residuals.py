"""Kernels whose eager gradient keeps something other than their operands.

The backward step of any other kernel replays it, and XLA drops the part that the derivative does not need. Of a
recurrence it needs every step, and of long attention the whole forward pass, so those keep residuals. A sum and a
rectifier, which follow nearly every layer, need no operand.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from msjax.base.boxes import carrier, signature, with_carrier
from msjax.base.promotion import Rule
from msjax.base.wide_types import wide
from msjax.core.dispatch import Kernel, KernelMaker, Operation, Precision
from msjax.core.state import current, read
from msjax.core.tape import Pullback, Tape
from msjax.core.tensor import Tensor, alias, wrap
from msjax.runtime.launcher import Launcher


def _pulled(pullback: Any, result: Any, seeds: list[Any]) -> Any:
    outputs = result if type(result) is tuple else (result,)
    filled = tuple(jnp.zeros_like(y) if seed is None else seed for y, seed in zip(outputs, seeds, strict=True))
    return pullback(filled if type(result) is tuple else filled[0])


_pull = wide(Launcher(_pulled))


class LoopKernel(Kernel[Any]):
    """A Kernel that returns floats. It keeps residuals once its first operand has `fewest` elements."""

    fewest = 0

    @functools.cached_property
    def _keeping(self) -> Operation:
        def forward(*values: Any, _wanted: tuple[bool, ...], **attributes: Any) -> Any:
            def run(*carriers: Any) -> Any:
                given = iter(carriers)
                inputs = (with_carrier(x, next(given)) if on else x for x, on in zip(values, _wanted, strict=True))
                return self._run(*inputs, **attributes)

            return jax.vjp(run, *(carrier(x) for x, on in zip(values, _wanted, strict=True) if on))

        return Operation(forward, [*self._attributes, "_wanted"], self.fewest > 0, on_host=False)

    def _record(self, tape: Tape, values: list[Any], slots: list[int], attributes: dict[str, Any]) -> Any:
        if getattr(values[0], "size", 0) < self.fewest:
            return super()._record(tape, values, slots, attributes)
        followed = tuple([slot > tape.start and carrier(x) is not None for slot, x in zip(slots, values, strict=True)])
        result, kept = self._keeping._execute(values, attributes | {"_wanted": followed})
        outputs = result if type(result) is tuple else (result,)
        replay: Pullback = functools.partial(self._pull_back, values, slots, attributes, tuple(range(len(outputs))), ())

        def pullback(cotangents: list[Tensor | None], wanted: tuple[bool, ...]) -> Any:
            if current.tape is not None or current.scope is not None:  # an enclosing gradient must see the inputs
                return replay(cotangents, wanted)
            seeds = [None if seed is None else read(seed) for seed in cotangents]
            found: Iterator[Tensor] = map(wrap, _pull(kept, result, seeds))
            return [next(found) if on else None for on in followed]

        tensors = tuple(map(wrap, outputs))
        tape.record(slots, tensors, pullback)
        return tensors if type(result) is tuple else tensors[0]


def loop_kernel(rule: Rule, *, raw: Sequence[str], fewest: int = 0, autocast: Precision | None = None) -> KernelMaker:
    """As `kernel`, for a function that returns floats, and scans once its first operand has `fewest` elements."""

    def build(function: Callable[..., Any]) -> Kernel[Any]:
        made = LoopKernel(function, rule, raw, tuned=True, autocast=autocast, on_host=fewest > 0)
        made.fewest = fewest
        return made

    return build


def _is_floats(value: Any) -> bool:
    return value is not None and carrier(value) is value


class SumKernel(Kernel[Tensor]):
    """A Kernel that adds. Terms of the result's own shape and dtype get its gradient as it is, and are not kept."""

    def _record(self, tape: Tape, values: list[Any], slots: list[int], attributes: dict[str, Any]) -> Any:
        first, second = values
        if not (_is_floats(first) and _is_floats(second) and signature(first) == signature(second)):
            return super()._record(tape, values, slots, attributes)
        output = wrap(self._execute(values, attributes))
        tape.record(slots, (output,), _to_both)
        return output


def _to_both(cotangents: list[Any], _: tuple[bool, ...]) -> list[Tensor]:
    return [alias(cotangents[0]), alias(cotangents[0])]


class RectifierKernel(Kernel[Tensor]):
    """A Kernel with the same derivatives at its result as at its operand. It keeps that, as the next layer does."""

    def _record(self, tape: Tape, values: list[Any], slots: list[int], attributes: dict[str, Any]) -> Any:
        if not _is_floats(values[0]):
            return super()._record(tape, values, slots, attributes)
        output = wrap(result := self._execute(values, attributes))
        tape.record(slots, (output,), functools.partial(self._pull_back, [result], slots, attributes, (0,), ()))
        return output
