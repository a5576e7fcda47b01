"""Discrete Fourier transforms.

In each, `n` or `s` first cuts or pads the signal, and `norm` says which direction divides by its length:
"backward" (the default), "forward", or "ortho" for the root of it in both.
"""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_axes, check_bool, check_choice, check_int, check_ints, check_number, check_rank
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import FLOAT, MOVE
from msjax.base.wide_types import widest_float
from msjax.core.aliases import Axes, DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size

__all__ = [
    "fft", "fft2", "fftn", "ifft", "ifft2", "ifftn", "rfft", "rfft2", "rfftn", "irfft", "irfft2", "irfftn",
    "hfft", "hfft2", "hfftn", "ihfft", "ihfft2", "ihfftn",
    "FFTWithSize", "fftfreq", "rfftfreq", "fftshift", "ifftshift",
]  # fmt: skip

_NORMS = ("backward", "forward", "ortho")
_HALVING, _RESTORING = (jnp.fft.rfft, jnp.fft.ihfft), (jnp.fft.irfft, jnp.fft.hfft)
_INVERSES = (jnp.fft.ifft, jnp.fft.irfft, jnp.fft.ihfft)


@kernel(FLOAT)
def _transform(x: Array, *, last: Any, sizes: Any, axes: Any, norm: str | None) -> Array:
    """Apply the transform `last` along the last of `axes`, and the plain one of its direction along the others."""
    check_rank("input", x, at_least=1)
    norm = check_choice("norm", "backward" if norm is None else norm, _NORMS)
    sizes = None if sizes is None else check_size(check_ints("the signal's length", sizes, low=1))
    axes = check_axes(tuple(range(-len(sizes), 0)) if axes is None and sizes else axes, x.ndim, "dim")
    if sizes is not None and len(sizes) != len(axes):
        raise bad_value(f"'s' and 'dim' must have one length, but got {sizes} and {axes}.")
    if last in _HALVING and jnp.iscomplexobj(x):
        raise bad_type("the input must be real, but is complex. Use fft or ifft for it.")
    transforms = [jnp.fft.ifft if last in _INVERSES else jnp.fft.fft] * (len(axes) - 1) + [last]
    steps = list(zip(transforms, sizes or [None] * len(axes), axes, strict=True))
    for transform, size, axis in steps if last in _RESTORING else steps[::-1]:
        x = transform(x, size, axis, norm)
    return x


def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the Fourier transform along one axis."""
    return _transform(input, last=jnp.fft.fft, sizes=n, axes=dim, norm=norm)


def fft2(input: Tensor, s: Any = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `fft` over two axes."""
    return _transform(input, last=jnp.fft.fft, sizes=s, axes=dim, norm=norm)


def fftn(input: Tensor, s: Any = None, dim: Axes | None = None, norm: str | None = None) -> Tensor:
    """Return `fft` over `dim`, by default the last `len(s)` axes or all of them."""
    return _transform(input, last=jnp.fft.fft, sizes=s, axes=dim, norm=norm)


def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the inverse of `fft`."""
    return _transform(input, last=jnp.fft.ifft, sizes=n, axes=dim, norm=norm)


def ifft2(input: Tensor, s: Any = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `ifft` over two axes."""
    return _transform(input, last=jnp.fft.ifft, sizes=s, axes=dim, norm=norm)


def ifftn(input: Tensor, s: Any = None, dim: Axes | None = None, norm: str | None = None) -> Tensor:
    """Return `ifft` over `dim`, by default the last `len(s)` axes or all of them."""
    return _transform(input, last=jnp.fft.ifft, sizes=s, axes=dim, norm=norm)


def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the frequencies from zero up of a real signal."""
    return _transform(input, last=jnp.fft.rfft, sizes=n, axes=dim, norm=norm)


def rfft2(input: Tensor, s: Any = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `rfft` over two axes."""
    return _transform(input, last=jnp.fft.rfft, sizes=s, axes=dim, norm=norm)


def rfftn(input: Tensor, s: Any = None, dim: Axes | None = None, norm: str | None = None) -> Tensor:
    """Return `rfft` over `dim`, by default the last `len(s)` axes or all of them."""
    return _transform(input, last=jnp.fft.rfft, sizes=s, axes=dim, norm=norm)


def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the inverse of `rfft`, of even length unless `n` is given."""
    return _transform(input, last=jnp.fft.irfft, sizes=n, axes=dim, norm=norm)


def irfft2(input: Tensor, s: Any = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `irfft` over two axes."""
    return _transform(input, last=jnp.fft.irfft, sizes=s, axes=dim, norm=norm)


