"""Max, average and power pooling over sliding windows."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_number, check_rank, is_open
from msjax.base.errors import bad_value
from msjax.base.promotion import COMMON, FLOAT
from msjax.base.wide_types import widest_int
from msjax.core.aliases import Ints
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import arrays_for, check_size
from msjax.ops.nn.windows import Window, make_window

__all__ = [
    "max_pool2d", "max_pool3d", "MaxPool", "MaxPool3D",
    "MaxPoolWithArgmax", "MaxPoolWithArgmaxV2", "MaxPool3DWithArgmax",
    "MaxPoolGrad", "MaxPool3DGrad", "MaxPoolGradGrad", "MaxPool3DGradGrad",
    "MaxPoolGradWithArgmax", "MaxPoolGradWithArgmaxV2", "MaxPool3DGradWithArgmax", "MaxPoolGradGradWithArgmax",
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "AvgPool", "AvgPool3D", "AvgPoolGrad", "AvgPool3DGrad",
    "lp_pool1d", "lp_pool2d",
]  # fmt: skip


def _reduce(operands: Any, start: Any, combine: Any, window: Window) -> Any:
    x = operands[0] if isinstance(operands, tuple) else operands
    check_rank("input", x, window.rank + 1, window.rank + 2)
    size, stride, dilation = (window.over(x.ndim, item, 1) for item in (window.size, window.stride, window.dilation))
    pads = window.over(x.ndim, window.reach(window.lengths(x.shape)), (0, 0))
    return lax.reduce_window(operands, start, combine, size, stride, pads, window_dilation=dilation)


def _lowest(dtype: np.dtype) -> np.ndarray:
    """A literal, so that JAX recognises the reduction as a maximum and can differentiate it."""
    return np.array(-np.inf if dtypes.is_float(dtype) else jnp.iinfo(dtype).min, dtype)


def flatten_from(x: Array, start: int) -> Array:
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:]))


def positions(x: Array, start: int) -> Array:
    """Return each element's flat index among the axes from `start` on."""
    count = math.prod(x.shape[start:])
    flat = jnp.arange(count, dtype=jnp.int32 if not is_open(count) and count < 2**31 else widest_int())
    return jnp.broadcast_to(flat.reshape(x.shape[start:]), x.shape)


@kernel(COMMON, raw="indices")
def pick(x: Array, indices: Array, *, start: int) -> Array:
    """Return the elements at flat `indices` among the axes from `start` on."""
    fill = _lowest(x.dtype).item()
    found = jnp.take_along_axis(flatten_from(x, start), flatten_from(indices, start), -1, "fill", fill)
    return found.reshape(indices.shape)


pick_grad = gradient_kernel(pick)


