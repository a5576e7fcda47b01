"""The operators with which a MindIR graph computes on numbers and tuples, such as the sizes of an open shape."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax.numpy as jnp

from msjax import ops
from msjax.base import dtypes
from msjax.base.boxes import Number
from msjax.base.jax_internals import max_dim, min_dim
from msjax.base.wide_types import widest_int
from msjax.core.tensor import Tensor, alias, wrap
from msjax.exporting.mindir.functions import SEQUENCES
from msjax.ops.array.sizes import is_open
from msjax.transforms.control import statements
from msjax.transforms.control.branching import choose

_LONGEST = 1_000_000  # items that one operator may make
_RAISED = {x.__name__: x for x in (ValueError, TypeError, IndexError, KeyError, RuntimeError, AssertionError)}


def _number(value: Any) -> Any:
    """Python would also multiply a tuple or a text, to any length."""
    if isinstance(value, (tuple, list, str, dict)) or (isinstance(value, int) and abs(value) > 2**64):
        raise TypeError(f"It takes numbers of at most 64 bits, but got a {type(value).__name__}.")
    return value


def as_number(value: Any) -> Any:
    """While a graph is exported again, a size may be open. As an operand, it is a number known only at run time."""
    return wrap(Number(jnp.asarray(value, widest_int()))) if is_open(value) else value


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*values: Any) -> Any:
        if not is_open(*values):
            return function(*map(_number, values))
        is_size = function not in _FRACTIONAL and all(isinstance(x, int) or is_open(x) for x in values)
        return _ON_SIZES.get(function, function)(*values) if is_size else function(*map(as_number, values))

    return apply


def _checked_length(length: int) -> int:
    if length > _LONGEST:
        raise ValueError(f"It would make {length} items, and the most is {_LONGEST}.")
    return length


def _power(x: Any, y: Any) -> Any:
    if isinstance(x, int) and isinstance(y, int) and abs(x) > 1 and y > 64:
        raise ValueError(f"{x} to the power of {y} has more than 64 bits.")
    return x**y


def _item(sequence: Sequence[Any], index: Any) -> Any:
    return choose(sequence, index) if isinstance(index, Tensor) else sequence[index]


def _joined(first: Sequence[Any], second: Sequence[Any]) -> Any:
    _checked_length(len(first) + len(second))
    return (list if isinstance(first, list) else tuple)([*first, *second])


def _repeated(sequence: Any, times: Any) -> Any:
    _checked_length(len(sequence) * operator.index(times))
    return sequence * operator.index(times)


def _range(*bounds: Any) -> tuple[int, ...]:
    _checked_length(len(numbers := range(*bounds)))
    return tuple(numbers)


def _to_tensor(items: Sequence[Any], dtype: Any = None) -> Tensor:
    if all(isinstance(item, (int, float)) for item in items):
        return Tensor(list(items), dtype)
    return ops.stack([ops.scalar_to_tensor(as_number(item), dtype or dtypes.int64) for item in items])


def _to_numbers(x: Tensor) -> list[Any]:
    _checked_length(x.size)
    return list(x.reshape(-1).tolist())


def _raise(kind: Any = "", *parts: Any) -> NoReturn:
    statements.raising()
    raise _RAISED.get(kind, RuntimeError)(*parts[:1])


def _text(*parts: Any) -> str:
    return "".join(x if isinstance(x, str) else "..." if isinstance(x, Tensor) else repr(x) for x in parts)[:_LONGEST]


_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "ScalarAdd": operator.add, "ScalarSub": operator.sub, "ScalarMul": operator.mul, "ScalarDiv": operator.truediv,
    "ScalarFloorDiv": operator.floordiv, "ScalarFloordiv": operator.floordiv, "ScalarMod": operator.mod,
    "ScalarPow": _power, "ScalarUadd": operator.pos, "ScalarUsub": operator.neg, "ScalarLog": ops.scalar_log,
    "ScalarEq": operator.eq, "ScalarNe": operator.ne, "ScalarLt": operator.lt, "ScalarLe": operator.le,
    "ScalarGt": operator.gt, "ScalarGe": operator.ge, "ScalarMax": ops.scalar_max, "ScalarMin": ops.scalar_min,
    "ScalarBool": statements.truth, "BoolNot": statements.not_, "bool_not": statements.not_, "bool_and": ops.bool_and,
    "bool_or": ops.bool_or, "bool_eq": operator.eq, "bit_and": operator.and_, "bit_or": operator.or_,
}  # fmt: skip
_FRACTIONAL = (operator.truediv, ops.scalar_log)
_ON_SIZES: dict[Any, Callable[..., Any]] = {ops.scalar_max: max_dim, ops.scalar_min: min_dim}
_BEFORE_2_1 = {f"scalar_{name[6:].lower()}": x for name, x in _ON_NUMBERS.items() if name.startswith("Scalar")}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _on_numbers(function) for name, function in (_ON_NUMBERS | _BEFORE_2_1).items()},
    **{name: (lambda *items: list(items)) if "ist" in name else (lambda *items: items) for name in SEQUENCES},
    **dict.fromkeys(("TupleGetItem", "tuple_getitem", "ListGetItem", "list_getitem", "RealTupleGetItem"), _item),
    **dict.fromkeys(("tuple_equal", "list_equal", "string_eq"), operator.eq),
    **dict.fromkeys(("tuple_lt", "list_lt"), operator.lt),
    **dict.fromkeys(("tuple_le", "list_le"), operator.le),
    **dict.fromkeys(("tuple_greater_than", "list_greater_than"), operator.gt),
    **dict.fromkeys(("tuple_greater_equal", "list_greater_equal"), operator.ge),
    **dict.fromkeys(("TupleToTensor", "ListToTensor"), _to_tensor),
    **dict.fromkeys(("sequence_len", "tuple_len", "list_len"), lambda items: len(items)),
    **dict.fromkeys(("Load", "TensorMove"), lambda x: alias(x) if isinstance(x, Tensor) else x),
    **dict.fromkeys(("StopGradient", "stop_gradient"), ops.stop_gradient),
    **dict.fromkeys(("identity", "mutable"), lambda x, *flags: x),
    "RealMakeTuple": lambda *items: items,
    "tuple_setitem": ops.tuple_setitem,
    "list_setitem": ops.list_setitem,
    "ListAppend": lambda items, item: _joined(list(items), [item]),
    "ListInsert": lambda items, index, item: _joined([*items[:index], item], items[index:]),
    "ListToTuple": lambda items: tuple(items),
    "TupleToList": lambda items: list(items),
    "SequenceAdd": _joined,
    "SequenceMul": _repeated,
    "SequenceSlice": lambda items, start, stop, step: items[start:stop:step],
    "SequenceCount": lambda items, item: items.count(item),
    "SequenceIndex": lambda items, item, *bounds: items.index(item, *bounds),
    "SequenceMax": lambda items: statements.callee(builtins.max)(items),
    "SequenceMin": lambda items: statements.callee(builtins.min)(items),
    "SequenceAddN": ops.addn,
    "InSequence": statements.is_in,
    "make_range": _range,
    "make_dict": ops.make_dict,
    "dict_getitem": ops.dict_getitem,
    "shape_mul": lambda shape: math.prod(map(_number, shape)),
    "TensorToScalar": ops.array_to_scalar,
    "TensorToList": _to_numbers,
    "TensorToTuple": lambda x: tuple(_to_numbers(x)),
    "JoinedStr": _text,
    "raise": _raise,
    "Print": ops.print_,
}