def irfftn(input: Tensor, s: Any = None, dim: Axes | None = None, norm: str | None = None) -> Tensor:
    """Return `irfft` over `dim`, by default the last `len(s)` axes or all of them."""
    return _transform(input, last=jnp.fft.irfft, sizes=s, axes=dim, norm=norm)


def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the real spectrum of a Hermitian signal, from its first half."""
    return _transform(input, last=jnp.fft.hfft, sizes=n, axes=dim, norm=norm)


def hfft2(input: Tensor, s: Any = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `hfft` over two axes."""
    return _transform(input, last=jnp.fft.hfft, sizes=s, axes=dim, norm=norm)


def hfftn(input: Tensor, s: Any = None, dim: Axes | None = None, norm: str | None = None) -> Tensor:
    """Return `hfft` over `dim`, by default the last `len(s)` axes or all of them."""
    return _transform(input, last=jnp.fft.hfft, sizes=s, axes=dim, norm=norm)


def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the inverse of `hfft`."""
    return _transform(input, last=jnp.fft.ihfft, sizes=n, axes=dim, norm=norm)


def ihfft2(input: Tensor, s: Any = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `ihfft` over two axes."""
    return _transform(input, last=jnp.fft.ihfft, sizes=s, axes=dim, norm=norm)


def ihfftn(input: Tensor, s: Any = None, dim: Axes | None = None, norm: str | None = None) -> Tensor:
    """Return `ihfft` over `dim`, by default the last `len(s)` axes or all of them."""
    return _transform(input, last=jnp.fft.ihfft, sizes=s, axes=dim, norm=norm)


class FFTWithSize(Primitive):
    """A transform over the last `signal_ndim` axes. `signal_sizes` is the shape that a one-sided inverse restores."""

    @prim_attr_register
    def __init__(
        self,
        signal_ndim: int,
        inverse: bool,
        real: bool,
        norm: str = "backward",
        onesided: bool = True,
        signal_sizes: Any = (),
    ) -> None:
        self.signal_ndim, self.norm = check_int("signal_ndim", signal_ndim, 1, 3), check_choice("norm", norm, _NORMS)
        self.inverse, self.real = check_bool("inverse", inverse), check_bool("real", real)
        self.onesided, self.signal_sizes = check_bool("onesided", onesided), check_ints("signal_sizes", signal_sizes)

    def __call__(self, x: Tensor) -> Tensor:
        axes = tuple(range(-self.signal_ndim, 0))
        if not self.inverse:
            return (rfftn if self.real and self.onesided else fftn)(x, None, axes, self.norm)
        if not self.real:
            return ifftn(x, None, axes, self.norm)
        sizes = self.signal_sizes or (None if self.onesided else x.shape[-self.signal_ndim :])
        return irfftn(x, sizes, axes, self.norm)


@kernel()
def _frequencies(*, n: int, spacing: float, half: bool, dtype: Any) -> Array:
    check_size([n])
    cycles = jnp.arange(n // 2 + 1) if half else (jnp.arange(n) + n // 2) % n - n // 2
    return (cycles.astype(widest_float()) / (n * spacing)).astype(dtype)


def fftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None) -> Tensor:
    """Return the frequency of each result of `fft`, for `n` samples that lie `d` apart."""
    return _frequencies(n=check_int("n", n, 1), spacing=check_number("d", d), half=False, dtype=dtype or dtypes.float32)


def rfftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None) -> Tensor:
    """Return the frequency of each result of `rfft`, for `n` samples that lie `d` apart."""
    return _frequencies(n=check_int("n", n, 1), spacing=check_number("d", d), half=True, dtype=dtype or dtypes.float32)


@kernel(MOVE)
def _shift(x: Array, *, axes: Any, inverse: bool) -> Array:
    check_rank("input", x, at_least=1)
    return (jnp.fft.ifftshift if inverse else jnp.fft.fftshift)(x, check_axes(axes, x.ndim, "dim"))


def fftshift(input: Tensor, dim: Axes | None = None) -> Tensor:
    """Roll the zero frequency to the middle of `dim`, or of every axis."""
    return _shift(input, axes=dim, inverse=False)


def ifftshift(input: Tensor, dim: Axes | None = None) -> Tensor:
    """Return the inverse of `fftshift`."""
    return _shift(input, axes=dim, inverse=True)
