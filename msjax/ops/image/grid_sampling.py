"""Reading images at places that are data: grids, boxes and the offsets of deformable convolution."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import (
    check_bool,
    check_choice,
    check_float,
    check_int,
    check_ints,
    check_rank,
    check_shape,
    check_type,
)
from msjax.base.errors import bad_value, unsupported
from msjax.base.promotion import FLOAT_ONLY, widen
from msjax.core.aliases import Ints, Shape
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.image.resizing import cubic_weights
from msjax.ops.nn.convolution import conv2d
from msjax.ops.nn.windows import Window, make_window

__all__ = [
    "grid_sample", "GridSampler2D", "GridSampler3D", "GridSampler2DGrad", "GridSampler3DGrad",
    "affine_grid", "AffineGrid", "crop_and_resize", "CropAndResize",
    "deformable_conv2d", "DeformableOffsets", "DeformableOffsetsGrad",
]  # fmt: skip


def _confined(place: Array, length: int, padding: str, corners: bool) -> Array:
    if padding == "zeros":
        return place
    low, period = (0.0, length - 1) if corners else (-0.5, length)
    if padding == "reflection" and period:
        place = low + period - jnp.abs((place - low) % (2 * period) - period)
    return jnp.where(place <= 0, 0, jnp.where(place >= length - 1, length - 1, place))


def _neighbours(place: Array, length: int, mode: str, padding: str, corners: bool) -> list[tuple[Array, Array]]:
    """Return the whole places around `place` on one axis, each with its weight."""
    if padding == "zeros":
        place = jnp.clip(place, -3, length + 2)  # all that is further out reads zeros too, infinity included
    if mode == "bicubic":
        whole = jnp.floor(place)
        weights = enumerate(cubic_weights(place - whole), -1)
        return [(_confined(whole + step, length, padding, corners), weight) for step, weight in weights]
    place = _confined(place, length, padding, corners)
    if mode == "nearest":
        return [(lax.round(place), jnp.ones_like(place))]
    whole = jnp.floor(place)
    return [(whole, 1 - (place - whole)), (whole + 1, place - whole)]


def _sample(
    images: Array,
    which: Array,
    places: Sequence[Array],
    mode: str = "bilinear",
    padding: str = "zeros",
    corners: bool = True,
) -> Array:
    """Read the channels-last images `which` at `places`, one array for each spatial axis. All of those broadcast."""
    lengths = images.shape[1:-1]
    axes = [_neighbours(place, length, mode, padding, corners) for place, length in zip(places, lengths, strict=True)]
    wholes = [jnp.stack([whole for whole, _ in axis]) for axis in axes]
    weights = [jnp.stack([weight for _, weight in axis]) for axis in axes]

    # One corner at a time, read again for the gradient. Side by side, each would hold several copies of the output.
    @functools.partial(jax.checkpoint, prevent_cse=False)
    def add_corner(total: Array, corner: Array) -> tuple[Array, None]:
        at = [whole[corner[axis]] for axis, whole in enumerate(wholes)]
        inside = functools.reduce(operator.and_, ((i >= 0) & (i < n) for i, n in zip(at, lengths, strict=True)))
        values = images.at[(which, *(i.astype(jnp.int32) for i in at))].get(mode="clip")
        weight = functools.reduce(operator.mul, (weight[corner[axis]] for axis, weight in enumerate(weights)))
        return total + jnp.where(inside[..., None], values, 0) * weight.astype(images.dtype)[..., None], None

    shape = jnp.broadcast_shapes(which.shape, *(place.shape for place in places))
    every_corner = jnp.indices([len(axis) for axis in axes]).reshape(len(axes), -1).T
    return lax.scan(add_corner, jnp.zeros((*shape, images.shape[-1]), images.dtype), every_corner)[0]


@kernel(FLOAT_ONLY)
def _grid_sample(x: Array, grid: Array, *, mode: str, padding: str, corners: bool) -> Array:
    check_rank("input", x, *((4,) if mode == "bicubic" else (4, 5)))
    check_rank("grid", grid, x.ndim)
    check_shape("grid", grid, (x.shape[0], *grid.shape[1:-1], x.ndim - 2))
    unit = [grid[..., axis] + 1 for axis in reversed(range(x.ndim - 2))]
    places = [u / 2 * (n - 1) if corners else (u * n - 1) / 2 for u, n in zip(unit, x.shape[2:], strict=True)]
    which = lax.broadcasted_iota(jnp.int32, grid.shape[:-1], 0)
    return jnp.moveaxis(_sample(jnp.moveaxis(x, 1, -1), which, places, mode, padding, corners), -1, 1)


_grid_sample_grad = gradient_kernel(_grid_sample, (0, 1))


def _grid_settings(mode: str, padding_mode: str, align_corners: bool) -> dict[str, Any]:
    return {
        "mode": check_choice("mode", mode, ("bilinear", "nearest", "bicubic")),
        "padding": check_choice("padding_mode", padding_mode, ("zeros", "border", "reflection")),
        "corners": check_bool("align_corners", align_corners),
    }


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
    *,
    interpolation_mode: str | None = None,
) -> Tensor:
    """Read the input at each (x, y[, z]) of `grid`, where -1 and 1 are its edges. `interpolation_mode` is for 1.8."""
    corners = False if align_corners is None else align_corners
    return _grid_sample(input, grid, **_grid_settings(interpolation_mode or mode, padding_mode, corners))


class _GridSampler(Primitive):
    _rank: int

    interpolation_mode: str
    padding_mode: str
    align_corners: bool

    @prim_attr_register
    def __init__(
        self, interpolation_mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = False
    ) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        return _grid_settings(self.interpolation_mode, self.padding_mode, self.align_corners)

    def __call__(self, input_x: Tensor, grid: Tensor) -> Tensor:
        check_rank("input_x", input_x, self._rank)
        return _grid_sample(input_x, grid, **self._options())


class GridSampler2D(_GridSampler):
    """Operator form of `grid_sample` for images."""

    _rank = 4


class GridSampler3D(_GridSampler):
    """Operator form of `grid_sample` for volumes."""

    _rank = 5


class GridSampler2DGrad(Primitive):
    """The gradients of `GridSampler2D` for its input and its grid. One that `output_mask` leaves out is zero."""

    interpolation_mode: str
    padding_mode: str
    align_corners: bool

    @prim_attr_register
    def __init__(
        self,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
        output_mask: Any = (1, 1),
    ) -> None:
        self._options()
        self.output_mask = check_ints("output_mask", output_mask, 2)

    def _options(self) -> dict[str, Any]:
        return _grid_settings(self.interpolation_mode, self.padding_mode, self.align_corners)

    def __call__(self, grad: Tensor, input_x: Tensor, grid: Tensor) -> tuple[Tensor, ...]:
        found = _grid_sample_grad(grad, input_x, grid, **self._options())
        return tuple(item if wanted else item * 0 for item, wanted in zip(found, self.output_mask, strict=True))


class GridSampler3DGrad(GridSampler2DGrad):
    """The gradients of `GridSampler3D` for its input and its grid."""


@kernel(FLOAT_ONLY)
def _affine_grid(theta: Array, *, size: tuple[int, ...], corners: bool) -> Array:
    rank = len(size) - 2
    if rank not in (2, 3):
        raise bad_value(f"'size' must be (N, C, H, W) or (N, C, D, H, W), but got {size}.")
    check_shape("theta", theta, (size[0], rank, rank + 1))
    check_size((size[0], *size[2:], rank))
    theta = lax.expand_dims(theta, range(1, rank + 1))
    grid = theta[..., rank]
    for column, length in enumerate(reversed(size[2:])):
        steps = (2 * jnp.arange(length, dtype=theta.dtype) - (length - 1)) / max(length - corners, 1)
        grid = grid + theta[..., column] * steps.reshape(-1, *(1,) * (column + 1))
    return grid


def affine_grid(theta: Tensor, size: Shape, align_corners: bool = False) -> Tensor:
    """Return the grid for `grid_sample` that applies the affine maps `theta`, for an output of shape `size`."""
    return _affine_grid(theta, size=check_ints("size", size, low=1), corners=check_bool("align_corners", align_corners))


class AffineGrid(Primitive):
    """Operator form of `affine_grid`."""

    @prim_attr_register
    def __init__(self, align_corners: bool = False) -> None:
        self.align_corners = check_bool("align_corners", align_corners)

    def __call__(self, theta: Tensor, output_size: Any) -> Tensor:
        return affine_grid(theta, output_size, self.align_corners)


def _crop_places(start: Array, end: Array, length: int, size: int, method: str) -> tuple[Array, Array]:
    """Return where each box's crop reads one axis, and whether that is within the image."""
    steps = jnp.arange(size, dtype=start.dtype)
    share = steps / (size - 1) if size > 1 else steps + 0.5
    places = (start * (1 - share) + end * share) * (length - 1)
    slack = 4 * jnp.finfo(places.dtype).eps * length  # rounding must not push a box's own edge out
    inside = (places >= -slack) & (places <= length - 1 + slack)
    if method == "bilinear_v2":  # whole pixels are cut out first, and then resized with half-pixel centres
        first = jnp.trunc(start * length)
        count = jnp.maximum(jnp.trunc(end * length) - first + 1, 1)
        places = first + jnp.clip((steps + 0.5) * count / size - 0.5, 0, count - 1)
    return places, inside


