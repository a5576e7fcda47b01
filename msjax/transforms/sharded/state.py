"""Making sure that what the ranks give a sharded program is one consistent set of arrays.

XLA takes it on trust that the copies of an array are equal, and would otherwise give each rank another wrong result.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array
from jax.sharding import NamedSharding

from msjax.base.errors import warn_once
from msjax.core.parameter import Parameter
from msjax.core.parts import parts_of
from msjax.core.state import on_device, rebind
from msjax.core.tensor import Tensor
from msjax.runtime import process_groups
from msjax.runtime.processes import global_arrays
from msjax.runtime.processes.global_arrays import is_cut, tiling_of
from msjax.runtime.processes.multiprocess import everyone, from_each_rank, from_first_rank

# The arrays, by id, that a sharded program made or that the ranks have compared.
_trusted: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()


def trust(array: Array) -> Array:
    _trusted[id(array)] = array
    return array


def is_ready(tensor: Tensor, layout: NamedSharding) -> bool:
    """Whether a program can take a tensor's array as it is."""
    if (value := _trusted.get(id(tensor._value))) is None:
        return False
    return layout.is_fully_replicated if value.is_fully_addressable else value.sharding == layout


def _checksum(array: Any) -> int:
    local = array.addressable_data(0) if is_cut(array) else array
    return zlib.crc32(np.ascontiguousarray(local).reshape(-1).view(np.uint8).data) >> 2


def _mark(tensor: Tensor) -> int:
    """Sum up what this rank has: the values if it has them all, and else, as a negative number, how it is cut."""
    if not is_cut(value := tensor._value):
        return _checksum(value)
    return ~(zlib.crc32(f"{tiling_of(value.sharding, value.ndim)} {parts_of(tensor).writes}".encode()) >> 2)


def settle(tensors: Sequence[Tensor], layouts: Sequence[NamedSharding], ready: Sequence[bool]) -> list[Array]:
    """Compare and cut the tensors that are not `ready` on some rank, and return the arrays of all."""
    stale = np.flatnonzero(~from_each_rank(np.array(ready)).all(0)).tolist()
    marks = dict(zip(stale, from_each_rank(np.array([_mark(tensors[i]) for i in stale], np.int32)).T, strict=True))
    for i, mark in marks.items():
        _check(tensors[i], mark)
    arrays = [tensor._value for tensor in tensors]
    for i, mark in marks.items():
        tensor, layout = tensors[i], layouts[i]
        if not tensor._is_state:
            arrays[i] = trust(on_device(tensor))
            continue
        if is_cut(value := tensor._value):
            value = global_arrays.moved(value, layout)
        else:
            value = global_arrays.from_whole(from_first_rank(value) if len(set(mark)) > 1 else value, layout)
        if not layout.is_fully_replicated:
            parts_of(tensor).layout_in_programs = layout
        arrays[i] = trust(value.addressable_data(0) if layout.is_fully_replicated else value)
        rebind(tensor, arrays[i])
    return arrays


def _check(tensor: Tensor, marks: np.ndarray) -> None:
    if not (others := np.flatnonzero(marks != marks[0]).tolist()):
        return
    if not tensor._is_state:
        raise RuntimeError(
            f"A sharded program uses a constant {tensor.dtype}{[*tensor.shape]} whose values differ between rank 0 "
            f"and the ranks {others}. Give every rank the same, with set_seed if it is drawn at random."
        )
    name = getattr(tensor, "name", "the random state")
    if marks.min() < 0:
        raise RuntimeError(
            f"'{name}' is cut over the ranks, but rank 0 and the ranks {others} have not written to it alike. Every "
            "rank must load or set it."
        )
    if isinstance(tensor, Parameter):
        warn_once(
            f"The ranks hold different values for '{name}', and perhaps for more Parameters. All take those of rank 0. "
            "Call set_seed before making the network to have them draw the same.",
            key="different Parameters",
        )


def check_copies(arrays: Sequence[Any]) -> None:
    """Raise if two ranks that should have been given the same part of an argument were not."""
    found = from_each_rank(np.array([*map(_checksum, arrays)], np.int32))
    for i, array in enumerate(arrays):
        first: dict[Any, int] = {}
        for rank in everyone():
            other = first.setdefault(tiling_of(array.sharding, array.ndim).place(rank), rank)
            if found[rank, i] != found[other, i]:
                raise RuntimeError(
                    f"Rank {process_groups.joined.rank} stops, since the ranks {other} and {rank} were given different "
                    f"values for an input of {array.dtype}{[*array.shape]} that they must share. With full_batch, "
                    "give every rank the same data in the same order, as by dataset.config.set_seed. Without it, "
                    "compile the whole training step, in GRAPH_MODE or by jit, and pass each part of the batch as a "
                    "Tensor of its own."
                )
