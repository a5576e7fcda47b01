"""How the rule of an optimizer, written on arrays, becomes one kernel that updates Parameters in place."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_rank, check_shape, check_type
from msjax.base.dtypes import is_inexact
from msjax.base.errors import bad_value
from msjax.base.promotion import LIKE_FIRST, result_dtype, widened
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.row_gradients import has_rows, merged
from msjax.core.state import write
from msjax.core.tensor import Tensor

Step = Callable[..., tuple[Array, ...]]


class UpdateRule:
    """A function from `(*state, grad, *scalars)` to the new state, called on Tensors to write that state.

    The work is done in float32 at least, and each piece of state keeps its own dtype.
    """

    def __init__(self, function: Step) -> None:
        self.function = function
        parameters = inspect.signature(function).parameters.values()
        self.names = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        self.count = self.names.index("grad")

        @functools.wraps(function)
        def dense(*operands: Array, **attributes: Any) -> tuple[Array, ...]:
            for name, operand in zip(self.names[: self.count + 1], operands, strict=False):
                check_shape(name, operand, operands[0].shape)
            with jax.disable_jit():  # or each operator in the rule would be traced apart, for every shape of weight
                return self.on_arrays(*operands, **attributes)

        self.kernel = kernel(raw=self.names)(dense)

    def on_arrays(self, *operands: Array, **attributes: Any) -> tuple[Array, ...]:
        state = operands[: self.count]
        dtype = result_dtype(*state)
        dtype = widened(dtype) if is_inexact(dtype) else widest_float()
        values = [None if x is None else jnp.asarray(x, dtype) for x in operands]
        for i, value in enumerate(values):
            if i > self.count and value is not None:
                if value.size != 1:
                    raise bad_value(f"'{self.names[i]}' must be one number, but has shape {value.shape}.")
                values[i] = value.reshape(())
        results = self.function(*values, **attributes)
        return tuple(new.astype(old.dtype) for new, old in zip(results, state, strict=True))

    def _apply(self, step: Callable[..., Any], operands: tuple[Any, ...], **attributes: Any) -> tuple[Tensor, ...]:
        for name, operand in zip(self.names[: self.count + 1], operands, strict=False):
            check_type(name, operand, Tensor)
        results = step(*operands, **attributes)
        for target, result in zip(operands, results, strict=False):
            write(target, result)
        return results

    def __call__(self, *operands: Any, **attributes: Any) -> tuple[Tensor, ...]:
        return self._apply(self.kernel, operands, **attributes)

    def on_rows(self, indices: Tensor, *operands: Any, **attributes: Any) -> tuple[Tensor, ...]:
        """Update only the rows at `indices`, for which the gradient has a row each. Repeated ones are summed."""
        check_rows(indices, operands[0])
        return self._at(indices, operands, attributes)

    def _at(self, indices: Tensor, operands: tuple[Any, ...], attributes: dict[str, Any]) -> tuple[Tensor, ...]:
        step = functools.partial(_sparse_update, indices)
        return self._apply(step, operands, rule=self, settings=tuple(attributes.items()))

    def lazily(self, *operands: Any, **attributes: Any) -> None:
        """Update only the rows of a table that a batch used: those that the gradient names, or where it is not zero."""
        state, (grad, *scalars) = operands[: self.count], operands[self.count :]
        if has_rows(grad):
            self._at(grad.rows, (*state, grad.values_of_rows, *scalars), attributes)
            return
        for old, new in zip(state, self.kernel(*operands, **attributes), strict=True):
            write(old, in_used_rows(new, old, grad))


@kernel(LIKE_FIRST, raw="grad")
def in_used_rows(new: Array, old: Array, grad: Array) -> Array:
    """Return `new` in the rows that have a gradient, and `old` in the others."""
    return jnp.where((grad != 0).any(tuple(range(1, grad.ndim)), keepdims=True), new, old)


def check_rows(indices: Tensor, var: Tensor) -> None:
    check_rank("var", check_type("var", var, Tensor), at_least=1)
    check_rank("indices", check_type("indices", indices, Tensor), 1)
    check_indices(indices, var.shape[0], negative=False)


@kernel(raw=("indices", "operands"))
def _sparse_update(indices: Array, *operands: Array, rule: UpdateRule, settings: tuple[Any, ...]) -> tuple[Array, ...]:
    state, (grad, *scalars) = operands[: rule.count], operands[rule.count :]
    for name, array in zip(rule.names, state, strict=False):
        check_shape(name, array, state[0].shape)
    check_shape("grad", grad, indices.shape + state[0].shape[1:])
    if not indices.size:
        return state
    beyond = len(state[0])
    indices = jnp.where(indices < 0, beyond, indices.astype(widest_int()))
    rows, summed = merged(indices, grad, beyond)
    updated = rule.on_arrays(*(array.at[rows].get(mode="clip") for array in state), summed, *scalars, **dict(settings))
    return tuple(array.at[rows].set(new, mode="drop") for array, new in zip(state, updated, strict=True))


class Locking(Primitive):
    """The base of the updates whose only attribute is `use_locking`. It has no effect: no update is ever half done."""

    @prim_attr_register
    def __init__(self, use_locking: bool = False) -> None:
        self.use_locking = check_bool("use_locking", use_locking)


class LockingNesterov(Primitive):
    """The base of the updates that may look ahead along their momentum."""

    @prim_attr_register
    def __init__(self, use_locking: bool = False, use_nesterov: bool = False) -> None:
        self.use_locking = check_bool("use_locking", use_locking)
        self.use_nesterov = check_bool("use_nesterov", use_nesterov)
