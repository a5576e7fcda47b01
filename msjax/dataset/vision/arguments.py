"""Checks of the arguments that many image transforms share. Each returns the value in its normal form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax.base.checks import check_int, check_ints, check_number, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.dataset.vision.enums import Inter

Size = int | Sequence[int]
Fill = int | Sequence[int]
Range = Sequence[float]


def check_size(size: Any, name: str = "size") -> tuple[int, int]:
    """Return (height, width). One int is a square."""
    height, width = check_ints(name, size, 2, low=1)
    return height, width


def check_fill(fill_value: Any) -> tuple[int, ...]:
    """Return (red, green, blue). One int is a grey."""
    return tuple(check_int("fill_value", level, 0, 255) for level in check_ints("fill_value", fill_value, 3))


def check_prob(prob: Any, name: str = "prob") -> float:
    return check_number(name, prob, 0, 1)


def check_inter(value: Any, name: str = "interpolation") -> Inter:
    return check_type(name, value, Inter)


def check_numbers(
    name: str, value: Any, *lengths: int, low: float | None = None, high: float | None = None
) -> tuple[float, ...]:
    """Require a list or tuple of numbers, with one of `lengths`."""
    if len(check_type(name, value, list, tuple)) not in lengths:
        raise bad_type(f"'{name}' must hold {' or '.join(map(str, lengths))} numbers, but got {value}.")
    return tuple(check_number(name, item, low, high) for item in value)


def check_interval(name: str, value: Any, low: float | None = None, high: float | None = None) -> tuple[float, float]:
    """Require (min, max), within the bounds."""
    start, stop = check_numbers(name, value, 2, low=low, high=high)
    if start > stop:
        raise bad_value(f"'{name}' must be (min, max), but got {value}. Swap the two.")
    return start, stop


def check_spread(name: str, value: Any) -> tuple[float, float]:
    """Require (min, max), or one number `x` that stands for (-x, x)."""
    if isinstance(value, (list, tuple)):
        return check_interval(name, value)
    return -check_number(name, value, 0), value
