"""`x[index]` and `x[index] = value`, with NumPy's meaning.

An index is split into a static plan and operands. Positions are operands, so that `x[0]` and `x[1]`, or
`x[0:8]` and `x[8:16]`, share one compiled kernel.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.boxes import Number, is_traced, unbox
from msjax.base.checks import broadcasts_to, is_open
from msjax.base.errors import bad_value, named
from msjax.base.host_arrays import is_below
from msjax.base.jax_internals import max_dim, min_dim
from msjax.base.promotion import MOVE, Rule
from msjax.base.wide_types import wide, widest_int
from msjax.core.casting import astype
from msjax.core.dispatch import kernel, stack_along
from msjax.core.failure import is_deferred, refuse_if
from msjax.core.in_place import is_plain, on_host, overwrite
from msjax.core.numbers import bounds_of
from msjax.core.state import concrete, current, is_known, read, write
from msjax.core.tensor import Tensor, wrap
from msjax.core.views import as_view, strided

# One entry for each item of the index: None (a new axis), a bool, "int", "array", "..." (an empty ellipsis, which still
# separates advanced indices), or (length, step) for a slice. Ints, arrays and the starts of slices are operands.
_Plan = tuple[Any, ...]
_BOUNDS = (int, type(None))
_SMALL = 4096  # elements, which it costs nothing to copy
_INTO_FIRST = Rule(like_first=True)


def surely_below(indices: Tensor, size: int) -> bool:
    """The quick test of indices on the host: true if they are signed integers in `[0, size)`."""
    if type(values := indices._value) is not np.ndarray or indices._view is not None or current.scope is not None:
        return False
    return values.dtype.kind == "i" and is_below(values, size)


def _outside(indices: Array, low: int, size: int) -> tuple[Array, Array]:
    values = indices.astype(widest_int())
    return (values < low) | (values >= size), values


_outside_at_once = wide(jax.jit(_outside, static_argnums=(1, 2)))


def check_indices(indices: Any, size: int, name: str = "indices", *, negative: bool = True) -> bool:
    """Raise IndexError for an index outside an axis of `size`: as soon as `refuse_if` would.

    Return whether all are known to lie in `[0, size)`, so that a kernel need not look again.
    """
    if isinstance(indices, Tensor) and surely_below(indices, size):
        return True
    _check_range(indices, size, name, negative)
    return False


def _check_range(indices: Any, size: int, name: str, negative: bool) -> None:
    low = -size if negative else 0
    if isinstance(indices, Tensor):
        if dtypes.is_inexact(indices._value.dtype):
            raise named(TypeError, f"'{name}' must be integers, but has dtype {indices.dtype}.")
        if current.scope is not None or is_deferred(indices):
            bounds = bounds_of(indices)
            if not (bounds and isinstance(size, int) and low <= bounds[0] and bounds[1] < size):
                find = _outside if current.scope else _outside_at_once
                outside, shown = map(wrap, find(unbox(read(indices)), low, size))
                refuse_if(outside, IndexError, f"'{name}' must be in [{low}, {size}), but got {{value}}.", shown)
            return
        if not is_known(indices):
            return
        indices = concrete(indices, "checking indices")
    values = np.asarray(indices)
    if values.size and not low <= int(values.min()) <= int(values.max()) < size:
        wrong = values.max() if int(values.max()) >= size else values.min()
        raise named(IndexError, f"'{name}' must be in [{low}, {size}), but got {wrong}.")


def _item(item: Any) -> Any:
    """Return one item of an index as None, Ellipsis, a bool, an int, a slice, or a Tensor or array."""
    if item is None or item is Ellipsis or isinstance(item, (int, slice)):
        return item
    if isinstance(item, (np.integer, np.bool_)):
        return item.item()
    if isinstance(item, (list, tuple, range)):
        item = np.array(item, np.int64) if len(item) == 0 else Tensor(item) if current.scope else np.array(item)
    elif isinstance(item, Array):
        item = Tensor(item)
    if isinstance(item, (Tensor, np.ndarray)):
        kind = (item._value if isinstance(item, Tensor) else item).dtype.kind
        if kind == "b":
            mask = np.asarray(
                concrete(item, "indexing by a mask, which sets the shape,") if isinstance(item, Tensor) else item
            )
            return mask if mask.ndim else bool(mask)
        if kind in "iu":
            return item
    raise IndexError(f"An index is made of ints, slices, None, ..., and integer or bool tensors, but got {item!r:.80}.")


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis or isinstance(item, bool):
        return 0
    return item.ndim if isinstance(item, np.ndarray) and item.dtype.kind == "b" else 1


def _open_span(item: slice, size: Any) -> tuple[Any, Any, int]:
    """Return the lowest position, the length and the step of a slice where an export leaves a size open."""
    step = slice(0, 0, item.step).indices(0)[2]
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def place(bound: Any, default: Any) -> Any:
        if bound is None:
            return default
        bound = bound if is_open(bound) else operator.index(bound)
        return max_dim(bound + size, low) if bound < 0 else min_dim(bound, high)

    start, stop = place(item.start, low if step > 0 else high), place(item.stop, high if step > 0 else low)
    length = (max_dim(stop - start if step > 0 else start - stop, 0) + abs(step) - 1) // abs(step)
    return start if step > 0 else start + (length - 1) * step, length, step


def _parse(shape: Sequence[int], index: Any) -> tuple[_Plan, list[Any]]:
    items = [_item(item) for item in (index if isinstance(index, tuple) else (index,))]
    spare = len(shape) - sum(map(_axes_used, items))
    ellipses = sum(item is Ellipsis for item in items)
    if spare < 0 or ellipses > 1:
        problem = "has more than one ellipsis" if ellipses > 1 else f"uses {len(shape) - spare} axes"
        raise IndexError(f"The index {problem}, but the tensor has shape {tuple(shape)}.")
    plan: list[Any] = []
    operands: list[Any] = []
    axis = 0
    for item in items if ellipses else [*items, Ellipsis]:
        if item is None or isinstance(item, bool):
            plan.append(item)
        elif item is Ellipsis:
            plan += [(size, 1) for size in shape[axis : axis + spare]] or ["..."]
            operands += [None] * spare
            axis += spare
        elif isinstance(item, slice) and item.start is item.stop is item.step is None:
            plan.append((shape[axis], 1))
            operands.append(None)
        elif isinstance(item, slice) and is_open(shape[axis], item.start, item.stop):
            first, length, step = _open_span(item, shape[axis])
            plan.append((length, step))
            operands.append(wrap(jnp.asarray(first)) if is_open(first) else first)
        elif isinstance(item, slice):
            span = range(*item.indices(shape[axis]))
            plan.append((len(span), span.step if len(span) > 1 else 1))
            operands.append(None if len(span) in (0, shape[axis]) else min(span[0], span[-1]))
        elif isinstance(item, np.ndarray) and item.dtype.kind == "b":
            if item.shape != tuple(shape[axis : axis + item.ndim]):
                raise IndexError(f"A mask of shape {item.shape} does not fit axis {axis} of shape {tuple(shape)}.")
            plan += ["array"] * item.ndim
            operands += item.nonzero()
        elif isinstance(item, Tensor) and isinstance(item._value, Number):  # a Python int, to the code that made it
            check_indices(item, shape[axis], f"the index of axis {axis}")
            plan.append("int")
            operands.append(wrap(unbox(read(item)) % shape[axis]))
        elif isinstance(item, int):
            if not -shape[axis] <= item < shape[axis]:
                raise IndexError(f"The index {item} is out of range for axis {axis}, of size {shape[axis]}.")
            plan.append("int")
            position = operator.index(item) + (shape[axis] if item < 0 else 0)
            operands.append(position if isinstance(position, int) else wrap(jnp.asarray(position)))  # an open size
        else:
            check_indices(item, shape[axis], f"the index of axis {axis}")
            plan.append("array")
            operands.append(item)
        axis += _axes_used(item)
    shapes = [operand.shape for operand in operands if hasattr(operand, "shape")]
    if len(shapes) > 1:
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise IndexError(f"The tensors in an index must broadcast together, but have shapes {shapes}.") from None
    return tuple(plan), operands


def _window(x: Array, positions: Sequence[Any], plan: _Plan) -> tuple[list[Any], Array, Array, tuple[Any, ...]]:
    """Return where the block that the index touches starts, the block, it with an axis for each bool, and its index.

    A bool is an advanced index into a new axis. JAX's own reading of one differs from NumPy's beside other indices.
    """
    starts, sizes, padded = [], [], []
    within: list[Any] = []
    operands = iter(zip(positions, x.shape, strict=True))
    for entry in plan:
        if isinstance(entry, bool):
            padded.append(1)
            within.append(np.zeros(int(entry), np.int32))
            continue
        if entry is None or entry == "...":
            within.append(entry and Ellipsis)
            continue
        position, size = next(operands)
        if entry == "array":
            start, inner = None, position
        elif entry == "int":
            start, size, inner = position, 1, 0
        else:
            length, step = entry
            start, size, inner = position, max_dim((length - 1) * abs(step) + 1, 0), slice(None, None, step)
        starts.append(jnp.asarray(0 if start is None else start, widest_int()))
        sizes.append(size)
        padded.append(size)
        within.append(inner)
    block = lax.dynamic_slice(x, starts, sizes, allow_negative_indices=False)
    return starts, block, block.reshape(padded), tuple(within)


@kernel(MOVE, raw="positions")
def _get(x: Array, *positions: Any, plan: _Plan) -> Array:
    _, _, block, within = _window(x, positions, plan)
    if "array" in plan:
        return block.at[within].get(mode="clip")
    if any(isinstance(entry, bool) or (isinstance(entry, tuple) and entry[1] != 1) for entry in plan):
        return block[within]
    return block.reshape([entry[0] if entry else 1 for entry in plan if not isinstance(entry, str)])


@kernel(_INTO_FIRST, raw="positions")
def _set(x: Array, value: Array, *positions: Any, plan: _Plan) -> Array:
    starts, block, padded, within = _window(x, positions, plan)
    value = _fitted(value, padded[within].shape)
    if any(
        entry == "array" or isinstance(entry, bool) or (isinstance(entry, tuple) and entry[1] != 1) for entry in plan
    ):
        value = padded.at[within].set(value, mode="drop")
    return lax.dynamic_update_slice(x, value.reshape(block.shape), starts, allow_negative_indices=False)


@kernel(_INTO_FIRST, raw="mask")
def _set_where(x: Array, value: Array, mask: Array) -> Array:
    rest = x.shape[mask.ndim :]
    return jnp.where(mask.reshape(mask.shape + (1,) * len(rest)), _fitted(value, rest), x)


def _fitted(value: Array, shape: tuple[int, ...]) -> Array:
    given = value.shape
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    if not broadcasts_to(value.shape, shape):
        raise bad_value(f"a value of shape {given} cannot be assigned to a selection of shape {shape}.")
    return jnp.broadcast_to(value, shape)


def _basic(index: Any) -> tuple[Any, ...] | None:
    """Return an index of only Python's ints, slices of them, None and one ellipsis, as a tuple with that ellipsis."""
    ellipsis: tuple[Any, ...] = (...,)
    for item in (items := index if type(index) is tuple else (index,)):
        if type(item) is slice:
            if type(item.start) not in _BOUNDS or type(item.stop) not in _BOUNDS or type(item.step) not in _BOUNDS:
                return None
        elif item is ...:
            ellipsis = ()
        elif type(item) not in _BOUNDS:
            return None
    return items + ellipsis


