"""The window that a layer's settings describe, which convolutions and pools look up at each call."""

from __future__ import annotations

import functools
from typing import Any

from msjax.core.aliases import Ints, Shape
from msjax.ops.nn.windows import Window, make_window


def window_for(
    rank: int,
    size: Shape,
    stride: Ints,
    padding: Any,
    dilation: Ints,
    pad_mode: str,
    ceil_mode: bool,
    layout: str | None,
) -> Window:
    """Return `make_window` of these. The settings of a 1-D layer may be those of a 2-D one of height 1."""
    try:
        return _window(rank, size, stride, padding, dilation, pad_mode, ceil_mode, layout)
    except TypeError:  # a list is no key for the cache
        return _window.__wrapped__(rank, size, stride, padding, dilation, pad_mode, ceil_mode, layout)


@functools.lru_cache(1024, typed=True)
def _window(
    rank: int, size: Any, stride: Any, padding: Any, dilation: Any, pad_mode: str, ceil_mode: bool, layout: str | None
) -> Window:
    if rank == 1:
        size, stride, dilation = (_without((1,), setting, 2) for setting in (size, stride, dilation))
        padding = _without((0, 0), padding, 4)
    return make_window(
        rank, size, stride, padding, dilation, pad_mode=pad_mode, ceil_mode=ceil_mode, data_format=layout
    )


def _without(height: tuple[int, ...], setting: Any, length: int) -> Any:
    is_2d = isinstance(setting, (tuple, list)) and len(setting) == length and tuple(setting[: len(height)]) == height
    return setting[len(height) :] if is_2d else setting
