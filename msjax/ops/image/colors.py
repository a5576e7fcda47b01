"""Hue, saturation and value of images whose last axis holds three channels. A full turn of hue is 1."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor

__all__ = ["RGBToHSV", "HSVToRGB", "AdjustHue", "AdjustSaturation"]


def _channels(image: Array) -> tuple[Array, Array, Array]:
    if image.shape[-1:] != (3,):
        raise bad_value(f"the last axis must hold 3 channels, but the image has shape {image.shape}.")
    return image[..., 0], image[..., 1], image[..., 2]


def _setting(name: str, value: Array, image: Array) -> Array:
    value = jnp.asarray(value, image.dtype)
    check_shape(name, value, ())
    return value


def _ratio(part: Array, whole: Array) -> Array:
    """Return `part / whole`, or 0 with a finite gradient where `whole` is not positive."""
    return jnp.where(whole <= 0, 0, part / jnp.where(whole <= 0, 1, whole))


def _split(image: Array) -> tuple[Array, Array, Array]:
    """Return the hue, the largest channel, and its distance from the smallest."""
    red, green, blue = _channels(image)
    value = image.max(-1)
    chroma = value - image.min(-1)
    sixths = jnp.select(
        [red == value, green == value],
        [_ratio(green - blue, chroma), 2 + _ratio(blue - red, chroma)],
        4 + _ratio(red - green, chroma),
    )
    return sixths / 6 % 1, value, chroma


def _join(hue: Array, value: Array, chroma: Array) -> Array:
    """Undo `_split`."""
    sixths = (6 * hue[..., None] + jnp.array([5, 3, 1], hue.dtype)) % 6
    return value[..., None] - chroma[..., None] * jnp.clip(jnp.minimum(sixths, 4 - sixths), 0, 1)


@kernel(FLOAT_ONLY)
def _rgb_to_hsv(image: Array) -> Array:
    hue, value, chroma = _split(image)
    return jnp.stack([hue, _ratio(chroma, value), value], -1)


class RGBToHSV(Primitive):
    """Convert red, green and blue to hue, saturation and value."""

    def __call__(self, images: Tensor) -> Tensor:
        return _rgb_to_hsv(images)


@kernel(FLOAT_ONLY)
def _hsv_to_rgb(image: Array) -> Array:
    hue, saturation, value = _channels(image)
    return _join(hue, value, saturation * value)


class HSVToRGB(Primitive):
    """Convert hue, saturation and value to red, green and blue."""

    def __call__(self, x: Tensor) -> Tensor:
        return _hsv_to_rgb(x)


@kernel(FLOAT_ONLY, raw="delta")
def _adjust_hue(image: Array, delta: Array) -> Array:
    hue, value, chroma = _split(image)
    return _join(hue + _setting("delta", delta, image), value, chroma)


class AdjustHue(Primitive):
    """Turn the hue of an RGB image by `delta`."""

    def __call__(self, image: Tensor, delta: Tensor) -> Tensor:
        return _adjust_hue(image, delta)


@kernel(FLOAT_ONLY, raw="scale")
def _adjust_saturation(image: Array, scale: Array) -> Array:
    hue, value, chroma = _split(image)
    return _join(hue, value, value * jnp.clip(_ratio(chroma, value) * _setting("scale", scale, image), 0, 1))


class AdjustSaturation(Primitive):
    """Multiply the saturation of an RGB image by `scale`, keeping it between 0 and 1."""

    def __call__(self, image: Tensor, scale: Tensor) -> Tensor:
        return _adjust_saturation(image, scale)
