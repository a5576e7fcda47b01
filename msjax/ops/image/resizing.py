"""Resizing by interpolation, one axis at a time."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import check_bool, check_choice, check_ints, check_number, check_rank, check_type, is_open, plain
from msjax.base.errors import bad_value, unsupported
from msjax.base.jax_internals import max_dim
from msjax.base.promotion import FLOAT, MOVE
from msjax.core.aliases import Shape
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import arrays_for, as_ratio, check_size, scaled
from msjax.ops.nn.adaptive_pooling import adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d
from msjax.ops.nn.pooling import placeholder

__all__ = [
    "interpolate", "upsample", "ResizeArea",
    "ResizeLinear1D", "ResizeBilinear", "ResizeBilinearV2", "ResizeBicubic",
    "ResizeLinear1DGrad", "ResizeBilinearGrad", "ResizeBicubicGrad",
    "ResizeNearestNeighbor", "ResizeNearestNeighborV2", "ResizeNearestNeighborGrad", "ResizeNearestNeighborV2Grad",
    "UpsampleNearest3D", "UpsampleTrilinear3D", "UpsampleNearest3DGrad", "UpsampleTrilinear3DGrad",
]  # fmt: skip

Scales = tuple[float, ...] | None
_GRIDS = ("align_corners", "half_pixel", "asymmetric")
_CUBIC_STEPS = 1024  # MindSpore looks its cubic weights up in a table of this length


def _sources(length: int, size: int, grid: str, scale: float | None, rounded: bool = False) -> tuple[Any, Any]:
    """Return where each output element lies in the input: the element at or before that place, and how far past it.

    This counts in halves of whole numbers, since compiled code may divide floats by multiplying with a reciprocal.
    """
    places, shift = 2 * arrays_for(length, size).arange(size), int(grid == "half_pixel")
    old, new = (length - 1, max_dim(size - 1, 1)) if grid == "align_corners" else (length, size)
    if scale and grid != "align_corners":
        if not is_open(length, size):
            return divmod((places + shift) / 2 / scale + (rounded - shift) / 2, 1)
        new, old = as_ratio(scale)
    whole, rest = divmod((places + shift) * old + (rounded - shift) * new, 2 * new)
    return whole, rest / (2 * new)


def cubic_weights(fraction: Any, a: float = -0.75) -> list[Any]:
    """Return Keys's weights for the four elements around a point that is `fraction` past the second of them."""
    near = [((a + 2) * d - (a + 3)) * d * d + 1 for d in (fraction, 1 - fraction)]
    far = [a * (d - 1) * (d - 2) ** 2 for d in (1 + fraction, 2 - fraction)]
    return [far[0], *near, far[1]]


