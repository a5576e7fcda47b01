"""Dropout, of elements and of whole channels."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base import versions
from msjax.base.checks import check_bool, check_int, check_ints, check_number, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import LIKE_FIRST
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import coin_flips, next_key
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.seeds import Drawing

__all__ = [
    "dropout", "Dropout", "DropoutGrad", "DropoutGenMask", "DropoutDoMask",
    "dropout1d", "dropout2d", "dropout3d", "Dropout2D", "Dropout3D",
]  # fmt: skip

_MASK_BLOCK = 128  # a packed mask is a whole number of blocks of this many bits


@kernel(LIKE_FIRST, raw=("mask", "keep"))
def _masked(x: Array, mask: Array, keep: Array) -> Array:
    check_shape("mask", mask, x.shape)
    scale = 1 / jnp.where(keep == 0, 1, keep).reshape(())
    return jnp.where(mask != 0, x * (scale.astype(x.dtype) if x.dtype.kind == "f" else scale), 0).astype(x.dtype)


@kernel(LIKE_FIRST, raw=("keep", "key"))
def _dropout(x: Array, keep: Array, key: Array, *, shared: int, with_mask: bool) -> Any:
    """One draw serves the last `shared` axes."""
    mask = jnp.broadcast_to(coin_flips(key, keep, x.shape[: x.ndim - shared] + (1,) * shared), x.shape)
    output = _masked.function(x, mask, keep)
    return (output, mask if shared else mask.astype(x.dtype)) if with_mask else output


def dropout(input: Tensor, p: float = 0.5, training: bool = True, seed: int | None = None) -> Tensor:
    """Zero each element with probability `p`, and scale the others so that the mean is kept."""
    check_number("p", p, 0, 1)
    if not check_bool("training", training) or p == 0:
        return input
    return _dropout(input, 1.0 - p, next_key(seed, stream="dropout", for_flips=True), shared=0, with_mask=False)


def drop_channels(x: Tensor, p: float, training: bool, spatial: int, with_mask: bool = False) -> Any:
    """Dropout of whole channels, for an input with `spatial` axes after them, and with or without a batch axis."""
    check_number("p", p, 0, 1)
    check_rank("input", x, spatial + 1, spatial + 2)
    if not check_bool("training", training):
        return x
    return _dropout(x, 1.0 - p, next_key(for_flips=True), shared=spatial, with_mask=with_mask)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Apply `dropout` to whole channels of an NCL input."""
    return drop_channels(input, p, training, 1)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True) -> Any:
    """Apply `dropout` to whole channels of an NCHW input. In 1.x the mask comes back too."""
    return drop_channels(input, p, training, 2, versions.before("channel_dropout"))


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True) -> Any:
    """Apply `dropout` to whole channels of an NCDHW input. In 1.x the mask comes back too."""
    return drop_channels(input, p, training, 3, versions.before("channel_dropout"))


class _Masking(Drawing):
    Seed0: int
    Seed1: int

    def _seeds(self) -> tuple[int, int]:
        return check_int("Seed0", self.Seed0), check_int("Seed1", self.Seed1)


class Dropout(_Masking):
    """Operator form of `dropout`. It also returns the mask, in the shape and dtype of the input."""

    @prim_attr_register
    def __init__(self, keep_prob: float = 0.5, Seed0: int = 0, Seed1: int = 0) -> None:
        self.keep_prob = check_number("keep_prob", keep_prob, 0, 1, "(]")
        self._stream()

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _dropout(x, float(self.keep_prob), self._next_key(True), shared=0, with_mask=True)


class _Keeping(Primitive):
    @prim_attr_register
    def __init__(self, keep_prob: float = 0.5) -> None:
        self.keep_prob = check_number("keep_prob", keep_prob, 0, 1)


class DropoutGrad(_Keeping):
    """The gradient of `Dropout`, from its mask."""

    def __call__(self, dy: Tensor, mask: Tensor) -> Tensor:
        return _masked(dy, mask, float(self.keep_prob))


class Dropout2D(_Keeping):
    """Operator form of `dropout2d`. It also returns the mask, as bools."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        check_rank("x", x, 4)
        return drop_channels(x, 1 - self.keep_prob, True, 2, with_mask=True)


class Dropout3D(_Keeping):
    """Operator form of `dropout3d`. It also returns the mask, as bools."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        check_rank("x", x, 5)
        return drop_channels(x, 1 - self.keep_prob, True, 3, with_mask=True)


@kernel()
def _packed_mask(keep: Array, key: Array, *, size: int) -> Array:
    return jnp.packbits(coin_flips(key, keep.reshape(()), (-(-size // _MASK_BLOCK) * _MASK_BLOCK,)), bitorder="little")


@kernel(LIKE_FIRST, raw=("mask", "keep"))
def _apply_packed_mask(x: Array, mask: Array, keep: Array) -> Array:
    if mask.size * 8 < x.size:
        raise bad_value(f"'mask' has {mask.size * 8} bits, but the input has {x.size} elements.")
    return _masked.function(x, jnp.unpackbits(mask, count=x.size, bitorder="little").reshape(x.shape), keep)


class DropoutGenMask(_Masking):
    """Draw a mask for `DropoutDoMask`: one bit for each element of `shape`, packed into bytes."""

    @prim_attr_register
    def __init__(self, Seed0: int = 0, Seed1: int = 0) -> None:
        self._stream()

    def __call__(self, shape: tuple[int, ...], keep_prob: Any) -> Tensor:
        return _packed_mask(
            keep_prob, self._next_key(True), size=math.prod(check_size(check_ints("shape", shape, low=0)))
        )


class DropoutDoMask(Primitive):
    """Apply a mask from `DropoutGenMask`, and divide by `keep_prob`."""

    def __call__(self, input_x: Tensor, mask: Tensor, keep_prob: Any) -> Tensor:
        return _apply_packed_mask(input_x, mask, keep_prob)
