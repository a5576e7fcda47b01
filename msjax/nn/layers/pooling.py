"""Pooling layers over sliding windows."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_int
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.ops.nn.pooling import avg_pool, max_pool
from msjax.ops.nn.windows import make_window

__all__ = [
    "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxPool2dExt",
    "AvgPool1d", "AvgPool2d", "AvgPool3d", "AvgPool1dExt", "AvgPool2dExt", "AvgPool3dExt",
    "LPPool1d", "LPPool2d",
]  # fmt: skip


class _Pool(Cell):
    def __init__(
        self,
        rank: int,
        kernel_size: Any,
        stride: Any,
        pad_mode: str,
        padding: Any,
        dilation: Any,
        ceil_mode: bool,
        data_format: str | None,
    ) -> None:
        super().__init__()
        if isinstance(padding, str):  # in 1.8 the fourth argument is the format
            data_format, padding = padding, 0
        self._window = make_window(
            rank,
            kernel_size,
            stride,
            padding,
            dilation,
            pad_mode=pad_mode,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )
        self.kernel_size, self.stride, self.pad_mode = kernel_size, stride, pad_mode.upper()
        self.padding, self.ceil_mode, self.format = padding, ceil_mode, data_format or "NCHW"

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class _MaxPool(_Pool):
    def __init__(
        self,
        rank: int,
        kernel_size: Any,
        stride: Any,
        pad_mode: str,
        padding: Any,
        dilation: Any,
        return_indices: bool,
        ceil_mode: bool,
        data_format: str | None = None,
    ) -> None:
        super().__init__(rank, kernel_size, stride, pad_mode, padding, dilation, ceil_mode, data_format)
        self.dilation, self.return_indices = dilation, check_bool("return_indices", return_indices)
        if self.pad_mode != "PAD" and (return_indices or ceil_mode or max(self._window.dilation) > 1):
            raise bad_value(f"'dilation', 'return_indices' and 'ceil_mode' need pad_mode='pad', but got {pad_mode!r}.")
        if return_indices and self._window.channels_last:
            raise bad_value("'return_indices' needs data_format='NCHW'. Transpose the input first.")

    def construct(self, x: Tensor) -> Any:
        return max_pool(x, self._window, self.return_indices)


class _AvgPool(_Pool):
    def __init__(
        self,
        rank: int,
        kernel_size: Any,
        stride: Any,
        pad_mode: str,
        padding: Any,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__(rank, kernel_size, stride, pad_mode, padding, 1, ceil_mode, data_format)
        self.count_include_pad = check_bool("count_include_pad", count_include_pad)
        self.divisor_override = None if divisor_override is None else check_int("divisor_override", divisor_override, 1)

    def construct(self, x: Tensor) -> Tensor:
        count_pad = self.count_include_pad and (self.pad_mode != "SAME" or self._window.rank == 3)
        return avg_pool(x, window=self._window, count_pad=count_pad, divisor=self.divisor_override or 0)


class MaxPool1d(_MaxPool):
    """The maximum of each window of the last axis. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(1, kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode)


class MaxPool2d(_MaxPool):
    """The maximum of each window of the last two axes. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(2, kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode, data_format)


class MaxPool3d(_MaxPool):
    """The maximum of each window of the last three axes. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(3, kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode)


class MaxPool2dExt(_MaxPool):
    """`MaxPool2d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(2, kernel_size, stride, "pad", padding, dilation, return_indices, ceil_mode)


class AvgPool1d(_AvgPool):
    """The mean of each window of the last axis. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(1, kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad)


class AvgPool2d(_AvgPool):
    """The mean of each window of the last two axes. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            2, kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad, divisor_override, data_format
        )


class AvgPool3d(_AvgPool):
    """The mean of each window of the last three axes. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(3, kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad, divisor_override)


class AvgPool1dExt(_AvgPool):
    """`AvgPool1d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(1, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad)


class AvgPool2dExt(_AvgPool):
    """`AvgPool2d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(2, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad, divisor_override)


class AvgPool3dExt(_AvgPool):
    """`AvgPool3d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(3, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad, divisor_override)


class _LPPool(Cell):
    def __init__(self, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = norm_type, kernel_size, stride, ceil_mode


class LPPool1d(_LPPool):
    """Layer form of `ops.lp_pool1d`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.lp_pool1d(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool2d(_LPPool):
    """Layer form of `ops.lp_pool2d`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.lp_pool2d(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)
