"""Pooling layers over sliding windows."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_int
from msjax.base.errors import bad_value
from msjax.core.aliases import Ints
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.nn.layers.windows import window_for
from msjax.ops.nn.pooling import avg_pool, max_pool
from msjax.ops.nn.windows import Window, make_window

__all__ = [
    "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxPool2dExt",
    "AvgPool1d", "AvgPool2d", "AvgPool3d", "AvgPool1dExt", "AvgPool2dExt", "AvgPool3dExt",
    "LPPool1d", "LPPool2d",
]  # fmt: skip


def _sides(window: Window) -> tuple[int, ...]:
    return tuple(side for pair in window.pads((1,) * window.rank) for side in pair)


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
        make_window(
            rank,
            kernel_size,
            stride,
            padding,
            dilation,
            pad_mode=pad_mode,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )
        self._rank, self.kernel_size, self.stride, self.pad_mode = rank, kernel_size, stride, pad_mode.upper()
        self.padding, self.dilation, self.ceil_mode = padding, dilation, ceil_mode
        self.format = data_format or "NCHW"

    @property
    def _window(self) -> Window:
        settings = self.kernel_size, self.stride, self.padding, self.dilation, self.pad_mode, self.ceil_mode
        return window_for(self._rank, *settings, self.format if self._rank == 2 else None)

    def _lifted(self, rank: int) -> Window:
        """Return the window with leading axes of length 1, as an operator of a higher rank takes it."""
        window, more = self._window, rank - self._rank
        size, stride, dilation = ((1,) * more + setting for setting in (window.size, window.stride, window.dilation))
        pads = ((0, 0),) * self._rank if window.padding == "same" else window.padding
        return Window(size, stride, dilation, ((0, 0),) * more + pads)

    def _by_operator(self, name: str, x: Tensor, rank: int) -> list[Tensor]:
        """Return the results of a held operator, which takes a batch with `rank` spatial axes."""
        batched, more = x.ndim == self._rank + 2, rank - self._rank
        x = x if batched else x.unsqueeze(0)
        results = operator(self, name)(x.reshape(*x.shape[:2], *(1,) * more, *x.shape[2:]))
        results = results if isinstance(results, tuple) else (results,)
        return [y.reshape(*y.shape[(not batched) : 2], *y.shape[2 + more :]) for y in results]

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
        self.return_indices = check_bool("return_indices", return_indices)
        if self.pad_mode.upper() != "PAD" and (return_indices or ceil_mode or max(self._window.dilation) > 1):
            raise bad_value(f"'dilation', 'return_indices' and 'ceil_mode' need pad_mode='pad', but got {pad_mode!r}.")
        if return_indices and self._window.channels_last:
            raise bad_value("'return_indices' needs data_format='NCHW'. Transpose the input first.")

    def construct(self, x: Tensor) -> Any:
        if not replaced(self, "max_pool"):
            return max_pool(x, self._window, self.return_indices)
        results = self._by_operator("max_pool", x, 3 if self.pad_mode.upper() == "PAD" else max(self._rank, 2))
        return tuple(results) if self.return_indices else results[0]

    @held_operator
    def max_pool(self) -> Any:
        if self.pad_mode.upper() != "PAD" and self._rank < 3:
            window = self._lifted(2)
            return ops.MaxPool(window.size, window.stride, self.pad_mode, self.format)
        window = self._lifted(3)
        if self._rank == 3 and not self.return_indices and max(window.dilation) == 1:
            return ops.MaxPool3D(window.size, window.stride, self.pad_mode, _sides(window), self.ceil_mode or None)
        return ops.MaxPool3DWithArgmax(window.size, window.stride, _sides(window)[::2], window.dilation, self.ceil_mode)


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
        if replaced(self, "avg_pool"):
            return self._by_operator("avg_pool", x, self._operator_rank())[0]
        return avg_pool(x, window=self._window, count_pad=self._counts_pad(), divisor=self.divisor_override or 0)

    def _counts_pad(self) -> bool:
        return self.count_include_pad and (self.pad_mode.upper() != "SAME" or self._rank == 3)

    def _operator_rank(self) -> int:
        is_plain = (
            self.pad_mode.upper() != "PAD" and self.count_include_pad and not (self.ceil_mode or self.divisor_override)
        )
        return max(self._rank, 2) if is_plain else 3

    @held_operator
    def avg_pool(self) -> Any:
        window = self._lifted(self._operator_rank())
        if window.rank == 2:
            return ops.AvgPool(window.size, window.stride, self.pad_mode, self.format)
        options = self.ceil_mode, self._counts_pad(), self.divisor_override or 0
        return ops.AvgPool3D(window.size, window.stride, self.pad_mode, _sides(window), *options)


class MaxPool1d(_MaxPool):
    """The maximum of each window of the last axis. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(1, kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode)


