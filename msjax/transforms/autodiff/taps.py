"""How a staged gradient learns the rows that were looked up in a table.

A lookup reads a twin of the table that is not differentiated, and adds zeros that are. The gradient of those zeros is
that of the rows, so nothing of the table's size is made.
"""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from msjax.base.boxes import Value
from msjax.core.dispatch import Operation
from msjax.core.state import read
from msjax.core.tensor import Tensor, alias
from msjax.transforms.program import active_scope, stand_in

_add = Operation(jnp.add)


class Tap:
    """The lookups of one weight at the top of a function that is being differentiated."""

    def __init__(self, table: Tensor, value: Value) -> None:
        self._table, self._value = table, value
        self._twin: Tensor | None = None
        self.rows: list[Tensor] = []
        self.nudges: list[Tensor] = []

    def __call__(self, rows: Tensor, take: Callable[[Tensor], Tensor]) -> Tensor:
        if self._twin is None:
            self._twin = stand_in(self._value, self._table)
            active_scope().declare(self._twin, self._value)
        found = take(self._twin)
        nudge = stand_in(read(found))
        active_scope().declare(nudge, read(found))
        self.rows.append(alias(rows))
        self.nudges.append(nudge)
        return _add(found, nudge)

    def constants(self) -> dict[Tensor, Value]:
        return {} if self._twin is None else {self._twin: self._value}

    def zeros(self) -> dict[Tensor, Array]:
        return {nudge: jnp.full(nudge.shape, -0.0, nudge._value.dtype) for nudge in self.nudges}  # which keeps a -0
