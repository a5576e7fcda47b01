"""Runs of steps that are one standard operator, which runtimes accelerate and merge with a convolution.

Each holds by arithmetic alone, whichever kernel made the steps. Nodes that nothing needs afterwards are left out.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from msjax.exporting.onnx.arrays import reshaped
from msjax.exporting.onnx.builder import Builder, Held, compact, pattern
from msjax.exporting.onnx.windows import pooled
from msjax.exporting.steps import Step, Value
from msjax.ops.array.sizes import is_open


def _made_by(value: Value, *primitives: str) -> Step | None:
    return value.maker if value.maker and value.maker.primitive in primitives else None


def _unshaped(value: Value) -> Value:
    """Go back through the steps that keep the elements and their order."""
    while step := _made_by(value, "reshape", "squeeze", "broadcast_in_dim"):
        if math.prod(step.inputs[0].shape) != math.prod(value.shape):
            break
        if step.primitive == "reshape" and step.params["dimensions"] is not None:
            break
        value = step.inputs[0]
    return value


def _number(value: Value) -> Any:
    """Return the number that every element is, if there is one."""
    while step := _made_by(value, "broadcast_in_dim"):
        value = step.inputs[0]
    if value.array is None or not value.is_constant or value.array.size > 2**16:
        return None
    return array.item() if (array := compact(value.array)).size == 1 else None


def _with_number(step: Step | None) -> tuple[Value, Any] | tuple[None, None]:
    """Return the other operand and the number, for a step whose operands commute."""
    for x, other in (step.inputs, step.inputs[::-1]) if step else ():
        if (number := _number(other)) is not None and step and x.shape == step.outputs[0].shape:
            return x, number
    return None, None


def _is_single(step: Step) -> bool:
    return all(x.dtype == np.float32 for x in (step.inputs[-1], *step.outputs))


class _Clipped(NamedTuple):
    x: Value
    low: float = -np.inf
    high: float = np.inf


def _clip(b: Builder, step: Step, clipped: _Clipped) -> ir.Value | None:
    if not clipped.low <= clipped.high:
        return None
    b.notes[step.outputs[0]] = clipped
    if clipped[1:] == (0, np.inf):
        return b.op("Relu", clipped.x)
    return b.op("Clip", clipped.x, np.float32(clipped.low), np.float32(clipped.high))


def _clipped(b: Builder, value: Value) -> _Clipped:
    return note if isinstance(note := b.notes.get(value), _Clipped) else _Clipped(value)


def _bounded(before: _Clipped, number: float, from_below: bool) -> _Clipped:
    if from_below:
        return before._replace(low=max(number, before.low))
    return before._replace(high=min(number, before.high))


@pattern("max min")
def _bound(b: Builder, step: Step) -> ir.Value | None:
    x, number = _with_number(step)
    if x is None or not _is_single(step) or not math.isfinite(number):
        return None
    return _clip(b, step, _bounded(_clipped(b, x), number, step.primitive == "max"))


@pattern("select_n")
def _rectifier(b: Builder, step: Step) -> ir.Value | None:
    """A choice by comparing `x` with a number: between `x` and that number, or at 0 a multiple of `x`."""
    if not (_is_single(step) and (test := _made_by(step.inputs[0], "lt", "le", "gt", "ge"))):
        return None
    (x, limit), (_, otherwise, chosen) = (test.inputs[0], _number(test.inputs[1])), step.inputs
    if limit is None or not math.isfinite(limit) or x.shape != step.outputs[0].shape:
        return None
    is_below = test.primitive in ("lt", "le")
    if _number(chosen) == limit and (before := _clipped(b, otherwise)).x is x and before.low <= limit <= before.high:
        return _clip(b, step, _bounded(before, limit, is_below))
    below, above = (chosen, otherwise) if is_below else (otherwise, chosen)
    scaled, slope = _with_number(_made_by(below, "mul"))
    return b.op("LeakyRelu", x, alpha=float(slope)) if limit == 0 and above is x and scaled is x else None


def _reduced(value: Value, shape: tuple[Any, ...], primitive: str) -> Step | None:
    """Return the reduction that made `value`, if its axes have been kept, with size 1, to fit an array of `shape`."""
    step = _made_by(_unshaped(value), primitive)
    kept = step and tuple(1 if axis in step.params["axes"] else size for axis, size in enumerate(shape))
    return step if step and step.inputs[0].shape == shape and value.shape == kept else None


@pattern("div")
def _softmax(b: Builder, step: Step) -> ir.Value | None:
    powers, total = step.inputs
    exponential, adding = _made_by(powers, "exp"), _reduced(total, powers.shape, "reduce_sum")
    if not (_is_single(step) and exponential and adding and adding.inputs[0] is powers):
        return None
    if len(adding.params["axes"]) != 1 or not (shifting := _made_by(exponential.inputs[0], "sub")):
        return None
    x, shift = shifting.inputs
    fits = x.shape == powers.shape and shift.shape == total.shape
    return b.op("Softmax", x, axis=int(adding.params["axes"][0])) if fits else None


@pattern("div")
def _mean(b: Builder, step: Step) -> ir.Value | None:
    (total, count), result = step.inputs, step.outputs[0]
    if not _is_single(step) or total.shape != result.shape:
        return None
    if (pooling := _made_by(total, "reduce_window_sum")) and _number(count) == math.prod(
        pooling.params["window_dimensions"]
    ):
        return pooled(b, "AveragePool", pooling.inputs[0], pooling.params)
    if not (adding := _made_by(_unshaped(total), "reduce_sum")):
        return None
    x, axes = adding.inputs[0], sorted(adding.params["axes"])
    if not axes or 0 in x.shape or _number(count) != math.prod(x.shape[axis] for axis in axes):
        return None
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    whole = x.ndim > 3 and axes == list(range(2, x.ndim))
    return reshaped(
        b, b.op("GlobalAveragePool", x) if whole else b.op("ReduceMean", x, b.sizes(axes)), kept, result.shape
    )


class _Normalized(NamedTuple):
    """`(x - mean) / sqrt(variance + epsilon) * scale + shift`, with a vector over the channels or None for each."""

    x: Value
    mean: ir.Value | None = None
    variance: ir.Value | None = None
    epsilon: float = 0.0
    scale: ir.Value | None = None
    shift: ir.Value | None = None


def _channels(b: Builder, value: Value, like: Value) -> ir.Value | None:
    """Return the vector of a value that has a fixed number for each channel."""
    if not b.is_fixed(value) or value.shape != (1, like.shape[1], *[1] * (like.ndim - 2)):
        return None
    return reshaped(b, source := _unshaped(value), source.shape, like.shape[1:2])


@pattern("add sub mul div")
def _batch_norm(b: Builder, step: Step) -> ir.Value | Held | None:
    """Two or more steps that each shift or scale the channels by weights."""
    result, name = step.outputs[0], step.primitive
    x, other = step.inputs[::-1] if name in ("add", "mul") and b.is_fixed(step.inputs[0]) else step.inputs
    if not _is_single(step) or b.is_fixed(x) or x.shape != result.shape or x.ndim < 3 or is_open(x.shape[1]):
        return None
    if (vector := _channels(b, other, x)) is None:
        return None
    norm = note if isinstance(note := b.notes.get(x), _Normalized) else _Normalized(x)

    def joined(kind: str, first: ir.Value | None, alone: str | None = None) -> ir.Value:
        return b.op(kind, first, vector) if first else b.op(alone, vector) if alone else vector

    unscaled = not (norm.scale or norm.variance)
    root = _made_by(_unshaped(other), "rsqrt" if name == "mul" else "sqrt")
    variance, epsilon = _with_number(root and _made_by(_unshaped(root.inputs[0]), "add"))
    if name in ("add", "sub") and unscaled:
        norm = norm._replace(mean=joined("Add", norm.mean) if name == "sub" else joined("Sub", norm.mean, "Neg"))
    elif name in ("add", "sub"):
        norm = norm._replace(shift=joined("Add", norm.shift) if name == "add" else joined("Sub", norm.shift, "Neg"))
    elif variance is not None and unscaled:
        source = _unshaped(variance)
        norm = norm._replace(variance=reshaped(b, source, source.shape, x.shape[1:2]), epsilon=epsilon)
    else:
        kind, alone = ("Mul", None) if name == "mul" else ("Div", "Reciprocal")
        norm = norm._replace(scale=joined(kind, norm.scale, alone), shift=norm.shift and joined(kind, norm.shift))
    b.notes[result] = norm
    if norm.x is x:
        return None
    zeros, ones = (np.full(x.shape[1], number, np.float32) for number in (0, 1))
    vectors = norm.scale or ones, norm.shift or zeros, norm.mean or zeros, norm.variance or ones
    return b.op("BatchNormalization", norm.x, *vectors, epsilon=float(norm.epsilon))
