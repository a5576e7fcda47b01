"""Tensors that staged control flow picked from others.

In Python such a variable is one of those tensors, and here it is a copy. A write in place would tell the two apart,
so it makes all that might have shared it stale, and reading one of those stops the staging.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msjax.base.errors import Unstageable

if TYPE_CHECKING:
    from msjax.core.tensor import Tensor

SHARED_WRITE = "it writes in place to a tensor that another variable may hold, depending on a tensor's value"


class Choices:
    def __init__(self) -> None:
        self.stale: set[Tensor] = set()
        self._origins: dict[Tensor, set[Tensor]] = {}
        self._holders: dict[Tensor, list[Tensor]] = collections.defaultdict(list)

    def origins(self, *tensors: Tensor) -> set[Tensor]:
        """Return the tensors that these may be, or be views of."""
        bases = (tensor if tensor._view is None else tensor._view.base for tensor in tensors)
        return set().union(*(self._origins.get(base, (base,)) for base in bases))

    def add(self, tensor: Tensor, versions: Iterable[Tensor]) -> None:
        self._origins[tensor] = self.origins(*versions)
        for origin in self._origins[tensor]:
            self._holders[origin].append(tensor)

    def sharers(self, origins: set[Tensor]) -> set[Tensor]:
        return origins.union(*(self._holders.get(origin, ()) for origin in origins))

    def write(self, tensor: Tensor) -> None:
        """Take note of a write in place."""
        if tensor in self._origins:
            self.outdate(self._origins[tensor], tensor)
        else:
            self.stale.update(self._holders.get(tensor, ()))

    def outdate(self, origins: set[Tensor], written: Tensor | None = None) -> None:
        if any(origin._scope is None or origin._is_state for origin in origins):  # which outlive the call
            raise Unstageable("it writes in place to an input or a Parameter that a branch or loop picked")
        self.stale |= {tensor for tensor in self.sharers(origins) if tensor is not written}