def _as_basic(item: Any) -> Any:
    if isinstance(item, slice):
        return slice(*(None if x is None else operator.index(x) for x in (item.start, item.stop, item.step)))
    return item if item is None or item is ... or isinstance(item, bool) else operator.index(item)


def _in_numpy(array: np.ndarray, shape: tuple[int, ...], index: tuple[Any, ...]) -> np.ndarray:
    return array[tuple([None if item is True else item for item in index])]


@strided(_in_numpy)
def _select(x: Tensor, index: Any) -> Tensor:
    plan, positions = _parse(x.shape, index)
    return _get(x, *positions, plan=plan)


def _for_numpy(index: Any) -> Any:
    """Return an index with arrays for its Tensors, or None unless NumPy can read it where it lies."""
    items = []
    for item in index if type(index) is tuple else (index,):
        if isinstance(item, Tensor) and ((item := on_host(item)) is None or item.dtype.kind not in "biu"):
            return None
        items.append(item)
    return tuple(items)


def _picked(array: np.ndarray, index: tuple[Any, ...]) -> np.ndarray:
    """NumPy takes whole rows several times quicker through these two methods."""
    rows = index[0]
    if len(index) > 1 or type(rows) is not np.ndarray or array.ndim < 2 or not array.flags.c_contiguous:
        return array[index]
    if rows.dtype.kind == "b":
        return array.compress(rows, 0) if rows.shape == array.shape[:1] else array[rows]
    return array.take(rows, 0) if rows.dtype.kind == "i" else array[rows]


