"""MindSpore's type promotion, and the rules by which a kernel's operands get their dtype."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.boxes import Number, Shadowed, with_tangent
from msjax.base.dtypes import from_numpy, is_float, is_inexact, is_integer
from msjax.base.errors import Unstageable, bad_type
from msjax.base.wide_types import available, wide, widest_float

_FLOAT32 = np.dtype(np.float32)


def _default(kind: int) -> np.dtype:
    """Return what a Python bool, int, float or complex becomes. In that order, each kind beats those before it."""
    return available((np.bool_, np.int64, np.float32, np.complex64)[kind])


def _kind(dtype: np.dtype) -> int:
    return 2 if is_float(dtype) else 3 if is_inexact(dtype) else 1 if is_integer(dtype) else 0


def promote_types(first: np.dtype, second: np.dtype) -> np.dtype:
    """Return the dtype in which tensors of two dtypes meet. Any float beats any integer."""
    if first == second:
        return first
    result = wide(jnp.promote_types)(first, second)
    if is_inexact(result) and not (is_inexact(first) or is_inexact(second)):
        raise bad_type(f"no dtype holds both {from_numpy(first)} and {from_numpy(second)}. Cast one of them.")
    return result


def is_scalar(operand: Any) -> bool:
    """Whether an operand began as a Python number. Inside `jax.jit` those are weakly typed."""
    return type(operand) in (Number, bool, int, float, complex) or getattr(operand, "weak_type", False)


def result_dtype(*operands: Any) -> np.dtype:
    """Return the common dtype of arrays and numbers. A number widens only a tensor of a lower kind."""
    dtypes = [operand.dtype for operand in operands if not is_scalar(operand)]
    result = functools.reduce(promote_types, dtypes, _default(0))
    kinds = [_kind(np.dtype(getattr(x, "dtype", type(x)))) for x in operands if is_scalar(x)]
    return promote_types(result, _default(max(kinds))) if kinds and max(kinds) > _kind(result) else result


def widened(dtype: Any) -> np.dtype:
    """Return float32 for the half-precision dtypes, and any other as it is."""
    return _FLOAT32 if is_float(dtype) and np.dtype(dtype).itemsize < 4 else np.dtype(dtype)


def widen(x: Array) -> Array:
    """Return `x` in float32 if it is in half precision."""
    return x.astype(widened(x.dtype))


@dataclass(frozen=True)
class Rule:
    """How the dispatcher prepares a kernel's operands."""

    promote: bool = True  # give them one dtype
    widen: bool = False  # compute half precision in float32, and round the results once
    floating: bool = False  # integers and bools become float32
    like_first: bool = False  # the first operand alone settles the dtype
    integer_gradients: bool = True  # the kernel also runs on floats, so that integers can be differentiated
    accepts: Callable[[np.dtype], bool] | None = None
    described: str = ""  # what `accepts` allows, for the error

    def dtype_for(self, operands: Sequence[Any]) -> np.dtype:
        dtype = result_dtype(*(operands[:1] if self.like_first else operands))
        if self.accepts is not None and not self.accepts(dtype):
            raise bad_type(f"the input must be {self.described}, but has dtype {from_numpy(dtype)}. Cast it first.")
        return _FLOAT32 if self.floating and not is_inexact(dtype) else dtype


AS_IS = Rule(promote=False, integer_gradients=False)
MOVE = Rule(promote=False)
COMMON = Rule()
ARITHMETIC = Rule(widen=True)
FLOAT = Rule(widen=True, floating=True)
FLOAT_ONLY = Rule(widen=True, accepts=is_inexact, described="floating point")
FLOAT_KEPT = Rule(accepts=is_inexact, described="floating point")  # for products, where half precision stays half
INTEGER = Rule(integer_gradients=False, accepts=lambda dtype: not is_inexact(dtype), described="integer or bool")
LIKE_FIRST = Rule(widen=True, like_first=True)


def _opened(operand: Any) -> Any:
    return operand.array if isinstance(operand, (Number, Shadowed)) else operand


def _strong(result: Any) -> Array:
    """Give a weakly typed result MindSpore's default dtype, so that no Tensor promotes as a number does."""
    result = jnp.asarray(result)
    return lax.convert_element_type(result, _default(_kind(result.dtype))) if result.weak_type else result


def _kept_apart(x: Array) -> Array:
    """Hide a float from XLA's algebra, which would make `1 - p + eps` into `(1 + eps) - p`, or `log(exp(x))` into `x`.

    On a CPU loops still fuse across the barrier, so every result gets one. Elsewhere only Python numbers do.
    """
    return lax.optimization_barrier(x) if is_inexact(x.dtype) else x


def run_with_rule(
    function: Callable[..., Any], rule: Rule, operands: Sequence[Any], data: Sequence[int], on_cpu: bool
) -> Any:
    """Call `function` on arrays, with `rule` applied to the operands at the positions in `data`."""
    chosen = [operands[i] for i in data]
    highest = max((_kind(x.dtype) for x in chosen if not is_scalar(x)), default=-1)
    if any(isinstance(x, Number) and x.mixed and _kind(x.dtype) > highest for x in chosen):
        raise Unstageable("a number is an int or a float, depending on a tensor, and so would be the result's dtype")
    arrays = [x.array.astype(x.dtype) if isinstance(x, Number) else _opened(x) for x in operands]
    dtype = compute = rule.dtype_for(chosen) if rule.promote and chosen else None
    if dtype is not None:
        compute = widened(dtype) if rule.widen else dtype
    for i in data:
        arrays[i] = _strong(arrays[i]) if compute is None else lax.convert_element_type(_opened(operands[i]), compute)

        if rule.widen and is_scalar(operands[i]):
            arrays[i] = _kept_apart(arrays[i])

    shadows = {i: operands[i].shadow for i in data if rule.integer_gradients and isinstance(operands[i], Shadowed)}
    for i in [i for i in shadows if is_inexact(arrays[i].dtype)]:
        arrays[i] = shadows.pop(i).astype(arrays[i].dtype)

    def finish(result: Any, shadow: Any) -> Any:
        result = _strong(result)
        if compute is not None and result.dtype == compute:
            result = result.astype(dtype)
        if rule.widen and on_cpu:
            result = _kept_apart(result)
        if shadow is not None and is_float(shadow.dtype):
            if is_integer(result.dtype):
                return Shadowed(result, with_tangent(result.astype(widest_float()), shadow.astype(widest_float())))
            if is_float(result.dtype):
                return with_tangent(result, shadow.astype(result.dtype))
        return result

    results, twins = function(*arrays), None
    if shadows:
        floats = {i: shadows.get(i, arrays[i]).astype(widest_float()) for i in data if is_integer(arrays[i].dtype)}
        twins = function(*(floats.get(i, array) for i, array in enumerate(arrays)))
    if isinstance(results, (tuple, list)):
        return tuple(map(finish, results, twins or [None] * len(results)))
    return finish(results, twins)
