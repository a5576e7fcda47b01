"""Elementwise functions of sparse tensors. Each changes the stored values alone, even where it does not map 0 to 0."""

from __future__ import annotations

from collections.abc import Callable

from msjax import ops
from msjax.base.checks import check_type
from msjax.core.sparse import COOTensor, CSRTensor
from msjax.core.tensor import Tensor

__all__ = [
    "coo_abs", "coo_acos", "coo_acosh", "coo_asin", "coo_asinh", "coo_atan", "coo_atanh", "coo_ceil", "coo_cos",
    "coo_cosh", "coo_exp", "coo_expm1", "coo_floor", "coo_inv", "coo_isfinite", "coo_isinf", "coo_isnan", "coo_log",
    "coo_log1p", "coo_neg", "coo_relu", "coo_relu6", "coo_round", "coo_sigmoid", "coo_sin", "coo_sinh", "coo_softsign",
    "coo_sqrt", "coo_square", "coo_tan", "coo_tanh", "csr_abs", "csr_acos", "csr_acosh", "csr_asin", "csr_asinh",
    "csr_atan", "csr_atanh", "csr_ceil", "csr_cos", "csr_cosh", "csr_exp", "csr_expm1", "csr_floor", "csr_inv",
    "csr_isfinite", "csr_isinf", "csr_isnan", "csr_log", "csr_log1p", "csr_neg", "csr_relu", "csr_relu6", "csr_round",
    "csr_sigmoid", "csr_sin", "csr_sinh", "csr_softsign", "csr_sqrt", "csr_square", "csr_tan", "csr_tanh",
]  # fmt: skip


def _coo(function: Callable[[Tensor], Tensor], x: COOTensor) -> COOTensor:
    return check_type("x", x, COOTensor).with_values(function(x.values))


def _csr(function: Callable[[Tensor], Tensor], x: CSRTensor) -> CSRTensor:
    return check_type("x", x, CSRTensor).with_values(function(x.values))


def coo_abs(x: COOTensor) -> COOTensor:
    """Apply `abs` to the stored values."""
    return _coo(ops.abs, x)


def coo_acos(x: COOTensor) -> COOTensor:
    """Apply `acos` to the stored values."""
    return _coo(ops.acos, x)


def coo_acosh(x: COOTensor) -> COOTensor:
    """Apply `acosh` to the stored values."""
    return _coo(ops.acosh, x)


def coo_asin(x: COOTensor) -> COOTensor:
    """Apply `asin` to the stored values."""
    return _coo(ops.asin, x)


def coo_asinh(x: COOTensor) -> COOTensor:
    """Apply `asinh` to the stored values."""
    return _coo(ops.asinh, x)


def coo_atan(x: COOTensor) -> COOTensor:
    """Apply `atan` to the stored values."""
    return _coo(ops.atan, x)


def coo_atanh(x: COOTensor) -> COOTensor:
    """Apply `atanh` to the stored values."""
    return _coo(ops.atanh, x)


def coo_ceil(x: COOTensor) -> COOTensor:
    """Apply `ceil` to the stored values."""
    return _coo(ops.ceil, x)


def coo_cos(x: COOTensor) -> COOTensor:
    """Apply `cos` to the stored values."""
    return _coo(ops.cos, x)


def coo_cosh(x: COOTensor) -> COOTensor:
    """Apply `cosh` to the stored values."""
    return _coo(ops.cosh, x)


def coo_exp(x: COOTensor) -> COOTensor:
    """Apply `exp` to the stored values."""
    return _coo(ops.exp, x)


def coo_expm1(x: COOTensor) -> COOTensor:
    """Apply `expm1` to the stored values."""
    return _coo(ops.expm1, x)


def coo_floor(x: COOTensor) -> COOTensor:
    """Apply `floor` to the stored values."""
    return _coo(ops.floor, x)


def coo_inv(x: COOTensor) -> COOTensor:
    """Apply `inv` to the stored values."""
    return _coo(ops.inv, x)


def coo_isfinite(x: COOTensor) -> COOTensor:
    """Apply `isfinite` to the stored values."""
    return _coo(ops.isfinite, x)


def coo_isinf(x: COOTensor) -> COOTensor:
    """Apply `isinf` to the stored values."""
    return _coo(ops.isinf, x)


def coo_isnan(x: COOTensor) -> COOTensor:
    """Apply `isnan` to the stored values."""
    return _coo(ops.isnan, x)


def coo_log(x: COOTensor) -> COOTensor:
    """Apply `log` to the stored values."""
    return _coo(ops.log, x)


def coo_log1p(x: COOTensor) -> COOTensor:
    """Apply `log1p` to the stored values."""
    return _coo(ops.log1p, x)


def coo_neg(x: COOTensor) -> COOTensor:
    """Apply `neg` to the stored values."""
    return _coo(ops.neg, x)


def coo_relu(x: COOTensor) -> COOTensor:
    """Apply `relu` to the stored values."""
    return _coo(ops.relu, x)


def coo_relu6(x: COOTensor) -> COOTensor:
    """Apply `relu6` to the stored values."""
    return _coo(ops.relu6, x)


def coo_round(x: COOTensor) -> COOTensor:
    """Apply `round` to the stored values."""
    return _coo(ops.round, x)


def coo_sigmoid(x: COOTensor) -> COOTensor:
    """Apply `sigmoid` to the stored values."""
    return _coo(ops.sigmoid, x)


def coo_sin(x: COOTensor) -> COOTensor:
    """Apply `sin` to the stored values."""
    return _coo(ops.sin, x)