@kernel()
def _crop_and_resize(
    image: Array, boxes: Array, which: Array, fill: Array, *, size: tuple[int, ...], method: str
) -> Array:
    check_rank("image", image, 4)
    check_rank("box_indices", which, 1)
    check_shape("boxes", boxes, (len(which), 4))
    check_size((len(which), *size, image.shape[3]))
    image = image.astype(jnp.float32)
    top, left, bottom, right = widen(boxes.astype(FLOAT_ONLY.dtype_for([boxes]))).T[..., None]
    rows, rows_inside = _crop_places(top, bottom, image.shape[1], size[0], method)
    columns, columns_inside = _crop_places(left, right, image.shape[2], size[1], method)
    places = rows[:, :, None], columns[:, None]
    crops = _sample(image, which[:, None, None], places, method.removesuffix("_v2"), "border")
    inside = rows_inside[:, :, None] & columns_inside[:, None]
    return jnp.where(inside[..., None], crops, jnp.asarray(fill, crops.dtype))


def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Cut boxes (y1, x1, y2, x2), in fractions of the size, out of NHWC images, and resize them as float32."""
    return CropAndResize(method, extrapolation_value)(image, boxes, box_indices, crop_size)


class CropAndResize(Primitive):
    """Operator form of `crop_and_resize`."""

    @prim_attr_register
    def __init__(self, method: str = "bilinear", extrapolation_value: float = 0.0) -> None:
        self.method = check_choice("method", method, ("bilinear", "nearest", "bilinear_v2"))
        self.extrapolation_value = check_float("extrapolation_value", extrapolation_value)

    def __call__(self, x: Tensor, boxes: Tensor, box_index: Tensor, crop_size: Any) -> Tensor:
        check_indices(box_index, len(check_type("x", x, Tensor)), "box_index", negative=False)
        size = check_ints("crop_size", crop_size, 2, 1)
        return _crop_and_resize(x, boxes, box_index, self.extrapolation_value, size=size, method=self.method)


@kernel(FLOAT_ONLY)
def _deformed_patches(x: Array, offsets: Array, *, window: Window, groups: int) -> Array:
    if window.channels_last:
        x, offsets = jnp.moveaxis(x, 3, 1), jnp.moveaxis(offsets, 3, 1)
    (batch, channels, *lengths), counts = x.shape, offsets.shape[2:]
    if channels % groups:
        raise bad_value(f"'deformable_groups' must divide the {channels} channels, but is {groups}.")
    check_shape("offsets", offsets, (batch, 3 * groups * window.size[0] * window.size[1], *counts))
    # Each of the three has the axes (image, window row, tap row, window column, tap column).
    parts = offsets.reshape(batch, 3, groups, *window.size, *counts).transpose(1, 0, 2, 5, 3, 6, 4)
    right, down, mask = lax.collapse(parts, 1, 3)
    rows, columns = (
        (jnp.arange(count)[:, None] * stride + jnp.arange(size) * dilation - low).astype(x.dtype)
        for count, size, stride, dilation, (low, _) in zip(
            counts, window.size, window.stride, window.dilation, window.pads(tuple(lengths)), strict=True
        )
    )
    images = jnp.moveaxis(x.reshape(batch * groups, channels // groups, *lengths), 1, -1)
    which = lax.broadcasted_iota(jnp.int32, mask.shape, 0)
    taps = _sample(images, which, (rows[..., None, None] + down, columns + right)) * mask[..., None]
    y = jnp.moveaxis(taps, -1, 1).reshape(batch, channels, rows.size, columns.size)
    return jnp.moveaxis(y, 1, 3) if window.channels_last else y


_deformed_patches_grad = gradient_kernel(_deformed_patches, (0, 1))


def _deformable_settings(
    strides: Any, pads: Any, size: Any, dilations: Any, data_format: str, groups: int, modulated: bool
) -> dict[str, Any]:
    if not check_bool("modulated", modulated):
        raise unsupported("modulated=False, nor does MindSpore. Pass a mask of ones")
    window = make_window(2, size, strides, pads, dilations, data_format=data_format)
    return {"window": window, "groups": check_int("deformable_groups", groups, 1)}


class DeformableOffsets(Primitive):
    """The taps that `deformable_conv2d` reads, laid side by side as an image for an ordinary convolution."""

    strides: Any
    pads: Any
    ksize: Any
    dilations: Any
    data_format: str
    deformable_groups: int
    modulated: bool

    @prim_attr_register
    def __init__(
        self,
        strides: Ints,
        pads: Any,
        ksize: Ints,
        dilations: Ints = (1, 1, 1, 1),
        data_format: str = "NCHW",
        deformable_groups: int = 1,
        modulated: bool = True,
    ) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        return _deformable_settings(
            self.strides,
            self.pads,
            self.ksize,
            self.dilations,
            self.data_format,
            self.deformable_groups,
            self.modulated,
        )

    def __call__(self, x: Tensor, offsets: Tensor) -> Tensor:
        check_rank("x", x, 4)
        check_rank("offsets", offsets, 4)
        window = self._options()["window"]
        counts, given = window.counts(window.lengths(x.shape)), window.lengths(offsets.shape)
        if counts != given:
            raise bad_value(f"'offsets' must have the output's size {counts}, but has size {given}.")
        return _deformed_patches(x, offsets, **self._options())


class DeformableOffsetsGrad(Primitive):
    """The gradients of `DeformableOffsets` for its input and its offsets."""

    strides: Any
    pads: Any
    kernel_size: Any
    dilations: Any
    data_format: str
    deformable_groups: int
    modulated: bool

    @prim_attr_register
    def __init__(
        self,
        strides: Ints,
        pads: Any,
        kernel_size: Ints,
        dilations: Ints = (1, 1, 1, 1),
        data_format: str = "NCHW",
        deformable_groups: int = 1,
        modulated: bool = True,
    ) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        return _deformable_settings(
            self.strides,
            self.pads,
            self.kernel_size,
            self.dilations,
            self.data_format,
            self.deformable_groups,
            self.modulated,
        )

    def __call__(self, grad: Tensor, x: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        return _deformed_patches_grad(grad, x, offsets, **self._options())


def deformable_conv2d(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    kernel_size: Ints,
    strides: Ints,
    padding: Any,
    bias: Tensor | None = None,
    dilations: Ints = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    """Convolve with taps that move. The channels of `offsets` are all x shifts, then all y shifts, then all masks."""
    taps = DeformableOffsets(strides, padding, kernel_size, dilations, "NCHW", deformable_groups, modulated)(x, offsets)
    check_shape("weight", weight, (*weight.shape[:2], *check_ints("kernel_size", kernel_size, 2)))
    return conv2d(taps, weight, bias, kernel_size, groups=groups)
