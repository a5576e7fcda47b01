"""Finding the weights that are alive."""

from __future__ import annotations

import gc

from msjax.core.tensor import Tensor


def _subclasses(kind: type[Tensor]) -> list[type[Tensor]]:
    return [found for child in kind.__subclasses__() for found in (child, *_subclasses(child))]


def living_weights() -> list[Tensor]:
    """Return every trainable weight in the process, for what must follow weights that nobody has named yet."""
    found = (x for x in gc.get_referrers(*_subclasses(Tensor)) if issubclass(type(x), Tensor) and "_value" in vars(x))
    weights = (x for x in found if x._is_state or "param_info" in vars(x))
    return [x for x in weights if vars(x).get("_requires_grad", vars(x).get("requires_grad", "param_info" in vars(x)))]
