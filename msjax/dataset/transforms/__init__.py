"""Transforms for columns of any kind, and ways to combine transforms.

Give one, or a list of them, to a dataset's `map`, or call it on a NumPy array.

>>> from mindspore.dataset import transforms
>>> transforms.OneHot(3)(np.array(1)).tolist()
[0, 1, 0]
"""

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
