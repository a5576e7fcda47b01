"""Rules for convolution and pooling, in the plain forms that `rewrites.windows` leaves.

MindSpore has these over two or three axes, so one over a single axis gets a height of 1.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax

from msjax.base.checks import is_open
from msjax.exporting.mindir.writing.arrays import flipped, padded
from msjax.exporting.mindir.writing.builder import Builder, NoRule, Term, rule, working_type
from msjax.exporting.mindir.writing.elementwise import each
from msjax.exporting.rewrites import windows
from msjax.exporting.steps import Value

_VALID, _NCHW = 2, 0  # as `AvgPool` takes them


def _image(shape: Sequence[Any]) -> tuple[Any, ...]:
    return (*shape[:2], *[1] * (len(shape) == 3), *shape[2:])


def _spatial(sizes: Sequence[Any], single: Any = 1) -> tuple[Any, ...]:
    return (*[single] * (len(sizes) == 1), *(tuple(map(int, x)) if isinstance(x, tuple) else int(x) for x in sizes))


def plain_convolution(x: Any, weight: Any, **how: Any) -> Any:
    """Put the gaps into the input where MindSpore's CPU has no transposed convolution for them."""
    found, gaps = windows.REWRITES["conv_general_dilated"](x, weight, **how), how["lhs_dilation"]
    if found is not NotImplemented or max(gaps, default=1) == 1 or x.ndim < 5:
        return found
    config = [(low, high, gap - 1) for (low, high), gap in zip(how["padding"], gaps, strict=True)]
    spread = lax.pad(x, x.dtype.type(0), [(0, 0, 0), (0, 0, 0), *config])
    return lax.conv_general_dilated(
        spread, weight, how["window_strides"], "VALID", None, how["rhs_dilation"], None, how["feature_group_count"]
    )


def _settings(weight: Term, strides: Any, pads: Any, dilation: Any, groups: int) -> dict[str, Any]:
    widths = tuple(width for pair in pads for width in pair)
    settings = {
        "out_channel": int(weight.shape[0]), "kernel_size": _spatial(weight.shape[2:]), "mode": 1, "pad_mode": "pad",
        "pad": widths, "pad_list": widths, "group": groups, "groups": groups,
    }  # fmt: skip
    if weight.ndim == 4:
        return settings | {"stride": (1, 1, *strides), "dilation": (1, 1, *dilation), "format": "NCHW"}
    steps = {"stride": strides, "strides": (1, 1, *strides), "dilation": dilation, "dilations": (1, 1, *dilation)}
    return settings | steps | {"format": "NCDHW", "offset_x": 0}


@rule("conv_general_dilated")
def _convolution(b: Builder, result: Value, x: Value, weight: Value, **how: Any) -> Term:
    if working_type(result.dtype) != np.float32 or not 3 <= x.ndim <= 5:
        raise NoRule(f"in {result.dtype} over {x.ndim - 2} axes")
    if is_open(*weight.shape):
        raise NoRule("with filters of an open size")
    strides, gaps, dilation = (_spatial(how[name]) for name in ("window_strides", "lhs_dilation", "rhs_dilation"))
    pads, groups = _spatial(how["padding"], (0, 0)), int(how["feature_group_count"])
    image = b.reshape(b.cast(x, np.float32), _image(x.shape))
    if max(gaps) == 1:
        filters = b.reshape(b.cast(weight, np.float32), _image(weight.shape))
        settings = _settings(filters, strides, pads, dilation, groups)
        return b.reshape(b.op(f"Conv{len(gaps)}D", [image, filters], _image(result.shape), **settings), result.shape)
    # `Conv2DTranspose` takes the weight of the convolution that it undoes, and pads in full.
    filters = _unflipped(b, weight, groups)
    reach = [(n - 1) * gap for n, gap in zip(filters.shape[2:], dilation, strict=True)]
    whole = [(n - 1) * gap + more + 1 for n, gap, more in zip(image.shape[2:], gaps, reach, strict=True)]
    shape = (*result.shape[:2], *whole)
    settings = _settings(filters, gaps, [(0, 0)] * 2, dilation, groups) | {"pad_mode": "PAD"}
    found = b.op("Conv2DTranspose", [image, filters, shape], shape, **settings)
    ends = [(low - full, high - full) for full, (low, high) in zip(reach, pads, strict=True)]
    return b.reshape(padded(b, found, b.term(np.float32(0)), [(0, 0), (0, 0), *ends]), result.shape)


def _unflipped(b: Builder, weight: Value, groups: int) -> Term:
    """Return the weight with its space reversed and its inputs first. That mostly undoes the steps that made it."""
    (outputs, inputs, *size), space = weight.shape, range(2, weight.ndim)
    if groups == 1:
        turned = b.transpose(weight, [1, 0, *space])
    else:
        parts = b.reshape(weight, (groups, outputs // groups, inputs, math.prod(size)))
        turned = b.reshape(b.transpose(parts, [0, 2, 1, 3]), (groups * inputs, outputs // groups, *size))
    return b.reshape(b.cast(flipped(b, turned, space), np.float32), _image(turned.shape))


def _pool(b: Builder, kind: str, result: Value, x: Value, start: float, how: dict[str, Any]) -> Term:
    size, strides = (_spatial(how[name][2:]) for name in ("window_dimensions", "window_strides"))
    image, pads, shape = b.reshape(x, _image(x.shape)), _spatial(how["padding"][2:], (0, 0)), _image(result.shape)
    is_same = kind == "Max" and not is_open(*image.shape[2:])
    is_same = is_same and list(pads) == list(map(tuple, lax.padtype_to_pads(image.shape[2:], size, strides, "SAME")))
    if not is_same:
        image = padded(b, image, b.term(np.float32(start)), [(0, 0), (0, 0), *pads])
    window = {"kernel_size": (1, 1, *size), "strides": (1, 1, *strides), "pad_mode": "SAME" if is_same else "VALID"}
    if len(size) == 2 and kind == "Avg":
        found = b.op("AvgPool", [image, size, strides, _VALID, _NCHW], shape)
    elif len(size) == 2:
        found = b.op("MaxPool", [image], shape, **window, format="NCHW")
    else:
        widths = tuple(width * is_same for pair in pads for width in pair)
        more = (
            {"ceil_mode": 0}
            if kind == "Max"
            else {"ceil_mode": False, "count_include_pad": True, "divisor_override": 0}
        )
        found = b.op(f"{kind}Pool3D", [image], shape, **window, **more, pad_list=widths, format="NCDHW")
    return b.reshape(found, result.shape)


@rule("reduce_window_max")
def _max_pool(b: Builder, result: Value, x: Value, **how: Any) -> Term:
    return _pool(b, "Max", result, x, -np.inf, how)


@rule("reduce_window_sum")
def _sum_pool(b: Builder, result: Value, x: Value, **how: Any) -> Term:
    return each(b, "Mul", _pool(b, "Avg", result, x, 0, how), np.float32(math.prod(how["window_dimensions"])))
