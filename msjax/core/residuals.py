"""Kernels that loop, whose eager gradient keeps what the forward pass computed.

The backward step of any other kernel replays it, and XLA drops the part that the derivative does not need. Of a
recurrence, it needs every step.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from msjax.base.boxes import carrier, with_carrier
from msjax.base.promotion import Rule
from msjax.base.wide_types import wide
from msjax.core.dispatch import Kernel, Operation
from msjax.core.state import current, read
from msjax.core.tape import Pullback, Tape
from msjax.core.tensor import Tensor, wrap
from msjax.runtime.launcher import Launcher


def _pulled(pullback: Any, outputs: list[Any], seeds: list[Any]) -> Any:
    return pullback([jnp.zeros_like(y) if seed is None else seed for y, seed in zip(outputs, seeds, strict=True)])


_pull = wide(Launcher(_pulled, _pulled))


class LoopKernel(Kernel):
    """A Kernel that returns a tuple of floats."""

    @functools.cached_property
    def _keeping(self) -> Operation:
        def forward(*values: Any, _wanted: tuple[bool, ...], **attributes: Any) -> Any:
            def run(*carriers: Any) -> list[Any]:
                given = iter(carriers)
                inputs = (with_carrier(x, next(given)) if on else x for x, on in zip(values, _wanted, strict=True))
                return list(self._run(*inputs, **attributes))

            return jax.vjp(run, *(carrier(x) for x, on in zip(values, _wanted, strict=True) if on))

        return Operation(forward, [*self._attributes, "_wanted"], on_host=False)

    def _record(self, tape: Tape, values: list[Any], slots: list[int], attributes: dict[str, Any]) -> Any:
        followed = tuple([slot > tape.start and carrier(x) is not None for slot, x in zip(slots, values, strict=True)])
        outputs, kept = self._keeping._execute(values, attributes | {"_wanted": followed})
        replay: Pullback = functools.partial(self._pull_back, values, slots, attributes, tuple(range(len(outputs))), ())

        def pullback(cotangents: list[Tensor | None], wanted: tuple[bool, ...]) -> Any:
            if current.tape is not None or current.scope is not None:  # an enclosing gradient must see the inputs
                return replay(cotangents, wanted)
            seeds = [None if seed is None else read(seed) for seed in cotangents]
            found: Iterator[Tensor] = map(wrap, _pull(kept, outputs, seeds))
            return [next(found) if on else None for on in followed]

        tensors = tuple(map(wrap, outputs))
        tape.record(slots, tensors, pullback)
        return tensors


def loop_kernel(rule: Rule, *, raw: str) -> Callable[[Callable[..., Any]], Kernel]:
    """As `kernel`, for a function that scans and returns a tuple of floats."""
    return lambda function: LoopKernel(function, rule, [raw], tuned=True, on_host=False)
