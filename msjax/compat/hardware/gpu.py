"""`mindspore.device_context.gpu`. The options go in `gpu_config`. XLA chooses convolutions' algorithms itself."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_bool, check_type
from msjax.compat.hardware import hal
from msjax.runtime.context import set_context


def is_available() -> bool:
    return hal.is_available("GPU")


def device_count() -> int:
    return hal.device_count("GPU")


def _store(**options: Any) -> None:
    set_context(gpu_config=options)


def matmul_allow_tf32(value: bool) -> None:
    _store(matmul_allow_tf32=check_bool("value", value))


def conv_allow_tf32(value: bool) -> None:
    _store(conv_allow_tf32=check_bool("value", value))


def conv_fprop_algo(mode: str) -> None:
    _store(conv_fprop_algo=check_type("mode", mode, str))


def conv_wgrad_algo(mode: str) -> None:
    _store(conv_wgrad_algo=check_type("mode", mode, str))


def conv_dgrad_algo(mode: str) -> None:
    _store(conv_dgrad_algo=check_type("mode", mode, str))
