"""Products of vectors and matrices, and convolutions."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_rank, check_shape, check_type
from msjax.core.tensor import Tensor
from msjax.mint.nn.windowed import conv1d, conv2d

__all__ = ["dot", "vdot", "mv", "bmm", "addr_", "conv2d", "conv_tbc"]


def _check_vectors(input: Tensor, other: Tensor) -> None:
    check_rank("input", check_type("input", input, Tensor), 1)
    check_shape("other", check_type("other", other, Tensor), input.shape)


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Return the inner product of two vectors."""
    _check_vectors(input, other)
    return ops.inner(input, other)


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return `dot` with the conjugate of `input`."""
    _check_vectors(input, other)
    return ops.vecdot(input, other)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    return ops.mv(input, vec)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the products of two batches of matrices."""
    return ops.bmm(input, mat2)


def addr_(input: Tensor, vec1: Tensor, vec2: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """Replace `input` with `beta * input + alpha * outer(vec1, vec2)`, and return it."""
    return input.copy_(ops.addr(input, vec1, vec2, beta=beta, alpha=alpha))


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Return `conv1d` of a (time, batch, channels) input with a (width, in, out) weight, in the input's layout."""
    check_rank("input", input, 3)
    check_rank("weight", weight, 3)
    y = conv1d(ops.permute(input, (1, 2, 0)), ops.permute(weight, (2, 1, 0)), bias, padding=pad)
    return ops.permute(y, (2, 0, 1))
