"""`mindspore.numpy.fft`: the Fourier transforms of `ops`, under NumPy's names for their arguments."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.core.aliases import Axes
from msjax.core.tensor import Tensor
from msjax.ops import fftfreq as fftfreq
from msjax.ops import rfftfreq as rfftfreq


def fft(a: Tensor, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return ops.fft(a, n, axis, norm)


def fft2(a: Tensor, s: Any = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    return ops.fft2(a, s, axes, norm)


def fftn(a: Tensor, s: Any = None, axes: Axes | None = None, norm: str | None = None) -> Tensor:
    return ops.fftn(a, s, axes, norm)


def ifft(a: Tensor, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return ops.ifft(a, n, axis, norm)


def ifft2(a: Tensor, s: Any = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    return ops.ifft2(a, s, axes, norm)


def ifftn(a: Tensor, s: Any = None, axes: Axes | None = None, norm: str | None = None) -> Tensor:
    return ops.ifftn(a, s, axes, norm)


def rfft(a: Tensor, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return ops.rfft(a, n, axis, norm)


def rfft2(a: Tensor, s: Any = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    return ops.rfft2(a, s, axes, norm)


def rfftn(a: Tensor, s: Any = None, axes: Axes | None = None, norm: str | None = None) -> Tensor:
    return ops.rfftn(a, s, axes, norm)


def irfft(a: Tensor, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return ops.irfft(a, n, axis, norm)


def irfft2(a: Tensor, s: Any = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    return ops.irfft2(a, s, axes, norm)


def irfftn(a: Tensor, s: Any = None, axes: Axes | None = None, norm: str | None = None) -> Tensor:
    return ops.irfftn(a, s, axes, norm)


def hfft(a: Tensor, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return ops.hfft(a, n, axis, norm)


def hfft2(a: Tensor, s: Any = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    return ops.hfft2(a, s, axes, norm)


def hfftn(a: Tensor, s: Any = None, axes: Axes | None = None, norm: str | None = None) -> Tensor:
    return ops.hfftn(a, s, axes, norm)


def ihfft(a: Tensor, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    return ops.ihfft(a, n, axis, norm)


def ihfft2(a: Tensor, s: Any = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    return ops.ihfft2(a, s, axes, norm)


def ihfftn(a: Tensor, s: Any = None, axes: Axes | None = None, norm: str | None = None) -> Tensor:
    return ops.ihfftn(a, s, axes, norm)


def fftshift(x: Tensor, axes: Axes | None = None) -> Tensor:
    return ops.fftshift(x, axes)


def ifftshift(x: Tensor, axes: Axes | None = None) -> Tensor:
    return ops.ifftshift(x, axes)
