"""`mindspore.scipy.fft`: cosine transforms of type 2. As in MindSpore, and unlike SciPy, the default is orthonormal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.scipy.fft
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_axis, check_choice, check_int, check_ints, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor

__all__ = ["dct", "dctn", "idct", "idctn"]


@kernel(FLOAT)
def _cosines(x: Array, *, size: int, axis: int, inverse: bool) -> Array:
    transform = jax.scipy.fft.idct if inverse else jax.scipy.fft.dct

    def of_real(part: Array) -> Array:
        return transform(part, n=size, axis=axis, norm="ortho").astype(part.dtype)

    return lax.complex(of_real(x.real), of_real(x.imag)) if x.dtype.kind == "c" else of_real(x)


def _transform(x: Tensor, type: int, sizes: Any, axes: Any, norm: str | None, inverse: bool) -> Tensor:
    check_choice("type", type, (2,))
    check_choice("norm", norm, (None, "ortho"))
    if check_type("x", x, Tensor).dtype in (dtypes.float16, dtypes.bfloat16):
        x = x.astype(dtypes.float32)
    sizes = None if sizes is None else check_ints("s", sizes, low=1)
    axes = range(-(x.ndim if sizes is None else len(sizes)), 0) if axes is None else check_ints("axes", axes)
    axes = [check_axis(axis, x.ndim) for axis in axes]
    sizes = [check_int("the length of an axis", x.shape[axis], 1) for axis in axes] if sizes is None else sizes
    if len(set(axes)) != len(axes) or len(sizes) != len(axes):
        raise bad_value(f"the axes must be distinct, with one length each, but got axes {axes} and lengths {sizes}.")
    for size, axis in zip(sizes, axes, strict=True):
        x = _cosines(x, size=size, axis=axis, inverse=inverse)
    return x


def dct(x: Tensor, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """Return the cosine transform along `axis`, which is first cut or padded with zeros to length `n`."""
    return _transform(x, type, None if n is None else [check_int("n", n, 1)], [axis], norm, False)


def idct(x: Tensor, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """Return the inverse of `dct`."""
    return _transform(x, type, None if n is None else [check_int("n", n, 1)], [axis], norm, True)


def dctn(
    x: Tensor, type: int = 2, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: str | None = None
) -> Tensor:
    """Return `dct` along each of `axes`, with the lengths `s`. The default is the last `len(s)` axes, or all."""
    return _transform(x, type, s, axes, norm, False)


def idctn(
    x: Tensor, type: int = 2, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: str | None = None
) -> Tensor:
    """Return the inverse of `dctn`."""
    return _transform(x, type, s, axes, norm, True)
