"""Pooling of features over regions of interest, each given as (image, x1, y1, x2, y2)."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_float, check_int, check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import as_tensor, gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros
from msjax.ops.image.bounding_boxes import check_rows
from msjax.ops.value_checks import check_values, inspected
from msjax.runtime.precision import precision

__all__ = ["ROIAlign", "ROIAlignGrad", "PSROIPooling", "PSROIPoolingGrad"]


def _image(features: Array, number: Array) -> Array:
    return features.at[number.astype(jnp.int32)].get(mode="clip", wrap_negative_indices=False)


def _check_images(rois: Tensor, count: int) -> None:
    numbers = inspected(as_tensor(rois))[0][:, 0]
    check_values("rois[:, 0]", numbers, lambda n: (n > -1) & (n < count), f"image numbers in [0, {count})", IndexError)


def _neighbours(position: Array, size: int) -> list[tuple[Array, Array]]:
    """Return the two pixels around each position with their weights, which vanish over a pixel outside the image."""
    inside, position = (position >= -1) & (position <= size), jnp.clip(position, 0, size - 1)
    below, part = position.astype(jnp.int32), position % 1
    return [(below, inside * (1 - part)), (jnp.minimum(below + 1, size - 1), inside * part)]


def _taps(starts: Array, steps: Array, bins: int, samples: int, size: int) -> list[Array]:
    """Return the pixels that each bin reads along one axis, and their weights, both as (2 * samples, regions, bins)."""
    offsets = (jnp.arange(bins * samples, dtype=starts.dtype).reshape(bins, samples).T + 0.5) / samples
    pixels, weights = zip(*_neighbours(starts[:, None] + offsets[:, None] * steps[:, None], size), strict=True)
    return [jnp.concatenate(pixels), jnp.concatenate(weights) / samples]


def _adaptive_weights(start: Array, step: Array, bins: int, size: int) -> Array:
    """Return the weight of each pixel in each bin along one axis, for about one sample a pixel."""
    count, rows = jnp.ceil(step), jnp.arange(bins)
    edges = start + rows.astype(start.dtype) * step
    # Only samples within a pixel of the image count. Where there are several, they lie half a pixel apart or more.
    skipped = jnp.maximum(jnp.floor((-1 - edges) * count / step) - 1, 0)
    samples = skipped[:, None] + jnp.arange(2 * size + 6, dtype=start.dtype)
    weights = jnp.zeros((bins, size), start.dtype)
    for pixel, weight in _neighbours(edges[:, None] + (samples + 0.5) * step / count, size):
        weights = weights.at[rows[:, None], pixel].add(jnp.where(samples < count, weight / count, 0))
    return weights


@kernel(FLOAT_ONLY)
def _roi_align(features: Array, rois: Array, *, bins: tuple[int, int], scale: float, samples: int, end: int) -> Array:
    check_rank("features", features, 4)
    rois = lax.stop_gradient(check_rows("rois", rois, 5))
    starts = rois[:, 2:0:-1] * scale
    extents = (rois[:, :2:-1] + end) * scale - starts
    steps = (extents if end else jnp.maximum(extents, 1)) / jnp.array(bins, rois.dtype)
    sizes = features.shape[2:]

    def adaptive(region: tuple[Array, Array, Array]) -> Array:
        number, start, step = region
        rows, columns = (_adaptive_weights(start[i], step[i], bins[i], sizes[i]) for i in (0, 1))
        return jnp.einsum("ph,chw,qw->cpq", rows, _image(features, number), columns, precision=precision("exact"))

    if samples <= 0:
        return lax.map(adaptive, (rois[:, 0], starts, steps))
    rows, columns = (_taps(starts[:, i], steps[:, i], bins[i], samples, sizes[i]) for i in (0, 1))
    pixels, numbers = jnp.moveaxis(features, 1, -1), rois[:, 0, None, None].astype(jnp.int32)

    # One tap of every bin at a time. Side by side, the taps' gradients would each take as much memory as the output.
    def add_tap(total: Array, tap: Array) -> tuple[Array, None]:
        y, y_weight = (part[tap // (2 * samples), :, :, None] for part in rows)
        x, x_weight = (part[tap % (2 * samples), :, None] for part in columns)
        values = pixels.at[numbers, y, x].get(mode="clip", wrap_negative_indices=False)
        return total + values * (y_weight * x_weight)[..., None], None

    total = jnp.zeros((len(rois), *bins, features.shape[1]), features.dtype)
    return jnp.moveaxis(lax.scan(add_tap, total, jnp.arange(4 * samples**2))[0], -1, 1)


_roi_align_grad = gradient_kernel(_roi_align)


def _alignment(height: int, width: int, scale: float, samples: int, end: int) -> dict[str, Any]:
    return {
        "bins": (check_int("pooled_height", height, 1), check_int("pooled_width", width, 1)),
        "scale": check_float("spatial_scale", scale),
        "samples": check_int("sample_num", samples),
        "end": check_int("roi_end_mode", end, 0, 1),
    }


class ROIAlign(Primitive):
    """Average bilinear samples in a grid of bins over each region.

    A `sample_num` below 1 takes about one sample a pixel. `roi_end_mode=1` includes the last pixel of the region.
    """

    pooled_height: int
    pooled_width: int
    spatial_scale: float
    sample_num: int
    roi_end_mode: int

    @prim_attr_register
    def __init__(
        self, pooled_height: int, pooled_width: int, spatial_scale: float, sample_num: int = 2, roi_end_mode: int = 1
    ) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        return _alignment(self.pooled_height, self.pooled_width, self.spatial_scale, self.sample_num, self.roi_end_mode)

    def __call__(self, features: Tensor, rois: Tensor) -> Tensor:
        pooled = _roi_align(features, rois, **self._options())
        _check_images(rois, features.shape[0])
        return pooled


class ROIAlignGrad(Primitive):
    """The gradient of `ROIAlign` for features of shape `xdiff_shape`."""

    pooled_height: int
    pooled_width: int
    spatial_scale: float
    sample_num: int

    @prim_attr_register
    def __init__(
        self, xdiff_shape: Any, pooled_height: int, pooled_width: int, spatial_scale: float, sample_num: int = 2
    ) -> None:
        self.xdiff_shape = check_ints("xdiff_shape", xdiff_shape, 4, 1)
        self._options()

    def _options(self) -> dict[str, Any]:
        return _alignment(self.pooled_height, self.pooled_width, self.spatial_scale, self.sample_num, 1)

    def __call__(self, dy: Tensor, rois: Tensor) -> Tensor:
        return _roi_align_grad(dy, zeros(self.xdiff_shape, dy.dtype), rois, **self._options())


def _bin_weights(start: Array, end: Array, bins: int, size: int) -> Array:
    """Return the weights that average the whole pixels which each bin touches, along one axis."""
    first, extent = start.astype(jnp.int32), jnp.maximum(end - start, 1).astype(jnp.int32)
    edges, pixels = jnp.arange(bins + 1)[:, None] * extent, jnp.arange(size) - first
    inside = ((pixels >= edges[:-1] // bins) & (pixels * bins < edges[1:])).astype(start.dtype)
    return inside / jnp.maximum(inside.sum(1, keepdims=True), 1)


@kernel(FLOAT_ONLY)
def _ps_roi_pool(features: Array, rois: Array, *, scale: float, bins: int, channels: int) -> Array:
    check_rank("features", features, 4)
    if rois.ndim != 3 or rois.shape[1] != 5:
        raise bad_value(f"'rois' must have shape (batch, 5, n), but has shape {rois.shape}.")
    batch, _, height, width = features.shape
    check_shape("features", features, (batch, channels * bins * bins, height, width))
    features = features.reshape(batch, channels, bins, bins, height, width)

    def pool(roi: Array) -> Array:
        x1, y1, x2, y2 = lax.round(roi[1:] * scale)
        rows, columns = _bin_weights(y1, y2, bins, height), _bin_weights(x1, x2, bins, width)
        return jnp.einsum("ph,cpqhw,qw->cpq", rows, _image(features, roi[0]), columns, precision=precision("exact"))

    return lax.map(pool, lax.stop_gradient(rois).mT.reshape(-1, 5))


_ps_roi_pool_grad = gradient_kernel(_ps_roi_pool)


def _grouping(scale: float, bins: int, channels: int) -> dict[str, Any]:
    return {
        "scale": check_float("spatial_scale", scale, 0, ends="()"),
        "bins": check_int("group_size", bins, 1),
        "channels": check_int("output_dim", channels, 1),
    }


class PSROIPooling(Primitive):
    """Average over a square grid of bins in each region, where every bin reads its own channels."""

    spatial_scale: float
    group_size: int
    output_dim: int

    @prim_attr_register
    def __init__(self, spatial_scale: float, group_size: int, output_dim: int) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        return _grouping(self.spatial_scale, self.group_size, self.output_dim)

    def __call__(self, features: Tensor, rois: Tensor) -> Tensor:
        pooled = _ps_roi_pool(features, rois, **self._options())
        _check_images(rois, features.shape[0])
        return pooled


class PSROIPoolingGrad(Primitive):
    """The gradient of `PSROIPooling` for features whose height and width are `input_size`."""

    spatial_scale: float
    group_size: int
    output_dim: int

    @prim_attr_register
    def __init__(self, input_size: Any, spatial_scale: float, group_size: int, output_dim: int) -> None:
        self.input_size = check_ints("input_size", check_type("input_size", input_size, int, tuple), 2, 1)
        self._options()

    def _options(self) -> dict[str, Any]:
        return _grouping(self.spatial_scale, self.group_size, self.output_dim)

    def __call__(self, dy: Tensor, rois: Tensor) -> Tensor:
        check_rank("rois", check_type("rois", rois, Tensor), 3)
        features = zeros(
            (rois.shape[0], self.output_dim * self.group_size**2, *self.input_size), check_type("dy", dy, Tensor).dtype
        )
        return _ps_roi_pool_grad(dy, features, rois, **self._options())
