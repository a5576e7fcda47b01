"""Stores of rows that are updated in place: the replay buffer of reinforcement learning, and embedding caches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_bool, check_int, check_ints, check_shape
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import Rule
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import key_of
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros
from msjax.ops.array.masking import check_integers
from msjax.ops.seeds import Drawing
from msjax.ops.value_checks import check_values, inspected, refuse

__all__ = ["BufferAppend", "BufferGetItem", "BufferSample", "UpdateCache"]


@kernel(Rule(like_first=True), raw=("rows", "limit"))
def _set_rows(x: Array, rows: Array, updates: Array, limit: Array) -> Array:
    """Set the rows whose numbers are in [0, limit), and skip the others."""
    check_integers("indices", rows)
    rows = rows.ravel().astype(widest_int())
    chosen = jnp.where((rows >= 0) & (rows < limit.reshape(())), rows, len(x))
    return x.at[chosen].set(updates.reshape(len(rows), *x.shape[1:]), mode="drop")


class UpdateCache(Primitive):
    """Write rows of `input_x` in place, except at indices outside [0, max_num). The result is a placeholder, [0]."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor, max_num: Any) -> Tensor:
        rows, limit = inspected(indices, max_num)
        beyond = (rows >= len(input_x)) & (rows < limit)
        refuse(beyond, f"'indices' below 'max_num' must name one of the {len(input_x)} rows.", IndexError)
        write(input_x, _set_rows(input_x, indices, updates, max_num))
        return zeros((1,), input_x.dtype)


class _Ring(Primitive):
    """A buffer is a list of tensors of `capacity` rows. `count` rows are filled, and the oldest is row `head`."""

    buffer_shape: Sequence[Any]
    buffer_dtype: Sequence[Any]

    def _configure(self, capacity: int) -> None:
        self.capacity = check_int("capacity", capacity, 1)
        self._columns()

    def _columns(self) -> list[tuple[tuple[int, ...], Any]]:
        shapes, dtypes = self.buffer_shape, self.buffer_dtype
        if not 0 < len(shapes) == len(dtypes):
            raise bad_value(f"each tensor needs one shape and one dtype, but got {shapes} and {dtypes}.")
        return [(check_ints("buffer_shape", s, low=0), dtype) for s, dtype in zip(shapes, dtypes, strict=True)]

    def _check(self, name: str, tensors: Sequence[Tensor], *leading: int) -> None:
        columns = self._columns()
        if len(tensors) != len(columns):
            raise bad_value(f"'{name}' must hold {len(columns)} tensors, but holds {len(tensors)}.")
        for tensor, (shape, dtype) in zip(tensors, columns, strict=True):
            check_shape(name, tensor, (*leading, *shape))
            if tensor.dtype != dtype:
                raise bad_type(f"'{name}' holds a tensor of dtype {tensor.dtype} where {dtype} was declared. Cast it.")


@kernel()
def _advance(count: Array, head: Array, *, added: int, capacity: int) -> tuple[Array, Array, Array]:
    rows = (head + count + jnp.arange(added)) % capacity
    filled = jnp.minimum(count + added, capacity)
    return rows, filled, ((head + (count + added - filled).reshape(())) % capacity).astype(head.dtype)


class BufferAppend(_Ring):
    """Add one experience, or a batch, over the oldest ones once the buffer is full. Return the new count."""

    @prim_attr_register
    def __init__(self, capacity: int, buffer_shape: Sequence[Any], buffer_dtype: Sequence[Any]) -> None:
        self._configure(capacity)

    def __call__(self, data: Sequence[Tensor], exp: Sequence[Tensor], count: Tensor, head: Tensor) -> Tensor:
        self._check("data", data, self.capacity)
        batch = exp[0].shape[:1] if exp and exp[0].ndim == data[0].ndim else ()
        self._check("exp", exp, *batch)
        added = check_int("the number of experiences", batch[0] if batch else 1, 0, self.capacity)
        rows, filled, oldest = _advance(count, head, added=added, capacity=self.capacity)
        for store, new in zip(data, exp, strict=True):
            write(store, _set_rows(store, rows, new, self.capacity))
        write(count, filled)
        write(head, oldest)
        return filled


@kernel()
def _row_at(index: Array, count: Array, head: Array, *, capacity: int) -> Array:
    return ((head + jnp.where(index < 0, index + count, index)) % capacity).reshape(())


class BufferGetItem(_Ring):
    """Return the experience at `index`, counted from the oldest."""

    @prim_attr_register
    def __init__(self, capacity: int, buffer_shape: Sequence[Any], buffer_dtype: Sequence[Any]) -> None:
        self._configure(capacity)

    def __call__(self, data: Sequence[Tensor], count: Tensor, head: Tensor, index: Any) -> tuple[Tensor, ...]:
        self._check("data", data, self.capacity)
        place, filled = inspected(as_tensor(index), count)
        refuse((place < -filled) | (place >= filled), "'index' must be in [-count, count).", IndexError)
        row = _row_at(index, count, head, capacity=self.capacity)
        return tuple(store[row].copy() for store in data)


@kernel()
def _draw_rows(words: Array, count: Array, head: Array, *, size: int, capacity: int, unique: bool) -> Array:
    if unique:
        ranks = jax.random.uniform(key_of(words), (capacity,), widest_float())
        ages = lax.top_k(jnp.where(jnp.arange(capacity) < count, ranks, -1), size)[1]
    else:
        ages = jax.random.randint(key_of(words), (size,), 0, count)
    return (head + ages) % capacity


class BufferSample(_Ring, Drawing):
    """Draw `batch_size` of the stored experiences uniformly; with `unique`, no one twice."""

    @prim_attr_register
    def __init__(
        self, capacity: int, batch_size: int, buffer_shape: Sequence[Any], buffer_dtype: Sequence[Any], seed: int = 0,
        unique: bool = False,
    ) -> None:  # fmt: skip
        self._configure(capacity)
        self.unique = check_bool("unique", unique)
        self.batch_size = check_int("batch_size", batch_size, 1, capacity if unique else None)
        self.seed = seed
        self._stream()

    def _seeds(self) -> tuple[int, int]:
        return check_int("seed", self.seed, 0), 0

    def __call__(self, data: Sequence[Tensor], count: Tensor, head: Tensor) -> tuple[Tensor, ...]:
        self._check("data", data, self.capacity)
        least = self.batch_size if self.unique else 1
        check_values("count", count, lambda n: n >= least, f"at least {least} to draw {self.batch_size} experiences")
        key = self._next_key()
        rows = _draw_rows(key, count, head, size=self.batch_size, capacity=self.capacity, unique=self.unique)
        return tuple(store[rows] for store in data)
