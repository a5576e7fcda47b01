"""Checks inside compiled code."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from msjax.base.boxes import unbox
from msjax.base.errors import named
from msjax.core.state import current, is_known, read, write
from msjax.core.tensor import Tensor, wrap


def refuse_if(condition: Tensor, kind: type[Exception], message: str) -> None:
    """Raise if any element of `condition` is true: now, or in compiled code when the program has run."""
    if current.scope is not None:
        fail_if(jnp.any(unbox(read(condition))))
    elif is_known(condition) and condition.asnumpy().any():
        raise named(kind, message)


def fail_if(condition: Any) -> None:
    """Where `condition` holds, give the compiled call up. It is then run eagerly, and raises what Python would."""
    assert current.scope is not None, "this runs only while tracing"
    failed = current.scope.compilation.failed
    write(failed, wrap(jnp.logical_or(unbox(read(failed)), condition)))
