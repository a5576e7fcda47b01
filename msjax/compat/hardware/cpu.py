"""`mindspore.device_context.cpu`. Its option is stored, and changes nothing."""

from __future__ import annotations

from msjax.base.checks import check_int
from msjax.compat.hardware import hal
from msjax.runtime.context import set_context


def is_available() -> bool:
    return hal.is_available("CPU")


def device_count() -> int:
    return hal.device_count("CPU")


def threads_num(num: int) -> None:
    set_context(runtime_num_threads=check_int("num", num, 1))
