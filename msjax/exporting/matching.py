"""Looking back from a step, to find a run of steps that another format has as one operator."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from msjax.exporting.steps import Step, Value


def compact(array: np.ndarray) -> np.ndarray:
    """Return the least part of an array that broadcasts to it."""
    for axis in range(array.ndim if array.size else 0):
        first = array[(slice(None),) * axis + (slice(1),)]
        if np.broadcast_to(first, array.shape).tobytes() == array.tobytes():
            array = first
    return array


def made_by(value: Value, *primitives: str) -> Step | None:
    return value.maker if value.maker and value.maker.primitive in primitives else None


def unshaped(value: Value) -> Value:
    """Go back through the steps that keep the elements and their order."""
    while step := made_by(value, "reshape", "squeeze", "broadcast_in_dim"):
        if math.prod(step.inputs[0].shape) != math.prod(value.shape):
            break
        if step.primitive == "reshape" and step.params["dimensions"] is not None:
            break
        value = step.inputs[0]
    return value


def number_in(value: Value) -> Any:
    """Return the number that every element is, if there is one."""
    while step := made_by(value, "broadcast_in_dim"):
        value = step.inputs[0]
    if value.array is None or not value.is_constant or value.array.size > 2**16:
        return None
    return array.item() if (array := compact(value.array)).size == 1 else None


def with_number(step: Step | None) -> tuple[Value | None, Any]:
    """Return the other operand and the number, for a step whose operands commute."""
    for x, other in (step.inputs, step.inputs[::-1]) if step else ():
        if (number := number_in(other)) is not None and step and x.shape == step.outputs[0].shape:
            return x, number
    return None, None


def _reduced(value: Value, shape: tuple[Any, ...], primitive: str) -> Step | None:
    """Return the reduction that made `value`, if its axes have been kept, with size 1, to fit an array of `shape`."""
    step = made_by(unshaped(value), primitive)
    kept = step and tuple(1 if axis in step.params["axes"] else size for axis, size in enumerate(shape))
    return step if step and step.inputs[0].shape == shape and value.shape == kept else None


def as_softmax(step: Step) -> tuple[Value, int] | None:
    """Return the input and the axis, if a division is the last step of a softmax."""
    powers, total = step.inputs
    exponential, adding = made_by(powers, "exp"), _reduced(total, powers.shape, "reduce_sum")
    if not (exponential and adding and adding.inputs[0] is powers):
        return None
    if len(adding.params["axes"]) != 1 or not (shifting := made_by(exponential.inputs[0], "sub")):
        return None
    x, shift = shifting.inputs
    fits = x.shape == powers.shape and shift.shape == total.shape
    return (x, int(adding.params["axes"][0])) if fits else None
