"""The short-time Fourier transform and its windows. A `periodic` window is one a sample longer, without its end."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_number, check_rank, check_shape, plain
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.base.wide_types import widest_float
from msjax.core.aliases import DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size

__all__ = [
    "bartlett_window", "BartlettWindow", "blackman_window", "BlackmanWindow", "hamming_window", "HammingWindow",
    "hann_window", "kaiser_window", "stft", "STFT",
]  # fmt: skip


def _triangle(position: Array) -> Array:
    return 1 - jnp.abs(position)


def _cosines(position: Array, *weights: float) -> Any:
    return sum(weight * jnp.cos(k * math.pi * position) for k, weight in enumerate(weights))


def _kaiser(position: Array, beta: float) -> Array:
    argument = beta * jnp.sqrt(jnp.maximum(1 - position**2, 0))
    return lax.bessel_i0e(argument) / lax.bessel_i0e(jnp.asarray(beta, widest_float())) * jnp.exp(argument - beta)


@kernel()
def _sampled(*, shape: Any, settings: Any, length: int, periodic: bool, dtype: Any) -> Array:
    """Sample a window whose `shape` is a function on [-1, 1]."""
    if not dtypes.is_float(dtype):
        raise bad_type(f"'dtype' must be floating point, but got {dtypes.from_numpy(dtype)}.")
    check_size([length])
    if length <= 1:
        return jnp.ones(length, dtype)
    return shape(2 * jnp.arange(length, dtype=widest_float()) / (length - 1 + periodic) - 1, *settings).astype(dtype)


def _window(length: Any, periodic: bool, dtype: Any, shape: Any, *settings: float) -> Tensor:
    length = plain(length)
    length = check_int("window_length", length[0] if isinstance(length, tuple) and len(length) == 1 else length, 0)
    return _sampled(
        shape=shape, settings=settings, length=length, periodic=check_bool("periodic", periodic), dtype=dtype
    )


def bartlett_window(window_length: Any, periodic: bool = True, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a triangular window, by default in float32."""
    return _window(window_length, periodic, dtype or dtypes.float32, _triangle)


def blackman_window(window_length: Any, periodic: bool = True, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return Blackman's window of three cosines, by default in float32."""
    return _window(window_length, periodic, dtype or dtypes.float32, _cosines, 0.42, 0.5, 0.08)


def hamming_window(
    window_length: Any,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return `alpha - beta * cos` over one turn, by default in float32."""
    weights = check_number("alpha", alpha), check_number("beta", beta)
    return _window(window_length, periodic, dtype or dtypes.float32, _cosines, *weights)


def hann_window(window_length: int, periodic: bool = True, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a raised cosine, by default in float64."""
    return _window(window_length, periodic, dtype or dtypes.float64, _cosines, 0.5, 0.5)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return Kaiser's window, which narrows as `beta` grows, by default in float64."""
    return _window(window_length, periodic, dtype or dtypes.float64, _kaiser, abs(check_number("beta", beta)))


class _Window(Primitive):
    @prim_attr_register
    def __init__(self, periodic: bool = True, dtype: Any = dtypes.float32) -> None:
        self.periodic, self.dtype = check_bool("periodic", periodic), dtype


class BartlettWindow(_Window):
    """Operator form of `bartlett_window`."""

    def __call__(self, window_length: Tensor) -> Tensor:
        return bartlett_window(window_length, self.periodic, dtype=self.dtype)


class BlackmanWindow(_Window):
    """Operator form of `blackman_window`."""

    def __call__(self, window_length: Tensor) -> Tensor:
        return blackman_window(window_length, self.periodic, dtype=self.dtype)


class HammingWindow(Primitive):
    """Operator form of `hamming_window`."""

    @prim_attr_register
    def __init__(
        self, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, dtype: DTypeLike = dtypes.float32
    ) -> None:
        self.periodic, self.dtype = check_bool("periodic", periodic), dtype
        self.alpha, self.beta = check_number("alpha", alpha), check_number("beta", beta)

    def __call__(self, length: Tensor) -> Tensor:
        return hamming_window(length, self.periodic, self.alpha, self.beta, dtype=self.dtype)


@kernel(FLOAT_ONLY)
def _stft(
    x: Array,
    window: Array | None,
    *,
    size: int,
    hop: int,
    width: int,
    padding: Any,
    normalized: bool,
    onesided: bool | None,
    as_complex: bool | None,
) -> Array:
    check_rank("x", x, 1, 2)
    window = jnp.ones(width, x.dtype) if window is None else window
    check_shape("window", window, (width,))
    if padding is not None:
        x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(size // 2, size // 2)], padding)
    if x.shape[-1] < size:
        raise bad_value(f"n_fft={size} is longer than the signal, which has {x.shape[-1]} samples.")
    real = not jnp.iscomplexobj(x)
    if onesided and not real:
        raise bad_value("a complex signal or window has no one-sided spectrum. Pass onesided=False.")
    frames = x[..., jnp.arange(0, x.shape[-1] - size + 1, hop)[:, None] + jnp.arange(size)]
    frames *= jnp.pad(window, ((size - width) // 2, (size - width + 1) // 2))
    transform = jnp.fft.rfft if real and onesided is not False else jnp.fft.fft
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    return spectra if as_complex or (as_complex is None and not real) else jnp.stack([spectra.real, spectra.imag], -1)


def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "REFLECT",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """Return the spectra of windowed frames as (..., frequency, frame), with a last axis of two unless complex."""
    mode = check_choice("pad_mode", pad_mode, ("reflect", "constant", "symmetric"), any_case=True)
    return _stft(
        x,
        window,
        size=check_int("n_fft", n_fft, 1),
        hop=check_int("hop_length", n_fft // 4 if hop_length is None else hop_length, 1),
        width=check_int("win_length", n_fft if win_length is None else win_length, 1, n_fft),
        padding=mode if check_bool("center", center) else None,
        normalized=check_bool("normalized", normalized),
        onesided=onesided,
        as_complex=return_complex,
    )


class STFT(Primitive):
    """Operator form of `stft`, without centring."""

    @prim_attr_register
    def __init__(
        self, n_fft: int, hop_length: int, win_length: int, normalized: bool, onesided: bool, return_complex: bool
    ) -> None:
        self.n_fft, self.hop_length, self.win_length = n_fft, hop_length, win_length
        self.normalized, self.onesided, self.return_complex = normalized, onesided, return_complex

    def __call__(self, x: Tensor, window: Tensor) -> Tensor:
        lengths = self.n_fft, self.hop_length, self.win_length
        return stft(x, *lengths, window, False, "CONSTANT", self.normalized, self.onesided, self.return_complex)
