"""Transforms for columns of any kind, and ways to combine transforms."""

from msjax.base.public_names import publish as _publish
from msjax.dataset.transforms.arrays import (
    Concatenate,
    Duplicate,
    Fill,
    Mask,
    OneHot,
    PadEnd,
    Relational,
    Slice,
    TypeCast,
    Unique,
)
from msjax.dataset.transforms.base import Implementation, PyTensorOperation, TensorOperation, not_random
from msjax.dataset.transforms.compound import Compose, CompoundOperation, RandomApply, RandomChoice, RandomOrder

__all__ = [
    "Compose", "CompoundOperation", "Concatenate", "Duplicate", "Fill", "Implementation", "Mask", "OneHot", "PadEnd",
    "PyTensorOperation", "RandomApply", "RandomChoice", "RandomOrder", "Relational", "Slice", "TensorOperation",
    "TypeCast", "Unique", "not_random",
]  # fmt: skip

_publish(__name__)
