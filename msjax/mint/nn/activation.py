"""Activations and dropout, most of which can work in place."""

from __future__ import annotations

from msjax import ops
from msjax.base.checks import check_bool, check_int, check_number, check_type
from msjax.base.dtypes import Type
from msjax.base.errors import bad_type
from msjax.core.casting import astype
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.nn.dropout import drop_channels

__all__ = [
    "elu", "elu_", "hardtanh", "hardtanh_", "relu6", "silu", "inplace_silu", "sigmoid_", "threshold", "threshold_",
    "leaky_relu", "logsigmoid", "mish", "selu", "glu", "softmax", "log_softmax", "dropout", "dropout2d",
]  # fmt: skip


def _result(x: Tensor, y: Tensor, inplace: bool) -> Tensor:
    if not check_bool("inplace", inplace):
        return y
    if y.dtype is not x.dtype:
        raise bad_type(f"the result has dtype {y.dtype}, so it cannot replace a tensor of {x.dtype}. Cast it first.")
    write(x, y)
    return x


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return _result(input, ops.elu(input, alpha), inplace)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """Apply `elu` in place."""
    return elu(input, alpha, True)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Clip `input` to the bounds."""
    return _result(input, ops.hardtanh(input, min_val, max_val), inplace)


def hardtanh_(input: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    """Apply `hardtanh` in place."""
    return hardtanh(input, min_val, max_val, True)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Clip `input` to [0, 6]."""
    return _result(input, ops.relu6(input), inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `x * sigmoid(x)`."""
    return _result(input, ops.silu(input), inplace)


def inplace_silu(input: Tensor) -> Tensor:
    """Apply `silu` in place."""
    return silu(input, True)


def sigmoid_(input: Tensor) -> Tensor:
    """Apply `sigmoid` in place."""
    return _result(input, ops.sigmoid(input), True)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Return `x` where it exceeds `threshold`, else `value`."""
    return _result(input, ops.threshold(input, threshold, value), inplace)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """Apply `threshold` in place."""
    return _result(input, ops.threshold(input, threshold, value), True)


def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """Return `x` where it is positive, else `negative_slope * x`."""
    return ops.leaky_relu(input, check_number("negative_slope", negative_slope))


def logsigmoid(input: Tensor) -> Tensor:
    """Return `log(sigmoid(x))`."""
    return ops.logsigmoid(input)


def mish(input: Tensor) -> Tensor:
    """Return `x * tanh(softplus(x))`."""
    return ops.mish(input)


def selu(input: Tensor) -> Tensor:
    """Return the scaled `elu` that keeps a unit variance."""
    return ops.selu(input)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Return the first half along `dim` times the sigmoid of the second."""
    return ops.glu(input, dim)


def _class_axis(x: Tensor, dim: int | None) -> int:
    """Without `dim`, ranks 1 and 3 count as unbatched, and the others as having the batch first."""
    rank = check_type("input", x, Tensor).ndim
    return int(rank not in (0, 1, 3)) if dim is None else check_int("dim", dim)


def softmax(input: Tensor, dim: int | None = None, dtype: Type | None = None) -> Tensor:
    """Return `exp(x) / sum(exp(x))` along `dim`. The default is 0 for ranks 0, 1 and 3, and 1 for the others."""
    return ops.softmax(input, _class_axis(input, dim), dtype=dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: Type | None = None) -> Tensor:
    """Return the logarithm of `softmax`, without overflow."""
    return ops.log_softmax(input if dtype is None else astype(input, dtype), _class_axis(input, dim))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and scale the others to keep the mean."""
    return _result(input, ops.dropout(input, p, training), inplace)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Return `dropout` of whole channels of images."""
    return _result(input, drop_channels(input, p, training, 2), inplace)
