"""Matrix products whose first operand is summed over an axis other than its last, as in the gradient of a key.

XLA's quick kernel takes no such operand, so XLA transposes it or uses a slower one. A smaller operand is cheaper.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from msjax.base.jax_internals import JaxprEqn
from msjax.runtime.cpu.layout import fenced, upright
from msjax.runtime.jaxprs import avals_in

_WORTH_TURNING = 1 << 17  # elements


def is_turned(equation: JaxprEqn) -> bool:
    """Whether the equation is such a product of two stacks of matrices, of which the first is much the larger."""
    if equation.primitive.name != "dot_general":
        return False
    (summed, batch), (x, y) = equation.params["dimension_numbers"], avals_in(equation)
    leading = tuple(range(x.ndim - 2))
    is_plain = x.ndim == y.ndim > 2 and tuple(map(tuple, (*batch, *summed))) == (leading, leading, *[(x.ndim - 2,)] * 2)
    return is_plain and x.size >= max(2 * y.size, _WORTH_TURNING)


def swapped(equation: JaxprEqn, operands: Sequence[Any]) -> Any:
    x, y = map(upright, operands)
    options = {name: equation.params[name] for name in ("precision", "preferred_element_type")}
    return fenced(jnp.matmul(fenced(y.mT), x, **options)).mT
