"""What needs no Tensor and no device: versions, errors, checks, dtypes and promotion."""

import os

import jax

# MindSpore has real int64 and float64. JAX reads the variable itself, so a user's choice stands.
if "JAX_ENABLE_X64" not in os.environ:
    jax.config.update("jax_enable_x64", True)
