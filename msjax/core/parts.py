"""Tensors of which each rank of a job holds a part.

Such a Tensor keeps its whole shape, and its array spans the job. Only a sharded program takes that array as it is.
Any other read gathers it, and a write keeps this rank's part, so the rest of msjax sees ordinary local arrays.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from msjax.base.boxes import is_traced
from msjax.core.state import current, lock, rebind, write
from msjax.core.tensor import Tensor, alias, wrap
from msjax.core.views import View
from msjax.runtime import parallel_context, process_groups
from msjax.runtime.processes import global_arrays
from msjax.runtime.processes.global_arrays import is_cut
from msjax.runtime.processes.tiling import Tiling


class Parts(View):
    """Takes the place of a view's link, through which every read and write of a Tensor passes."""

    __slots__ = ("_tensor", "layout_in_programs", "writes")
    exist = False  # in this process, so that a compiled call must look for them, whatever the parallel mode

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = weakref.ref(tensor)  # a cycle would keep its array until the next collection
        self.last, self.detached = None, False
        self.layout_in_programs: NamedSharding | None = None  # chosen by the first sharded program that reads it
        self.writes = 0  # outside those programs, which the ranks compare

    @property
    def memory(self) -> Any:  # type: ignore[override]
        with self._unlinked(tensor := self.base):
            return View(tensor).memory

    @contextlib.contextmanager
    def _unlinked(self, tensor: Tensor) -> Iterator[None]:
        with lock:
            tensor._view = None
            try:
                yield
            finally:
                tensor._view = self

    @property
    def base(self) -> Any:
        return self._tensor()

    def read(self, tensor: Tensor) -> Any:
        if current.scope is not None:
            return current.scope.read(tensor)
        with lock:
            value = tensor._value
        return global_arrays.gathered(value, repr(getattr(tensor, "name", "a tensor"))) if is_cut(value) else value

    def write(self, tensor: Tensor, source: Tensor) -> None:
        source = alias(source)
        with self._unlinked(tensor):
            was_cut = is_cut(tensor._value)
            write(tensor, source)
        if current.scope is None:
            self.writes += 1
            if was_cut:
                keep_own_part(tensor)

    def renew(self, tensor: Tensor) -> None:
        if memory := tensor._memory and tensor._memory():
            memory.owner, tensor._memory = in_parts(tensor._value), None


def parts_of(tensor: Tensor) -> Parts:
    """Return the link of a Tensor that is cut, or is about to be."""
    if not isinstance(tensor._view, Parts):
        tensor._view = Parts(tensor)
        Parts.exist |= tensor._is_state
    return tensor._view


def in_parts(array: Any) -> Tensor:
    """Return a Tensor for an array that spans the job."""
    parts_of(tensor := wrap(array))
    return tensor


def take_parts(tensor: Tensor, array: Any) -> None:
    """Put an array that spans the job into a Tensor, outside any trace and without gathering it."""
    (link := parts_of(tensor)).renew(tensor)
    if current.undo is not None:
        current.undo.setdefault(tensor, tensor._value)
    link.writes += 1
    rebind(tensor, array)


def keep_own_part(tensor: Tensor) -> None:
    """Drop what other ranks will hold of a whole tensor, before it is known how a program wants it cut.

    No element is left on two ranks, so the result is one consistent tensor even if they drew different values.
    """
    value = tensor._value
    is_plain = isinstance(value, (np.ndarray, jax.Array)) and not is_traced(value)
    if is_plain and (sharding := global_arrays.without_copies(tensor.shape)) is not None:
        parts_of(tensor)
        rebind(tensor, global_arrays.from_whole(value, sharding))


def cut_if_large(tensor: Tensor) -> None:
    """Under a mode that cuts weights, keep only this rank's part of a new one."""
    if parallel_context.cuts_over_job() and current.scope is None and tensor.nbytes > parallel_context.cut_threshold():
        keep_own_part(tensor)


def tiling_in_programs(tensor: Tensor) -> Tiling:
    """Return how sharded programs hold a tensor."""
    layout = tensor._view.layout_in_programs if isinstance(tensor._view, Parts) else None
    if layout is None:
        return Tiling((process_groups.joined.size,), ((),) * tensor.ndim)
    return global_arrays.tiling_of(layout, tensor.ndim).simplified()


def layout_dict(parameters: Iterable[Any]) -> dict[str, tuple[Any, ...]]:
    """Return MindSpore's description of each: the grid, the map, a part's shape, three unused fields, and the shape."""
    tilings = {weight: tiling_in_programs(weight) for weight in parameters} if Parts.exist else {}
    if not any(any(tiling.cuts) for tiling in tilings.values()):
        return {}
    return {
        weight.name: (
            [*tiling.grid],
            tiling.tensor_map,
            [*tiling.part_shape(weight.shape)],
            0,
            True,
            "",
            [*weight.shape],
        )
        for weight, tiling in tilings.items()
    }
