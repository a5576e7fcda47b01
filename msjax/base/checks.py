"""The common checks of arguments. Each returns the value in its normal form.

As in MindSpore, a wrong type is a TypeError and a wrong value or shape a ValueError.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from msjax.base.errors import bad_type, bad_value

_T = TypeVar("_T")


def plain(value: Any) -> Any:
    """Return a hashable Python value: tensors, arrays and lists become numbers and tuples."""
    if type(value) is int:
        return value
    if type(value) is tuple:
        for item in value:
            if type(item) is not int:
                break
        else:
            return value
    if isinstance(value, (tuple, list)):
        return tuple([item if type(item) is int else plain(item) for item in value])
    if hasattr(value, "tolist") and not isinstance(value, type):
        return plain(value.tolist())
    return value


def is_open(*sizes: Any) -> bool:
    """Whether any is one of JAX's symbolic sizes, which equals no number and has no value until the program runs."""
    return any(type(size) is not int and jax.export.is_symbolic_dim(size) for size in sizes)


def check_type(name: str, value: _T, *types: type) -> _T:
    """Require one of `types`. A bool does not count as an int."""
    if not isinstance(value, types) or (type(value) is bool and bool not in types):
        wanted = " or ".join(kind.__name__ for kind in types)
        raise bad_type(f"'{name}' must be {wanted}, but got {value!r:.80} of type {type(value).__name__}.")
    return value


def check_bool(name: str, value: Any) -> bool:
    return value if type(value) is bool else check_type(name, value, bool)


def check_range(name: str, value: Any, low: Any = None, high: Any = None, ends: str = "[]") -> Any:
    """Require a value between the bounds. `ends` says which are included, as in "[)" or "()"."""
    above = low is None or (value >= low if ends[0] == "[" else value > low)
    below = high is None or (value <= high if ends[1] == "]" else value < high)
    if not (above and below):
        left, right = "(-inf" if low is None else f"{ends[0]}{low}", "inf)" if high is None else f"{high}{ends[1]}"
        raise bad_value(f"'{name}' must be in {left}, {right}, but got {value}.")
    return value


def check_int(name: str, value: Any, low: int | None = None, high: int | None = None) -> int:
    """Require an int, between the bounds if given, both included."""
    if type(value) is int and (low is None or value >= low) and (high is None or value <= high):
        return value
    if type(value) is not int and hasattr(value, "dimension_as_value"):  # a size that the trace leaves open
        return check_range(name, value, low, high)
    value = int(value) if isinstance(value, np.integer) else value
    return check_range(name, check_type(name, value, int), low, high)


def check_number(name: str, value: Any, low: float | None = None, high: float | None = None, ends: str = "[]") -> float:
    """Require an int or a float within `check_range`'s bounds."""
    if type(value) in (float, int) and (low is None or value > low) and (high is None or value < high):
        return value
    value = value.item() if isinstance(value, np.number) else value
    return check_range(name, check_type(name, value, float, int), low, high, ends)


def check_float(name: str, value: Any, low: float | None = None, high: float | None = None, ends: str = "[]") -> float:
    """Require a float, and not an int, within `check_range`'s bounds."""
    value = value.item() if isinstance(value, np.floating) else value
    return check_range(name, check_type(name, value, float), low, high, ends)


def check_choice(name: str, value: Any, choices: Collection[_T], *, any_case: bool = False) -> _T:
    """Require one of `choices`, and return it as it is spelt there."""
    for choice in choices:
        if value == choice or (any_case and isinstance(value, str) and value.lower() == str(choice).lower()):
            return choice
    kind = bad_type if all(isinstance(c, str) for c in choices) and not isinstance(value, str) else bad_value
    raise kind(f"'{name}' must be one of {list(choices)}, but got {value!r}.")


def check_ints(name: str, value: Any, length: int | None = None, low: int | None = None) -> tuple[int, ...]:
    """Require an int or a sequence of them, and return a tuple. One int is repeated to `length`."""
    if type(value) is int and (low is None or value >= low):
        return (value,) * (1 if length is None else length)
    value = plain(value)
    items = value if isinstance(value, tuple) else (value,) * (1 if length is None else length)
    checked = tuple([x if type(x) is int and (low is None or x >= low) else check_int(name, x, low) for x in items])
    if length is not None and len(items) != length:
        raise bad_value(f"'{name}' must be an int or {length} ints, but got {value}.")
    return checked


def check_axis(axis: Any, ndim: int, name: str = "axis") -> int:
    """Return `axis` counted from the front. As in MindSpore, a rank-0 tensor accepts 0 and -1."""
    axis, rank = axis if type(axis) is int else check_int(name, plain(axis)), ndim or 1
    if not -rank <= axis < rank:
        raise bad_value(f"'{name}' must be in [{-rank}, {rank}) for rank {ndim}, but got {axis}.")
    return axis % rank


def check_axes(axes: Any, ndim: int, name: str = "axis") -> tuple[int, ...]:
    """Return distinct axes counted from the front. None and () mean all of them."""
    given = () if axes is None else check_ints(name, axes)
    found = tuple(check_axis(axis, ndim, name) for axis in given)
    if len(set(found)) != len(found):
        raise bad_value(f"'{name}' names an axis twice: {given}.")
    return found if found and ndim else tuple(range(ndim))


def check_rank(name: str, value: Any, *ranks: int, at_least: int | None = None) -> None:
    """Require a tensor or array to have one of `ranks`, or `at_least` so many axes."""
    shape = tuple(value.shape)
    if len(shape) not in ranks and (at_least is None or len(shape) < at_least):
        wanted = " or ".join(map(str, ranks)) if at_least is None else f"at least {at_least}"
        raise bad_value(f"'{name}' must have rank {wanted}, but has shape {shape}.")


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    return len(shape) <= len(target) and all(n in (1, m) for n, m in zip(shape[::-1], target[::-1], strict=False))


def check_shape(name: str, value: Any, shape: Sequence[int]) -> None:
    if tuple(value.shape) != tuple(shape):
        raise bad_value(f"'{name}' must have shape {tuple(shape)}, but has shape {tuple(value.shape)}.")
