"""A group of Parameters with its settings, which can change between steps without a new compilation."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_number, check_rank
from msjax.core.guards import Watched
from msjax.core.parameter import Parameter
from msjax.core.state import current, watch, write
from msjax.core.tensor import Tensor


def _numbers(value: Any) -> tuple[Any, ...]:
    """Return the numbers that a setting consists of, and none if it is anything else."""
    items = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    return items if all(isinstance(x, (int, float, np.number)) and not isinstance(x, bool) for x in items) else ()


def as_rate(value: Any) -> Tensor:
    """Return a learning rate, given as a number or a Tensor, as a float32 scalar."""
    if isinstance(value, Tensor):
        check_rank("lr", value, 0)
        return value.astype(dtypes.float32)
    return Tensor(check_number("lr", value, 0), dtypes.float32)


class Group(UserDict[str, Any], Watched):
    """One of `param_groups`. "lr" is a Parameter, and a value assigned to that key is written into it.

    The built-in optimizers read each number through a Tensor that is an input of their program.
    """

    _unwatched = frozenset({"data", "_switches"})

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._switches: frozenset[str] = frozenset()
        self._tensors: dict[tuple[str, int], Tensor] = {}
        super().__init__(settings)

    def __getitem__(self, key: str) -> Any:
        if current.scope is not None:  # a user's step bakes the number into its program
            current.scope.compilation.guards.entry(self.data, key, f"the setting '{key}' of an optimizer")
        return self.data[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "lr" and isinstance(self.data.get(key), Parameter):
            write(self.data[key], as_rate(value))
            return
        numbers = _numbers(value)
        for i, number in enumerate(numbers):
            tensor = Tensor(number, dtypes.float32)
            write(self._tensors.setdefault((key, i), tensor), tensor)
        self._switches = self._switches | {key} if value is True or any(numbers) else self._switches - {key}
        self.data[key] = value

    def operands(self, *keys: str) -> list[Tensor]:
        """Return the Tensors of these settings. A pair, such as "betas", gives two."""
        return [self._tensors[key, i] for key in keys for i in range(len(_numbers(self.data[key])))]

    def is_on(self, key: str) -> bool:
        """Whether a setting is true, or a number other than 0."""
        watch(self, "_switches")
        return key in self._switches
