"""What programs and tests import from MindSpore's compiled extension, `mindspore._c_expression`."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Sequence
from typing import Any

import jax

from msjax import mint
from msjax.core.methods.weights import ParamInfo
from msjax.core.tensor import Tensor

__all__ = ["AmpLevel", "MSContext", "ParamInfo", "Tensor", "TensorPy", "pyboost_empty", "security"]

TensorPy = Tensor


class _Security:
    def enable_security(self) -> bool:
        """Whether this is one of MindSpore's hardened builds, which leave out printing and dumps."""
        return False


security = _Security()


def pyboost_empty(arguments: Sequence[Any]) -> Tensor:
    """`mint.empty` of the list `[size, dtype, device]`."""
    size, dtype, device = arguments
    return mint.empty(tuple(size), dtype=dtype, device=device)


_profiled_step = contextlib.ExitStack()


def _framework_profiler_step_start() -> None:
    """Begin a span named "step" in the profile that is being taken, if any."""
    _profiled_step.close()
    _profiled_step.enter_context(jax.profiler.TraceAnnotation("step"))


def _framework_profiler_step_end() -> None:
    _profiled_step.close()


class MSContext:
    """What libraries ask about the chip."""

    @classmethod
    def get_instance(cls) -> MSContext:
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Return the model of the Ascend chip, which is the empty string where there is none."""
        return ""


class AmpLevel(enum.IntEnum):
    """The levels of mixed precision, as `create_amp_strategy` takes them."""

    AmpO0, AmpO1, AmpO2, AmpO3, AmpAuto = range(5)
