"""The graph language's operators on numbers, bools, strings, containers and shapes.

They do what Python does. In compiled code they also take numbers and conditions that are known only at run time.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msjax.base import dtypes, versions
from msjax.base.checks import check_axes, check_ints, check_type
from msjax.base.errors import bad_value
from msjax.core.state import current, is_known
from msjax.core.tensor import Tensor
from msjax.ops.graph.higher_order import HyperMap, tuple_getitem, tuple_len
from msjax.transforms.control.statements import and_, callee, is_, is_in, item, not_, or_, truth
from msjax.transforms.structure import flatten

__all__ = [
    "scalar_add", "scalar_sub", "scalar_mul", "scalar_div", "scalar_floordiv", "scalar_mod", "scalar_pow",
    "scalar_uadd", "scalar_usub", "scalar_log", "scalar_max", "scalar_min",
    "scalar_eq", "scalar_ne", "scalar_lt", "scalar_le", "scalar_gt", "scalar_ge", "array_to_scalar",
    "bool_not", "bool_and", "bool_or", "bool_eq", "is_", "is_not", "isconstant", "string_eq", "string_concat",
    "tuple_setitem", "tuple_reversed", "tuple_equal", "list_getitem", "list_setitem", "list_len", "list_equal",
    "make_dict", "dict_getitem", "dict_setitem", "in_dict", "not_in_dict", "make_slice",
    "tail", "zip_operation", "hyper_add", "switch_layer", "tuple_div", "shape_mul", "reduced_shape",
]  # fmt: skip

scalar_add = string_concat = operator.add
scalar_sub = operator.sub
scalar_mul = operator.mul
scalar_floordiv = operator.floordiv
scalar_mod = operator.mod
scalar_pow = operator.pow
scalar_uadd = operator.pos
scalar_usub = operator.neg
scalar_eq = bool_eq = string_eq = tuple_equal = list_equal = operator.eq
scalar_ne = operator.ne
scalar_lt = operator.lt
scalar_le = operator.le
scalar_gt = operator.gt
scalar_ge = operator.ge
bool_not = not_
list_getitem = tuple_getitem
list_len = tuple_len
dict_getitem = operator.getitem
in_dict = is_in
make_slice = slice
hyper_add = HyperMap(operator.add)


def scalar_div(x: Any, y: Any) -> Any:
    """Return `x / y`. In 1.x the quotient of two ints is an int, rounded towards zero."""
    if versions.before("scalar_div") and all(callee(isinstance)(number, int) for number in (x, y)):
        return (x // y) + ((x % y != 0) & ((x < 0) != (y < 0)))
    return x / y


def scalar_log(x: Any) -> Any:
    """Return the natural logarithm of a number."""
    return x.log() if isinstance(x, Tensor) else math.log(x)


def scalar_max(x: Any, y: Any) -> Any:
    """Return the larger of two numbers."""
    return callee(max)(x, y)


def scalar_min(x: Any, y: Any) -> Any:
    """Return the smaller of two numbers."""
    return callee(min)(x, y)


def array_to_scalar(x: Tensor) -> Any:
    """Return the one element of a tensor as a number, through which no gradient flows."""
    if check_type("x", x, Tensor).size != 1:
        raise bad_value(f"'x' must have one element, but has shape {x.shape}.")
    if x.dtype == dtypes.bool_:
        return truth(x)
    return callee(complex if x.is_complex() else float if x.is_floating_point() else int)(x)


def bool_and(x: Any, y: Any) -> Any:
    """Whether both are true."""
    return and_(truth(x), lambda: truth(y), True)


def bool_or(x: Any, y: Any) -> Any:
    """Whether either is true."""
    return or_(truth(x), lambda: truth(y), True)


def is_not(x: Any, y: Any) -> Any:
    """Whether two values are different objects."""
    return not_(is_(x, y))


def isconstant(value: Any) -> bool:
    """Whether a value is known now, rather than only when the compiled program runs."""
    return current.scope is None or all(map(is_known, flatten(value)[0]))


def list_setitem(sequence: Sequence[Any], index: Any, value: Any) -> list[Any]:
    """Return a new list with one item replaced."""
    items = list(sequence)
    items[index] = value
    return items


def tuple_setitem(sequence: Sequence[Any], index: Any, value: Any) -> tuple[Any, ...]:
    """Return a new tuple with one item replaced."""
    return tuple(list_setitem(sequence, index, value))


def tuple_reversed(sequence: Sequence[Any]) -> tuple[Any, ...]:
    """Return the items from last to first."""
    return tuple(reversed(sequence))


def make_dict(keys: Sequence[Any], values: Sequence[Any]) -> dict[Any, Any]:
    """Return a dict that pairs each key with the value at its position."""
    if len(keys) != len(values):
        raise bad_value(f"there must be a value for each key, but got {len(keys)} keys and {len(values)} values.")
    return dict(zip(keys, values, strict=True))


def dict_setitem(mapping: Mapping[Any, Any], key: Any, value: Any) -> dict[Any, Any]:
    """Return a new dict with one key set."""
    return {**mapping, key: value}


def not_in_dict(key: Any, mapping: Mapping[Any, Any]) -> Any:
    """Whether a dict lacks a key."""
    return not_(is_in(key, mapping))


def tail(sequence: Sequence[Any]) -> Sequence[Any]:
    """Return all the items but the first."""
    return sequence[1:]


def zip_operation(*sequences: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
    """Return `zip` of the sequences as a tuple. It ends with the shortest."""
    return tuple(zip(*sequences, strict=False))


def switch_layer(index: Any, layers: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """Return the Cell or function at `index`, which may be a Tensor."""
    return item(tuple(layers), index)


def tuple_div(shape: Sequence[int], divisors: Sequence[int]) -> tuple[int, ...]:
    """Divide each size by its divisor, which must go into it evenly."""
    shape, divisors = check_ints("shape", shape), check_ints("divisors", divisors)
    if len(shape) != len(divisors) or any(not d or size % d for size, d in zip(shape, divisors, strict=True)):
        raise bad_value(f"each size needs a divisor that goes into it evenly, but got {shape} and {divisors}.")
    return tuple(map(operator.floordiv, shape, divisors))


def shape_mul(shape: Sequence[int]) -> int:
    """Return the number of elements in a shape."""
    return math.prod(check_type("shape", shape, tuple, list))


def reduced_shape(shape: Sequence[int], axis: Any) -> tuple[int, ...]:
    """Return the shape that a reduction over `axis` leaves when it keeps its axes. () means all of them."""
    axes = check_axes(axis, len(shape))
    return tuple(1 if i in axes else size for i, size in enumerate(shape))
