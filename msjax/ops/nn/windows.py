"""The geometry of a sliding window, which convolution, pooling and patch extraction share."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Literal

from msjax.base.checks import check_bool, check_choice, check_ints, is_open, plain
from msjax.base.errors import bad_value
from msjax.base.jax_internals import max_dim, min_dim
from msjax.ops.array.sizes import check_size

Pairs = tuple[tuple[int, int], ...]
_FORMATS = {1: ("NCW",), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


@dataclass(frozen=True)
class Window:
    """A window's settings for each spatial axis. It is hashable, so a kernel takes it as one attribute."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: Pairs | Literal["same"]
    ceil_mode: bool = False
    channels_last: bool = False

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def spans(self) -> tuple[int, ...]:
        """The extent from the first tap to the last."""
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilation, strict=True))

    def lengths(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the spatial part of a shape."""
        return shape[-self.rank - 1 : -1] if self.channels_last else shape[-self.rank :]

    def over(self, ndim: int, values: tuple[Any, ...], other: Any) -> tuple[Any, ...]:
        """Extend values for the spatial axes to all `ndim` axes."""
        return (other,) * (ndim - self.rank - self.channels_last) + values + (other,) * self.channels_last

    def pads(self, lengths: tuple[int, ...]) -> Pairs:
        """Return the padding that was asked for. "same" puts an odd element at the end."""
        if self.padding != "same":
            return self.padding
        axes = zip(lengths, self.stride, self.spans, strict=True)
        totals = [span - 1 and (length - 1) // stride * stride + span - length for length, stride, span in axes]
        # An open total may crop what no window covers, so that JAX can still count the windows.
        totals = [total if is_open(total) else max(total, 0) for total in totals]
        return tuple((low := max_dim(total, 0) // 2, total - low) for total in totals)

    def counts(self, lengths: tuple[int, ...]) -> tuple[int, ...]:
        """Return the number of windows along each axis, and refuse a window that does not fit."""
        counts = []
        for length, stride, span, (low, high) in zip(lengths, self.stride, self.spans, self.pads(lengths), strict=True):
            room = length + low + high - span
            count = (room + (stride - 1) * self.ceil_mode) // stride + 1
            if self.ceil_mode and (is_open(high) or high + stride > span):  # the last may start past the input
                count -= min_dim(max_dim(count - 1 - (length + low - 1) // stride, 0), 1)
            counts.append(count)
        if any(count < 1 for count in counts):
            raise bad_value(
                f"a window that spans {self.spans} does not fit an input of size {lengths} with padding "
                f"{self.pads(lengths)}. Use a smaller kernel or dilation, or more padding."
            )
        return check_size(counts)

    def reach(self, lengths: tuple[int, ...]) -> Pairs:
        """Return the padding that holds every window, including the last one of `ceil_mode`."""
        axes = zip(lengths, self.counts(lengths), self.stride, self.spans, self.pads(lengths), strict=True)
        return tuple(
            (low, max_dim(high, (n - 1) * step + span - size - low) if self.ceil_mode else high)
            for size, n, step, span, (low, high) in axes
        )


def per_axis(name: str, value: Any, rank: int, low: int = 1, channels_last: bool = False) -> tuple[int, ...]:
    """Return one int for each spatial axis, from one, `rank`, or `rank + 2` that include batch and channels."""
    items = check_ints(name, value, low=low)
    if len(items) == rank + 2 and items[0] <= 1:
        if items[-1] <= 1 and (channels_last or items[1] > 1):
            return items[1:-1]
        if items[1] <= 1:
            return items[2:]
    return check_ints(name, items[0] if len(items) == 1 else items, rank)


def per_side(name: str, value: Any, rank: int) -> Pairs:
    """Return (before, after) for each spatial axis, from one int, one an axis, or two an axis."""
    items = check_ints(name, value, low=0)
    if len(items) == 2 * rank:
        return tuple(zip(items[::2], items[1::2], strict=True))
    if len(items) not in (1, rank):
        raise bad_value(f"'{name}' must be an int, or {rank} or {2 * rank} ints, but got {value}.")
    return tuple((item, item) for item in items * (rank // len(items)))


def is_channels_last(data_format: str, rank: int) -> bool:
    return check_choice("data_format", data_format, _FORMATS[rank]).endswith("C")


def make_window(
    rank: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    pad_mode: str = "pad",
    ceil_mode: bool = False,
    data_format: str | None = None,
) -> Window:
    """Check MindSpore's arguments for a window. A stride of None is the kernel's size."""
    sizes = plain(kernel_size), plain(stride), plain(padding), plain(dilation)
    return _checked_window(rank, *sizes, pad_mode, ceil_mode, data_format)


@functools.lru_cache(1024, typed=True)  # operators ask at each call, since their attributes may have changed
def _checked_window(
    rank: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any, pad_mode: str, ceil_mode: bool,
    data_format: str | None,
) -> Window:  # fmt: skip
    last = data_format is not None and is_channels_last(data_format, rank)
    mode = check_choice("pad_mode", pad_mode, ("valid", "same", "pad"), any_case=True)
    pads = per_side("padding", padding, rank)
    if mode != "pad" and any(map(any, pads)):
        raise bad_value(f"the padding must be 0 with pad_mode={pad_mode!r}, but got {padding}. Set pad_mode='pad'.")
    size = per_axis("kernel_size", kernel_size, rank, channels_last=last)
    return Window(
        size,
        size if stride is None else per_axis("stride", stride, rank, channels_last=last),
        per_axis("dilation", dilation, rank, channels_last=last),
        "same" if mode == "same" else pads,
        check_bool("ceil_mode", ceil_mode),
        last,
    )
