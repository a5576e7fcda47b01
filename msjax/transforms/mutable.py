"""`mutable`: marking an argument of a compiled function as a variable rather than a constant."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.boxes import Number
from msjax.base.checks import check_bool
from msjax.base.errors import bad_type
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.tensor import Tensor, wrap
from msjax.runtime import devices
from msjax.transforms.structure import Layout, opened


class Mutable:
    """Marks the Python values that `mutable` returns. Eagerly they act as the values that they were."""


class MutableInt(Mutable, int):
    pass


class MutableFloat(Mutable, float):
    pass


class MutableTuple(Mutable, tuple[Any, ...]):
    pass


class MutableList(Mutable, list[Any]):
    pass


class MutableDict(Mutable, dict[Any, Any]):
    pass


def mutable(input_data: Any, dynamic_len: bool = False) -> Any:
    """Mark numbers, or containers of them and of Tensors, so that new values need no new compilation.

    A marked container also gets a gradient. Each length is compiled once, with or without `dynamic_len`.
    """
    if check_bool("dynamic_len", dynamic_len) and not isinstance(input_data, (tuple, list)):
        raise bad_type(f"'dynamic_len' needs a tuple or list, but got {type(input_data).__name__}.")
    if isinstance(input_data, Tensor):
        return input_data.set_const_arg(False)
    if isinstance(input_data, bool):
        return input_data  # two compilations serve both values
    if isinstance(input_data, (int, float)):
        return MutableInt(input_data) if isinstance(input_data, int) else MutableFloat(input_data)
    if not isinstance(input_data, (tuple, list, dict)) or (found := opened(input_data)) is None:
        raise bad_type(
            f"the data must be a Tensor, a number, or a tuple, list or dict of them, but got {input_data!r}."
        )
    kind = (
        MutableDict if isinstance(input_data, dict) else MutableList if isinstance(input_data, list) else MutableTuple
    )
    layout, children = found
    return Layout(kind, layout.keys, layout.size).build([mutable(item) for item in children[: layout.size]])


def number_tensor(value: bool | int | float) -> Tensor:
    """Return a Python number as a Tensor that still promotes as a number."""
    dtype = np.bool_ if isinstance(value, bool) else widest_int() if isinstance(value, int) else widest_float()
    return wrap(Number(devices.put(np.array(value, dtype))))