def getitem(x: Tensor, index: Any) -> Tensor:
    """Return `x[index]`: a view for ints, slices and new axes, and otherwise a copy."""
    basic = _basic(index)
    if is_plain(x) and (array := on_host(x)) is not None and (given := basic or _for_numpy(index)) is not None:
        try:
            if basic is not None:
                part = array[basic]
                if type(part) is not np.ndarray or (array.size > _SMALL and part.size * 8 < array.size):
                    part = np.array(part)  # a small part would keep the whole from being written in place
                return as_view(wrap(part), _select, x, basic)
            if any(type(item) is list or getattr(item, "ndim", 0) for item in given):
                return wrap(np.asarray(_picked(array, given)))
        except (IndexError, ValueError, TypeError):
            pass  # the kernel's way explains what is wrong
    if x.dtype is dtypes.string:
        return Tensor(x.asnumpy()[index])
    result = _select(x, index)
    if current.graph is not None:
        return result
    if basic is None:  # tensors of rank 0 act as ints, at their present values
        items = [_item(item) for item in (index if isinstance(index, tuple) else (index,))]
        if any(item is False or getattr(item, "ndim", 0) or is_traced(item) for item in items):
            return result
        basic = (*map(_as_basic, items), *(() if any(item is ... for item in items) else (...,)))
    return as_view(result, _select, x, basic)