def _first_largest(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    (x, i), (y, j) = a, b
    tie = (x == y) | ((x != x) & (y != y))
    keep = jnp.where(tie, i < j, (x > y) | (x != x))
    return jnp.where(keep, x, y), jnp.where(keep, i, j)


@kernel(COMMON)
def max_pool_with_indices(x: Array, *, window: Window, start: int, index_dtype: Any) -> tuple[Array, Array]:
    """The indices are flat among the axes from `start` on."""
    index = positions(x, start)
    initial = (_lowest(x.dtype), np.array(np.iinfo(index.dtype).max, index.dtype))
    _, best = _reduce((lax.stop_gradient(x), index), initial, _first_largest, window)
    return pick.function(x, best, start=start), best.astype(index_dtype)


@kernel(COMMON, tuned=True)
def _max_pool(x: Array, *, window: Window) -> Array:
    if max(window.dilation) > 1:  # JAX cannot differentiate a dilated maximum
        start = -window.rank - window.channels_last
        return max_pool_with_indices.function(x, window=window, start=start, index_dtype=jnp.int32)[0]
    return _reduce(x, _lowest(x.dtype), lax.max, window)


_max_pool_grad = gradient_kernel(_max_pool)


def max_pool(x: Tensor, window: Window, return_indices: bool = False, index_dtype: Any = dtypes.int64) -> Any:
    """Return the maximum of each window and, if asked, its flat index within the channel."""
    if check_bool("return_indices", return_indices):
        return max_pool_with_indices(x, window=window, start=-window.rank, index_dtype=index_dtype)
    return _max_pool(x, window=window)


def max_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    """Return the maximum of each window of the last two axes and, if asked, its flat index within the channel."""
    return max_pool(x, make_window(2, kernel_size, stride, padding, dilation, ceil_mode=ceil_mode), return_indices)


def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the maximum of each window of the last three axes and, if asked, its flat index within the channel."""
    return max_pool(x, make_window(3, kernel_size, stride, padding, dilation, ceil_mode=ceil_mode), return_indices)


class _Pool(Primitive):
    kernel_size: Any
    strides: Any
    pad_mode: str
    data_format: str

    @prim_attr_register
    def __init__(
        self, kernel_size: Any = 1, strides: Any = 1, pad_mode: str = "valid", data_format: str = "NCHW"
    ) -> None:
        self._sliding()

    def _sliding(self) -> Window:
        mode = check_choice("pad_mode", self.pad_mode, ("valid", "same"), any_case=True)
        return make_window(2, self.kernel_size, self.strides, pad_mode=mode, data_format=self.data_format)


class MaxPool(_Pool):
    """Operator form of `max_pool2d`, with a stride of 1 by default and "valid" or "same" padding."""

    def __call__(self, x: Tensor) -> Tensor:
        check_rank("x", x, 4)
        return max_pool(x, self._sliding())


class MaxPoolGrad(_Pool):
    """The gradient of `MaxPool` at `x`. The output `y` is part of the signature, but is not needed."""

    def __call__(self, x: Tensor, y: Tensor, dy: Tensor) -> Tensor:
        return _max_pool_grad(dy, x, window=self._sliding())


def _at_maxima(x: Tensor, grad: Tensor, window: Window) -> Tensor:
    return pick(grad, max_pool_with_indices(x, window=window, start=1, index_dtype=dtypes.int64)[1], start=1)


class MaxPoolGradGrad(_Pool):
    """The elements of `grad` at the maxima of `x`, which is the gradient of `MaxPoolGrad` for `dy`."""

    def __call__(self, x: Tensor, y: Tensor, grad: Tensor) -> Tensor:
        return _at_maxima(x, grad, self._sliding())


class MaxPoolWithArgmax(_Pool):
    """`MaxPool` and the Int32 index of each maximum, flat within the sample."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        check_rank("x", x, 4)
        return max_pool_with_indices(x, window=self._sliding(), start=1, index_dtype=dtypes.int32)


class MaxPoolGradWithArgmax(_Pool):
    """The gradient of `MaxPoolWithArgmax`."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return pick_grad(grad, x, argmax, start=1)


class MaxPoolGradGradWithArgmax(_Pool):
    """The gradient of `MaxPoolGradWithArgmax` for `grad`."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return pick(grad, argmax, start=1)


class MaxPool3D(Primitive):
    """Operator form of `max_pool3d`, with a stride of 1 by default."""

    kernel_size: Any
    strides: Any
    pad_mode: str
    pad_list: Any
    ceil_mode: bool | None
    data_format: str

    @prim_attr_register
    def __init__(
        self,
        kernel_size: Ints = 1,
        strides: Ints = 1,
        pad_mode: str = "VALID",
        pad_list: Any = 0,
        ceil_mode: bool | None = None,
        data_format: str = "NCDHW",
    ) -> None:
        self._sliding()
        if ceil_mode is not None and pad_mode.lower() != "pad":
            raise bad_value(f"'ceil_mode' must be None with pad_mode={pad_mode!r}. Set pad_mode='pad'.")

    def _sliding(self) -> Window:
        return make_window(
            3,
            self.kernel_size,
            self.strides,
            self.pad_list,
            pad_mode=self.pad_mode,
            ceil_mode=self.ceil_mode or False,
            data_format=self.data_format,
        )

    def __call__(self, x: Tensor) -> Tensor:
        check_rank("x", x, 5)
        return max_pool(x, self._sliding())


class MaxPool3DGrad(Primitive):
    """The gradient of `MaxPool3D` at `x`. The output `y` is part of the signature, but is not needed."""

    kernel_size: Any
    strides: Any
    pad_mode: str
    pad_list: Any
    data_format: str

    @prim_attr_register
    def __init__(
        self,
        kernel_size: Ints = (1, 1, 1, 1, 1),
        strides: Ints = (1, 1, 1, 1, 1),
        pad_mode: str = "VALID",
        pad_list: Any = 0,
        data_format: str = "NCDHW",
    ) -> None:
        self._sliding()

    def _sliding(self) -> Window:
        return make_window(
            3, self.kernel_size, self.strides, self.pad_list, pad_mode=self.pad_mode, data_format=self.data_format
        )

    def __call__(self, x: Tensor, y: Tensor, dy: Tensor) -> Tensor:
        return _max_pool_grad(dy, x, window=self._sliding())


class MaxPool3DGradGrad(Primitive):
    """The elements of `grad` at the maxima of `x`, which is the gradient of `MaxPool3DGrad` for `dy`."""

    kernel_size: Any
    strides: Any
    pad_mode: str
    data_format: str

    @prim_attr_register
    def __init__(
        self,
        kernel_size: Ints = (1, 1, 1, 1, 1),
        strides: Ints = (1, 1, 1, 1, 1),
        pad_mode: str = "VALID",
        data_format: str = "NCDHW",
    ) -> None:
        self._sliding()

    def _sliding(self) -> Window:
        return make_window(3, self.kernel_size, self.strides, pad_mode=self.pad_mode, data_format=self.data_format)

    def __call__(self, x: Tensor, y: Tensor, grad: Tensor) -> Tensor:
        return _at_maxima(x, grad, self._sliding())


class _ArgmaxPool2D(Primitive):
    kernel_size: Any
    strides: Any
    pads: Any
    dilation: Any
    ceil_mode: bool

    @prim_attr_register
    def __init__(
        self,
        kernel_size: Any,
        strides: Any = None,
        pads: Any = 0,
        dilation: Any = (1, 1),
        ceil_mode: bool = False,
        argmax_type: Any = dtypes.int64,
    ) -> None:
        self._sliding()
        self.argmax_type = check_choice("argmax_type", argmax_type, (dtypes.int32, dtypes.int64))

    def _sliding(self) -> Window:
        return make_window(2, self.kernel_size, self.strides, self.pads, self.dilation, ceil_mode=self.ceil_mode)


class MaxPoolWithArgmaxV2(_ArgmaxPool2D):
    """Operator form of `max_pool2d` with indices."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return max_pool(x, self._sliding(), True, self.argmax_type)


class MaxPoolGradWithArgmaxV2(_ArgmaxPool2D):
    """The gradient of `MaxPoolWithArgmaxV2`."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return pick_grad(grad, x, argmax, start=-2)


class _ArgmaxPool3D(Primitive):
    ksize: Any
    strides: Any
    pads: Any
    dilation: Any
    ceil_mode: bool
    data_format: str

    @prim_attr_register
    def __init__(
        self,
        ksize: Any,
        strides: Any,
        pads: Any,
        dilation: Any = (1, 1, 1),
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        argmax_type: Any = dtypes.int64,
    ) -> None:
        self._sliding()
        self.argmax_type = check_choice("argmax_type", argmax_type, (dtypes.int32, dtypes.int64))

    def _sliding(self) -> Window:
        check_choice("data_format", self.data_format, ("NCDHW",))
        return make_window(3, self.ksize, self.strides, self.pads, self.dilation, ceil_mode=self.ceil_mode)


class MaxPool3DWithArgmax(_ArgmaxPool3D):
    """Operator form of `max_pool3d` with indices."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return max_pool(x, self._sliding(), True, self.argmax_type)


class MaxPool3DGradWithArgmax(_ArgmaxPool3D):
    """The gradient of `MaxPool3DWithArgmax`."""

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return pick_grad(grad, x, argmax, start=-3)


@kernel(FLOAT)
def avg_pool(x: Array, *, window: Window, count_pad: bool, divisor: int = 0) -> Array:
    """A `divisor` of 0 means the number of elements, with the padding that was asked for if `count_pad` is set."""
    total = _reduce(x, np.zeros((), x.dtype), lax.add, window)
    if divisor:
        return total / divisor
    lengths, elements = window.lengths(x.shape), jnp.ones((), x.dtype)
    for axis, (count, (low, high)) in enumerate(zip(window.counts(lengths), window.pads(lengths), strict=True)):
        sizes = np.array([window.size[axis]])
        if window.ceil_mode or not (count_pad or low == high == 0):
            xp = arrays_for(lengths[axis])
            starts = xp.arange(count) * window.stride[axis] - low
            first, last = (-low, lengths[axis] + high) if count_pad else (0, lengths[axis])
            sizes = xp.minimum(starts + window.size[axis], last) - xp.maximum(starts, first)
            sizes = sizes[:1] if xp is np and (sizes == sizes[0]).all() else sizes
        elements = elements[..., None] * sizes.astype(x.dtype)
    return total / (elements[..., None] if window.channels_last else elements)


_avg_pool_grad = gradient_kernel(avg_pool)


def _average(x: Tensor, window: Window, count_include_pad: bool, divisor_override: int | None = 0) -> Tensor:
    count_pad = check_bool("count_include_pad", count_include_pad)
    return avg_pool(
        x, window=window, count_pad=count_pad, divisor=check_int("divisor_override", divisor_override or 0, 0)
    )


def avg_pool1d(
    input_x: Tensor,
    kernel_size: Ints = 1,
    stride: Ints = 1,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return the mean of each window of the last axis."""
    return _average(input_x, make_window(1, kernel_size, stride, padding, ceil_mode=ceil_mode), count_include_pad)


def avg_pool2d(
    input_x: Tensor,
    kernel_size: Ints = 1,
    stride: Ints = 1,
    padding: Ints = 0,
    ceil_mode: Any = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
    *,
    strides: Ints | None = None,
    pad_mode: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Return the mean of each window of the last two axes. 1.8's `strides, pad_mode, data_format` work too."""
    if isinstance(padding, str):
        pad_mode, padding = padding, 0
    if isinstance(ceil_mode, str):
        data_format, ceil_mode = ceil_mode, False
    step = stride if strides is None else strides
    window = make_window(
        2, kernel_size, step, padding, pad_mode=pad_mode or "pad", ceil_mode=ceil_mode, data_format=data_format
    )
    return _average(input_x, window, count_include_pad and window.padding != "same", divisor_override)


def avg_pool3d(
    input_x: Tensor,
    kernel_size: Ints = 1,
    stride: Ints = 1,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
) -> Tensor:
    """Return the mean of each window of the last three axes."""
    window = make_window(3, kernel_size, stride, padding, ceil_mode=ceil_mode)
    return _average(input_x, window, count_include_pad, divisor_override)


class AvgPool(_Pool):
    """Operator form of `avg_pool2d`, with "valid" or "same" padding, which it leaves out of the mean."""

    def __init__(
        self, kernel_size: Ints = 1, strides: Ints = 1, pad_mode: str = "VALID", data_format: str = "NCHW"
    ) -> None:
        super().__init__(kernel_size, strides, pad_mode, data_format)

    def __call__(self, x: Tensor) -> Tensor:
        check_rank("x", x, 4)
        return _average(x, self._sliding(), False)


class AvgPoolGrad(_Pool):
    """The gradient of `AvgPool` at `x`. The output is part of the signature, but is not needed."""

    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return _avg_pool_grad(dout, x, window=self._sliding(), count_pad=False)


class AvgPool3D(Primitive):
    """Operator form of `avg_pool3d`."""

    kernel_size: Any
    strides: Any
    pad_mode: str
    pad: Any
    ceil_mode: bool
    data_format: str

    @prim_attr_register
    def __init__(
        self,
        kernel_size: Ints = 1,
        strides: Ints = 1,
        pad_mode: str = "valid",
        pad: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
        data_format: str = "NCDHW",
    ) -> None:
        self._sliding()
        self.count_include_pad = check_bool("count_include_pad", count_include_pad)
        self.divisor_override = check_int("divisor_override", divisor_override, 0)

    def _sliding(self) -> Window:
        return make_window(
            3,
            self.kernel_size,
            self.strides,
            self.pad,
            pad_mode=self.pad_mode,
            ceil_mode=self.ceil_mode,
            data_format=self.data_format,
        )

    def __call__(self, x: Tensor) -> Tensor:
        check_rank("x", x, 5)
        return _average(x, self._sliding(), self.count_include_pad, self.divisor_override)


class AvgPool3DGrad(Primitive):
    """The gradient of `AvgPool3D` for an input of the given shape."""

    kernel_size: Any
    strides: Any
    pads: Any
    ceil_mode: bool
    data_format: str
    pad_mode: str

    @prim_attr_register
    def __init__(
        self,
        kernel_size: Ints = 1,
        strides: Ints = 1,
        pads: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
        data_format: str = "NCDHW",
        pad_mode: str = "pad",
    ) -> None:
        self._sliding()
        self.count_include_pad = check_bool("count_include_pad", count_include_pad)
        self.divisor_override = check_int("divisor_override", divisor_override, 0)

    def _sliding(self) -> Window:
        return make_window(
            3,
            self.kernel_size,
            self.strides,
            self.pads,
            pad_mode=self.pad_mode,
            ceil_mode=self.ceil_mode,
            data_format=self.data_format,
        )

    def __call__(self, origin_input_shape: Any, grads: Tensor) -> Tensor:
        x = placeholder(grads, shape=origin_input_shape)
        return _avg_pool_grad(
            grads, x, window=self._sliding(), count_pad=self.count_include_pad, divisor=self.divisor_override
        )


@kernel()
def placeholder(like: Array, *, shape: tuple[int, ...]) -> Array:
    """An input at which to differentiate a linear operator whose gradient is given only a shape."""
    return jnp.zeros(check_size(shape), like.dtype)


@kernel(FLOAT)
def _lp_pool(x: Array, *, window: Window, power: float) -> Array:
    # A window that `ceil_mode` cuts short is scaled up to the full size.
    total = avg_pool.function(x**power, window=window, count_pad=True) * math.prod(window.size)
    if power <= 1:
        return total ** (1 / power)
    return jnp.where(total == 0, 0, jnp.where(total == 0, 1, total) ** (1 / power))  # the root's slope is infinite at 0


def _lp(rank: int, x: Tensor, norm_type: float, kernel_size: Any, stride: Any, ceil_mode: bool) -> Tensor:
    if check_number("norm_type", norm_type) == 0:
        raise bad_value("'norm_type' must not be 0. Use a positive power, such as 2.")
    window = make_window(rank, kernel_size, stride, ceil_mode=ceil_mode)
    return _lp_pool(x, window=window, power=int(norm_type) if float(norm_type).is_integer() else norm_type)


def lp_pool1d(
    x: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    """Return `sum(x ** p) ** (1 / p)` over each window of the last axis, where `p` is `norm_type`."""
    return _lp(1, x, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    x: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    """Return `sum(x ** p) ** (1 / p)` over each window of the last two axes, where `p` is `norm_type`."""
    return _lp(2, x, norm_type, kernel_size, stride, ceil_mode)
