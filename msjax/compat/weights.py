"""Finding the weights that are alive."""

from __future__ import annotations

from msjax.core.living import enrolled
from msjax.core.tensor import Tensor


def living_weights() -> list[Tensor]:
    """Return every trainable weight in the process, for what must follow weights that nobody has named yet."""
    weights = (x for x in enrolled() if x._is_state or "param_info" in vars(x))
    return [x for x in weights if vars(x).get("_requires_grad", vars(x).get("requires_grad", "param_info" in vars(x)))]
