"""Gradients of tables that remember the rows which were looked up, so that a step's cost follows the batch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.boxes import is_traced
from msjax.base.jax_internals import eval_context
from msjax.base.promotion import widen
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import kernel
from msjax.core.state import current, read, setting
from msjax.core.tensor import Tensor, wrap


@kernel()
def _dense(rows: Array, values: Array, *, length: int) -> Array:
    return jnp.zeros((length, *values.shape[1:]), values.dtype).at[rows].add(values, mode="drop")


class RowGradient(Tensor):
    """A Tensor that is zero but for the `values` that add up at `rows`. A row past the end is dropped.

    Its array is made when something first reads it. A compiled program drops that work if nothing does.
    """

    _made: Any = None

    def __init__(self, rows: Tensor, values: Tensor, length: int) -> None:
        self.rows, self.values_of_rows, self.length, self._scope = rows, values, length, current.scope
        if current.scope is not None or current.tape is not None or is_traced(values._value):
            dense = setting(precision=None).run(_dense, rows, values, length=length)
            self._value = self._made = dense._value
            self._slot = dense._slot

    @functools.cached_property
    def _value(self) -> Any:  # type: ignore[override]
        with eval_context():
            eagerly = setting(scope=None, tape=None, precision=None)
            self._made = eagerly.run(_dense, self.rows, self.values_of_rows, length=self.length)._value
        return self._made

    @property
    def shape(self) -> tuple[int, ...]:
        return self._value.shape if "_value" in vars(self) else (self.length, *self.values_of_rows.shape[1:])

    @property
    def dtype(self) -> dtypes.Type:
        return super().dtype if "_value" in vars(self) else self.values_of_rows.dtype

    def _extras(self) -> dict[str, Any]:
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap(read(self)).__reduce__()


def has_rows(gradient: Any) -> bool:
    """Whether a gradient is still what its rows say, here and now."""
    if type(gradient) is not RowGradient or "rows" not in vars(gradient):
        return False
    return gradient._scope is current.scope and vars(gradient).get("_value") is gradient._made


def packed(gradient: Any) -> Any:
    """Return a gradient in the form in which its rows enter or leave a compiled call."""
    return _Packed((gradient.rows, gradient.values_of_rows, gradient.length)) if has_rows(gradient) else gradient


def is_packed(value: Any) -> bool:
    return type(value) is _Packed


def unpacked(gradient: Any) -> Any:
    return RowGradient(*gradient) if is_packed(gradient) else gradient


class _Packed(tuple[Any, ...]):
    __slots__ = ()


@kernel()
def _flattened(*pairs: Array, shape: tuple[int, ...], dtype: Any) -> tuple[Array, Array]:
    rows = jnp.concatenate([x.reshape(-1).astype(widest_int()) for x in pairs[::2]])
    values = [x.reshape(places.size, *shape[1:]) for places, x in zip(pairs[::2], pairs[1::2], strict=True)]
    return jnp.where(rows < 0, shape[0], rows), jnp.concatenate([x.astype(dtype) for x in values])


def gathered(pairs: Sequence[tuple[Tensor, Tensor]], table: Any) -> RowGradient:
    """Return the gradient of a table from pairs of indices and the gradients of the rows that they took."""
    operands = [x for pair in pairs for x in pair]
    rows, values = _flattened(*operands, shape=table.shape, dtype=table.dtype)
    return RowGradient(rows, values, table.shape[0])


def merged(rows: Array, values: Array, length: int) -> tuple[Array, Array]:
    """Sum repeated rows, in float32 at least. The places left over name the row past the end."""
    distinct, places = jnp.unique(rows, return_inverse=True, size=rows.size, fill_value=length)
    return distinct, jax.ops.segment_sum(widen(values), places, rows.size)


def is_row_sparse(parameter: Tensor) -> bool:
    """Whether MindSpore's gradient would list only the rows that a batch uses."""
    return bool(vars(parameter).get("_row_sparse"))


def look_up(table: Tensor, rows: Tensor, take: Callable[[Tensor], Tensor]) -> Tensor:
    """Return `take(table)`, which reads these rows. The gradient of a Parameter then remembers them."""
    if not (table._is_state and table.is_floating_point()):
        return take(table)
    vars(table)["_row_sparse"] = True
    if (scope := current.scope) is not None:
        tap = scope.taps.get(table)
        return take(table) if tap is None or table in scope.writes else tap(rows, take)
    if (tape := current.tape) is None or not tape.follows([table._slot]):
        return take(table)
    found, rows = setting(tape=None).run(take, table), wrap(read(rows))
    like = jax.ShapeDtypeStruct(table.shape, table._value.dtype)
    tape.record([table._slot], [found], lambda cotangents, _: [gathered([(rows, cotangents[0])], like)])  # type: ignore[list-item]
    return found
