"""`mindspore._checkparam`: the checks of arguments that users' layers and optimizers borrow.

Each returns the value. `prim_name` is the caller, for the message. In 1.8 they are members of `Validator` and `Rel`.
"""

from __future__ import annotations

import enum
import functools
import inspect
import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from msjax.base import checks, dtypes

Name = str | None


class Rel(enum.IntEnum):
    """A comparison, or which ends of a range are included."""

    EQ, NE, LT, LE, GT, GE, INC_NEITHER, INC_LEFT, INC_RIGHT, INC_BOTH, IN, NOT_IN = range(1, 13)


EQ, NE, LT, LE, GT, GE, INC_NEITHER, INC_LEFT, INC_RIGHT, INC_BOTH, IN, NOT_IN = Rel

_RELATIONS: dict[int, tuple[str, Callable[[Any, Any], bool]]] = {
    EQ: ("equal to", operator.eq),
    NE: ("other than", operator.ne),
    LT: ("below", operator.lt),
    LE: ("at most", operator.le),
    GT: ("above", operator.gt),
    GE: ("at least", operator.ge),
    IN: ("one of", lambda value, items: value in items),
    NOT_IN: ("none of", lambda value, items: value not in items),
}
_ENDS: dict[int, tuple[int, int]] = {INC_NEITHER: (GT, LT), INC_LEFT: (GE, LT), INC_RIGHT: (GT, LE), INC_BOTH: (GE, LE)}


def _message(arg_name: Name, wanted: str, value: Any, prim_name: Name) -> str:
    caller, subject = f"For '{prim_name}', " if prim_name else "", f"'{arg_name}'" if arg_name else "the value"
    return f"{caller}{subject} must be {wanted}, but got {value!r:.80}."


def check(
    arg_name: Name, arg_value: Any, value_name: Name, value: Any, rel: int = EQ, prim_name: Name = None,
    excp_cls: type[Exception] = ValueError,
) -> Any:  # fmt: skip
    words, holds = _RELATIONS[rel]
    if not holds(arg_value, value):
        raise excp_cls(
            _message(arg_name, f"{words} {value_name or ''} {value}".replace("  ", " "), arg_value, prim_name)
        )
    return arg_value


def check_value_type(arg_name: Name, arg_value: Any, valid_types: Any, prim_name: Name = None) -> Any:
    types = (valid_types,) if isinstance(valid_types, type) else tuple(valid_types)
    if not isinstance(arg_value, types) or (isinstance(arg_value, bool) and bool not in types):
        raise TypeError(_message(arg_name, " or ".join(kind.__name__ for kind in types), arg_value, prim_name))
    return arg_value


def check_isinstance(arg_name: Name, arg_value: Any, classes: Any) -> Any:
    if not isinstance(arg_value, classes):
        raise ValueError(_message(arg_name, f"an instance of {classes}", arg_value, None))
    return arg_value


def check_type_name(arg_name: Name, arg_type: Any, valid_types: Any, prim_name: Name) -> Any:
    types = valid_types if isinstance(valid_types, Collection) else [valid_types]
    return check(arg_name, arg_type, None, types, IN, prim_name, TypeError)


