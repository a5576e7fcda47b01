"""Names for the kinds of value that many public arguments take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from msjax.base.dtypes import Type
from msjax.core.initializer import Initializer
from msjax.core.tensor import Tensor

# A setting with one int for all axes, or one for each, such as a stride.
Ints: TypeAlias = int | Sequence[int]
# One axis or several. A negative one counts from the last.
Axes: TypeAlias = int | Sequence[int] | Tensor
# One size or several.
Shape: TypeAlias = int | Sequence[int] | Tensor
# An operand of an elementwise operator.
TensorLike: TypeAlias = Tensor | np.ndarray | np.generic | bool | int | float | complex
# What `mindspore.numpy` makes a Tensor of, nested lists too.
ArrayLike: TypeAlias = TensorLike | Sequence[Any]
# A dtype, as MindSpore, NumPy or Python spells it.
DTypeLike: TypeAlias = Type | np.dtype | type | str
# What `initializer` takes: an Initializer, the name of one, a constant, or the values.
Init: TypeAlias = Initializer | str | int | float | Tensor
