"""The limit on the size of a new tensor."""

from __future__ import annotations

import math
from collections.abc import Iterable

from msjax.base.errors import bad_value
from msjax.runtime.host.sizes import Size

# Beyond this, the bytes of the widest dtype overflow 64 bits, and XLA aborts the process.
_MOST_ELEMENTS = 2**58


def check_size(shape: Iterable[int]) -> tuple[int, ...]:
    """Return a shape that an operator is about to make. In a kernel, this costs nothing after the first call."""
    shape = tuple(shape)
    if math.prod(size for size in shape if isinstance(size, (int, Size)) and size > 0) > _MOST_ELEMENTS:
        raise bad_value(f"a tensor of shape {shape} has too many elements to count in bytes. Check the sizes.")
    return shape
