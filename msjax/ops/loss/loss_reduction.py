"""What every loss shares: its `reduction`, its dtype, and the check of class labels."""

from __future__ import annotations

from typing import Any

from jax import Array

from msjax.base.checks import check_choice, check_type
from msjax.base.dtypes import is_inexact, is_integer
from msjax.base.errors import bad_type
from msjax.base.promotion import Rule
from msjax.core.indexing import surely_below
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.value_checks import check_values

REDUCTIONS = ("none", "mean", "sum")
# The scores settle the dtype, so that float32 weights or float64 labels do not change it.
LIKE_SCORES = Rule(widen=True, like_first=True, accepts=is_inexact, described="floating point")


def check_reduction(reduction: Any) -> str:
    return check_choice("reduction", reduction, REDUCTIONS)


def reduced(losses: Array, reduction: str) -> Array:
    """In a kernel, apply a reduction to the loss of each element."""
    check_reduction(reduction)
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def check_labels(name: str, labels: Tensor, classes: int, ignored: int | None = None) -> int | None:
    """Require integers in `[0, classes)` or equal to `ignored`. Return that, or None where surely no label is it."""
    if not is_integer(check_type(name, labels, Tensor)._value.dtype):
        raise bad_type(f"'{name}' must be class numbers of an integer dtype, but has dtype {labels.dtype}.")
    if surely_below(labels, classes):
        return ignored if ignored is not None and 0 <= ignored < classes else None

    def allowed(label: Any) -> Any:
        inside = (label >= 0) & (label < classes)
        return inside if ignored is None else inside | (label == ignored)

    check_values(name, labels, allowed, f"class numbers in [0, {classes})")
    return ignored


class LossPrimitive(Primitive):
    """The base of the operators whose only attribute is `reduction`."""

    @prim_attr_register
    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = check_reduction(reduction)
