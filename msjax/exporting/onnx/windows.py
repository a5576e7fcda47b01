"""Rules for convolution, pooling and resizing, in the plain forms that `rewrites.windows` leaves."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import onnx_ir as ir

from msjax.base.checks import is_open
from msjax.exporting.onnx.arrays import flipped, padded
from msjax.exporting.onnx.builder import Builder, NoRule, rule, working_type
from msjax.exporting.steps import Value
from msjax.ops.image.resizing import read_label


def _ints(values: Any) -> list[int]:
    return list(map(int, values))


def _pads(pairs: Any) -> list[int]:
    return [int(width) for side in zip(*pairs, strict=True) for width in side]


@rule("conv_general_dilated")
def _convolution(b: Builder, result: Value, x: Value, weight: Value, **how: Any) -> ir.Value:
    if result.dtype.name not in ("float32", "float16", "bfloat16") or not 3 <= x.ndim <= 5:
        raise NoRule(f"in {result.dtype} over {x.ndim - 2} axes")
    wide, groups, size = working_type(result.dtype), int(how["feature_group_count"]), weight.shape[2:]
    image, filters = (b.cast(z, z.dtype, wide) for z in (x, weight))
    settings: dict[str, Any] = {"dilations": _ints(how["rhs_dilation"]), "group": groups}
    if not is_open(*size):
        settings["kernel_shape"] = _ints(size)
    if max(how["lhs_dilation"]) == 1:
        found = b.op(
            "Conv", image, filters, strides=_ints(how["window_strides"]), pads=_pads(how["padding"]), **settings
        )
        return b.narrowed(found, result)
    # `ConvTranspose` takes the weight of the convolution that it undoes, and crops where JAX pads less than in full.
    if is_open(*size):
        raise NoRule("with filters of an open size")
    filters = _unflipped(b, weight, groups, wide)
    reach = [(n - 1) * gap for n, gap in zip(size, how["rhs_dilation"], strict=True)]
    crops = [(full - low, full - high) for full, (low, high) in zip(reach, how["padding"], strict=True)]
    pads = _pads([(max(low, 0), max(high, 0)) for low, high in crops])
    found = b.op("ConvTranspose", image, filters, strides=_ints(how["lhs_dilation"]), pads=pads, **settings)
    zeros = [(0, 0), (0, 0), *((max(-low, 0), max(-high, 0)) for low, high in crops)]
    return b.narrowed(padded(b, found, None, zeros), result)


def _unflipped(b: Builder, weight: Value, groups: int, wide: Any) -> ir.Value:
    """Return the weight with its space reversed and its inputs first. That mostly undoes the steps that made it."""
    (outputs, inputs, *size), space = weight.shape, list(range(2, weight.ndim))
    turn = weight.maker
    if groups == 1 and turn and turn.primitive == "transpose" and list(turn.params["permutation"]) == [1, 0, *space]:
        flip = turn.inputs[0].maker
        if flip and flip.primitive == "rev" and sorted(flip.params["dimensions"]) == space:
            return b.cast(flip.inputs[0], weight.dtype, wide)
    parts = b.reshape(flipped(b, b.cast(weight, weight.dtype, wide), space), (groups, outputs // groups, inputs, *size))
    turned = b.transpose(parts, [0, 2, 1, *(axis + 1 for axis in space)])
    return b.reshape(turned, (groups * inputs, outputs // groups, *size))


def pooled(b: Builder, kind: str, x: Value, how: dict[str, Any]) -> ir.Value:
    size, strides = (_ints(how[name][2:]) for name in ("window_dimensions", "window_strides"))
    more = {"count_include_pad": 1} if kind == "AveragePool" else {}
    return b.op(kind, x, kernel_shape=size, strides=strides, pads=_pads(how["padding"][2:]), **more)


@rule("reduce_window_max")
def _max_pool(b: Builder, result: Value, x: Value, **how: Any) -> ir.Value:
    return pooled(b, "MaxPool", x, how)


@rule("reduce_window_sum")
def _sum_pool(b: Builder, result: Value, x: Value, **how: Any) -> ir.Value:
    return b.op("Mul", pooled(b, "AveragePool", x, how), np.float32(math.prod(how["window_dimensions"])))


def resizing(name: str, x: Value, result: Value) -> dict[str, Any] | None:
    """Return the settings with which `Resize` does what a call of this name does, if there are any."""
    if (label := read_label(name, x.shape)) is None or x.dtype != np.float32 or x.ndim != result.ndim:
        return None
    method, grid, scales = label
    pairs = list(zip(x.shape[2:], result.shape[2:], strict=True))
    if scales and (grid == "align_corners" or all(map(_is_ratio, pairs, scales))):
        scales = None
    if method == "nearest":
        if scales or not all(map(functools.partial(_floors_alike, grid), pairs)):
            return None
        return {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    # A runtime works the size out from a scale in single precision, and copies an axis whose size stays the same.
    if scales and not all(math.log2(scale).is_integer() for scale in scales):
        return None
    if method not in ("linear", "cubic"):
        return None
    return {"mode": method, "coordinate_transformation_mode": grid, "scales": scales}


def _is_ratio(pair: tuple[Any, Any], scale: float) -> bool:
    top, bottom = float(scale).as_integer_ratio()
    return pair[0] * top == pair[1] * bottom


def _floors_alike(grid: str, pair: tuple[Any, Any]) -> bool:
    """Whether rounding `place / scale` down, in single precision, picks the elements that the grid does."""
    length, size = pair
    if grid == "align_corners" or (size % length == 0 and not is_open(size // length)):
        return grid != "align_corners"
    if is_open(*pair) or grid != "asymmetric":
        return False
    places = np.arange(size)
    return bool((places.astype(np.float32) / np.float32(size / length) // 1 == places * length // size).all())


@rule("call:resize_image")
def _resize(b: Builder, result: Value, x: Value, *, scales: Any = None, **settings: Any) -> ir.Value:
    if scales:
        return b.op("Resize", x, None, np.array([1, 1, *scales], np.float32), **settings)
    factors = [size // length for length, size in zip(x.shape, result.shape, strict=True)]
    if not is_open(*factors) and tuple(n * k for n, k in zip(x.shape, factors, strict=True)) == result.shape:
        return b.op("Resize", x, None, np.array(factors, np.float32), **settings)
    return b.op("Resize", x, None, None, b.sizes(result.shape), **settings)
