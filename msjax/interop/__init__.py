"""Cells as JAX functions, and JAX functions as operators and Cells."""

from msjax.interop.functions import load_params, to_jax, trainable
from msjax.interop.operators import JaxCell, from_jax

__all__ = ["to_jax", "load_params", "trainable", "from_jax", "JaxCell"]
