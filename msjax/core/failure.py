"""Checks inside compiled code."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from msjax.base.boxes import unbox
from msjax.core.state import current, read, write
from msjax.core.tensor import wrap


def fail_if(condition: Any) -> None:
    """Where `condition` holds, give the compiled call up. It is then run eagerly, and raises what Python would."""
    assert current.scope is not None, "this runs only while tracing"
    failed = current.scope.compilation.failed
    write(failed, wrap(jnp.logical_or(unbox(read(failed)), condition)))
