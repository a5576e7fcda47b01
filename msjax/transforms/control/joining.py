"""Joining the versions of a value, one from each path, into one value of a program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base.boxes import Number, Shadowed, Value, aval_of, differentiable, unbox
from msjax.base.dtypes import from_numpy
from msjax.base.promotion import is_scalar, result_dtype
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.tensor import Tensor
from msjax.transforms.control.variables import UNSET, Existing
from msjax.transforms.structure import Static, opened


class Unjoinable(Exception):
    """The versions of a value cannot be one value of a compiled program."""


class Slot:
    """A place in a joined value that is known only at run time: its aval, and what each version has there."""

    def __init__(self, like: Any, versions: Sequence[Any]) -> None:
        self.like, self.versions = like, versions


def _aval(value: Any) -> Any:
    if isinstance(value, (Slot, Tensor)):
        return value.like if isinstance(value, Slot) else aval_of(value._value)
    dtype = np.bool_ if isinstance(value, bool) else widest_int() if isinstance(value, int) else widest_float()
    return Number(jax.ShapeDtypeStruct((), dtype))  # type: ignore[arg-type]


def _described(value: Any) -> str:
    if isinstance(value, (Slot, Tensor)):
        like = _aval(value)
        return f"{from_numpy(like.dtype)}{list(like.shape)}"
    return f"a {type(value).__name__} of {len(value)}" if isinstance(value, (tuple, list, dict)) else f"{value!r:.40}"


def _common_aval(versions: Sequence[Any], broadcast: bool) -> Any:
    likes = [_aval(value) for value in versions]
    tensors = [like for like in likes if not is_scalar(like)]
    if not tensors:
        widest = max(likes, key=lambda like: "bif".index(like.dtype.kind))
        return Number(widest.array, any(like.mixed or like.dtype.kind != widest.dtype.kind for like in likes))
    first = tensors[0]
    fits = len(tensors) == len(likes) or (
        result_dtype(*likes) == first.dtype and (broadcast or np.prod(first.shape) == 1)
    )
    if not fits or any((like.shape, like.dtype) != (first.shape, first.dtype) for like in tensors):
        return None
    return next((like for like in tensors if isinstance(like, Shadowed)), first)


def join(versions: Sequence[Any], kept: Existing, is_outer: Callable[[Tensor], bool], broadcast: bool = False) -> Any:
    """Return one value for all `versions`, with a Slot wherever they differ.

    The containers in `kept` existed before, and go by identity. A number joins a tensor of one element, or with
    `broadcast` any tensor.
    """
    live = [value for value in versions if value is not UNSET]
    if not live:
        return UNSET
    first = live[0]
    if all(isinstance(value, (Slot, Tensor, bool, int, float)) for value in live):
        if isinstance(first, Tensor) and all(value is first for value in live) and is_outer(first):
            return first
        if not any(isinstance(value, (Slot, Tensor)) for value in live) and len(set(map(Static, live))) == 1:
            return first
        if (like := _common_aval(live, broadcast)) is not None:
            return Slot(like, versions)
    elif id(first) in kept and all(value is first for value in live):
        return first
    elif (found := opened(first)) is None:
        is_copy = isinstance(first, np.ndarray) and any(id(value) in kept for value in live)
        if not is_copy and all(opened(value) is None and Static(value) == Static(first) for value in live):
            return first
    elif all((opened(value) or [None])[0] == found[0] for value in live):
        rows = [[UNSET] * len(found[1]) if value is UNSET else opened(value)[1] for value in versions]  # type: ignore[index]
        return found[0].build([join(column, kept, is_outer, broadcast) for column in zip(*rows, strict=True)])
    raise Unjoinable(" or ".join(map(_described, live)))


def substitute(template: Any, kept: Existing, replace: Callable[[Slot], Any]) -> Any:
    """Return a joined value with something else in each Slot."""
    if isinstance(template, Slot):
        return replace(template)
    if id(template) in kept or (found := opened(template)) is None:
        return template
    return found[0].build([substitute(item, kept, replace) for item in found[1]])


def slots_in(template: Any, kept: Existing) -> list[Slot]:
    found: list[Slot] = []
    substitute(template, kept, found.append)
    return found


def tensors_in(value: Any, kept: Existing) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    found = None if id(value) in kept else opened(value)
    return [tensor for item in (found[1] if found else ()) for tensor in tensors_in(item, kept)]


def conform(value: Any, like: Any) -> Value:
    """Return a value, a Python number or UNSET in the boxes, shape and dtype of `like`."""
    if value is UNSET:
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), like)
    if isinstance(value, Shadowed) and isinstance(like, Shadowed):
        return value
    array = value.array if isinstance(value, Number) else unbox(value)
    if isinstance(like, Number):
        return Number(jnp.full((), array, like.array.dtype), like.mixed)
    array = jnp.broadcast_to(jax.lax.convert_element_type(array, like.dtype), like.shape)
    return differentiable(array) if isinstance(like, Shadowed) else array


def written_aval(likes: Sequence[Any]) -> Any:
    """Return the aval that serves every value that one tensor may hold in place."""
    return next((like for like in likes if isinstance(like, Shadowed)), likes[-1])
