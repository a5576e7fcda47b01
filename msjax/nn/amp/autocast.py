"""The "auto" level of mixed precision, at which each operator chooses its own dtype."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msjax.base import dtypes
from msjax.core.dispatch import Operation
from msjax.core.state import setting
from msjax.core.tensor import Tensor
from msjax.ops.elementwise import (
    division,
    powers,
    special,
    trigonometry,  # fmt: skip
)
from msjax.ops.linalg import einsum, matmul, norms
from msjax.ops.loss import class_losses, margin_losses, pointwise_losses
from msjax.ops.nn import activation, batch_normalization, convolution, normalization, relu
from msjax.ops.nn.softmax import _log_softmax, _softmax
from msjax.ops.reductions import cumulative, reduction
from msjax.transforms.program import traceable

_CASTABLE = (dtypes.float16, dtypes.bfloat16, dtypes.float32)


@functools.cache
def _in_half() -> frozenset[Operation]:
    """The operators that half precision makes faster."""
    return frozenset({
        convolution.convolve, convolution.convolve_transposed, matmul.matrix_product, matmul._dense,
        matmul._add_product, einsum._contract, einsum._einsum, relu._prelu,
    })  # fmt: skip


@functools.cache
def _in_float32() -> frozenset[Operation]:
    """The operators whose results half precision cannot hold."""
    return frozenset({
        powers._pow, powers._integer_pow, powers._exp, powers._expm1, powers._log, powers._log2, powers._log10,
        powers._log1p, powers._rsqrt, division._reciprocal, special._erfinv, activation._softplus,
        trigonometry._acos, trigonometry._asin, trigonometry._cosh, trigonometry._sinh, trigonometry._tan,
        _softmax, _log_softmax, normalization.normalize_layer, normalization._group_norm,
        batch_normalization._batch_norm_inference, batch_normalization._batch_norm_training,
        norms._vector_norm, norms._matrix_norm, norms._cdist, norms._pdist, reduction._sum, reduction._prod,
        cumulative._cumsum, cumulative._cumprod, class_losses._nll,
        class_losses._soft_cross_entropy, pointwise_losses._mse,
        pointwise_losses._l1, pointwise_losses._huber, pointwise_losses._kl_div, pointwise_losses._soft_margin,
        pointwise_losses._bce_with_logits, margin_losses._triplet, margin_losses._multi_margin,
        margin_losses._multilabel_margin,
    })  # fmt: skip


@dataclass(frozen=True)
class Autocast:
    """Stands where the dispatcher keeps the dtype of `to_float`, and casts the operands of the listed operators."""

    half: dtypes.Type

    def cast(self, operation: Operation, operands: list[Any]) -> list[Any]:
        dtype = self.half if operation in _in_half() else dtypes.float32 if operation in _in_float32() else None
        if dtype is None:
            return operands
        return [x.astype(dtype, False) if isinstance(x, Tensor) and x.dtype in _CASTABLE else x for x in operands]

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return `function`, run under this policy."""

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            with setting(precision=self):
                return traceable(function)(*args, **kwargs)

        return run
