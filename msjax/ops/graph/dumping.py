"""Saving a tensor to a file, from eager or compiled code."""

from __future__ import annotations

import functools
import itertools
from pathlib import Path

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_choice, check_type
from msjax.base.errors import bad_value
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.transforms.printing import on_host

__all__ = ["TensorDump", "tensordump"]

_numbers = itertools.count()


def _save(stem: str, value: np.ndarray) -> None:
    path = Path(f"{stem}_{value.dtype.name}_{next(_numbers)}.npy")
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, value.astype(np.float32) if value.dtype == dtypes.bfloat16.numpy else value)


def tensordump(file_name: str, tensor: Tensor, mode: str = "out") -> None:
    """Save a tensor whole, as `NAME_DTYPE_NUMBER.npy`, or with the mode "in" as `NAME_in_DTYPE_NUMBER.npy`.

    The number counts the dumps of this process. A bfloat16 tensor is saved as float32.
    """
    if not check_type("file_name", file_name, str):
        raise bad_value("'file_name' must not be empty.")
    stem = file_name.removesuffix(".npy") + "_in" * (check_choice("mode", mode, ("in", "out")) == "in")
    if current.scope is None:
        _save(stem, check_type("tensor", tensor, Tensor).asnumpy())
    else:
        on_host(functools.partial(_save, stem), check_type("tensor", tensor, Tensor))


class TensorDump(Primitive):
    """Operator form of `tensordump`."""

    @prim_attr_register
    def __init__(self, input_output: str = "out") -> None:
        self.input_output = check_choice("input_output", input_output, ("in", "out"))

    def __call__(self, file: str, input_x: Tensor) -> None:
        tensordump(file, input_x, self.input_output)
