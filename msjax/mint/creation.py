"""Tensors made from a shape, a range or another tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_type, is_open
from msjax.base.dtypes import Type
from msjax.base.errors import bad_value, unsupported
from msjax.core.aliases import TensorLike
from msjax.core.casting import astype
from msjax.core.tensor import Tensor

__all__ = ["ones", "empty", "empty_like", "clone", "item", "arange", "linspace", "meshgrid"]

_DEVICES = {"cpu": "CPU", "cuda": "GPU", "npu": "Ascend"}


def ones(size: int | Sequence[int], *, dtype: Type | None = None) -> Tensor:
    """Return ones, in float32 by default."""
    return ops.ones(size, dtype)


def placed(x: Tensor, device: str | None) -> Tensor:
    """Move `x` to a device named as in MindSpore or in PyTorch, if one is named."""
    return x if device is None else x.move_to(_DEVICES.get(device, device))


def empty(*size: Any, dtype: Type | None = None, device: str | None = None, pin_memory: bool = False) -> Tensor:
    """Return a tensor to be filled later. It holds zeros, since JAX has no uninitialised memory."""
    if check_bool("pin_memory", pin_memory):
        raise unsupported("pinned memory; pass pin_memory=False")
    return placed(ops.zeros(size[0] if len(size) == 1 else size, dtype), device)


def empty_like(
    input: Tensor, *, dtype: Type | None = None, device: str | None = None, pin_memory: bool = False
) -> Tensor:
    """Return `empty` with the shape of `input`, and by default its dtype."""
    shape = check_type("input", input, Tensor).shape
    return empty(shape, dtype=dtype or input.dtype, device=device, pin_memory=pin_memory)


def clone(input: Tensor) -> Tensor:
    """Return a copy through which gradients flow. That of a Parameter is a plain Tensor."""
    return Tensor.clone(check_type("input", input, Tensor))


def item(input: Tensor) -> bool | int | float | complex:
    """Return the one element of `input` as a Python number."""
    if check_type("input", input, Tensor).size != 1:
        raise bad_value(f"'input' must have one element, but has shape {input.shape}.")
    return input.reshape(()).tolist()


def arange(start: Any = 0, end: TensorLike | None = None, step: Any = 1, *, dtype: Type | None = None) -> Tensor:
    """Return the values from `start` up to `end`, which is left out. Python ints give int64."""
    whole = all(isinstance(bound, int) or is_open(bound) for bound in (start, 0 if end is None else end, step))
    return ops.arange(start, end, step, dtype=dtypes.int64 if whole and dtype is None else dtype)


def linspace(start: Any, end: TensorLike, steps: int, *, dtype: Type | None = None) -> Tensor:
    """Return `steps` evenly spaced values from `start` to `end`, both included."""
    if dtype is None:
        return ops.linspace(start, end, steps)
    wide = dtypes.complex128 if dtype in (dtypes.complex64, dtypes.complex128) else dtypes.float64
    ends = [astype(x, wide) if isinstance(x, Tensor) else Tensor(x, wide) for x in (start, end)]
    return astype(ops.linspace(ends[0], ends[1], steps), dtype)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Return the coordinate grids of vectors. Unlike in `ops`, the default indexing is "ij"."""
    return ops.meshgrid(*tensors, indexing="ij" if indexing is None else indexing)
