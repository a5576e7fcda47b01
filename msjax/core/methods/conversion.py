"""Tensor methods that change the dtype, copy values in, or act on the gradient."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

import msjax
from msjax.base import dtypes
from msjax.base.checks import check_bool
from msjax.runtime.devices import TARGETS

if TYPE_CHECKING:
    import msjax.transforms.autodiff.custom_gradient
    from msjax.core.aliases import DTypeLike
    from msjax.core.sparse import COOTensor, CSRTensor
    from msjax.core.tensor import Tensor


class ConversionMethods:
    def astype(self: Tensor, dtype: DTypeLike, copy: builtins.bool = True) -> Tensor:
        """Cast to a MindSpore or NumPy dtype, or one given by name. Without `copy`, it may return this tensor."""
        result = msjax.ops.cast(self, dtype)
        return result.value() if copy and result is self else result

    def to(self: Tensor, dtype: Any = None, non_blocking: builtins.bool = False, copy: builtins.bool = False) -> Tensor:
        """Cast to a dtype or to that of a tensor, or move to the device that a string names."""
        if isinstance(dtype, str) and dtype.partition(":")[0] in TARGETS:
            return self.move_to(dtype, not non_blocking)
        wanted = dtype.dtype if isinstance(dtype, ConversionMethods) else dtype  # type: ignore[attr-defined]
        return self.astype(wanted or self.dtype, copy)

    def to_coo(self: Tensor) -> COOTensor:
        return msjax.ops.dense_to_sparse_coo(self)

    def to_csr(self: Tensor) -> CSRTensor:
        return msjax.ops.dense_to_sparse_csr(self)

    def type_as(self: Tensor, other: Tensor) -> Tensor:
        return self.to(other.dtype)

    def type(self: Tensor, dtype: DTypeLike | None = None) -> Any:
        """Cast to `dtype`, or without one return the name of this tensor's."""
        return str(self.dtype) if dtype is None else self.to(dtype)

    def copy_(self: Tensor, src: Any, non_blocking: builtins.bool = False) -> Tensor:
        """Take the values of `src`, broadcast and cast, in place. JAX's copies never block."""
        self[...] = src
        return self

    def fill_(self: Tensor, value: Any) -> Tensor:
        return self.copy_(value)

    def zero_(self: Tensor) -> Tensor:
        return self.copy_(0)

    def register_hook(self: Tensor, hook: Any) -> Any:
        """Call `hook` on this tensor's gradient, which a result other than None replaces. Return a handle."""
        return msjax.transforms.autodiff.custom_gradient.TensorHook(self, hook)

    def requires_grad_(self: Tensor, requires_grad: builtins.bool = True) -> Tensor:
        """With False, make this tensor's gradient zero. True, which is how every tensor starts, undoes that."""
        if check_bool("requires_grad", requires_grad) and self._stopper is not None:
            self._stopper.remove()
            self._stopper = None
        elif not requires_grad and self._stopper is None:
            self._stopper = self.register_hook(msjax.ops.zeros_like)
        return self

    def detach(self: Tensor) -> Tensor:
        return msjax.ops.stop_gradient(self)

    def bool(self: Tensor) -> Tensor:
        return self.to(dtypes.bool_)

    def byte(self: Tensor) -> Tensor:
        return self.to(dtypes.uint8)

    def short(self: Tensor) -> Tensor:
        return self.to(dtypes.int16)

    def int(self: Tensor) -> Tensor:
        return self.to(dtypes.int32)

    def long(self: Tensor) -> Tensor:
        return self.to(dtypes.int64)

    def half(self: Tensor) -> Tensor:
        return self.to(dtypes.float16)

    def bfloat16(self: Tensor) -> Tensor:
        return self.to(dtypes.bfloat16)

    def float(self: Tensor) -> Tensor:
        return self.to(dtypes.float32)

    def double(self: Tensor) -> Tensor:
        return self.to(dtypes.float64)