def _taps(method: str, length: int, size: int, grid: str, scale: float | None) -> tuple[Any, Any]:
    """Return the indices and the weights, each of shape (taps, size), that make up one axis of the output."""
    (whole, fraction), xp = _sources(length, size, grid, scale), arrays_for(length, size)
    sources = whole + fraction
    if method == "linear":
        return whole + np.arange(2)[:, None], xp.stack([1 - fraction, fraction])
    if method == "area":
        covered, count = (length - 1, size - 1) if grid == "align_corners" and size > 1 else (length, size)
        width, index = covered / count, whole + xp.arange((covered + count - 1) // count + 1)[:, None]
        overlap = xp.maximum(xp.minimum(index + 1, sources + width) - xp.maximum(index, sources), 0)
        return index, overlap / width if covered > 0 else xp.full(index.shape, 1.0)
    index = whole + np.arange(-1, 3)[:, None]
    if method == "cubic":
        return index, xp.stack(cubic_weights(fraction))
    fraction = xp.rint(fraction * _CUBIC_STEPS) / _CUBIC_STEPS
    if grid != "half_pixel":
        return index, xp.stack(cubic_weights(fraction))
    weights = xp.stack(cubic_weights(fraction, -0.5)) * ((index >= 0) & (index < length))
    return index, weights / weights.sum(0)


@kernel(FLOAT)
def resize(x: Array, *, sizes: tuple[int, ...], method: str, grid: str, scales: Scales = None, first: int = 2) -> Array:
    """`method` is "linear", "area", "cubic", or "tabled_cubic" for the arithmetic of `ResizeBicubic`."""
    _check_image(x, sizes)
    compute = functools.partial(_interpolate, sizes=sizes, method=method, grid=grid, scales=scales, first=first)
    return _labelled(compute, x, method, grid, scales)


def _labelled(compute: Callable[[Array], Array], x: Array, method: str, grid: str, scales: Scales) -> Array:
    """Make the work one call, whose name tells an exporter what it does, so that it can write one operator.

    A derivative or a batched form of the call keeps that name, and is told apart by the input's shape in it.
    """

    def call(x: Array) -> Array:
        return compute(x)

    call.__name__ = f"resize_image {json.dumps([method, grid, scales, str(x.shape)])}"
    return jax.jit(call)(x)


def read_label(name: str, shape: tuple[Any, ...]) -> tuple[str, str, Scales] | None:
    """Return the method, the grid and the scales, if a call of this name on this shape is `_labelled`'s own."""
    kind, _, text = name.partition(" ")
    if kind != "resize_image" or not text:
        return None
    method, grid, scales, made_for = json.loads(text)
    return (method, grid, scales and tuple(scales)) if made_for == str(shape) else None


def _interpolate(x: Array, *, sizes: tuple[int, ...], method: str, grid: str, scales: Scales, first: int) -> Array:
    for axis, size in reversed(list(enumerate(sizes, first))):
        length, scale = x.shape[axis], scales and scales[axis - first]
        if size != length or scale not in (None, 1):
            index, weights = _taps(method, length, size, grid, scale or None)
            factors = weights.astype(x.dtype).reshape(*weights.shape, *(1,) * (x.ndim - axis - 1))
            index = arrays_for(length, size).clip(index, 0, length - 1).astype(np.int32)
            if method == "area":  # whose taps can be too many to write out
                x = (jnp.take(x, index, axis, mode="clip") * factors).sum(axis)
            else:  # a sum of terms fuses with its reads, where stacked taps would all be held in memory
                terms = (jnp.take(x, i, axis, mode="clip") * factor for i, factor in zip(index, factors, strict=True))
                x = functools.reduce(jnp.add, terms)
    return x


@kernel(MOVE)
def resize_nearest(x: Array, *, sizes: tuple[int, ...], grid: str, scales: Scales = None) -> Array:
    _check_image(x, sizes)
    return _labelled(functools.partial(_nearest, sizes=sizes, grid=grid, scales=scales), x, "nearest", grid, scales)


def _nearest(x: Array, *, sizes: tuple[int, ...], grid: str, scales: Scales) -> Array:
    for axis, size in enumerate(sizes, 2):
        length = x.shape[axis]
        xp = arrays_for(length, size)
        sources = _sources(length, size, grid, scales[axis - 2] if scales else None, grid != "asymmetric")[0]
        index = xp.minimum(sources.astype(np.int32), length - 1)
        if xp is np and size % length == 0 and (index == np.arange(size) // (size // length)).all():
            # The gradient of whole copies is a plain sum.
            copies = lax.broadcast_in_dim(
                x, (*x.shape[: axis + 1], size // length, *x.shape[axis + 1 :]), [i + (i > axis) for i in range(x.ndim)]
            )
            x = lax.collapse(copies, axis, axis + 2)
        else:
            x = jnp.take(x, index, axis, mode="clip")
    return x


def _check_image(x: Array, sizes: tuple[int, ...]) -> None:
    check_rank("input", x, len(sizes) + 2)
    check_size(x.shape[:2] + sizes)
    if 0 in x.shape[1:]:
        raise bad_value(f"only the batch axis may be empty, but the input has shape {x.shape}.")


_resize_grad, _resize_nearest_grad = gradient_kernel(resize), gradient_kernel(resize_nearest)


def _target(shape: tuple[int, ...], size: Any, scale: Any) -> tuple[tuple[int, ...], Scales]:
    """Return the output's spatial size, and the factors if they set it."""
    rank, size, scale = len(shape) - 2, plain(size), plain(scale)
    if (size in (None, ())) == (scale in (None, ())):
        raise bad_value(f"give either a size or scale factors, but got {size} and {scale}.")
    if scale in (None, ()):
        return check_ints("size", size, rank, 1), None
    scales = tuple(
        check_number("scale_factor", s, 0, ends="()") for s in (scale if isinstance(scale, tuple) else (scale,) * rank)
    )
    if len(scales) != rank:
        raise bad_value(f"an input of shape {shape} takes {rank} scale factors, but got {scale}.")
    return check_ints("size", [scaled(n, s) for n, s in zip(shape[2:], scales, strict=True)], rank, 1), scales


def _interpolate_v1(
    x: Tensor,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    coordinate_transformation_mode: str = "align_corners",
    mode: str = "linear",
) -> Tensor:
    if roi is not None:
        raise unsupported("a region of interest. Use crop_and_resize")
    check_rank("x", x, 3 if check_choice("mode", mode, ("linear", "bilinear")) == "linear" else 4)
    if scales is not None and plain(scales)[:2] != (1, 1):
        raise bad_value(f"'scales' must begin with 1.0 for the batch and the channels, but got {scales}.")
    grid = check_choice("coordinate_transformation_mode", coordinate_transformation_mode, _GRIDS)
    size, _ = _target(x.shape, sizes, None if scales is None else plain(scales)[2:])
    return resize(x, sizes=size, method="linear", grid=grid)


def _or_v1(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Send the calls that only 1.8 accepts to its version."""

    @functools.wraps(function)
    def either(*args: Any, **kwargs: Any) -> Tensor:
        by_name = kwargs.keys() & {"x", "roi", "scales", "sizes", "coordinate_transformation_mode"}
        sizes_fourth = len(args) > 3 and not isinstance(args[3], str)
        all_scales = len(args) > 2 and isinstance(args[2], tuple) and len(args[2]) == args[0].ndim
        return (_interpolate_v1 if by_name or sizes_fourth or all_scales else function)(*args, **kwargs)

    return either


_RANKS = {
    "nearest": (3, 4, 5),
    "nearest-exact": (3, 4, 5),
    "area": (3, 4, 5),
    "linear": (3,),
    "bilinear": (4,),
    "bicubic": (4,),
    "trilinear": (5,),
}


@_or_v1
def interpolate(
    input: Tensor,
    size: Shape | None = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize the axes after the channels to `size`, or by `scale_factor`. 1.8's `roi, scales, sizes` work too."""
    return interpolated(input, size, scale_factor, mode, align_corners, recompute_scale_factor, as_torch=False)


def interpolated(
    input: Tensor, size: Any, scale_factor: Any, mode: str, align_corners: Any, recompute_scale_factor: Any, *,
    as_torch: bool,
) -> Tensor:  # fmt: skip
    """`as_torch` is for `mint`, whose cubic weights are exact, and whose nearest pixels double evenly."""
    check_rank("input", check_type("input", input, Tensor), *_RANKS[check_choice("mode", mode, _RANKS)])
    sizes, scales = _target(input.shape, size, scale_factor)
    if recompute_scale_factor is not None and check_bool("recompute_scale_factor", recompute_scale_factor):
        if scales is None:
            raise bad_value(f"'recompute_scale_factor' needs 'scale_factor', but got size={size}.")
        scales = None
    if mode.endswith(("linear", "cubic")):
        grid = (
            "align_corners"
            if align_corners is not None and check_bool("align_corners", align_corners)
            else "half_pixel"
        )
        method = "linear" if mode != "bicubic" else "cubic" if as_torch else "tabled_cubic"
        return resize(input, sizes=sizes, method=method, grid=grid, scales=scales)
    if align_corners is not None:
        raise bad_value(f"'align_corners' must be None with mode={mode!r}, but got {align_corners}.")
    if mode == "area":
        return (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)[len(sizes) - 1](input, sizes)
    if as_torch and scales and mode == "nearest" and input.ndim == 4:
        axes = zip(input.shape[2:], sizes, scales, strict=True)
        scales = tuple(1 + (new != old) if new in (old, 2 * old) else scale for old, new, scale in axes)
    return resize_nearest(input, sizes=sizes, grid="asymmetric" if mode == "nearest" else "half_pixel", scales=scales)


upsample = interpolate


def _grid(align_corners: bool, half_pixel_centers: bool) -> str:
    if check_bool("align_corners", align_corners) & check_bool("half_pixel_centers", half_pixel_centers):
        raise bad_value("'align_corners' and 'half_pixel_centers' are both True. Choose one.")
    return "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"


def _size(size: Any, rank: int = 2) -> tuple[int, ...]:
    return check_ints("size", check_type("size", size, tuple, list, Tensor), rank, 1)


class _Resize(Primitive):
    align_corners: bool
    half_pixel_centers: bool

    @prim_attr_register
    def __init__(self, align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        self._placement()

    def _placement(self) -> str:
        return _grid(self.align_corners, self.half_pixel_centers)


class _ResizeToSize(_Resize):
    @prim_attr_register
    def __init__(self, size: Any, align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        self.size = _size(size)
        self._placement()


class ResizeBilinearV2(_Resize):
    """Resize an NCHW image linearly. By default its first pixels coincide, with no half-pixel shift."""

    def __call__(self, image: Tensor, size: Shape) -> Tensor:
        return resize(image, sizes=_size(size), method="linear", grid=self._placement())


class ResizeBilinear(_ResizeToSize):
    """`ResizeBilinearV2` with the size as an attribute."""

    def __call__(self, x: Tensor) -> Tensor:
        return resize(x, sizes=self.size, method="linear", grid=self._placement())


class ResizeBilinearGrad(_Resize):
    """The gradient of `ResizeBilinearV2`."""

    def __call__(self, grads: Tensor, image: Tensor) -> Tensor:
        return _resize_grad(grads, image, sizes=grads.shape[2:], method="linear", grid=self._placement())


class ResizeBicubic(_Resize):
    """Resize an NCHW image by cubic convolution."""

    def __call__(self, image: Tensor, size: Shape) -> Tensor:
        return resize(image, sizes=_size(size), method="tabled_cubic", grid=self._placement())


class ResizeBicubicGrad(_Resize):
    """The gradient of `ResizeBicubic`."""

    def __call__(self, grads: Tensor, image: Tensor) -> Tensor:
        return _resize_grad(grads, image, sizes=grads.shape[2:], method="tabled_cubic", grid=self._placement())


class ResizeNearestNeighborV2(_Resize):
    """Resize an NCHW image by copying the nearest pixels."""

    def __call__(self, image: Tensor, size: Shape) -> Tensor:
        return resize_nearest(image, sizes=_size(size), grid=self._placement())


class ResizeNearestNeighbor(_ResizeToSize):
    """`ResizeNearestNeighborV2` with the size as an attribute."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return resize_nearest(input_x, sizes=self.size, grid=self._placement())


class ResizeNearestNeighborGrad(_Resize):
    """The gradient of `ResizeNearestNeighbor` for an image of `size`."""

    def __call__(self, grads: Tensor, size: Shape) -> Tensor:
        image = placeholder(grads, shape=grads.shape[:2] + _size(size))
        return _resize_nearest_grad(grads, image, sizes=grads.shape[2:], grid=self._placement())


class ResizeNearestNeighborV2Grad(ResizeNearestNeighborGrad):
    """The gradient of `ResizeNearestNeighborV2` for an image of `size`."""


class ResizeArea(Primitive):
    """Resize an NHWC image: each pixel is the mean of the area that it covers. Integers give float32."""

    align_corners: bool

    @prim_attr_register
    def __init__(self, align_corners: bool = False) -> None:
        self._placement()

    def _placement(self) -> str:
        return _grid(self.align_corners, False)

    def __call__(self, images: Tensor, size: Shape) -> Tensor:
        return resize(images, sizes=_size(size), method="area", grid=self._placement(), first=1)


class _Linear1D(Primitive):
    coordinate_transformation_mode: str

    @prim_attr_register
    def __init__(self, coordinate_transformation_mode: str = "align_corners") -> None:
        self._placement()

    def _placement(self) -> str:
        return check_choice("coordinate_transformation_mode", self.coordinate_transformation_mode, _GRIDS)


class ResizeLinear1D(_Linear1D):
    """Resize an NCW input linearly."""

    def __call__(self, x: Tensor, size: Shape) -> Tensor:
        return resize(x, sizes=_size(size, 1), method="linear", grid=self._placement())


class ResizeLinear1DGrad(_Linear1D):
    """The gradient of `ResizeLinear1D`."""

    def __call__(self, grads: Tensor, x: Tensor) -> Tensor:
        return _resize_grad(grads, x, sizes=grads.shape[2:], method="linear", grid=self._placement())


class _Upsample3D(Primitive):
    """2.10 passes the size or the scales with each call, and 1.8 as attributes."""

    output_size: Any = None
    scales: Any = None

    def _settings(self, x: Tensor, output_size: Any, scales: Any) -> dict[str, Any]:
        check_rank("x", x, 5)
        given = (self.output_size, self.scales) if output_size is None and scales is None else (output_size, scales)
        return dict(zip(("sizes", "scales"), _target(x.shape, *given), strict=True))


class UpsampleNearest3D(_Upsample3D):
    """Operator form of `interpolate` for NCDHW volumes, with mode "nearest"."""

    @prim_attr_register
    def __init__(self, output_size: Any = None, scales: Any = None) -> None:
        pass

    def __call__(self, x: Tensor, output_size: Any = None, scales: Any = None) -> Tensor:
        return resize_nearest(x, grid="asymmetric", **self._settings(x, output_size, scales))


class UpsampleNearest3DGrad(_Upsample3D):
    """The gradient of `UpsampleNearest3D` for an input of shape `input_size`."""

    def __call__(self, dy: Tensor, input_size: Any, output_size: Any = None, scales: Any = None) -> Tensor:
        x = placeholder(dy, shape=input_size)
        return _resize_nearest_grad(dy, x, grid="asymmetric", **self._settings(x, output_size, scales))


class _Trilinear(_Upsample3D):
    align_corners: bool

    def __init__(self, align_corners: Any = False, *v1: Any, output_size: Any = None, scales: Any = None) -> None:
        if v1 or isinstance(align_corners, (tuple, list)):  # 1.8's order is output_size, scales, align_corners
            output_size = align_corners
            scales, align_corners = v1 + (scales, False)[len(v1) :]
        self.output_size, self.scales = output_size, scales
        self.add_prim_attr("align_corners", check_bool("align_corners", align_corners))

    def _placement(self) -> str:
        return _grid(self.align_corners, not self.align_corners)


class UpsampleTrilinear3D(_Trilinear):
    """Operator form of `interpolate` with mode "trilinear"."""

    def __call__(self, x: Tensor, output_size: Any = None, scales: Any = None) -> Tensor:
        return resize(x, method="linear", grid=self._placement(), **self._settings(x, output_size, scales))


class UpsampleTrilinear3DGrad(_Trilinear):
    """The gradient of `UpsampleTrilinear3D` for an input of shape `input_size`."""

    def __call__(self, dy: Tensor, input_size: Any, output_size: Any = None, scales: Any = None) -> Tensor:
        x = placeholder(dy, shape=input_size)
        return _resize_grad(dy, x, method="linear", grid=self._placement(), **self._settings(x, output_size, scales))