class MaxPool2d(_MaxPool):
    """The maximum of each window of the last two axes. The stride is 1 by default.

    It maps `(N, C, H, W)` to `(N, C, H', W')`.

    Args:
        kernel_size: One int, or `(rows, columns)`.
        stride: The step between windows: one int, or `(rows, columns)`. It does not follow `kernel_size`.
        pad_mode: "valid" pads nothing, "same" keeps `ceil(H / stride)` rows, and "pad" uses `padding`. The next four
            arguments need "pad".
        padding: One int, or `(rows, columns)`, for both sides.
        dilation: The step between a window's elements: one int, or `(rows, columns)`.
        return_indices: Whether to return the maxima and their positions in the flattened `(H, W)` plane.
        ceil_mode: Whether a last window that overhangs the edge counts.
        data_format: "NCHW", or "NHWC" for channels that come last.

    >>> image = ops.arange(16.0).reshape(1, 1, 4, 4)
    >>> nn.MaxPool2d(2, stride=2)(image).tolist()
    [[[[5.0, 7.0], [13.0, 15.0]]]]
    >>> nn.MaxPool2d(2)(image).shape
    (1, 1, 3, 3)
    """

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints | None = 1,
        pad_mode: str = "valid",
        padding: Ints | str = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(2, kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode, data_format)


class MaxPool3d(_MaxPool):
    """The maximum of each window of the last three axes. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(3, kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode)


class MaxPool2dExt(_MaxPool):
    """`MaxPool2d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(2, kernel_size, stride, "pad", padding, dilation, return_indices, ceil_mode)


class AvgPool1d(_AvgPool):
    """The mean of each window of the last axis. The stride is 1 by default."""

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(1, kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad)


class AvgPool2d(_AvgPool):
    """The mean of each window of the last two axes. The stride is 1 by default.

    It maps `(N, C, H, W)` to `(N, C, H', W')`. The arguments not listed here are those of `MaxPool2d`.

    Args:
        ceil_mode: Whether a last window that overhangs the edge counts. Here it does not need `pad_mode="pad"`.
        count_include_pad: Whether the zeros of `padding` count in the mean. Those of "same" never do.
        divisor_override: A positive int by which to divide each window's sum, in place of its size.

    >>> nn.AvgPool2d(2, stride=2)(ops.arange(16.0).reshape(1, 1, 4, 4)).tolist()
    [[[[2.5, 4.5], [10.5, 12.5]]]]
    """

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints | None = 1,
        pad_mode: str = "valid",
        padding: Ints | str = 0,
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
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(3, kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad, divisor_override)


class AvgPool1dExt(_AvgPool):
    """`AvgPool1d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(1, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad)


class AvgPool2dExt(_AvgPool):
    """`AvgPool2d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(2, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad, divisor_override)


class AvgPool3dExt(_AvgPool):
    """`AvgPool3d` with explicit padding, and the kernel's size as the default stride."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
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
