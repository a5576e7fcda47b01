"""Pooling to a given output size, over regions that are even or drawn at random, and the inverse of max pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes, versions
from msjax.base.checks import (
    check_bool,
    check_choice,
    check_int,
    check_ints,
    check_number,
    check_rank,
    check_shape,
    check_type,
    is_open,
    plain,
)
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, COMMON, FLOAT, MOVE
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.aliases import Ints
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import key_of, next_key, seeded_generator
from msjax.core.state import is_known
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import arrays_for, check_size
from msjax.ops.nn.pooling import flatten_from, max_pool_with_indices, pick, pick_grad, placeholder, positions
from msjax.ops.nn.windows import Window, is_channels_last, make_window, per_axis
from msjax.ops.seeds import Drawing

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_avg_pool2d_ext",
    "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveAvgPool2DGrad", "AdaptiveAvgPool3DGrad",
    "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d",
    "AdaptiveMaxPool2D", "AdaptiveMaxPool3D", "AdaptiveMaxPool2DGrad", "AdaptiveMaxPool3DGrad",
    "FractionalAvgPool", "FractionalMaxPool", "FractionalAvgPoolGrad", "FractionalMaxPoolGrad",
    "fractional_max_pool2d", "fractional_max_pool3d",
    "FractionalMaxPoolWithFixedKsize", "FractionalMaxPool3DWithFixedKsize",
    "max_unpool1d", "max_unpool2d", "max_unpool3d", "MaxUnpool2D", "MaxUnpool3D", "MaxUnpool2DGrad", "MaxUnpool3DGrad",
]  # fmt: skip

Regions = tuple[Any, Any, int]  # along one axis: where each region starts and ends, and the longest one's length


def _region_means(x: Array, axis: int, regions: Regions) -> Array:
    starts, ends, longest = regions
    index = starts[:, None] + arrays_for(longest).arange(longest)
    inside, lengths = (
        lax.expand_dims(a, range(2, x.ndim - axis + 1)) for a in (index < ends[:, None], (ends - starts)[:, None])
    )
    values = jnp.where(inside, jnp.take(x, index, axis, mode="clip"), 0)
    return (values.sum(axis + 1, x.dtype, keepdims=True) / lengths.astype(x.dtype)).squeeze(axis + 1)


def _region_maxima(x: Array, regions: Sequence[Regions]) -> tuple[Array, Array]:
    """Pool the last axes. Going from the last to the first gives a tie to the earliest element."""
    start = x.ndim - len(regions)
    values, where = lax.stop_gradient(x), positions(x, start)
    for axis, (starts, ends, longest) in reversed(list(enumerate(regions, start))):
        index = jnp.minimum(starts[:, None] + arrays_for(longest).arange(longest), ends[:, None] - 1)
        values, where = (jnp.take(a, index, axis, mode="clip") for a in (values, where))
        best = values.argmax(axis + 1, keepdims=True)
        values, where = (jnp.take_along_axis(a, best, axis + 1).squeeze(axis + 1) for a in (values, where))
    return pick.function(x, where, start=start), where


def _even_regions(x: Array, sizes: tuple[int, ...]) -> list[Regions]:
    check_rank("input", x, len(sizes) + 1, len(sizes) + 2)
    if 0 in x.shape[-len(sizes) :]:
        raise bad_value(f"the pooled axes must not be empty, but the input has shape {x.shape}.")
    check_size(x.shape[: -len(sizes)] + sizes)
    regions = []
    for length, size in zip(x.shape[-len(sizes) :], sizes, strict=True):
        count = length if size == -1 else size
        edges = arrays_for(length, count).arange(count + 1) * length
        starts, ends = edges[:-1] // count, -(-edges[1:] // count)
        if is_open(length, count):
            regions.append((starts, ends, length // count + 2 * (length % count != 0)))
        else:
            regions.append((starts, ends, int((ends - starts).max())))
    return regions


def check_output_size(output_size: Any, rank: int) -> tuple[int, ...]:
    """Return one size for each axis, with -1 for None, which keeps the input's."""
    given = plain(output_size)
    items = tuple(-1 if item is None else item for item in given) if isinstance(given, tuple) else given
    sizes = check_ints("output_size", items, rank, -1)
    if 0 in sizes:
        raise bad_value(f"'output_size' must be positive, or None to keep a size, but got {given}.")
    return sizes


