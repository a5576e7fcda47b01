"""`mindspore.device_context.ascend`. The options are stored in `ascend_config`, and change nothing."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_bool, check_int, check_type
from msjax.compat.hardware import hal
from msjax.runtime.context import get_context, set_context


def is_available() -> bool:
    return hal.is_available("Ascend")


def device_count() -> int:
    return hal.device_count("Ascend")


def _store(**options: Any) -> None:
    set_context(ascend_config=get_context("ascend_config") | options)


def precision_mode(mode: str) -> None:
    _store(precision_mode=check_type("mode", mode, str))


def op_precision_mode(path: str) -> None:
    _store(op_precision_mode=check_type("path", path, str))


def matmul_allow_hf32(value: bool) -> None:
    _store(matmul_allow_hf32=check_bool("value", value))


def conv_allow_hf32(value: bool) -> None:
    _store(conv_allow_hf32=check_bool("value", value))


def op_compile(value: bool) -> None:
    _store(jit_compile=check_bool("value", value))


def execute_timeout(op_timeout: int) -> None:
    set_context(op_timeout=check_int("op_timeout", op_timeout, 0))