def coo_sinh(x: COOTensor) -> COOTensor:
    """Apply `sinh` to the stored values."""
    return _coo(ops.sinh, x)


def coo_softsign(x: COOTensor) -> COOTensor:
    """Apply `softsign` to the stored values."""
    return _coo(ops.softsign, x)


def coo_sqrt(x: COOTensor) -> COOTensor:
    """Apply `sqrt` to the stored values."""
    return _coo(ops.sqrt, x)


def coo_square(x: COOTensor) -> COOTensor:
    """Apply `square` to the stored values."""
    return _coo(ops.square, x)


def coo_tan(x: COOTensor) -> COOTensor:
    """Apply `tan` to the stored values."""
    return _coo(ops.tan, x)


def coo_tanh(x: COOTensor) -> COOTensor:
    """Apply `tanh` to the stored values."""
    return _coo(ops.tanh, x)


def csr_abs(x: CSRTensor) -> CSRTensor:
    """Apply `abs` to the stored values."""
    return _csr(ops.abs, x)


def csr_acos(x: CSRTensor) -> CSRTensor:
    """Apply `acos` to the stored values."""
    return _csr(ops.acos, x)


def csr_acosh(x: CSRTensor) -> CSRTensor:
    """Apply `acosh` to the stored values."""
    return _csr(ops.acosh, x)


def csr_asin(x: CSRTensor) -> CSRTensor:
    """Apply `asin` to the stored values."""
    return _csr(ops.asin, x)


def csr_asinh(x: CSRTensor) -> CSRTensor:
    """Apply `asinh` to the stored values."""
    return _csr(ops.asinh, x)


def csr_atan(x: CSRTensor) -> CSRTensor:
    """Apply `atan` to the stored values."""
    return _csr(ops.atan, x)


def csr_atanh(x: CSRTensor) -> CSRTensor:
    """Apply `atanh` to the stored values."""
    return _csr(ops.atanh, x)


def csr_ceil(x: CSRTensor) -> CSRTensor:
    """Apply `ceil` to the stored values."""
    return _csr(ops.ceil, x)


def csr_cos(x: CSRTensor) -> CSRTensor:
    """Apply `cos` to the stored values."""
    return _csr(ops.cos, x)


def csr_cosh(x: CSRTensor) -> CSRTensor:
    """Apply `cosh` to the stored values."""
    return _csr(ops.cosh, x)


def csr_exp(x: CSRTensor) -> CSRTensor:
    """Apply `exp` to the stored values."""
    return _csr(ops.exp, x)


def csr_expm1(x: CSRTensor) -> CSRTensor:
    """Apply `expm1` to the stored values."""
    return _csr(ops.expm1, x)


def csr_floor(x: CSRTensor) -> CSRTensor:
    """Apply `floor` to the stored values."""
    return _csr(ops.floor, x)


def csr_inv(x: CSRTensor) -> CSRTensor:
    """Apply `inv` to the stored values."""
    return _csr(ops.inv, x)


def csr_isfinite(x: CSRTensor) -> CSRTensor:
    """Apply `isfinite` to the stored values."""
    return _csr(ops.isfinite, x)


def csr_isinf(x: CSRTensor) -> CSRTensor:
    """Apply `isinf` to the stored values."""
    return _csr(ops.isinf, x)


def csr_isnan(x: CSRTensor) -> CSRTensor:
    """Apply `isnan` to the stored values."""
    return _csr(ops.isnan, x)


def csr_log(x: CSRTensor) -> CSRTensor:
    """Apply `log` to the stored values."""
    return _csr(ops.log, x)


def csr_log1p(x: CSRTensor) -> CSRTensor:
    """Apply `log1p` to the stored values."""
    return _csr(ops.log1p, x)


def csr_neg(x: CSRTensor) -> CSRTensor:
    """Apply `neg` to the stored values."""
    return _csr(ops.neg, x)


def csr_relu(x: CSRTensor) -> CSRTensor:
    """Apply `relu` to the stored values."""
    return _csr(ops.relu, x)


def csr_relu6(x: CSRTensor) -> CSRTensor:
    """Apply `relu6` to the stored values."""
    return _csr(ops.relu6, x)


def csr_round(x: CSRTensor) -> CSRTensor:
    """Apply `round` to the stored values."""
    return _csr(ops.round, x)


def csr_sigmoid(x: CSRTensor) -> CSRTensor:
    """Apply `sigmoid` to the stored values."""
    return _csr(ops.sigmoid, x)


def csr_sin(x: CSRTensor) -> CSRTensor:
    """Apply `sin` to the stored values."""
    return _csr(ops.sin, x)


def csr_sinh(x: CSRTensor) -> CSRTensor:
    """Apply `sinh` to the stored values."""
    return _csr(ops.sinh, x)


def csr_softsign(x: CSRTensor) -> CSRTensor:
    """Apply `softsign` to the stored values."""
    return _csr(ops.softsign, x)


def csr_sqrt(x: CSRTensor) -> CSRTensor:
    """Apply `sqrt` to the stored values."""
    return _csr(ops.sqrt, x)


def csr_square(x: CSRTensor) -> CSRTensor:
    """Apply `square` to the stored values."""
    return _csr(ops.square, x)


def csr_tan(x: CSRTensor) -> CSRTensor:
    """Apply `tan` to the stored values."""
    return _csr(ops.tan, x)


def csr_tanh(x: CSRTensor) -> CSRTensor:
    """Apply `tanh` to the stored values."""
    return _csr(ops.tanh, x)
