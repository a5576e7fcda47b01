"""Where a compiled program keeps the arrays of its Parameters between calls.

Fetching hundreds of arrays for each call, and putting the new ones back, would cost more than all the rest of msjax's
part in it. So a program has a `Snapshot` of those that it only reads, and a `Vault` for those that it updates.

A Parameter in a vault has no `_value` in its dict. The first use of that attribute takes the array out, and the next
call puts back only those that were taken. The lines that move one array make no call, so neither another thread nor
Ctrl-C can come between them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from msjax.core.tensor import Tensor


# By each Snapshot's id. Whatever gives an existing Tensor another array clears this, so no old array stays alive here.
snapshots: dict[int, list[Any]] = {}


class Snapshot:
    """The arrays that `tensors` hold now."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors, self._key = tensors, id(self)
        self._forget = snapshots.pop  # globals may be gone by the time of `__del__`

    def __del__(self) -> None:
        self._forget(self._key, None)

    def arrays(self) -> list[Any]:
        held = snapshots.get(self._key)
        if not held:
            held = snapshots[self._key] = []  # entered first, so that another thread's write meanwhile clears it
            held.append([tensor._value for tensor in self._tensors])
        return held[0]


class _Shelves:
    """What a vault's Tensors refer to. It holds no Tensor, so it keeps none alive."""

    __slots__ = ("arrays", "in_use", "taken")

    def __init__(self, count: int) -> None:
        self.arrays: list[Any] = [None] * count
        self.taken = dict.fromkeys(range(count))
        self.in_use = False


class FromVault:
    """The class attribute `Tensor._value`, which Python reaches only when the instance has no value of its own."""

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        if tensor is None:
            return self
        fields = tensor.__dict__
        if "_shelf" in fields:
            shelves, i = fields["_shelf"]
            fields["_value"], shelves.taken[i] = shelves.arrays[i], None
            del fields["_shelf"]
            if not shelves.in_use:
                shelves.arrays[i] = None
        elif "_value" not in fields:
            raise AttributeError(f"{type(tensor).__name__}.__init__ has not run, so it holds no data.")
        return fields["_value"]


@jax.jit
def _copies(arrays: list[Any]) -> list[Any]:
    return jax.tree.map(jnp.copy, arrays)


class Vault:
    """Holds the arrays of `tensors`. Nothing else holds those, so a program may be given their memory."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors, self._shelves = tensors, _Shelves(len(tensors))
        self._has_run = False

    def __del__(self) -> None:
        """Hand every array out, or one Parameter that outlives the program would keep them all."""
        for i, tensor in enumerate(self._tensors):
            if i not in self._shelves.taken:
                tensor._value = tensor._value

    def update(self, function: Callable[..., tuple[list[Any], Any]], kept: list[Any], arguments: list[Any]) -> Any:
        """Give the arrays away to `function`, keep the new ones that it returns first, and return its second result."""
        shelves = self._shelves
        given = old = shelves.arrays
        try:
            shelves.in_use = True
            if not self._has_run:  # JAX makes a first call through Python, where Ctrl-C could lose the results
                given = jax.device_put([tensor._value for tensor in self._tensors], may_alias=False)
            elif shelves.taken:
                self._put_back()
            # Python looks for Ctrl-C after a call, but not after unpacking.
            ((shelves.arrays, result),) = map(function, (given,), (kept,), (arguments,))
        finally:
            shelves.in_use = False
            if shelves.taken and shelves.arrays is not old:
                self._hand_out()
        return result

    def _hand_out(self) -> None:
        """Give the new arrays to the Tensors that are outside: all after a first call, or those that a thread took."""
        arrays, self._has_run = self._shelves.arrays, True
        for i in [*self._shelves.taken]:
            tensor = self._tensors[i]
            tensor._value, tensor._owned, arrays[i] = arrays[i], True, None
        snapshots.clear()

    def _put_back(self) -> None:
        shelves = self._shelves
        snapshots.clear()
        taken = [(i, self._tensors[i]) for i in sorted(shelves.taken)]
        if shared := [tensor for _, tensor in taken if not tensor._owned]:
            arrays = [tensor._value for tensor in shared]
            for tensor, array in zip(shared, _copies(arrays), strict=True):
                tensor._value, tensor._owned = array, True
        for i, tensor in taken:
            fields, array = tensor.__dict__, tensor._value
            shelves.arrays[i], fields["_shelf"] = array, (shelves, i)
            del fields["_value"], shelves.taken[i]
