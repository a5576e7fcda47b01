"""Runs of steps that are one standard operator, which runtimes accelerate and merge with a convolution.

Each holds by arithmetic alone, whichever kernel made the steps. Nodes that nothing needs afterwards are left out.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from msjax.base.checks import is_open
from msjax.exporting.matching import as_softmax, made_by, number_in, unshaped, with_number
from msjax.exporting.onnx.arrays import reshaped
from msjax.exporting.onnx.builder import Builder, Held, pattern
from msjax.exporting.onnx.windows import pooled
from msjax.exporting.steps import Step, Value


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
    x, number = with_number(step)
    if x is None or not _is_single(step) or not math.isfinite(number):
        return None
    return _clip(b, step, _bounded(_clipped(b, x), number, step.primitive == "max"))


@pattern("select_n")
def _rectifier(b: Builder, step: Step) -> ir.Value | None:
    """A choice by comparing `x` with a number: between `x` and that number, or at 0 a multiple of `x`."""
    if not (_is_single(step) and (test := made_by(step.inputs[0], "lt", "le", "gt", "ge"))):
        return None
    (x, limit), (_, otherwise, chosen) = (test.inputs[0], number_in(test.inputs[1])), step.inputs
    if limit is None or not math.isfinite(limit) or x.shape != step.outputs[0].shape:
        return None
    is_below = test.primitive in ("lt", "le")
    if number_in(chosen) == limit and (before := _clipped(b, otherwise)).x is x and before.low <= limit <= before.high:
        return _clip(b, step, _bounded(before, limit, is_below))
    below, above = (chosen, otherwise) if is_below else (otherwise, chosen)
    scaled, slope = with_number(made_by(below, "mul"))
    return b.op("LeakyRelu", x, alpha=float(slope)) if limit == 0 and above is x and scaled is x else None


class _Gate(NamedTuple):
    """`clip(x + shift, 0, width) / width`"""

    x: Value
    shift: float
    width: float


@pattern("div")
def _hard_sigmoid(b: Builder, step: Step) -> ir.Value | None:
    (shifted, low, high), width = _clipped(b, step.inputs[0]), number_in(step.inputs[1])
    x, shift = with_number(made_by(shifted, "add"))
    if x is None or low != 0 or not 0 < high == width < np.inf or x.shape != step.outputs[0].shape:
        return None
    b.notes[step.outputs[0]] = _Gate(x, shift, width)
    return b.op("HardSigmoid", x, alpha=1 / width, beta=shift / width)


@pattern("mul")
def _hard_swish(b: Builder, step: Step) -> ir.Value | None:
    """The first factor may have been made 0 where the gate is."""
    x, gate = step.inputs[0], b.notes.get(step.inputs[1])
    if not isinstance(gate, _Gate) or gate[1:] != (3, 6) or x.shape != gate.x.shape:
        return None
    if (choice := made_by(x, "select_n")) and (test := made_by(choice.inputs[0], "le", "lt")):
        is_masked = test.inputs[0] is gate.x and number_in(test.inputs[1]) == -3 and number_in(choice.inputs[2]) == 0
        x = choice.inputs[1] if is_masked else x
    return b.op("HardSwish", x) if x is gate.x else None


@pattern("div")
def _softmax(b: Builder, step: Step) -> ir.Value | None:
    found = as_softmax(step) if _is_single(step) else None
    return b.op("Softmax", found[0], axis=found[1]) if found else None


@pattern("div")
def _mean(b: Builder, step: Step) -> ir.Value | None:
    (total, count), result = step.inputs, step.outputs[0]
    if not _is_single(step) or total.shape != result.shape:
        return None
    if (pooling := made_by(total, "reduce_window_sum")) and number_in(count) == math.prod(
        pooling.params["window_dimensions"]
    ):
        return pooled(b, "AveragePool", pooling.inputs[0], pooling.params)
    if not (adding := made_by(unshaped(total), "reduce_sum")):
        return None
    x, axes = adding.inputs[0], sorted(adding.params["axes"])
    if not axes or 0 in x.shape or number_in(count) != math.prod(x.shape[axis] for axis in axes):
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
    return reshaped(b, source := unshaped(value), source.shape, like.shape[1:2])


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
    root = made_by(unshaped(other), "rsqrt" if name == "mul" else "sqrt")
    variance, epsilon = with_number(root and made_by(unshaped(root.inputs[0]), "add"))
    if name in ("add", "sub") and unscaled:
        norm = norm._replace(mean=joined("Add", norm.mean) if name == "sub" else joined("Sub", norm.mean, "Neg"))
    elif name in ("add", "sub"):
        norm = norm._replace(shift=joined("Add", norm.shift) if name == "add" else joined("Sub", norm.shift, "Neg"))
    elif variance is not None and unscaled:
        source = unshaped(variance)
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