def check_bool(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> bool:
    return check_value_type(arg_name, arg_value, bool, prim_name)


def check_string(arg_value: Any, valid_values: Collection[str], arg_name: Name = None, prim_name: Name = None) -> str:
    return check(arg_name, arg_value, None, valid_values, IN, prim_name)


def check_number(arg_name: Name, arg_value: Any, value: Any, rel: int, prim_name: Name) -> Any:
    return check(arg_name, arg_value, None, value, rel, prim_name)


def check_is_number(arg_value: Any, arg_type: Any, arg_name: Name = None, prim_name: Name = None) -> Any:
    if not math.isfinite(check_value_type(arg_name, arg_value, arg_type, prim_name)):
        raise ValueError(_message(arg_name, "finite", arg_value, prim_name))
    return arg_value


def check_is_int(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> int:
    return check_is_number(arg_value, int, arg_name, prim_name)


def check_is_float(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> float:
    return check_is_number(arg_value, float, arg_name, prim_name)


def check_int(arg_value: Any, value: Any, rel: int, arg_name: Name = None, prim_name: Name = None) -> int:
    return check_number(arg_name, check_is_int(arg_value, arg_name, prim_name), value, rel, prim_name)


def check_float(arg_value: Any, value: Any, rel: int, arg_name: Name = None, prim_name: Name = None) -> float:
    return check_number(arg_name, check_is_float(arg_value, arg_name, prim_name), value, rel, prim_name)


def check_equal_int(arg_value: Any, value: int, arg_name: Name = None, prim_name: Name = None) -> int:
    return check_int(arg_value, value, EQ, arg_name, prim_name)


def check_positive_int(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> int:
    return check_int(arg_value, 0, GT, arg_name, prim_name)


def check_non_negative_int(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> int:
    return check_int(arg_value, 0, GE, arg_name, prim_name)


def check_positive_float(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> float:
    return check_float(arg_value, 0, GT, arg_name, prim_name)


def check_non_negative_float(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> float:
    return check_float(arg_value, 0, GE, arg_name, prim_name)


def check_negative_int(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> int:
    return check_int(arg_value, 0, LT, arg_name, prim_name)


def check_non_positive_int(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> int:
    return check_int(arg_value, 0, LE, arg_name, prim_name)


def check_negative_float(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> float:
    return check_float(arg_value, 0, LT, arg_name, prim_name)


def check_non_positive_float(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> float:
    return check_float(arg_value, 0, LE, arg_name, prim_name)


def _of_each(check_one: Callable[[Any, Name, Name], Any]) -> Callable[..., Sequence[Any]]:
    def check_all(sequence: Sequence[Any], arg_name: Name = None, prim_name: Name = None) -> Sequence[Any]:
        for i, item in enumerate(sequence):
            check_one(item, f"{arg_name or 'item'}[{i}]", prim_name)
        return sequence

    return check_all


check_positive_int_sequence = _of_each(check_positive_int)
check_non_negative_int_sequence = _of_each(check_non_negative_int)
check_positive_float_sequence = _of_each(check_positive_float)


def check_element_type_of_iterable(arg_name: Name, arg_value: Any, valid_types: Any, prim_name: Name = None) -> None:
    for item in check_value_type(arg_name, arg_value, (list, tuple), prim_name):
        check_value_type(f"each item of {arg_name}", item, valid_types, prim_name)


def check_subclass(
    arg_name: Name, type_: Any, template_types: Any, prim_name: Name, addition_error_info: str | None = None
) -> None:
    """Require a dtype to be one of `template_types`, or to belong to one of those families."""
    families = template_types if isinstance(template_types, Collection) else [template_types]
    if not any(type_ is family or dtypes.issubclass_(type_, family) for family in families):
        raise TypeError(
            f"{_message(arg_name, f'one of {families}', type_, prim_name)} {addition_error_info or ''}".strip()
        )


def check_tensor_dtype_valid(arg_name: Name, arg_type: Any, valid_dtypes: Any, prim_name: Name) -> None:
    element = arg_type.element_type() if isinstance(arg_type, dtypes.TensorType) else arg_type
    check_subclass(arg_name, element, valid_dtypes, prim_name)


def check_tensors_dtypes_same_and_valid(args: Mapping[str, Any], valid_dtypes: Any, prim_name: Name) -> None:
    for name, dtype in args.items():
        check_tensor_dtype_valid(name, dtype, valid_dtypes, prim_name)
        check(name, dtype, *next(iter(args.items())), EQ, prim_name, TypeError)


check_types_same_and_valid = check_tensors_dtypes_same_and_valid


def check_axis_in_range(axis: int, ndim: int) -> int:
    return checks.check_axis(axis, ndim)


def _checking(
    check_one: Callable[[Any, Any, str], Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that calls `check_one(rule, value, name)`, with the rules bound as arguments would be."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        rules = {**signature.bind_partial(*args).arguments, **kwargs}

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            for name, value in {**signature.bind_partial(*args).arguments, **kwargs}.items():
                if name in rules:
                    check_one(rules[name], value, name)
            return function(*args, **kwargs)

        return checked

    return decorate


def args_type_check(*types: Any, **named_types: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a function, so that each of these arguments must be None or of its type."""

    def check_one(wanted: Any, value: Any, name: str) -> None:
        if value is not None and not isinstance(value, wanted):
            raise TypeError(_message(name, f"of {wanted}", value, None))

    return _checking(check_one, types, named_types)


def _args_type_validator_check(*rules: Any, **named_rules: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a function, so that each of these arguments goes through its `rule(value, name)`."""
    return _checking(lambda rule, value, name: rule(value, name), rules, named_rules)


def _valid_value_checks(types: Any, class_name: Name) -> Callable[[Any, str], Any]:
    return lambda value, name: check_type_name(name, value, types, class_name)


def _valid_type_checks(types: Any, class_name: Name) -> Callable[[Any, str], Any]:
    return lambda value, name: check_type_name(name, type(value), types, class_name)


def _check_input_dtype(input_dtype: Any, param_name: Name, allow_dtypes: Any, cls_name: Name) -> None:
    check_type_name(param_name, input_dtype, allow_dtypes, cls_name)


def check_number_range(
    arg_value: Any, lower_limit: Any, upper_limit: Any, rel: int, value_type: Any, arg_name: Name = None,
    prim_name: Name = None,
) -> Any:  # fmt: skip
    check_value_type(arg_name, arg_value, value_type, prim_name)
    for limit, relation in zip((lower_limit, upper_limit), _ENDS[rel], strict=True):
        check_number(arg_name, arg_value, limit, relation, prim_name)
    return arg_value


def check_int_range(
    arg_value: Any, lower_limit: Any, upper_limit: Any, rel: int, arg_name: Name = None, prim_name: Name = None
) -> int:
    return check_number_range(arg_value, lower_limit, upper_limit, rel, int, arg_name, prim_name)


def check_float_range(
    arg_value: Any, lower_limit: Any, upper_limit: Any, rel: int, arg_name: Name = None, prim_name: Name = None
) -> float:
    return check_number_range(arg_value, lower_limit, upper_limit, rel, float, arg_name, prim_name)


def twice(value: Any) -> tuple[int, ...]:
    """Return a positive size, or a pair of them, as a pair."""
    return checks.check_ints("the size", value, 2, 1)


def triple(value: Any) -> tuple[int, ...]:
    """Return a positive size, or three of them, as three."""
    return checks.check_ints("the size", value, 3, 1)


Validator = SimpleNamespace(**{name: item for name, item in globals().items() if name.partition("_")[0] == "check"})


def is_stub_tensor(value: Any) -> bool:
    """Whether a value stands for a Tensor that MindSpore's runtime has yet to make. Here none does."""
    return False
