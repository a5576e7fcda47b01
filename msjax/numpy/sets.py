"""Arrays as sets of values."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool
from msjax.base.promotion import COMMON
from msjax.core.aliases import ArrayLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import flag, to_tensor
from msjax.ops.array.unique import distinct

__all__ = ["unique", "isin", "in1d", "intersect1d", "setdiff1d"]


def unique(x: ArrayLike, return_inverse: bool = False) -> Any:
    """Return the distinct values in the order first seen, as MindSpore does, and if asked where each element went."""
    values, inverse = ops.unique(ops.ravel(to_tensor(x)))
    return (values, inverse) if return_inverse else values


@kernel(COMMON)
def _isin(x: Array, members: Array, *, invert: bool) -> Array:
    return jnp.isin(x, members, invert=invert, method="binary_search")


def isin(element: Any, test_elements: Any, invert: bool = False) -> Tensor:
    """Return whether each element is among `test_elements`, or with `invert` is not."""
    return _isin(to_tensor(element), to_tensor(test_elements), invert=flag("invert", invert))


def in1d(ar1: Any, ar2: Any, invert: bool = False) -> Tensor:
    """`isin`, flattened."""
    return ops.ravel(isin(ar1, ar2, invert))


def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False) -> Any:
    """Return the sorted values that are in both arrays, and if asked their first flat index in each."""
    first, second = ops.ravel(to_tensor(ar1)), ops.ravel(to_tensor(ar2))
    both = ops.concat([first, second])
    values = both.asnumpy()
    _, *found = np.intersect1d(
        values[: first.size], values[first.size :], check_bool("assume_unique", assume_unique), True
    )
    places = [Tensor(index, dtypes.int32) for index in found]
    common = ops.take(both, places[0])
    return (common, *places) if check_bool("return_indices", return_indices) else common


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Tensor:
    """Return the values of `ar1` that are not in `ar2`: distinct and sorted, unless `assume_unique`."""
    x = to_tensor(ar1)
    x = ops.ravel(x) if check_bool("assume_unique", assume_unique) else distinct(x, ordered=True)[0]
    return ops.masked_select(x, isin(x, ar2, invert=True))