@kernel(FLOAT)
def _adaptive_avg_pool(x: Array, *, sizes: tuple[int, ...]) -> Array:
    regions, first = _even_regions(x, sizes), x.ndim - len(sizes)
    if set(sizes) == {1}:
        return x.mean(tuple(range(first, x.ndim)), keepdims=True)
    splits = [(starts.shape[0], longest) for starts, _, longest in regions]
    if tuple(count * longest for count, longest in splits) == x.shape[first:]:
        tiles = x.reshape(*x.shape[:first], *(size for split in splits for size in split))
        return tiles.mean(tuple(range(first + 1, tiles.ndim, 2)))
    for axis, along in enumerate(regions, first):
        x = _region_means(x, axis, along)
    return x


_adaptive_avg_pool_grad = gradient_kernel(_adaptive_avg_pool)


def adaptive_avg_pool1d(input: Tensor, output_size: Any) -> Tensor:
    """Return the means of `output_size` even regions of the last axis. Regions overlap where they do not divide it."""
    return _adaptive_avg_pool(input, sizes=check_output_size(output_size, 1))


def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """`adaptive_avg_pool1d` over the last two axes. None keeps an axis's size."""
    return _adaptive_avg_pool(input, sizes=check_output_size(output_size, 2))


adaptive_avg_pool2d_ext = adaptive_avg_pool2d


def adaptive_avg_pool3d(input: Tensor, output_size: Any) -> Tensor:
    """`adaptive_avg_pool1d` over the last three axes. None keeps an axis's size."""
    return _adaptive_avg_pool(input, sizes=check_output_size(output_size, 3))


class AdaptiveAvgPool2D(Primitive):
    """Operator form of `adaptive_avg_pool2d`."""

    @prim_attr_register
    def __init__(self, output_size: Any) -> None:
        self.output_size = check_output_size(output_size, 2)

    def __call__(self, input_x: Tensor) -> Tensor:
        return adaptive_avg_pool2d(input_x, self.output_size)


class AdaptiveAvgPool3D(Primitive):
    """Operator form of `adaptive_avg_pool3d`."""

    @prim_attr_register
    def __init__(self, output_size: Any) -> None:
        self.output_size = check_output_size(output_size, 3)

    def __call__(self, x: Tensor) -> Tensor:
        return adaptive_avg_pool3d(x, self.output_size)


class AdaptiveAvgPool2DGrad(Primitive):
    """The gradient of `adaptive_avg_pool2d`, from `(grad, input_shape)` or, as in 1.8, from `(input, grad)`."""

    def __call__(self, first: Tensor, second: Any) -> Tensor:
        if isinstance(second, Tensor) and second.ndim > 1:
            first, second = second, first.shape
        return _adaptive_avg_pool_grad(first, placeholder(first, shape=second), sizes=first.shape[-2:])


class AdaptiveAvgPool3DGrad(Primitive):
    """The gradient of `adaptive_avg_pool3d` for an input of the given shape."""

    def __call__(self, grad: Tensor, orig_input_shape: Any) -> Tensor:
        return _adaptive_avg_pool_grad(grad, placeholder(grad, shape=orig_input_shape), sizes=grad.shape[-3:])


@kernel(COMMON)
def _adaptive_max_pool(x: Array, *, sizes: tuple[int, ...], index_dtype: Any) -> Any:
    values, where = _region_maxima(x, _even_regions(x, sizes))
    return values if index_dtype is None else (values, where.astype(index_dtype))


def adaptive_max_pool1d(input: Tensor, output_size: Any) -> Tensor:
    """Return the maxima of the regions of `adaptive_avg_pool1d`."""
    return _adaptive_max_pool(input, sizes=check_output_size(output_size, 1), index_dtype=None)


def adaptive_max_pool2d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """Return the maxima of even regions of the last two axes and, if asked, their Int64 indices in the channel."""
    dtype = dtypes.int64 if check_bool("return_indices", return_indices) else None
    return _adaptive_max_pool(input, sizes=check_output_size(output_size, 2), index_dtype=dtype)


