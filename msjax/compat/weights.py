"""`ParamInfo`, by which MindSpore tells a weight from a value, and finding the weights that are alive."""

from __future__ import annotations

import copy
import gc
from typing import Any, Self

from msjax.core.tensor import Tensor


class ParamInfo:
    """A weight's name and settings. A subclass of Tensor that keeps one as its `param_info` is a weight."""

    name = "Parameter"
    requires_grad = True
    parameter_shape: Any = ()

    def clone(self) -> Self:
        return copy.copy(self)


def _subclasses(kind: type) -> list[type]:
    return [found for child in kind.__subclasses__() for found in (child, *_subclasses(child))]


def living_weights() -> list[Tensor]:
    """Return every trainable weight in the process, for what must follow weights that nobody has named yet."""
    found = (x for x in gc.get_referrers(*_subclasses(Tensor)) if issubclass(type(x), Tensor) and "_value" in vars(x))
    weights = (x for x in found if x._is_state or "param_info" in vars(x))
    return [x for x in weights if vars(x).get("_requires_grad", vars(x).get("requires_grad", "param_info" in vars(x)))]
