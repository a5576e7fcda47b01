"""Moving and converting the memory of a Cell's Parameters and buffers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_type
from msjax.core.state import transaction, write
from msjax.core.tensor import Tensor

if TYPE_CHECKING:
    from msjax.nn.cell.cell import Cell


def convert(cell: Cell, args: tuple[Any, ...], device: str | None, dtype: Any) -> None:
    """Do what `Cell.to` says."""
    for arg in args:
        if isinstance(check_type("args", arg, str, dtypes.Type, Tensor, bool), Tensor):
            device, dtype = arg.device, arg.dtype
        elif not isinstance(arg, bool):
            device, dtype = (arg, dtype) if isinstance(arg, str) else (device, arg)
    if dtype is not None and not dtypes.is_inexact(dtypes.to_numpy(dtype)):
        raise bad_type(f"'dtype' must be floating point or complex, but got {dtype}.")
    with transaction():
        for _, owner in cell.cells_and_names():
            for tensor in (*owner._params.values(), *owner._buffers.values()):
                if tensor is not None:
                    converts = dtype is not None and dtypes.is_inexact(dtypes.to_numpy(tensor.dtype))
                    write(tensor, Tensor(tensor.asnumpy(), dtype if converts else tensor.dtype, device=device))


def clear(cell: Cell, device: str | None, recurse: bool) -> None:
    """Do what `Cell.to_empty` says."""
    cells = [owner for _, owner in cell.cells_and_names()] if check_bool("recurse", recurse) else [cell]
    with transaction():
        for owner in cells:
            for tensor in (*owner._params.values(), *owner._buffers.values()):
                if tensor is not None:
                    write(tensor, Tensor(np.zeros(tensor.shape, dtypes.to_numpy(tensor.dtype)), device=device))
