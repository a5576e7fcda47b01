"""Cells as JAX functions, and JAX functions as operators and Cells."""

from msjax.base.public_names import publish as _publish
from msjax.interop.functions import load_params, to_jax, trainable
from msjax.interop.operators import JaxCell, from_jax

__all__ = ["to_jax", "load_params", "trainable", "from_jax", "JaxCell"]

_publish(__name__)