def _set_on_host(x: Tensor, index: Any, value: Any) -> bool:
    """Assign in place if NumPy can, and say whether it did."""
    if type(value) in (bool, int, float) and is_plain(x) and x._value.dtype.kind not in "US":
        value = Tensor(value, x.dtype) if type(value) is not float or x.is_floating_point() else value
    if not (isinstance(value, Tensor) and x._view is None and is_plain(x, value)):
        return False
    values, given = on_host(astype(value, x.dtype)), _basic(index) or _for_numpy(index)
    if values is None or given is None:
        return False
    try:
        return overwrite(x, lambda array: array.__setitem__(given, values))
    except (IndexError, ValueError, TypeError):
        return False


def setitem(x: Tensor, index: Any, value: Any) -> None:
    """Do `x[index] = value`, casting the value to the dtype of `x`."""
    if isinstance(value, (list, tuple, np.ndarray)):
        value = _stacked(value, x.dtype) if isinstance(value, (list, tuple)) else Tensor(value)
    if _set_on_host(x, index, value):
        return
    if isinstance(index, Tensor) and index.dtype is dtypes.bool_ and index.shape == x.shape[: index.ndim]:
        shape = getattr(value, "shape", ())
        # One value for every selected place needs no count of them, so it compiles.
        if all(size == 1 for size in shape[: max(len(shape) - (x.ndim - index.ndim), 0)]):
            write(x, _set_where(x, value, index))
            return
    plan, positions = _parse(x.shape, index)
    write(x, _set(x, value, *positions, plan=plan))


def _stacked(items: Sequence[Any], dtype: dtypes.Type) -> Tensor:
    """Return a sequence as a Tensor. Gradients reach the Tensors among its items."""
    if not any(isinstance(item, Tensor) for item in items):
        return Tensor(items, dtype)
    return stack_along(*(astype(item, dtype) for item in items), axis=0)
