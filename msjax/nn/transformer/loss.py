"""The loss of a language model."""

from __future__ import annotations

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_shape, check_type
from msjax.base.errors import bad_type
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.transformer.configs import OpParallelConfig, default_dpmp_config
from msjax.nn.transformer.inputs import check_floats

__all__ = ["CrossEntropyLoss"]


class CrossEntropyLoss(Cell):
    """The cross entropy of `(tokens, classes)` logits and `(tokens,)` labels, in float32, averaged under a mask.

    `input_mask` has a weight for each token. Where it is 0, the label may be anything. The result's shape is
    `(1,)`.

    >>> loss = nn.transformer.CrossEntropyLoss()
    >>> round(float(loss(ops.zeros((2, 4)), Tensor([3, -1]), Tensor([1.0, 0.0]))), 3)
    1.386
    """

    def __init__(self, parallel_config: OpParallelConfig = default_dpmp_config) -> None:
        super().__init__()
        config = check_type("parallel_config", parallel_config, OpParallelConfig)
        self.widen = ops.Cast().shard(((config.data_parallel, config.model_parallel),))

    def construct(self, logits: Tensor, label: Tensor, input_mask: Tensor) -> Tensor:
        check_floats("logits", logits, 2)
        for name, x in (("label", label), ("input_mask", input_mask)):
            check_shape(name, check_type(name, x, Tensor), logits.shape[:1])
        if label.is_floating_point():
            raise bad_type(f"'label' must hold the number of each token's class, but has dtype {label.dtype}.")
        weights = input_mask.astype(dtypes.float32)
        losses = ops.cross_entropy(self.widen(logits, dtypes.float32), label * (weights != 0), reduction="none")
        return (losses * weights).sum(0, keepdims=True) / (weights.sum() + 1e-5)
