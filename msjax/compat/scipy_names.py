"""The helpers that programs import from `mindspore.scipy.utils`."""

from __future__ import annotations

from msjax.core.sparse import CSRTensor
from msjax.core.tensor import Tensor
from msjax.ops.sparse.arithmetic import csr_mv


def _nd_transpose(a: Tensor) -> Tensor:
    return a.swapaxes(-1, -2)


def sparse_dot(a: CSRTensor, b: Tensor) -> Tensor:
    """Multiply a sparse matrix by a dense vector or matrix."""
    return csr_mv(a, b.reshape(len(b), -1)).reshape(a.shape[:1] + b.shape[1:])