def adaptive_max_pool3d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """Return the maxima of even regions of the last three axes and, if asked, their Int32 indices in the channel."""
    dtype = dtypes.int32 if check_bool("return_indices", return_indices) else None
    return _adaptive_max_pool(input, sizes=check_output_size(output_size, 3), index_dtype=dtype)


class AdaptiveMaxPool2D(Primitive):
    """Operator form of `adaptive_max_pool2d`. By default it returns the indices too, except in 1.x."""

    @prim_attr_register
    def __init__(self, output_size: Any, return_indices: bool | None = None) -> None:
        self.output_size = check_output_size(output_size, 2)
        self.return_indices = (
            not versions.before("adaptive_indices")
            if return_indices is None
            else check_bool("return_indices", return_indices)
        )

    def __call__(self, input: Tensor) -> Any:
        return adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3D(Primitive):
    """Operator form of `adaptive_max_pool3d` with indices."""

    def __call__(self, x: Tensor, output_size: Any) -> tuple[Tensor, Tensor]:
        return adaptive_max_pool3d(x, output_size, True)


class AdaptiveMaxPool2DGrad(Primitive):
    """The gradient of `adaptive_max_pool2d`."""

    def __call__(self, y_grad: Tensor, x: Tensor, argmax: Tensor) -> Tensor:
        return pick_grad(y_grad, x, argmax, start=-2)


class AdaptiveMaxPool3DGrad(Primitive):
    """The gradient of `adaptive_max_pool3d`."""

    def __call__(self, input_grad: Tensor, x: Tensor, argmax: Tensor) -> Tensor:
        return pick_grad(input_grad, x, argmax, start=-3)


def _staggered(length: int, count: int, shift: Array) -> Array:
    """Return `count + 1` positions from 0 to `length`, evenly spaced but for where `shift` makes them round."""
    step = length / max(count, 1)
    found = jnp.floor((jnp.arange(count) + shift[..., None]) * step) - jnp.floor(shift[..., None] * step)
    return jnp.concatenate([found, jnp.full((*shift.shape, 1), length, found.dtype)], -1).astype(widest_int())


@kernel()
def _draw_boundaries(
    words: Array, *, lengths: tuple[int, ...], counts: tuple[int, ...], pseudo: bool
) -> tuple[Array, ...]:
    found = []
    for key, length, count in zip(jax.random.split(key_of(words)), lengths, counts, strict=True):
        if pseudo:
            found.append(_staggered(length, count, jax.random.uniform(key, (), widest_float())))
        else:
            steps = length // count + jax.random.permutation(key, jnp.arange(count) < length % count).astype(
                widest_int()
            )
            found.append(jnp.cumulative_sum(steps, include_initial=True))
    return tuple(found)


@kernel(ARITHMETIC, raw=("rows", "columns"))
def _pool_between(
    x: Array, rows: Array, columns: Array, *, longest: tuple[int, ...], overlapping: bool, average: bool
) -> Array:
    regions = [
        (edges[:-1], jnp.minimum(edges[1:] + overlapping, length), most + overlapping)
        for edges, length, most in zip((rows, columns), x.shape[1:3], longest, strict=True)
    ]
    if not average:
        return jnp.moveaxis(_region_maxima(jnp.moveaxis(x, 3, 1), regions)[0], 1, 3)
    if dtypes.is_inexact(x.dtype):
        return _region_means(_region_means(x, 1, regions[0]), 2, regions[1])
    means = _region_means(_region_means(x.astype(widest_float()), 1, regions[0]), 2, regions[1])
    return jnp.round(means, 8).astype(x.dtype)  # a whole mean must not truncate to the number below


_pool_between_grad = gradient_kernel(_pool_between)


