"""Moving the frame of NHWC images: by a scale and a shift, or to a window around a point."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_choice, check_ints, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import key_of, next_key
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.value_checks import check_values

__all__ = ["ExtractGlimpse", "ScaleAndTranslate"]


def _lanczos(radius: int) -> Callable[[Array], Array]:
    return lambda d: jnp.where(d > radius, 0, jnp.sinc(d) * jnp.sinc(d / radius))


def _cubic(b: float, c: float) -> Callable[[Array], Array]:
    """Return the filter of Mitchell and Netravali's family with these two parameters."""

    def weight(d: Array) -> Array:
        near = ((12 - 9 * b - 6 * c) * d + (12 * b + 6 * c - 18)) * d * d + 6 - 2 * b
        far = (((-b - 6 * c) * d + 6 * b + 30 * c) * d - 12 * b - 48 * c) * d + 8 * b + 24 * c
        return jnp.select([d < 1, d < 2], [near, far]) / 6

    return weight


_FILTERS: dict[str, Callable[[Array], Array]] = {
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "gaussian": lambda d: jnp.where(d < 1.5, jnp.exp(-2 * d * d), 0),
    "box": lambda d: (jnp.sign(0.5 - d) + 1) / 2,
    "triangle": lambda d: jnp.maximum(1 - d, 0),
    "keyscubic": _cubic(0, 0.5),
    "mitchellcubic": _cubic(1 / 3, 1 / 3),
}


@kernel()
def _scale_and_translate(
    images: Array, scale: Array, translation: Array, *, size: tuple[int, ...], kind: str, antialias: bool
) -> Array:
    check_rank("images", images, 4)
    check_shape("scale", scale, (2,))
    check_shape("translation", translation, (2,))
    check_size((len(images), *size, images.shape[3]))
    result = images.astype(jnp.float32)
    for axis, count, zoom, shift in zip((1, 2), size, scale, translation, strict=True):
        places = (jnp.arange(count, dtype=jnp.float32)[:, None] + 0.5 - shift) / zoom
        distances = jnp.abs(jnp.arange(images.shape[axis], dtype=jnp.float32) + 0.5 - places)
        weights = _FILTERS[kind](distances * jnp.minimum(zoom, 1) if antialias else distances)
        totals = weights.sum(1, keepdims=True)
        is_seen = (places >= 0) & (places <= images.shape[axis]) & (totals != 0)
        weights = jnp.where(is_seen, weights / jnp.where(is_seen, totals, 1), 0).astype(jnp.float32)
        result = jnp.moveaxis(jnp.tensordot(weights, result, (1, axis), precision="highest"), 0, axis)
    return result


class ScaleAndTranslate(Primitive):
    """Resample images to `size`, so that the point (y, x) moves to `(y, x) * scale + translation`.

    The result is float32, and zero where it lies outside the image. With `antialias`, shrinking widens the filter.
    """

    @prim_attr_register
    def __init__(self, kernel_type: str = "lanczos3", antialias: bool = True) -> None:
        self.kernel_type = check_choice("kernel_type", kernel_type, _FILTERS)
        self.antialias = check_bool("antialias", antialias)

    def __call__(self, images: Tensor, size: Any, scale: Tensor, translation: Tensor) -> Tensor:
        check_values("scale", scale, lambda values: values > 0, "positive")
        options = {"size": check_ints("size", size, 2, 1), "kind": self.kernel_type, "antialias": self.antialias}
        return _scale_and_translate(images, scale, translation, **options)


@kernel(FLOAT_ONLY, raw="key")
def _glimpses(
    x: Array, offsets: Array, key: Array | None, *, size: tuple[int, ...], centered: bool, normalized: bool, noise: str
) -> Array:
    check_rank("x", x, 4)
    check_shape("offsets", offsets, (len(x), 2))
    shape, lengths = check_size((len(x), *size, x.shape[3])), jnp.array(x.shape[1:3], x.dtype)
    centres = offsets * lengths if normalized else offsets
    centres = (centres + lengths) / 2 if centered else centres
    corners = centres - jnp.array(size, x.dtype) / 2
    rows, columns = (corners[:, i, None].astype(jnp.int32) + jnp.arange(size[i], dtype=jnp.int32) for i in (0, 1))
    rows, columns = rows[:, :, None], columns[:, None, :]
    is_inside = (rows >= 0) & (rows < x.shape[1]) & (columns >= 0) & (columns < x.shape[2])
    found = x.at[jnp.arange(len(x))[:, None, None], rows, columns].get(mode="clip")
    fill: Any = 0
    if key is not None and noise == "uniform":
        low, high = x.min((1, 2, 3), keepdims=True), x.max((1, 2, 3), keepdims=True)
        fill = jax.random.uniform(key_of(key), shape, x.dtype, low, high)
    elif key is not None:
        draws = jax.random.normal(key_of(key), shape, x.dtype) * x.std((1, 2), keepdims=True)
        fill = jnp.clip(
            x.mean((1, 2), keepdims=True) + draws, x.min((1, 2), keepdims=True), x.max((1, 2), keepdims=True)
        )
    return jnp.where(is_inside[..., None], found, jax.lax.stop_gradient(fill))


class ExtractGlimpse(Primitive):
    """Cut from each image a window of `size` around its own (y, x) in `offsets`.

    `normalized` offsets are shares of the image's size, and `centered` ones count in halves from its centre. What lies
    outside the image is "zero", or "uniform" or "gaussian" noise within the image's own range.
    """

    @prim_attr_register
    def __init__(
        self, centered: bool = True, normalized: bool = True, uniform_noise: bool = True, noise: str = "uniform"
    ) -> None:
        self.centered, self.normalized = check_bool("centered", centered), check_bool("normalized", normalized)
        self.noise = check_choice("noise", noise, ("uniform", "gaussian", "zero"))
        if check_bool("uniform_noise", uniform_noise) and noise != "uniform":
            raise bad_value(f"noise={noise!r} needs uniform_noise=False.")

    def __call__(self, x: Tensor, size: Any, offsets: Tensor) -> Tensor:
        options = {"centered": self.centered, "normalized": self.normalized, "noise": self.noise}
        key = None if self.noise == "zero" else next_key()
        return _glimpses(x, offsets, key, size=check_ints("size", size, 2, 1), **options)
