"""Names at the top of `mindspore` that describe the installation."""

from __future__ import annotations

from msjax import ops
from msjax.base import versions
from msjax.compat.hardware.hal import get_current_device

__all__ = ["get_current_device", "run_check"]


def run_check() -> None:
    """Multiply on the device, and say that it works."""
    if (product := (ops.full((2,), 3.0) * 2).tolist()) != [6, 6]:
        raise RuntimeError(f"Multiplying [3, 3] by 2 gave {product}. Run `msjax info`, and reinstall JAX.")
    print(f"MindSpore version: {versions.full_version()}, by msjax. It works on {get_current_device().device_target}.")
