"""The "auto" level of mixed precision, at which each operator chooses its own dtype."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msjax.base import dtypes
from msjax.core.dispatch import Operation
from msjax.core.state import setting
from msjax.core.tensor import Tensor
from msjax.transforms.program import traceable

_CASTABLE = (dtypes.float16, dtypes.bfloat16, dtypes.float32)


@dataclass(frozen=True)
class Autocast:
    """Stands where the dispatcher keeps the dtype of `to_float`, and casts operands as each kernel declares."""

    half: dtypes.Type

    def cast(self, operation: Operation, operands: list[Any]) -> list[Any]:
        if operation.autocast is None:
            return operands
        dtype = self.half if operation.autocast == "half" else dtypes.float32
        return [x.astype(dtype, False) if isinstance(x, Tensor) and x.dtype in _CASTABLE else x for x in operands]

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return `function`, run under this policy."""

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            return setting(precision=self).run(traceable(function), *args, **kwargs)

        return run