def _longest(x: Tensor, *boundaries: Tensor) -> tuple[int, ...]:
    """Return the longest region of each axis. Drawn boundaries, as in compiled code, differ by at most one."""
    return tuple(
        int(np.diff(edges.asnumpy()).max()) if is_known(edges) else -(-length // (len(edges) - 1))
        for edges, length in zip(boundaries, x.shape[1:3], strict=True)
    )


class _Fractional(Drawing):
    _average: bool
    pooling_ratio: Any

    @prim_attr_register
    def __init__(
        self,
        pooling_ratio: Any,
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
    ) -> None:
        self._image_ratios()
        self.pseudo_random = check_bool("pseudo_random", pseudo_random)
        self.overlapping = check_bool("overlapping", overlapping)
        self.deterministic = check_bool("deterministic", deterministic)
        self.seed, self.seed2 = seed, seed2
        self._stream()

    def _seeds(self) -> tuple[int, int]:
        return check_int("seed", self.seed), check_int("seed2", self.seed2)

    def _image_ratios(self) -> list[float]:
        given = check_type("pooling_ratio", self.pooling_ratio, list, tuple)
        ratios = [check_number("pooling_ratio", ratio, 1) for ratio in given]
        if len(ratios) != 4 or ratios[0] != 1 or ratios[3] != 1:
            raise bad_value(f"'pooling_ratio' must have the form [1.0, rows, columns, 1.0], but got {given}.")
        return ratios[1:3]

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        check_rank("x", x, 4)
        lengths, ratios = x.shape[1:3], self._image_ratios()
        counts = tuple(int(length / ratio) for length, ratio in zip(lengths, ratios, strict=True))
        if 0 in counts:
            raise bad_value(f"the ratios {ratios} leave nothing of an image of size {lengths}. Use smaller ones.")
        # A stream's first state depends on its seeds alone, and so gives the same regions at every call.
        key = seeded_generator(self.seed or 1, self.seed2).get_state() if self.deterministic else self._next_key()
        rows, columns = _draw_boundaries(key, lengths=lengths, counts=counts, pseudo=self.pseudo_random)
        longest = tuple(-(-length // count) for length, count in zip(lengths, counts, strict=True))
        y = _pool_between(x, rows, columns, longest=longest, overlapping=self.overlapping, average=self._average)
        return y, rows, columns


class FractionalAvgPool(_Fractional):
    """The means of random regions of an NHWC image, and the boundaries of the regions' rows and columns."""

    _average = True


class FractionalMaxPool(_Fractional):
    """The maxima of random regions of an NHWC image, and the boundaries of the regions' rows and columns."""

    _average = False


class _FractionalGrad(Primitive):
    @prim_attr_register
    def __init__(self, overlapping: bool = False) -> None:
        self.overlapping = check_bool("overlapping", overlapping)

    def _apply(self, dout: Tensor, x: Tensor, rows: Tensor, columns: Tensor, average: bool) -> Tensor:
        longest = _longest(x, rows, columns)
        return _pool_between_grad(
            dout, x, rows, columns, longest=longest, overlapping=self.overlapping, average=average
        )


class FractionalAvgPoolGrad(_FractionalGrad):
    """The gradient of `FractionalAvgPool` for an input of the given shape."""

    def __call__(self, input_shape: Any, out_backprop: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return self._apply(out_backprop, placeholder(out_backprop, shape=input_shape), rows, columns, True)


class FractionalMaxPoolGrad(_FractionalGrad):
    """The gradient of `FractionalMaxPool` at `x`. The output `y` is part of the signature, but is not needed."""

    def __call__(self, x: Tensor, y: Tensor, out_backprop: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return self._apply(out_backprop, x, rows, columns, False)


@kernel()
def _draw_samples(words: Array, *, shape: tuple[int, ...]) -> Array:
    return jax.random.uniform(key_of(words), shape, jnp.float32)


@kernel(COMMON, raw="samples")
def _fractional_max_pool(x: Array, samples: Array, *, window: Window, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    rank, leading = window.rank, x.shape[: -window.rank]
    if samples.size != math.prod(leading) * rank:
        raise bad_value(f"the random samples must have shape {(*leading, rank)}, but have shape {samples.shape}.")
    _, where = max_pool_with_indices.function(x, window=window, start=-rank, index_dtype=widest_int())
    if any(size > count for size, count in zip(sizes, where.shape[-rank:], strict=True)):
        raise bad_value(f"{sizes} windows of size {window.size} do not fit shape {x.shape}. Ask for fewer.")
    shifts = lax.stop_gradient(samples).astype(widest_float()).reshape(*leading, rank)
    if rank == 2:  # the samples are (width, height) for images, but (depth, height, width) for volumes
        shifts = shifts[..., ::-1]
    for n, size in enumerate(sizes):
        starts = _staggered(where.shape[n - rank] - 1, size - 1, shifts[..., n])
        shape = (*leading, *(size if i == n else 1 for i in range(rank)))
        where = jnp.take_along_axis(where, starts.reshape(shape), n - rank, "clip")
    return pick.function(x, where, start=-rank), where


def _fractional(
    rank: int, x: Tensor, kernel_size: Any, size: Any, ratio: Any, return_indices: bool, samples: Any
) -> Any:
    check_rank("input", x, rank + 1, rank + 2)
    if (size is None) == (ratio is None):
        raise bad_value(f"give one of 'output_size' and 'output_ratio', but got {size} and {ratio}.")
    if size is None:
        ratios = ratio if isinstance(ratio, (tuple, list)) else (ratio,) * rank
        pairs = zip(x.shape[-rank:], ratios, strict=False)
        size = [int(length * check_number("output_ratio", r, 0, 1, "()")) for length, r in pairs]
    if samples is None:
        samples = _draw_samples(next_key(), shape=(*x.shape[:-rank], rank))
    found = _fractional_max_pool(
        x, samples, window=make_window(rank, kernel_size), sizes=check_ints("output_size", size, rank, 1)
    )
    return found if check_bool("return_indices", return_indices) else found[0]


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    output_size: Any = None,
    output_ratio: Any = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Return the maxima of windows at random steps. `_random_samples` sets those for each channel and axis."""
    return _fractional(2, input, kernel_size, output_size, output_ratio, return_indices, _random_samples)


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    output_size: Any = None,
    output_ratio: Any = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """`fractional_max_pool2d` over the last three axes."""
    return _fractional(3, input, kernel_size, output_size, output_ratio, return_indices, _random_samples)


class FractionalMaxPoolWithFixedKsize(Primitive):
    """Operator form of `fractional_max_pool2d` with indices."""

    @prim_attr_register
    def __init__(self, ksize: Ints, output_shape: Any, data_format: str = "NCHW") -> None:
        self.data_format = check_choice("data_format", data_format, ("NCHW",))
        self.ksize, self.output_shape = per_axis("ksize", ksize, 2), per_axis("output_shape", output_shape, 2)

    def __call__(self, input_x: Tensor, random_samples: Tensor) -> tuple[Tensor, Tensor]:
        check_choice("data_format", self.data_format, ("NCHW",))
        return fractional_max_pool2d(input_x, self.ksize, self.output_shape, None, True, random_samples)


class FractionalMaxPool3DWithFixedKsize(Primitive):
    """Operator form of `fractional_max_pool3d` with indices."""

    @prim_attr_register
    def __init__(self, ksize: Ints, output_shape: Any, data_format: str = "NCDHW") -> None:
        is_channels_last(data_format, 3)
        self.data_format = data_format
        whole = [int(size) if isinstance(size, float) else size for size in np.ravel(ksize).tolist()]
        self.ksize, self.output_shape = per_axis("ksize", whole, 3), per_axis("output_shape", output_shape, 3)

    def __call__(self, x: Tensor, random_samples: Tensor) -> tuple[Tensor, ...]:
        channels_last = is_channels_last(self.data_format, 3)
        x = _move_axis(x, source=-1, target=-4) if channels_last else x
        found = fractional_max_pool3d(x, self.ksize, self.output_shape, None, True, random_samples)
        return tuple(_move_axis(item, source=-4, target=-1) for item in found) if channels_last else found


@kernel(MOVE)
def _move_axis(x: Array, *, source: int, target: int) -> Array:
    return jnp.moveaxis(x, source, target)


@kernel(MOVE, raw="indices")
def _max_unpool(x: Array, indices: Array, *, lengths: tuple[int, ...]) -> Array:
    check_shape("indices", indices, x.shape)
    leading = x.shape[: -len(lengths)]
    values, where = (
        flatten_from(a, len(leading)).reshape(math.prod(leading), math.prod(x.shape[len(leading) :]))
        for a in (x, indices)
    )
    check_size(leading + lengths)
    result = jnp.zeros((values.shape[0], math.prod(lengths)), x.dtype)
    return result.at[jnp.arange(values.shape[0])[:, None], where].set(values, mode="drop").reshape(*leading, *lengths)


def _unpool(x: Tensor, indices: Tensor, window: Window, output_size: Any) -> Tensor:
    check_rank("x", x, window.rank + 1, window.rank + 2)
    counts = window.lengths(x.shape)
    axes = zip(counts, window.stride, window.size, window.pads(counts), strict=True)
    lengths = tuple((count - 1) * stride + size - low - high for count, stride, size, (low, high) in axes)
    if given := check_ints("output_size", () if output_size is None else output_size):
        given = window.lengths(given)
        if len(given) != window.rank or any(
            abs(a - b) > step for a, b, step in zip(given, lengths, window.stride, strict=True)
        ):
            raise bad_value(f"'output_size' must be within one stride of {lengths}, but got {output_size}.")
        lengths = given
    if min(lengths) < 1:
        raise bad_value(f"the output would have size {lengths} for an input of shape {x.shape}. Use less padding.")
    check_indices(indices, math.prod(lengths), negative=False)
    if not window.channels_last:
        return _max_unpool(x, indices, lengths=lengths)
    x, indices = (_move_axis(a, source=-1, target=1) for a in (x, indices))
    return _move_axis(_max_unpool(x, indices, lengths=lengths), source=1, target=-1)


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Any = None,
) -> Tensor:
    """Put the maxima that pooling found back at their indices, with zeros elsewhere."""
    return _unpool(x, indices, make_window(1, kernel_size, stride or None, padding), output_size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Any = None,
) -> Tensor:
    """`max_unpool1d` over the last two axes."""
    return _unpool(x, indices, make_window(2, kernel_size, stride or None, padding), output_size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Any = None,
) -> Tensor:
    """`max_unpool1d` over the last three axes."""
    return _unpool(x, indices, make_window(3, kernel_size, stride or None, padding), output_size)


class _Unpool(Primitive):
    _rank: int
    ksize: Any
    strides: Any
    pads: Any
    output_shape: Any
    data_format: str

    def _sliding(self) -> Window:
        step = self.strides if any(check_ints("strides", self.strides)) else None
        return make_window(self._rank, self.ksize, step, self.pads, data_format=self.data_format)

    def __call__(self, x: Tensor, argmax: Tensor) -> Tensor:
        check_rank("x", x, self._rank + 2)
        return _unpool(x, argmax, self._sliding(), self.output_shape)


class MaxUnpool2D(_Unpool):
    """Operator form of `max_unpool2d`. A stride of 0 is the kernel's size."""

    _rank = 2

    @prim_attr_register
    def __init__(
        self, ksize: Ints, strides: Ints = 0, pads: Any = 0, output_shape: Any = (), data_format: str = "NCHW"
    ) -> None:
        self._sliding()


class MaxUnpool3D(_Unpool):
    """Operator form of `max_unpool3d`. A stride of 0 is the kernel's size."""

    _rank = 3

    @prim_attr_register
    def __init__(
        self, ksize: Ints, strides: Ints = 0, pads: Any = 0, output_shape: Any = (), data_format: str = "NCDHW"
    ) -> None:
        self._sliding()


class _UnpoolGradient(_Unpool):
    def __call__(self, x: Tensor, grads: Tensor, argmax: Tensor) -> Tensor:  # type: ignore[override]
        window = self._sliding()
        check_rank("grads", grads, window.rank + 2)
        check_shape("argmax", argmax, x.shape)
        check_indices(argmax, math.prod(window.lengths(grads.shape)), "argmax", negative=False)
        if not window.channels_last:
            return pick(grads, argmax, start=2)
        grads, argmax = (_move_axis(a, source=-1, target=1) for a in (grads, argmax))
        return _move_axis(pick(grads, argmax, start=2), source=1, target=-1)


class MaxUnpool2DGrad(_UnpoolGradient, MaxUnpool2D):
    """The gradient of `MaxUnpool2D`."""


class MaxUnpool3DGrad(_UnpoolGradient, MaxUnpool3D):
    """The gradient of `MaxUnpool3D`."""
