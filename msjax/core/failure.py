"""Checks inside compiled code, and on a GPU.

There are two kinds. `fail_if` gives a call up, so that it is repeated eagerly, and the program must then leave its
inputs whole. `refuse_if` only records an error, which is raised once the program has run.
"""

from __future__ import annotations

import atexit
import functools
import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.boxes import is_traced, unbox
from msjax.base.dtypes import is_inexact
from msjax.base.errors import named
from msjax.base.jax_internals import is_top_level
from msjax.base.wide_types import wide
from msjax.core.state import current, is_known, raise_pending, read, write
from msjax.core.tensor import Tensor, wrap
from msjax.runtime import devices
from msjax.runtime.callbacks import call_back

# By a code that follows from the text alone, so that a program is the same in every run and on every rank.
_errors: dict[int, tuple[type[Exception], str]] = {}
_VALUE = "{value}"
_FOUND_LATE = "The GPU found this after the call. To raise at the call, use set_context(pynative_synchronize=True)."


def is_deferred(tensor: Tensor) -> bool:
    """Whether an eager check of a tensor's values runs on its device, which reading them would leave waiting."""
    return devices.defers_checks() and current.scope is None and is_top_level() and not is_traced(read(tensor))


def _code(kind: type[Exception], text: str) -> int:
    code = zlib.crc32(f"{kind.__name__}{text}".encode()) >> 1 | 1
    _errors[code] = kind, text
    return code


def refuse_if(condition: Tensor, kind: type[Exception], message: str, values: Tensor | None = None) -> None:
    """Raise if any element of `condition` is true: now, or on a GPU or in compiled code once the device has run.

    With `values`, integers of the same shape, "{value}" in the message stands for one where it is true.
    """
    if (scope := current.scope) is None and not is_deferred(condition):
        if is_known(condition) and (wrong := condition.asnumpy()).any():
            raise named(kind, message if values is None else message.replace(_VALUE, str(values.asnumpy()[wrong][0])))
        return
    wrong, shown = unbox(read(condition)), 0 if values is None else unbox(read(values))
    if scope is None:
        record = _first_note(wrong, shown, _code(kind, f"{named(kind, message)} {_FOUND_LATE}"))
        record.copy_to_host_async()
        raise_soon(record, False)
        return
    compilation = scope.compilation
    if compilation.catching and not compilation.in_backward:  # the user's handler must see the exception
        fail_if(jnp.any(wrong))
        return
    code = _code(kind, f"{named(kind, message)} The compiled call ran to its end, so its writes stand.")
    if compilation.in_backward:  # which cannot write state
        compilation.calls_back = True
        record = _noted(jnp.zeros(2, int), wrong, shown, code)
        lax.cond(record[0] != 0, lambda: call_back(raise_recorded, None, record), lambda: None)
    else:
        write(compilation.refused, wrap(_noted(read(compilation.refused), wrong, shown, code)))


@jax.jit
def _noted(record: Array, wrong: Array, values: Array, code: Array) -> Array:
    """Return the pair of an error's code and value. The first error stays."""
    lowest = jnp.iinfo(record.dtype).min
    value = jnp.where(wrong, jnp.asarray(values).astype(record.dtype), lowest).max(initial=lowest)
    return jnp.where((record[0] == 0) & jnp.any(wrong), jnp.stack([code, value]).astype(record.dtype), record)


@wide
@functools.partial(jax.jit, static_argnums=2)
def _first_note(wrong: Array, values: Array, code: int) -> Array:
    return _noted(jnp.zeros(2, int), wrong, values, code)


def merged_over(record: Any, axis_name: str) -> Array:
    """Return one record for all the examples of a mapped axis."""
    code = lax.pmax(record[0], axis_name)
    return jnp.stack([code, lax.pmax(jnp.where(record[0] == code, record[1], jnp.iinfo(record.dtype).min), axis_name)])


def poisoned(array: Array, record: Any) -> Array:
    """Where nothing can be raised, spoil a result as JAX does for a bad index: with NaN, or the lowest integer."""
    if is_inexact(array.dtype):
        return array * jnp.where(record[0] == 0, 1, jnp.nan).astype(array.dtype)  # which reaches gradients too
    return array if array.dtype == bool else jnp.where(record[0] == 0, array, jnp.iinfo(array.dtype).min)


def raise_recorded(record: Any) -> None:
    """Raise the error that a program recorded, if it did."""
    code, value = np.asarray(record).tolist()
    if code:
        kind, text = _errors[code]
        raise kind(text.replace(_VALUE, str(value)))


def raise_soon(record: Array, waits: bool) -> None:
    """Raise a recorded error now if that `waits`, and otherwise once the device has it, or at the next read."""
    current.pending += ((record, raise_recorded),)
    raise_pending(waits)


atexit.register(raise_pending)


def fail_if(condition: Any) -> None:
    """Where `condition` holds, give the compiled call up. It is then run eagerly, and does what Python would."""
    assert current.scope is not None, "this runs only while tracing"
    failed = current.scope.compilation.failed
    write(failed, wrap(jnp.logical_or(unbox(read(failed)), condition)))
